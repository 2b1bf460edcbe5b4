"""Every stored session, found by what a client calls it, and who may act on it."""

from collections.abc import Iterator
from pathlib import Path

from cockpit_core.engine import clock
from cockpit_core.engine.fold import Fold
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.engine.transcript import Transcript
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Item
from cockpit_core.model.results import OperatorAction
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line
from cockpit_core.store import legacy, queries
from cockpit_core.store.database import Store
from cockpit_core.store.records import SessionRecord


class Directory:
    def __init__(self, home: Path, store: Store, counters: clock.Counters) -> None:
        self.operator = Peer(Role.OPERATOR, "operator")  # owns what no caller does
        self.open: dict[int, Session] = {}
        self._home = home
        self._store = store
        self._counters = counters
        self._by_key: dict[int, Session] = {}
        self._by_id: dict[str, Session] = {}

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._by_key.values()))

    def __len__(self) -> int:
        return len(self._by_key)

    def __contains__(self, session_id: object) -> bool:
        return session_id in self._by_id

    def get(self, key: int) -> Session | None:
        return self._by_key.get(key)

    def add(self, record: SessionRecord) -> Session:
        def stored(item_id: str) -> Item | None:
            return self._store.look_up(queries.item, record.key, item_id)

        transcript = Transcript(record.item_count, stored, self._counters.next_rev, clock.now)
        transcript.released_rev = self._counters.seq if record.item_count else 0
        session = Session(
            record, Fold(transcript), lambda key: self._store.look_up(queries.detail, key)
        )
        self._by_key[record.key] = session
        if record.id:
            self._by_id[record.id] = session
        return session

    def give_id(self, session: Session, native_id: str) -> None:
        wanted = session_id = f"{session.record.adapter}_{one_line(native_id, 128)}"
        number = 1
        while session_id in self._by_id:
            session_id = f"{wanted}-{(number := number + 1)}"
        session.record.id = session_id
        self._by_id[session_id] = session

    def remove(self, session: Session) -> None:
        self._by_key.pop(session.key, None)
        self._by_id.pop(session.id, None)

    def find(self, peer: Peer, name: str) -> Session:
        if session := self._by_id.get(name):
            return session
        found = [] if peer.role is Role.CALLER else self._like(name)
        if len(found) == 1:
            return found[0]
        if found:
            found.sort(key=lambda session: (session.is_open, session.key), reverse=True)
            listed = ", ".join(f"{s.id} ({one_line(s.name, 30)})" for s in found[:5])
            problem = f"{name!r} fits {len(found)} sessions: {listed}. Give more of the id."
        else:
            lister = "The `sessions` tool" if peer.role is Role.CALLER else "`cockpit ls`"
            problem = f"There is no session {name[:200]!r}. {lister} lists them."
        raise CockpitError(Code.SESSION_NOT_FOUND, problem)

    def find_to_act(self, peer: Peer, name: str) -> Session:
        session = self.find(peer, name)
        self.check_may_act(peer, session)
        return session

    def check_may_act(self, peer: Peer, session: Session) -> None:
        if session.deleting or session.key not in self._by_key:
            message = f"Session {session.id} is deleted, or being deleted. Open a new one."
            raise CockpitError(Code.SESSION_NOT_FOUND, message)
        if peer.role is Role.CALLER and session.owner and session.owner is not peer:
            holder = "the operator" if session.owner is self.operator else "another caller"
        elif pid := self.other_server_on(session):
            holder = f"another server (pid {pid})"
        else:
            return
        raise CockpitError(
            Code.SESSION_IN_USE,
            f"Session {session.id} is in use by {holder}. Wait until it is closed, or open a "
            "new one.",
        )

    def other_server_on(self, session: Session) -> int | None:
        if session.record.imported and not session.is_open:
            return legacy.lock_holder(self._home, session.id)
        return None

    def owner_for(self, peer: Peer) -> Peer:
        return peer if peer.role is Role.CALLER else self.operator

    def own(self, peer: Peer, session: Session) -> None:
        still_held = session.held and session.last_owner is self.owner_for(peer)
        session.owner = session.last_owner = self.owner_for(peer)
        session.record.caller = session.owner.token
        session.held = still_held or session.owner is self.operator
        session.close_after_turn = False

    def recognise(self, peer: Peer, token: str) -> None:
        """A relay that has outlived an engine is still owed the results of its sessions."""
        if token and peer.role is Role.CALLER:
            peer.token = token
            for session in self:
                if session.record.caller == token and session.last_owner is None:
                    session.last_owner = peer

    def resting_owner(self, session: Session) -> Peer | None:
        """The owner, if still there, of a session that closed without anyone asking for that."""
        return None if session.record.closed_reason in ("", "closed") else session.last_owner

    def tell_caller(self, peer: Peer, session: Session, action: str, text: str = "") -> None:
        """Note what someone else did to a caller's session, for that caller's next result."""
        caller = session.last_owner
        if caller and caller.role is Role.CALLER and peer.role is not Role.CALLER:
            caller.actions.append(OperatorAction(session.id, action, clock.now(), text[:20_000]))

    def _like(self, name: str) -> list[Session]:
        if name[:1] == "#" and name[1:].isdecimal() and len(name) < 20:
            return [session] if (session := self.get(int(name[1:]))) else []
        if not name:
            return []
        named = [s for s in self if s.id]
        titled = [s for s in named if s.name.casefold() == name.casefold()]
        found = titled or [
            s
            for s in named
            if s.id.startswith(name) or s.id.removeprefix(f"{s.record.adapter}_").startswith(name)
        ]
        # Titles repeat from day to day, and the one that is open is the one meant.
        return [s for s in titled if s.is_open] or found
