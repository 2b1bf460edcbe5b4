"""Commands for the approvals and questions that wait: list them and decide them."""

import json
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import click
from msgspec.structs import replace

from cockpit_cli import usage, wording
from cockpit_cli.answers import parse_answers
from cockpit_cli.arguments import hosts_filter, only_on, sessions_argument
from cockpit_cli.completion import complete_request
from cockpit_cli.engine_call import connected
from cockpit_cli.failures import Exit
from cockpit_cli.printing import (
    F,
    Styled,
    fields,
    json_option,
    note,
    print_json,
    say,
    say_lines,
)
from cockpit_cli.request_lines import waiting_lines
from cockpit_cli.usage import examples
from cockpit_core.client.connection import Client
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Action, Approval, Question, Request
from cockpit_core.model.results import RuleDraft, Together, TurnResult
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views.answers import check_answer
from cockpit_core.views.requests import needs_operator

Asked = TypeVar("Asked", Approval, Question)


def _request_arguments(command: F) -> F:
    revision = click.option(
        "--revision",
        type=click.IntRange(1, 2**31),
        metavar="N",
        help="Refuse if the request has changed since this revision.",
    )
    named = click.argument("request_id", metavar="ID", shell_complete=complete_request)
    return named(revision(command))


_with_option = click.option(
    "--with",
    "others",
    metavar="ID,...",
    help="Decide these identical requests too. `cockpit pending` names them.",
)


@usage.command(epilog=examples("cockpit pending", "cockpit pending --json | jq -r '.[].id'"))
@sessions_argument
@hosts_filter
@json_option
def pending(sessions: tuple[str, ...], host: str, as_json: bool) -> None:
    """Show the approvals and questions that wait, oldest first, each in full."""

    async def read(client: Client) -> list[tuple[Request, SessionSummary]]:
        requests = await client.call(commands.Pending())
        names = sessions or {f"#{request.session}" for request in requests}
        statuses = [await client.call(commands.GetStatus(name)) for name in names]
        chosen = {status.summary.key: status.summary for status in statuses}
        return [(each, chosen[each.session]) for each in requests if each.session in chosen]

    is_wanted = only_on(host)
    waiting = [pair for pair in connected(read) if is_wanted(pair[1])]
    if as_json:
        print_json([request_data(request, session) for request, session in waiting])
    elif not waiting:
        note("Nothing is waiting.")
    else:
        shown = [request for request, _ in waiting]
        lines = [line for pair in waiting for line in [*waiting_lines(*pair, shown), []]]
        say_lines(lines[:-1])


@usage.command(
    epilog=examples(
        "cockpit approve ap_12",
        "cockpit approve ap_12 --with ap_13,ap_14",
        "cockpit approve ap_12 --option sqlite",
    )
)
@_request_arguments
@click.option("--option", metavar="OPTION", help="Pick this one of the agent's own choices.")
@_with_option
@json_option
def approve(
    request_id: str, revision: int | None, as_json: bool, option: str | None, others: str | None
) -> None:
    """Approve a request once. `cockpit pending` shows what it would do."""
    if others is not None:
        if option is not None:
            raise click.UsageError("Give either --option or --with.")
        _together(commands.DecideTogether(request_id, _ids(others), True, "", revision), as_json)
        return

    def verdict(session: str, approval: Approval) -> commands.Approve:
        seen = revision or approval.revision
        return commands.Approve(session, approval.id, option, seen, wait=False)

    _decide(request_id, Approval, verdict, "Approved" if option is None else "Decided", as_json)


