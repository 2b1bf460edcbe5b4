"""What a device's forms do. Each becomes a command that the engine runs in the device's name."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, get_args
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from cockpit_core.model import commands, devices, limits, requests
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import Image, check_images, mention
from cockpit_core.model.landing import How
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.views import addresses, landing
from cockpit_web import forms
from cockpit_web.gate import Gate, RefusedError
from cockpit_web.link import Link
from cockpit_web.templating import draw
from cockpit_web.visit import whole_number

R = TypeVar("R")
Asked = TypeVar("Asked", bound=requests.Request)
Outcome = dict[str, str]  # any of `said`, `go` (an address) and `html` (which replaces the form)

KEY_HEADER = "X-Cockpit-Key"
_LARGEST_FORM = 12 * limits.PROMPT_CHARACTERS  # a character may take four escaped bytes
_LARGEST_PAIRING = 4096
_CHANGED = "That request has changed since it was shown. Read it again."
_EARLY = 2.0  # seconds

_begun: set[asyncio.Task[Any]] = set()


class Act:
    def __init__(self, link: Link, key: str, form: ImmutableMultiDict[str, str]) -> None:
        self.mirror = link.mirror
        self.form = form
        self._link = link
        self._key = key
        self._waiting = set(link.mirror.requests)  # before the act can bring new ones

    async def call(self, command: commands.Command[R]) -> R:
        return await self._link.act(self._key, command)

    async def begin(self, command: commands.Command[R]) -> None:
        """For what may take longer than a proxy waits. Only an early failure is told."""
        _begun.add(task := asyncio.create_task(self.call(command)))
        task.add_done_callback(_forget)
        if (await asyncio.wait([task], timeout=_EARLY))[0]:
            task.result()

    def text(self, name: str) -> str:
        return self.form.get(name, "").strip()

    def prompt(self) -> tuple[str, tuple[Image, ...]]:
        """Images may go with no words of their own."""
        check_images(images := forms.images_of(self.form))
        return self.text("text") or " ".join(mention(each.name) for each in images), images

    @property
    def session(self) -> SessionSummary:
        if (session := self.mirror.sessions.get(whole_number(self.text("session")) or 0)) is None:
            raise CockpitError(Code.SESSION_NOT_FOUND, "That session is no longer there.")
        return session

    def shown(self, kind: type[Asked]) -> Asked:
        """The request that the form is about, if it still waits as it was shown."""
        request = self.mirror.requests.get(self.text("request"))
        if request is None or not isinstance(request, kind):
            raise CockpitError(Code.INVALID_STATE, "Too late: that request no longer waits.")
        if request.revision != whole_number(self.text("revision")):
            raise CockpitError(Code.INVALID_STATE, _CHANGED)
        return request

    def confirm(self, is_needed: bool) -> None:
        if is_needed and not self.text("confirmed"):
            raise CockpitError(Code.INVALID_STATE, "This takes a second tap. Nothing was done.")

    def decided(self, request: requests.Request, result: TurnResult, said: str) -> Outcome:
        if result.settled_by:
            message = f"Too late: {result.settled_by} had answered already."
            raise CockpitError(Code.INVALID_STATE, message)
        if not self.text("leaves"):
            return {"said": said}
        more = self._waiting - {request.id}
        onward = addresses.INBOX if more else addresses.session_path(request.session)
        return {"said": said, "go": onward}


async def approve(act: Act) -> Outcome:
    request = act.shown(requests.Approval)
    option = forms.chosen(request.options, act.text("option")) if "option" in act.form else None
    if option and option.kind.startswith("reject") and act.text("reason"):
        message = "That choice cannot carry your reason. Use Reject, or clear the reason first."
        raise CockpitError(Code.INVALID_OPTION, message)
    act.confirm(forms.takes_two_taps(request, option))
    named = option.option_id if option else None
    command = commands.Approve(*_address(request), named, request.revision, wait=False)
    said = f"Chose {option.name[:100]}." if option else "Approved once."
    return act.decided(request, await act.call(command), said)


async def reject(act: Act) -> Outcome:
    request, reason = act.shown(requests.Approval), act.text("reason")
    command = commands.Reject(*_address(request), reason, request.revision, wait=False)
    said = "Rejected, and the agent is told why." if reason else "Rejected."
    return act.decided(request, await act.call(command), said)


async def answer(act: Act) -> Outcome:
    question = act.shown(requests.Question)
    act.confirm(forms.takes_two_taps(question))
    content = forms.content_of(question, act.form)
    command = commands.Answer(*_address(question), "accept", content, question.revision, wait=False)
    return act.decided(question, await act.call(command), "Answered.")


async def decline(act: Act) -> Outcome:
    question = act.shown(requests.Question)
    command = commands.Answer(*_address(question), "decline", None, question.revision, wait=False)
    return act.decided(question, await act.call(command), "Declined.")


async def prompt(act: Act) -> Outcome:
    text, images = act.prompt()
    result = await act.call(commands.Prompt(act.session.ref, text, wait=False, images=images))
    return {"said": "Queued, to be sent when it is free."} if result.queued else {}


async def cancel(act: Act) -> Outcome:
    session, force = act.session, bool(act.text("force"))
    if session.turn_id != whole_number(act.text("turn")):
        raise CockpitError(Code.INVALID_STATE, "That turn has ended already.")
    act.confirm(force)
    await act.call(commands.Cancel(session.ref, force))
    return {"said": "Ended the agent's processes." if force else "Cancelled."}


async def start(act: Act) -> Outcome:
    if not re.match(r"([a-z0-9.-]+:)?[/~]", cwd := act.text("cwd")):
        raise CockpitError(Code.INVALID_OPTION, "Give the directory in full, from / or from ~.")
    (text, images), worktree = act.prompt(), bool(act.text("worktree"))
    opening = commands.Open(
        act.text("subagent"), cwd, text=text or None, worktree=worktree, wait=False, images=images
    )
    opened = await act.call(opening)
    return {"said": " ".join(opened.warnings), "go": addresses.session_path(opened.key)}


async def plan(act: Act) -> Outcome:
    session = act.session
    try:
        body = draw("work.plan", await act.call(commands.PlanLanding(session.ref)), session)
    except CockpitError as error:
        body = draw("shell.empty", error.message)
    return {"html": draw("work.planned", session, body)}


async def land(act: Act) -> Outcome:
    session, how, tree = act.session, act.text("how"), act.text("tree")
    onward = addresses.session_path(session.key)
    if how == "resolve":
        text = landing.conflict_prompt(await act.call(commands.PlanLanding(session.ref)))
        await act.call(commands.Prompt(session.ref, text, wait=False))
        return {"said": "Asked it to resolve the conflict. Land it again afterwards.", "go": onward}
    if how == "check":
        await act.begin(commands.RunCheck(session.ref))
        return {"said": "Checking it now. Land it again afterwards.", "go": f"{onward}/checks"}
    how, _, here = how.partition(" ")
    ways: dict[str, How] = {way: way for way in get_args(How)}
    if how not in ways or not tree or not (message := act.text("message")):
        raise CockpitError(Code.INVALID_OPTION, "Choose how to land it, and write a message.")
    act.confirm(True)
    is_usual = how == "merge" and message == act.text("suggested")
    merged = await act.call(
        commands.Merge(
            session.ref,
            how=ways[how],
            message=None if is_usual else message,
            force=bool(act.text("force")),
            tree=tree,
            here=bool(here),
        )
    )
    problem = merged.pull_request.problem if merged.pull_request else ""
    return {"said": " ".join([landing.outcome(merged), *merged.notes, problem]), "go": onward}


async def seen(act: Act) -> Outcome:
    await act.call(commands.MarkSeen(act.session.ref))
    return {}


_ACTS: dict[str, Callable[[Act], Awaitable[Outcome]]] = {
    each.__name__: each
    for each in (approve, reject, answer, decline, prompt, cancel, start, plan, land, seen)
}


async def act(gate: Gate, link: Link, request: Request) -> Response:
    if gate.admit(request) is None or not (key := request.headers.get(KEY_HEADER)):
        raise RefusedError(403, devices.NOT_PAIRED)
    if (perform := _ACTS.get(request.path_params["name"])) is None:
        raise RefusedError(404, "A device cannot do that. Reload the page.")
    form = await _form(request, _LARGEST_FORM)
    await link.check()
    return JSONResponse(await perform(Act(link, key, form)))


async def pair(gate: Gate, link: Link, request: Request) -> Response:
    form = await _form(request, _LARGEST_PAIRING)
    gate.check_guessing()
    try:
        paired = await link.ask_anew(devices.Pair(form.get("code", ""), form.get("name", "")))
    except CockpitError:
        gate.note_wrong_guess()
        raise
    said = f"Paired as {paired.device.name}."
    response = JSONResponse({"key": paired.acting_key, "said": said, "go": addresses.INBOX})
    gate.remember_device(request, response, paired.reading_key)
    return response


async def _form(request: Request, most: int) -> ImmutableMultiDict[str, str]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            advice = "Send fewer images, or put the text in a file and name the file."
            raise RefusedError(413, f"That is too long. {advice}")
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=10_000)
    except ValueError:
        raise RefusedError(400, "That form cannot be read. Reload the page.") from None
    return ImmutableMultiDict([(name, value.replace("\r\n", "\n")) for name, value in pairs])


def _forget(task: asyncio.Task[Any]) -> None:
    _begun.discard(task)
    if not task.cancelled():
        task.exception()  # the session's own page shows how it ended


def _address(request: requests.Request) -> tuple[str, str]:
    return f"#{request.session}", request.id
