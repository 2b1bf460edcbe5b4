"""Find a session by what a client calls it, and say who owns it and who may act on it."""

from pathlib import Path

from cockpit_core.engine import clock
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.roster import Roster
from cockpit_core.engine.session import Session
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import OperatorAction
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line
from cockpit_core.store import legacy
from cockpit_core.store.database import Store
from cockpit_core.store.records import SessionRecord


class Directory(Roster):
    def __init__(self, home: Path, store: Store, counters: clock.Counters) -> None:
        super().__init__(store, counters)
        self.operator = Peer(Role.OPERATOR, "operator")  # owns what no caller does
        self._home = home

    def find(self, peer: Peer, name: str) -> Session:
        unreadable = None
        try:
            if session := self.with_id(name):
                return session
        except CockpitError as error:  # it may still name an open session, to be stopped
            unreadable = error.failure
        found = [] if peer.role is Role.CALLER else self._like(name)
        if len(found) == 1:
            return found[0]
        if found:
            found.sort(key=lambda session: (session.is_open, session.key), reverse=True)
            listed = ", ".join(f"{s.id} ({one_line(s.name, 30)})" for s in found[:5])
            problem = f"{name!r} fits {len(found)} sessions: {listed}. Give more of the id."
        elif failure := unreadable or (self._store.damage and self._store.damage.failure):
            raise failure.error()
        else:
            lister = "The `sessions` tool" if peer.role is Role.CALLER else "`cockpit ls`"
            problem = f"There is no session {name[:200]!r}. {lister} lists them."
        raise CockpitError(Code.SESSION_NOT_FOUND, problem)

    def find_to_act(self, peer: Peer, name: str) -> Session:
        session = self.find(peer, name)
        self.check_may_act(peer, session)
        return session

    def check_may_act(self, peer: Peer, session: Session) -> None:
        if session.deleting or session not in self:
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
            for session in self.where(lambda record: record.caller == token, caller=token):
                self.claim(peer, session)

    def claim(self, peer: Peer, session: Session) -> None:
        """Take over the results of a session whose caller has gone, perhaps with its engine."""
        if session.last_owner is None:
            session.last_owner = self.owner_for(peer)
            self.note(session)

    def count_unread(self) -> int:
        return sum(1 for _ in self.where(lambda record: record.unread, unread=True))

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
        folded = name.casefold()

        def is_titled(record: SessionRecord) -> bool:
            return bool(record.id) and record.name.casefold() == folded

        def fits(record: SessionRecord) -> bool:
            short = record.id.removeprefix(f"{record.adapter}_")
            return is_titled(record) or record.id.startswith(name) or short.startswith(name)

        found = list(self.where(fits))
        titled = [session for session in found if is_titled(session.record)]
        # Titles repeat from day to day, and the one that is open is the one meant.
        return [session for session in titled if session.is_open] or titled or found
