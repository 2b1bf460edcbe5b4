"""Route what an agent says to the transcript, the turn and the requests."""

from cockpit_core.agents.port import Ask, Ending
from cockpit_core.engine.session import events
from cockpit_core.engine.session.fold import CHUNKS
from cockpit_core.engine.session.requests import Pending
from cockpit_core.engine.session.session import Session
from cockpit_core.model import limits
from cockpit_core.model.calls import FINISHED, ToolCall
from cockpit_core.model.items import Item
from cockpit_core.model.loose import Json, as_text
from cockpit_core.model.text import one_line

_ACTIVITIES = {"agent_message_chunk": "writing", "agent_thought_chunk": "thinking"}


def update(session: Session, said: Json) -> bool:
    """Apply one session/update. Returns whether more than the transcript has changed."""
    name, turns = as_text(said.get("sessionUpdate")), session.turns
    if name in CHUNKS:
        session.fold.update(said, _turn_for_text(session, name))
        activity = _ACTIVITIES.get(name, turns.activity)
        return turns.heard(activity, spoke=name == "agent_message_chunk")
    if name == "tool_call_update" and session.fold.add_output(said):
        return turns.heard(turns.activity)
    if name == "tool_call" or (name == "tool_call_update" and not session.fold.knows_call(said)):
        session.ensure_turn()
    if item := session.fold.update(said, turns.current_id):
        return _call(session, item)
    if session.spend.hear(said) or session.details.hear(said):
        turns.heard_progress()
        return True
    return False


def replay(session: Session, said: Json, *, keep: bool) -> None:
    """History that comes again as a session is revived. We `keep` it only if we have none."""
    if keep:
        session.fold.update(said, None)
    if not session.spend.hear(said, counts=False):
        session.details.hear(said)


def ask(session: Session, asked: Ask) -> Pending:
    session.ensure_turn()
    requests, turn = session.requests, session.turn
    pending = requests.add(asked, session.turns.current_id)
    if turn is None:
        requests.cancel(pending, "the session was still starting")
    elif turn.cancelled_at is not None:
        requests.cancel(pending)
    elif len(requests.unanswered) > limits.PENDING_REQUESTS:
        requests.cancel(pending, f"{limits.PENDING_REQUESTS} requests wait already")
    else:
        session.outbox.append(events.RequestArrived(pending.item_id))
    session.turns.heard(session.turns.activity)
    return pending


def ask_about_check(session: Session, command: str) -> None:
    """A check that a caller has named is a request like any command's. The prompt waits for it."""
    call = {
        "toolCallId": f"check-{session.turns.current_id}",
        "title": "Run this as the check, after each turn",
        "kind": "execute",
        "job": "set check",
        "rawInput": {"command": command},
    }
    _ask_for_ourselves(session, call)


def ask_about_host(session: Session, url: str) -> Pending:
    """A host that the sandbox's `network` does not list is a request like any fetch."""
    call = {
        "toolCallId": f"host-{session.transcript.count}",
        "title": f"Let it reach {url.split('/')[2]} from now on",
        "kind": "fetch",
        "rawInput": {"url": url},
    }
    return _ask_for_ourselves(session, call)


def _ask_for_ourselves(session: Session, call: Json) -> Pending:
    options = [
        {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
        {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
    ]
    return ask(session, Ask("approval", {"toolCall": call, "options": options}, own=True))


def ending(session: Session, ended: Ending) -> None:
    if session.turn and session.turn.sent:
        session.end_turn(ended)


def working(session: Session, is_working: bool) -> None:
    session.turns.set_working(is_working)
    if not is_working:
        session.end_unprompted_turn()


def halted(session: Session) -> None:
    """Nothing is approved in such a turn, and its end waits for no call."""
    if (turn := session.turn) and turn.origin == "agent" and turn.cancelled_at is None:
        session.interrupt()


def _turn_for_text(session: Session, name: str) -> int | None:
    turns = session.turns
    if turns.current is None and name in _ACTIVITIES:
        if (last := turns.last) and turns.late_text_window():
            if name == "agent_message_chunk":
                session.reply_went_on(last)
            return last.id
        session.ensure_turn()
    return turns.current_id


def _call(session: Session, item: Item) -> bool:
    # Its output may be long, and nothing here needs it.
    call = ToolCall.of(item.data | {"rawOutput": None})
    session.requests.revise(item)
    session.outbox.append(events.CallUpdated(call, session.turns.current_id))
    if call.status == "completed":
        session.outbox.append(events.CallCompleted(call, session.turns.current_id))
    return session.turns.heard("" if call.status in FINISHED else one_line(call.label, 80))
