"""Put a caller's operator-only approvals to the person, in a form that the MCP host shows.

The model never sees the form. What is left to guard against is a host that answers by itself, so
an answer counts only if it is an explicit choice, in this very form, made at a person's pace, in a
host that is known to ask a person. Any other answer decides nothing.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from mcp import types
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from msgspec.structs import replace

from cockpit_core.engine import clock
from cockpit_core.engine.commands import decisions, opening
from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.requests import Pending
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.waits import asks_person, owns, running
from cockpit_core.mcp.extra import Context
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Approval
from cockpit_core.model.results import Opened, TurnResult
from cockpit_core.model.sessions import Role
from cockpit_core.views import host_form

log = logging.getLogger(__name__)

# Those that we have seen show a form to the person, and refuse it when there is none.
_KNOWN_HOSTS = ("claude-code", "codex-mcp-client")
_QUICKEST_PERSON = 1.0  # seconds
_QUICKEST_PAGE = 0.3  # a host may accept a form with no fields without showing it
_AT_THE_COCKPIT = 300_000  # milliseconds since the last key there
_MOST_ROUNDS = 8  # forms in one call; hosts give up on a call after ten
_MOST_OPEN = 100
_KEY = "approval"
_BLOCKING = commands.Open | commands.Prompt | commands.Wait | decisions.Verb


class _Place(msgspec.Struct, frozen=True):
    """Where a call stands. A host gives this back, so it proves nothing and grants nothing."""

    session: str
    turn: int
    request: str
    reused: bool = False
    rounds: int = 0
    form: str = ""


class _Form(msgspec.Struct, frozen=True):
    approval: Approval
    subagent: str
    pages: tuple[str, ...]  # those that are left, the one on show first
    shown_at: float = 0


class InputNeeded(Exception):  # noqa: N818
    """Ends a call with a form, under the protocol of 2026. The host then sends the call again."""

    def __init__(self, result: Json) -> None:
        self.result = result


class Eliciting:
    """For one caller."""

    def __init__(self, engine: Engine, peer: Peer) -> None:
        self._engine, self._parts, self._peer = engine, engine.parts, peer
        self._forms: dict[str, _Form] = {}  # by the name of the field, which nobody can foresee
        self._unattended = False  # the host has shown that it answers by itself, or cannot ask

    async def call(
        self,
        ctx: Context,
        params: types.CallToolRequestParams,
        command: commands.Command[Any],
        run: Callable[[], Awaitable[Any]],
    ) -> Any:
        """The result of `run`, unless that is an approval which the person can be asked about."""
        blocks = isinstance(command, _BLOCKING) and getattr(command, "wait", True)
        if not blocks or not (params.request_state or self._may_ask(ctx)):
            return await run()
        with self._asking(ctx):
            is_modern, rounds = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS, 0
            if params.request_state:  # the command has been carried out, and must not be again
                place = _place_in(params.request_state)
                if more := await self._take(place, (params.input_responses or {}).get(_KEY)):
                    raise InputNeeded(self._input_required(place, more))
                result, rounds = await self._follow(place, command, run), place.rounds
            else:
                result = await run()
            while asked := self._to_put(ctx, result):
                session, approval = asked
                turn = approval.turn_id or session.turns.current_id or 0
                reused = isinstance(result, Opened) and result.reused
                place = _Place(session.id, turn, approval.id, reused, rounds)
                pages = tuple(host_form.pages(approval, self._peer.name))
                form: _Form | None = _Form(approval, session.record.subagent, pages)
                if is_modern and rounds + len(pages) > _MOST_ROUNDS:  # `wait` starts afresh
                    self._hand_back(place)
                    return _as_result(command, session, running(session), reused)
                while form:
                    if is_modern:
                        raise InputNeeded(self._input_required(place, form))
                    shown, schema = self._show(place, form)
                    form = await self._take(shown, await self._ask(ctx, session, form, schema))
                result = await self._follow(place, command, run)
            return result

    @contextmanager
    def _asking(self, ctx: Context) -> Iterator[None]:
        """Meanwhile, a blocking call also returns at an approval that the person can be asked."""
        reset = asks_person.set(lambda pending: self._can_put(ctx, pending))
        try:
            yield
        finally:
            asks_person.reset(reset)

    def _show(self, place: _Place, form: _Form) -> tuple[_Place, Json]:
        """Note that the form's next page goes out now. Returns its place and its schema."""
        name = secrets.token_hex(8)
        self._forms = dict([*self._forms.items()][-_MOST_OPEN:])
        self._forms[name] = replace(form, shown_at=time.monotonic())
        last = host_form.decision(name, form.approval, form.subagent)
        schema = host_form.READ_ON if form.pages[1:] else last
        return replace(place, rounds=place.rounds + 1, form=name), schema

    def _input_required(self, place: _Place, form: _Form) -> Json:
        place, schema = self._show(place, form)
        params = {"mode": "form", "message": form.pages[0], "requestedSchema": schema}
        return {
            "resultType": "input_required",
            "inputRequests": {_KEY: {"method": "elicitation/create", "params": params}},
            "requestState": msgspec.json.encode(place).decode(),
        }

    # Whether to ask

    def _may_ask(self, ctx: Context) -> bool:
        peer, capabilities = self._peer, ctx.session.client_capabilities
        offer = capabilities.elicitation if capabilities else None
        if offer is None or (offer.url and not offer.form) or self._unattended or not peer.host:
            return False
        try:
            named = self._parts.config.current().eliciting_hosts
        except CockpitError:
            return False
        if named is None:
            return peer.name in _KNOWN_HOSTS and peer.host == "at a terminal"
        return peer.name in named

    def _can_put(self, ctx: Context, pending: Pending) -> bool:
        """A form holds the main agent up, so someone who is at the cockpit is left to use that."""
        request, since = pending.request, clock.now() - _AT_THE_COCKPIT
        return (
            isinstance(request, Approval)
            and request.operator_only
            and request.plain_option is not None
            and not (pending.put_to_person == request.revision or pending.answer)
            and not any(other.acted_at > since for other in self._engine.feeds.by_peer)
            and self._may_ask(ctx)
            and bool(host_form.pages(request, self._peer.name))
        )

    def _to_put(self, ctx: Context, result: object) -> tuple[Session, Approval] | None:
        turn = result.turn if isinstance(result, Opened) else result
        if not (isinstance(turn, TurnResult) and turn.request) or turn.sent is False:
            return None
        session = self._parts.registry.with_id(turn.session)
        pending = session.requests.shown.get(turn.request.id) if session else None
        if not (session and pending and owns(self._peer, session) and self._can_put(ctx, pending)):
            return None
        assert isinstance(pending.request, Approval)
        return session, pending.request

    # The answer

    async def _ask(self, ctx: Context, session: Session, form: _Form, schema: Json) -> object:
        """Under the older protocols. The form is withdrawn if the request is settled or changes."""
        approval, params = form.approval, {"message": form.pages[0], "requestedSchema": schema}

        def is_stale() -> bool:
            pending = session.requests.shown.get(approval.id)
            return pending is None or pending.request.revision != approval.revision

        # `elicit_form` numbers its requests from 1, so the answer to a form of the last engine
        # would be taken for the answer to this one.
        send, own_id = (
            ctx.session._request_outbound.send_raw_request,
            f"form-{secrets.token_hex(8)}",
        )
        asking = asyncio.create_task(send("elicitation/create", params, {"request_id": own_id}))
        stale = asyncio.create_task(self._parts.waits.until(is_stale))
        try:
            await asyncio.wait([asking, stale], return_when=asyncio.FIRST_COMPLETED)
            return types.ElicitResult.model_validate(asking.result()) if asking.done() else None
        except (MCPError, ValueError) as error:
            log.info("%s could not show a form: %s", self._peer.name, error)
            self._unattended = True
            return None
        finally:
            asking.cancel()
            stale.cancel()

    async def _take(self, place: _Place, answer: object) -> _Form | None:
        """Returns the form if it has a further page to show.

        Declining is no rejection, since hosts with nobody at them decline too.
        """
        form, parts = self._forms.pop(place.form, None), self._parts
        if form is None:  # of an earlier engine, so it is asked again
            self._hand_back(place)
            return None
        approval, session = form.approval, parts.registry.get(form.approval.session)
        pending = session.requests.shown.get(approval.id) if session else None
        reply = answer if isinstance(answer, types.ElicitResult) else None
        accepted = reply is not None and reply.action == "accept"
        took = time.monotonic() - form.shown_at
        if accepted and pending and form.pages[1:] and took >= _QUICKEST_PAGE:
            return replace(form, pages=form.pages[1:])
        self._hand_back(place)
        if session and pending:
            with parts.runners.change(session):
                session.requests.note_put(pending, approval.revision)
        choice = (reply.content or {}).get(place.form) if reply and accepted else None
        if choice not in (host_form.APPROVE, host_form.REJECT) or form.pages[1:]:
            return None
        if took < _QUICKEST_PERSON:
            log.info("%s answered a form too soon for a person; it gets no more", self._peer.name)
            self._unattended = True
            return None
        verb = commands.Approve if choice == host_form.APPROVE else commands.Reject
        command = verb(f"#{approval.session}", approval.id, revision=approval.revision, wait=False)
        with suppress(CockpitError):  # it has changed or gone, which the call goes on to find
            await decisions.decide(
                parts, Peer(Role.OPERATOR, f"operator in {self._peer.name}"), command
            )
        return None

    async def _follow(
        self, place: _Place, command: commands.Command[Any], run: Callable[[], Awaitable[Any]]
    ) -> Any:
        if isinstance(command, commands.Wait):
            return await run()
        parts, peer = self._parts, self._peer
        session = parts.registry.find(peer, place.session)
        with parts.waits.parked(peer, session):
            turn = await parts.waits.rejoin(peer, session, place.turn, wait=True)
        return _as_result(command, session, turn, place.reused)

    def _hand_back(self, place: _Place) -> None:
        """The person was given the request, and the model has yet to be."""
        session = self._parts.registry.with_id(place.session)
        pending = session.requests.shown.get(place.request) if session else None
        if session and pending and owns(self._peer, session):
            with self._parts.runners.change(session):
                session.requests.set_delivered(pending, False)


def _as_result(
    command: commands.Command[Any], session: Session, turn: TurnResult, reused: bool
) -> TurnResult | Opened:
    if isinstance(command, commands.Open):
        return opening.opened(session, command, turn, reused)
    return turn


def _place_in(state: str) -> _Place:
    try:
        return msgspec.json.decode(state, type=_Place)
    except (msgspec.DecodeError, ValueError):
        message = "The host sent a requestState that is not ours. Nothing was done; call wait."
        raise CockpitError(Code.INVALID_OPTION, message) from None
