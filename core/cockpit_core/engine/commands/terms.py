"""Who may give a session which check, reviewers and budget, and how its verdicts stand now."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from cockpit_core.config.settings import Subagent
from cockpit_core.engine.changes import site_of
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.projects import reports_cost
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands, limits
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Explanation
from cockpit_core.model.sessions import Role
from cockpit_core.model.tasks import Terms
from cockpit_core.model.text import one_line

_LONGEST_CHECK = 10_000  # characters


async def set_terms(parts: Parts, peer: Peer, command: commands.SetTerms) -> None:
    session = parts.registry.find_to_act(peer, command.session)
    record = session.record
    subagent = parts.subagents.resolve(peer.env, record.subagent, record.adapter)
    validate(parts, peer, subagent, record.cwd, command.terms)
    agree(parts, peer, session, command.terms)
    parts.callers.tell(peer, session, "set_terms")
    await parts.journal.try_commit()


def validate(parts: Parts, peer: Peer, subagent: Subagent, cwd: str, given: Terms) -> None:
    """Before anything starts, so that no work is done on terms that cannot be kept."""
    if given.rounds is not None and not 1 <= given.rounds <= limits.ROUNDS:
        raise CockpitError(Code.INVALID_OPTION, f"`rounds` is from 1 to {limits.ROUNDS}.")
    for name in ("max_cost", "max_tokens"):
        value, configured = getattr(given, name), getattr(subagent.terms, name)
        if value is not None and not 0 < value < 2**53:
            raise CockpitError(Code.INVALID_OPTION, f"`{name}` must be a number above 0.")
        if peer.role is Role.CALLER and value and configured and value > configured:
            peer.must_be_operator(f"raise {name} above the config's {configured:g}")
    terms = given.over(subagent.terms.over(parts.projects.at(cwd).terms))
    check_countable(subagent, terms)
    for name in terms.review or ():
        try:
            reviewer = parts.subagents.resolve(peer.env, name)
        except CockpitError as error:
            where = "The reviewers given" if given.review else "`review` in the config"
            raise CockpitError(error.code, f"{where} cannot be used. {error.message}") from None
        check_countable(reviewer, reviewer.terms)
    if (check := given.check) and (len(check) > _LONGEST_CHECK or "\0" in check):
        message = f"A check is a shell line of at most {_LONGEST_CHECK:,} characters."
        raise CockpitError(Code.INVALID_OPTION, f"{message} Put a longer one in a script.")
    if check and peer.role is not Role.OPERATOR:
        _judge(parts, subagent, cwd, check)


def check_countable(subagent: Subagent, terms: Terms) -> None:
    if terms.max_cost and not reports_cost(subagent.adapter):
        raise CockpitError(
            Code.INVALID_OPTION,
            f"{subagent.name} runs on {subagent.adapter}, which reports no cost, so `max_cost` "
            "could never stop it. Use `max_tokens` (--max-tokens) instead.",
        )


def agree(parts: Parts, peer: Peer, session: Session, given: Terms, approves: bool = False) -> None:
    """Call `validate` first. A check that the sender may not approve is asked about later.

    A script could run the command itself. A caller `approves` only through a tool that an MCP host
    guards as it guards `approve`.
    """
    if given == Terms():
        return
    record, leave = session.record, "operator"
    if given.check and peer.role is not Role.OPERATOR:
        subagent = parts.subagents.resolve(peer.env, record.subagent, record.adapter)
        verdict = _judge(parts, subagent, record.cwd, given.check)
        guarded = subagent.approver == "operator" or record.approvals_taken or parts.rules.unread()
        may = (approves or peer.role is Role.SCRIPT) and not (verdict.risks or guarded)
        who = peer.name if peer.name == peer.role else f"{peer.role} {peer.name}"
        leave = who if may else ""
    with parts.runners.change(session):
        session.rounds.agree(given, leave)
    parts.projects.expect(parts.runners.change(session))


def judge_check(parts: Parts, session: Session) -> None:
    """Before each run of a check that no person wrote, since the rules may have changed."""
    record = session.record
    if not record.terms.check or record.check_leave == "operator":
        return
    subagent = parts.subagents.resolve({}, record.subagent, record.adapter)
    verdict = _judge(parts, subagent, record.cwd, record.terms.check)
    if not (record.check_leave or verdict.effect == "allow"):
        message = f"The check `{one_line(record.terms.check, 200)}` has not been approved."
        raise CockpitError(Code.FORBIDDEN, f"{message} The session asks at its next prompt.")
    by = f"check, approved by {record.check_leave or verdict.rule}"
    parts.journal.add_ruling(session, f"$ {record.terms.check}\nin {record.cwd}", by)


def check_at_rest(session: Session, verb: str) -> None:
    if session.is_busy:
        doing = "is in a turn" if session.turn else "is being checked, or has a turn to come"
        message = (
            f"Session {one_line(session.name, 60)} {doing}. Wait for it or cancel it, then {verb}."
        )
        raise CockpitError(Code.SESSION_BUSY, message)


async def look_again(
    parts: Parts, peer: Peer, sessions: Iterable[Session], patience: float = 2
) -> None:
    """Someone may have edited files that passed. What git has not told in time follows later."""

    async def look(session: Session) -> None:
        before = session.record.tree
        with suppress(CockpitError):
            tree = await parts.workspace.tree_id(site_of(session, peer.env))
            if tree != before == session.record.tree and not (session.is_busy or session.removed):
                with parts.runners.change(session):
                    session.rounds.saw(tree)

    def is_due(session: Session) -> bool:
        record = session.record
        merged = record.work is not None and record.work.state == "merged"
        return bool(record.verdicts and record.tree) and not (session.is_busy or merged)

    if looks := [parts.tasks.spawn(look(each)) for each in sessions if is_due(each)]:
        await asyncio.wait(looks, timeout=patience)


def _judge(parts: Parts, subagent: Subagent, cwd: str, check: str) -> Explanation:
    verdict = parts.rules.verdict_for(subagent, ToolCall(kind="execute", command=check), cwd)
    if verdict.effect == "deny":
        raise CockpitError(
            Code.FORBIDDEN,
            f"The check `{one_line(check, 200)}` is refused by {verdict.rule}. {verdict.why} Name "
            "another, or have the operator set it as `check` in config.toml.",
        )
    return verdict


HANDLERS = {commands.SetTerms: set_terms}
