"""A session's whole state as bytes, and back. Its config is not part of it: that holds secrets."""

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from cockpit_core.agents.trust.standing import Standing
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.fold import SavedFold
from cockpit_core.engine.session.ownership import Claim
from cockpit_core.engine.session.requests import SavedRequests
from cockpit_core.engine.session.session import Phase, Session
from cockpit_core.engine.session.transcript import SavedTranscript
from cockpit_core.engine.session.turns import SavedTurns
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import SessionDetail


class _Saved(Struct, frozen=True):
    record: SessionRecord
    phase: Phase
    detail: SessionDetail
    transcript: SavedTranscript
    fold: SavedFold
    claim: Claim
    requests: SavedRequests
    turns: SavedTurns
    standing: Standing


def save(session: Session) -> bytes:
    saved = _Saved(
        session.record,
        session.phase,
        session.detail,
        session.transcript.save(),
        session.fold.save(),
        session.ownership.save(),
        session.requests.save(),
        session.turns.save(),
        session.settings.standing,
    )
    return msgspec.json.encode(saved)


def restore(data: bytes, subagent: Subagent, context: Context) -> Session:
    saved = msgspec.json.decode(data, type=_Saved)
    session = Session(saved.record, context, stored_rev=context.next_rev())
    session.resume(saved.phase)
    session.settings.set_standing(saved.standing)
    session.settings.configure(subagent)
    session.details.update(**asdict(saved.detail))
    session.transcript.restore(saved.transcript)
    session.fold.restore(saved.fold)
    session.ownership.restore(saved.claim)
    session.requests.restore(saved.requests)
    session.turns.restore(saved.turns)
    return session