@usage.command(
    epilog=examples(
        "cockpit allow ap_12", "cockpit allow ap_12 --pattern 'shell(git diff *)' --save"
    )
)
@_request_arguments
@click.option("--pattern", metavar="RULE", help="Keep this wider rule instead.")
@click.option("--save", is_flag=True, help="Always allow it: keep the rule for later sessions too.")
@click.option("--project", is_flag=True, help="With --save: only in the session's project.")
@json_option
def allow(
    request_id: str,
    revision: int | None,
    as_json: bool,
    pattern: str | None,
    save: bool,
    project: bool,
) -> None:
    """Approve a request, and the same call for the rest of the session. The rule is printed."""
    if project and not save:
        raise click.UsageError("--project says where a saved rule holds. Add --save.")

    async def send(client: Client) -> tuple[Approval, RuleDraft, TurnResult]:
        approval = await _waiting(client, request_id, Approval)
        arguments = f"#{approval.session}", approval.id, pattern, save
        rule = await client.call(commands.DraftRule(*arguments))
        seen = revision or approval.revision
        command = commands.Allow(*arguments, seen, wait=False, project=project)
        return approval, rule, await _sent(client, request_id, command)

    approval, rule, result = connected(send)
    _report(approval, result, "Allowed", as_json, rule=rule.text, risks=rule.risks)
    if not as_json:
        scope = "Saved rule" if save else "Rule for this session"
        scope += ", for this project" if project else ""
        say(Styled(f"{scope}: ", "bold"), exact_line(rule.text))
        for risk in rule.risks:
            say(Styled(exact_line(risk), "warning"))


@usage.command(epilog=examples("cockpit reject ap_12", 'cockpit reject ap_12 "keep the cache"'))
@_request_arguments
@click.argument("words", nargs=-1, metavar="[REASON]")
@click.option("--reason", default="", hidden=True)
@_with_option
@json_option
def reject(
    request_id: str,
    revision: int | None,
    as_json: bool,
    words: tuple[str, ...],
    reason: str,
    others: str | None,
) -> None:
    """Reject a request. The agent is told the reason, if there is one."""
    why = " ".join([reason, *words]).strip()
    if others is not None:
        _together(commands.DecideTogether(request_id, _ids(others), False, why, revision), as_json)
        return

    def verdict(session: str, approval: Approval) -> commands.Reject:
        return commands.Reject(session, approval.id, why, revision, wait=False)

    _decide(request_id, Approval, verdict, "Rejected", as_json)


@usage.command(
    epilog=examples(
        "cockpit answer qu_3 red",
        "cockpit answer qu_3 colour=red sizes=small,large",
        "cockpit answer qu_3 --decline",
    )
)
@_request_arguments
@click.argument("words", nargs=-1, metavar="[FIELD=VALUE]...")
@click.option("--content", metavar="JSON", help="Give the whole answer as a JSON object.")
@click.option("--decline", is_flag=True, help="Decline to answer.")
@click.option("--cancel", is_flag=True, help="Dismiss the question.")
@json_option
def answer(
    request_id: str,
    revision: int | None,
    as_json: bool,
    words: tuple[str, ...],
    content: str | None,
    decline: bool,
    cancel: bool,
) -> None:
    """Answer a question. A single value goes to its first field."""
    if sum([bool(words), content is not None, decline, cancel]) > 1:
        raise click.UsageError("Give only one of: values, --content, --decline and --cancel.")
    action: Action = "decline" if decline else "cancel" if cancel else "accept"

    def verdict(session: str, question: Question) -> commands.Answer:
        given = _content(question, words, content) if action == "accept" else None
        seen = revision or question.revision
        return commands.Answer(session, question.id, action, given, seen, wait=False)

    verb = {"accept": "Answered", "decline": "Declined", "cancel": "Dismissed"}[action]
    _decide(request_id, Question, verdict, verb, as_json)


def request_data(request: Request, session: SessionSummary) -> Json:
    """For `--json`, where a session is always named by its id."""
    data = fields(request) | {"session": wording.handle(session), "subagent": session.subagent}
    if isinstance(request, Approval):
        data["operator_only"] = needs_operator(request)
    return data


