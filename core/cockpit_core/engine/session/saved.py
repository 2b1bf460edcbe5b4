"""What the store lacks of an open session, as bytes and back."""

import msgspec
from msgspec import Struct

from cockpit_core.agents.trust.standing import Standing
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.session.fold import SavedFold
from cockpit_core.engine.session.ownership import Claim
from cockpit_core.engine.session.requests import SavedRequests
from cockpit_core.engine.session.session import Phase, Session
from cockpit_core.engine.session.turns import SavedTurns


class _Saved(Struct, frozen=True):
    phase: Phase
    streaming: str | None  # the id of the item that text may still be added to
    fold: SavedFold
    claim: Claim
    requests: SavedRequests
    turns: SavedTurns
    standing: Standing


def save(session: Session) -> bytes:
    saved = _Saved(
        session.phase,
        session.transcript.stream.item.id if session.transcript.stream else None,
        session.fold.save(),
        session.ownership.save(),
        session.requests.save(),
        session.turns.save(),
        session.settings.standing,
    )
    return msgspec.json.encode(saved)


def restore(session: Session, data: bytes, subagent: Subagent) -> None:
    """`session` is as the store had it when `data` was saved."""
    saved = msgspec.json.decode(data, type=_Saved)
    session.resume(saved.phase)
    session.settings.set_standing(saved.standing)
    session.settings.configure(subagent)
    if saved.streaming:
        session.transcript.resume_stream(saved.streaming)
    session.fold.restore(saved.fold)
    session.ownership.restore(saved.claim)
    session.requests.restore(saved.requests)
    session.turns.restore(saved.turns)
