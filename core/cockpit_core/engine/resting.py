"""Carry what the store lacks of a session with no agent: one that waits, starts or has closed."""

import hashlib
import logging
from dataclasses import dataclass, replace

from msgspec import structs

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.config.settings import Subagent
from cockpit_core.engine import carrier
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.environments import Environments
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.runners import Runners
from cockpit_core.engine.session import events
from cockpit_core.engine.session.ownership import Claim
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Prompt
from cockpit_core.model.sessions import Role
from cockpit_core.policy.grants import Grant

logger = logging.getLogger(__name__)

_SUBJECT = "resting:"


@dataclass(frozen=True)
class _Note:
    claim: Claim
    grants: dict[Grant, Role]
    queue: list[Prompt]
    client: tuple[Role, str, dict[str, str], str] | None  # in whose environment it goes on
    subagent: Subagent | None = None  # if it is starting, or waits for its fallback
    opening: bool = False


class Resting:
    def __init__(
        self,
        bus: Bus,
        keeper: KeeperLink,
        registry: Registry,
        runners: Runners,
        environments: Environments,
    ) -> None:
        self._bus = bus
        self._keeper = keeper
        self._registry = registry
        self._runners = runners
        self._environments = environments
        self._noted: dict[int, bytes] = {}  # by session, a digest of its note

    def save(self, session: Session) -> None:
        if session.key not in self._registry.active or session.deleting:
            self.drop(session)
            return
        opening = session.phase == "opening"
        peer = self._runners.of(session).started_by if opening else self._environments.of(session)
        note = _Note(
            session.ownership.save(),
            session.requests.grants,
            session.turns.queue,
            (peer.role, peer.name, peer.env, peer.cwd) if peer else None,
            opening=opening,
        )
        if opening or _falls_back(session):
            note = replace(note, subagent=session.settings.configured)
        data = carrier.dumps(note)
        if (digest := hashlib.sha256(data).digest()) != self._noted.get(session.key):
            self._noted[session.key] = digest
            self._keeper.note(f"{_SUBJECT}{session.key}", {"": data})

    def drop(self, session: Session) -> None:
        if self._noted.pop(session.key, None):
            self._keeper.note(f"{_SUBJECT}{session.key}", None)

    def forget_notes(self) -> None:
        self._noted.clear()

    def take_over(self) -> None:
        for key, notes in self._keeper.take_notes(_SUBJECT).items():
            self._keeper.note(_SUBJECT + key, None)  # the next commit writes it again
            if (session := self._registry.get(int(key))) and not session.is_open:
                try:
                    self._restore(session, carrier.loads(notes[""]))
                except Exception:
                    logger.exception("What session %s was waiting with is lost", session.id)

    def _restore(self, session: Session, note: _Note) -> None:
        runner, record = self._runners.of(session), session.record
        client = Peer(*note.client) if note.client else None
        with runner.change():
            session.ownership.restore(structs.replace(note.claim, owner=""))
            for grant, maker in note.grants.items():
                session.requests.grant(grant, maker)
            session.turns.restore_queue(note.queue)
            if note.subagent:
                session.settings.configure(note.subagent)
            if note.opening and record.due:  # the queue starts it again
                session.close("waiting", keep_queue=True)
            if client:
                self._environments.keep(session, client)
        if not (client and note.subagent):
            return
        if _falls_back(session):
            self._bus.publish(session, events.Parked())
        elif note.opening and not record.due:
            runner.start(client, note.subagent, note.claim.owner, None, worktree=False)


def _falls_back(session: Session) -> bool:
    due = session.record.due
    return due is not None and due.waiting.why == "handover"
