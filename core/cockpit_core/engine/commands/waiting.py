"""Hand results to a session's owner, and note which it has seen."""

from cockpit_core.engine.history import turn_end
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.waits import is_still_coming, open_to, owns
from cockpit_core.model import commands
from cockpit_core.model.results import Notification, TurnResult
from cockpit_core.model.sessions import Role


async def wait(parts: Parts, peer: Peer, command: commands.Wait) -> TurnResult:
    named = [parts.registry.find_to_act(peer, name) for name in command.sessions or ()]
    for session in named:
        _claim(parts, peer, session)
    return await parts.waits.first_result(peer, named, command.timeout)


async def mark_seen(parts: Parts, peer: Peer, command: commands.MarkSeen) -> None:
    session = parts.registry.find(peer, command.session)
    if is_still_coming(session, command.turn_id):  # what was read was not all of it
        return
    parts.waits.deliver(peer, session, command.turn_id)
    if session.record.unread:
        with parts.runners.change(session):
            session.ownership.set_unread(False)


def recognise(parts: Parts, peer: Peer, token: str) -> None:
    """A relay that has outlived an engine is still owed the results of its sessions."""
    if token and peer.role is Role.CALLER:
        peer.id = peer.token = token
        parts.callers.add(peer)
        for session in parts.registry.where(lambda record: record.caller == token, caller=token):
            _claim(parts, peer, session)


def notifications(parts: Parts, peer: Peer, session: Session) -> tuple[Notification, ...]:
    """What the session's owner has not been handed yet."""
    if not (session.is_open and owns(peer, session)):
        return ()
    prefix = f"{parts.server_id}:{session.id}"
    turns = [
        Notification(
            key=f"{prefix}:turn:{end.id}", type="turn", turn_id=end.id, outcome=end.outcome
        )
        for turn_id in session.record.undelivered
        if (end := turn_end(session, turn_id))
    ]
    requests = [
        Notification(
            key=f"{prefix}:{p.ask.type}:{p.request.id}", type=p.ask.type, request=p.request
        )
        for p in open_to(peer, session)
        if not p.delivered
    ]
    return (*turns, *requests)


def acknowledge(parts: Parts, peer: Peer, keys: tuple[str, ...]) -> None:
    for session in list(parts.registry.open.values()) if keys else ():
        for notification in notifications(parts, peer, session):
            if notification.key not in keys:
                continue
            if notification.request:
                pending = session.requests.shown[notification.request.id]
                with parts.runners.change(session):
                    session.requests.set_delivered(pending, True)
            else:
                parts.waits.deliver(peer, session, notification.turn_id)


def _claim(parts: Parts, peer: Peer, session: Session) -> None:
    if not session.ownership.last_owner:
        with parts.runners.change(session):
            session.ownership.claim(peer.as_owner)


HANDLERS = {commands.Wait: wait, commands.MarkSeen: mark_seen}
