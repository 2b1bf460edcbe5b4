"""Close sessions: on request, or when their caller exits."""

from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.ownership import OPERATOR
from cockpit_core.engine.session.session import RESTING, Session
from cockpit_core.engine.tasks import ended
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Role


async def close(parts: Parts, peer: Peer, command: commands.Close) -> list[str]:
    if command.session is None:
        chosen = list(filter(_closable, parts.registry.last_owned_by(peer.as_owner)))
    else:
        chosen = [parts.registry.find_to_act(peer, command.session)]
        if chosen[0].record.closed_reason == "closed" and peer.role is Role.CALLER:
            message = f"Session {chosen[0].id} is closed already. `prompt` revives it."
            raise CockpitError(Code.SESSION_NOT_FOUND, message)
    stops = []
    for session in chosen:
        parts.callers.tell(peer, session, "close")
        stops.append(parts.runners.of(session).close("closed"))
        if session.ownership.last_owner == peer.as_owner:
            with parts.runners.change(session):
                session.ownership.forget_results()
    closed = [session.id for session in chosen if session.id]
    parts.receipts.note(answered=True, result=closed)  # a next engine ends their processes anyway
    await ended(*stops)
    return closed


async def caller_left(parts: Parts, caller: Peer) -> None:
    stops = []
    for session in parts.registry.last_owned_by(caller.as_owner):
        runner, ownership = parts.runners.of(session), session.ownership
        held = session.is_open and ownership.held
        finishes = session.is_busy and _outlives_caller(session)
        if not (held or finishes) and _closable(session):
            stops.append(runner.close("closed"))
        with runner.change():
            for pending in session.requests.unanswered.values():
                session.requests.set_delivered(pending, False)  # the next owner has not seen it
            if held:
                ownership.forget_results()
                ownership.give(OPERATOR, "")
            else:
                ownership.abandon(close_after_turn=finishes)
    await ended(*stops)


def _outlives_caller(session: Session) -> bool:
    if session.record.task or not session.is_open:
        return True
    return session.settings.subagent.on_caller_exit == "finish"


def _closable(session: Session) -> bool:
    return session.is_open or session.is_busy or session.record.closed_reason in RESTING


HANDLERS = {commands.Close: close}
