"""Stop the turn of an unknown agent that reports a forbidden call for which it had no approval.

A vendor's adapter makes its agent ask. For any other, this is all that stands behind a policy.
"""

from collections.abc import Collection

from cockpit_core.agents.modes import is_unasked
from cockpit_core.engine.bus import Tick
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.text import one_line
from cockpit_core.views.settings import option_of

# Some report a command as running and only then ask about it, as Mistral Vibe does.
_ASKING_SECONDS = 5.0


class Unasked:
    def __init__(self, parts: Parts) -> None:
        self._runners = parts.runners
        self._rules = parts.rules
        # By session, for its running turn. A request need not have its call's id.
        self._asked: dict[int, frozenset[str]] = {}
        self._refused: dict[int, frozenset[str]] = {}
        self._running: dict[int, dict[str, tuple[ToolCall, float]]] = {}  # and for how long
        parts.bus.subscribe(events.CallAnswered, self._on_answered)
        parts.bus.subscribe(events.CallUpdated, self._on_call)
        parts.bus.subscribe(Tick, self._on_tick)
        parts.bus.subscribe(events.TurnEnded, self._on_turn_ended)
        parts.bus.subscribe(events.TurnStarted, self._check_mode)
        parts.bus.subscribe(events.DetailChanged, self._check_mode)
        parts.bus.subscribe(events.Saving, self._on_saving)
        parts.bus.subscribe(events.Resumed, self._on_resumed)

    def _on_saving(self, session: Session, event: events.Saving) -> None:
        if asked := self._asked.get(session.key):
            event.notes["asked calls"] = asked
            event.notes["refused calls"] = self._refused.get(session.key, frozenset())

    def _on_resumed(self, session: Session, event: events.Resumed) -> None:
        if asked := event.notes.get("asked calls"):
            self._asked[session.key] = frozenset(asked)
            self._refused[session.key] = frozenset(event.notes.get("refused calls", ()))

    def _on_turn_ended(self, session: Session, _: events.TurnEnded) -> None:
        asked = self._asked.pop(session.key, frozenset())
        self._refused.pop(session.key, None)
        for call, _seconds in self._running.pop(session.key, {}).values():
            if not _is_among(call, asked) and (why := self._rules.prohibition(session, call)):
                with self._runners.change(session):
                    said = f"The agent began a call without asking: {one_line(call.label, 200)}."
                    session.notice("error", said, description=f"{why} It may have taken effect.")

    def _check_mode(self, session: Session, _: events.Event) -> None:
        """It may leave the mode that asks by itself, or never have gone there."""
        turn, subagent = session.turn, session.settings.subagent if session.is_open else None
        if not (_is_watched(session) and turn and subagent and subagent.must_ask) or turn.failure:
            return
        option = option_of(session.detail, "mode")
        mode = str(option.current_value) if option else ""
        is_chosen = option is not None and option.id in session.record.operator_set
        if is_unasked(mode) and mode != subagent.mode and not is_chosen:
            message = (
                f"The agent is in the mode {one_line(mode, 40)}, which does not ask, so its turn "
                "was stopped. Close the session and prompt it again, which sets the mode afresh."
            )
            with self._runners.change(session):
                session.stop_for(Failure(Code.FORBIDDEN, message))

    def _on_answered(self, session: Session, event: events.CallAnswered) -> None:
        """A call counts as asked about only now, since the agent may withdraw its request."""
        if session.record.adapter == "acp":  # the turn may be over, with `TurnEnded` still to come
            before, names = self._refused.get(session.key, frozenset()), _names(event.call)
            self._asked[session.key] = self._asked.get(session.key, frozenset()) | names
            self._refused[session.key] = before - names if event.allowed else before | names

    def _on_call(self, session: Session, event: events.CallUpdated) -> None:
        call = event.call
        if not _is_watched(session) or call.job:
            return
        running = self._running.setdefault(session.key, {})
        _, seconds = running.pop(call.id, (call, 0.0))
        if call.status == "completed" and _is_among(call, self._refused.get(session.key, ())):
            self._on_defied(session, call)
        # A command that fails has run, where an edit that fails has most likely been refused.
        elif call.status == "completed" or (call.status == "failed" and call.command):
            self._judge(session, call)
        elif call.status == "in_progress" and call.command:
            running[call.id] = call, seconds

    def _on_tick(self, session: Session, tick: Tick) -> None:
        running = self._running.get(session.key, {})
        for call, seconds in () if session.requests.unanswered else list(running.values()):
            running[call.id] = call, seconds + min(tick.elapsed, 1)
            if seconds > _ASKING_SECONDS:
                del running[call.id]
                self._judge(session, call)

    def _on_defied(self, session: Session, call: ToolCall) -> None:
        """Some agents may mean that the refusal is complete, so only a forbidden call stops one."""
        said = f"The agent reports a rejected call as completed: {one_line(call.label, 200)}."
        check = "The call may have taken effect, so check the files."
        why = self._rules.prohibition(session, call)
        self._refused[session.key] -= _names(call)
        with self._runners.change(session):
            if not why:
                session.notice("error", said, description=check)
            elif session.turn and not session.turn.failure:
                message = f"{said} {why} Its turn was stopped. {check}"
                session.interrupt(Failure(Code.FORBIDDEN, message))

    def _judge(self, session: Session, call: ToolCall) -> None:
        turn = session.turn
        if not turn or turn.failure or _is_among(call, self._asked.get(session.key, frozenset())):
            return
        if why := self._rules.prohibition(session, call):
            message = (
                f"The agent made a call without asking, so its turn was stopped: "
                f"{one_line(call.label, 200)}. {why} The call may have taken effect, so check the "
                "files. Set the subagent's `mode` to one that asks, or `sandbox = true`."
            )
            with self._runners.change(session):
                session.interrupt(Failure(Code.FORBIDDEN, message))


def _is_watched(session: Session) -> bool:
    return session.record.adapter == "acp" and session.turn is not None


def _is_among(call: ToolCall, names: Collection[str]) -> bool:
    return f"id {call.id}" in names or not _names(call).isdisjoint(names)


def _names(call: ToolCall) -> set[str]:
    """A request for one command does not cover another that runs under the same id."""
    if call.command:
        return {f"command {call.command:.1000}"}
    deed = call.mcp or call.url or " ".join(call.paths)
    return {f"id {call.id}", *([f"{call.kind} {deed:.1000}"] if deed else [])}