def _content(question: Question, words: tuple[str, ...], content: str | None) -> Json:
    try:
        if content is None:
            return parse_answers(question.schema, words)
        if isinstance(given := json.loads(content), dict):
            check_answer(question.schema, given)
            return given
        raise ValueError('--content takes a JSON object, such as {"colour": "red"}.')
    except json.JSONDecodeError as error:
        raise click.UsageError(f"--content is not JSON: {error}.") from None
    except ValueError as error:
        raise click.UsageError(exact_line(str(error))) from None


def _decide(
    request_id: str,
    kind: type[Asked],
    verdict: Callable[[str, Asked], commands.Command[TurnResult]],
    verb: str,
    as_json: bool,
) -> None:
    async def send(client: Client) -> tuple[Request, TurnResult]:
        request = await _waiting(client, request_id, kind)
        return request, await _sent(client, request_id, verdict(f"#{request.session}", request))

    _report(*connected(send), verb, as_json)


def _ids(text: str) -> tuple[str, ...]:
    if not (ids := tuple(text.replace(",", " ").split())):
        raise click.UsageError("--with takes the ids of requests, such as ap_13,ap_14.")
    return ids


def _together(command: commands.DecideTogether, as_json: bool) -> None:
    async def send(client: Client) -> tuple[Approval, Together]:
        approval = await _waiting(client, command.request, Approval)
        seen = command.revision or approval.revision
        return approval, await client.call(replace(command, revision=seen))

    approval, result = connected(send)
    if as_json:
        print_json(result)
    else:
        if result.decided:
            said = f"{'Approved' if command.approve else 'Rejected'} {', '.join(result.decided)}: "
            say(Styled(said, "bold"), one_line(exact_line(approval.call.label)))
        for request_id, why in result.left.items():
            note(exact_line(f"Nothing was sent for {request_id}. {why}"))
    if result.left:
        raise click.exceptions.Exit(Exit.FAILED)


async def _waiting(client: Client, request_id: str, kind: type[Asked]) -> Asked:
    waiting = await client.call(commands.Pending())
    request = next((each for each in waiting if each.id == request_id), None)
    if request is None:
        raise await _not_waiting(client, request_id)
    if not isinstance(request, kind):
        verbs = "answer" if isinstance(request, Question) else "approve, allow or reject"
        raise click.UsageError(f"{request_id} is of the other kind of request. Use {verbs}.")
    return request


async def _sent(
    client: Client, request_id: str, verdict: commands.Command[TurnResult]
) -> TurnResult:
    result = await client.call(verdict)
    if result.sent is False:
        raise await _not_waiting(client, request_id)
    return result


def _report(request: Request, result: TurnResult, verb: str, as_json: bool, **more: object) -> None:
    if as_json:
        print_json({"id": request.id, "session": result.session, "status": result.status, **more})
    else:
        subject = request.call.label if isinstance(request, Approval) else request.message
        say(Styled(f"{verb} {request.id}: ", "bold"), one_line(exact_line(subject)))


async def _not_waiting(client: Client, request_id: str) -> CockpitError:
    for decision in await client.call(commands.Audit()):
        if decision.request and decision.request == request_id:
            settled = f"{decision.resolution}, by {decision.by or decision.decider}"
            message = f"{request_id} has been settled already ({settled}). Nothing was sent."
            return CockpitError(Code.INVALID_STATE, message)
    with suppress(CockpitError):  # people name the session, as they do for other commands
        key = (await client.call(commands.GetStatus(request_id))).summary.key
        if ids := [
            each.id for each in await client.call(commands.Pending()) if each.session == key
        ]:
            message = (
                f"{request_id!r} is a session. Name its request, which is {' or '.join(ids[:5])}. "
                f"`cockpit pending {shlex.quote(request_id)}` shows what is asked."
            )
            return CockpitError(Code.INVALID_OPTION, message)
    message = f"No request {request_id!r} is waiting. `cockpit pending` shows those that are."
    return CockpitError(Code.INVALID_OPTION, message)
