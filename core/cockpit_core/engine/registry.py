"""Find sessions, open or stored, and say who may act on one."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from weakref import WeakValueDictionary

from cockpit_core.engine import clock
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.ownership import OPERATOR, Claim
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import far_key
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.store.npm_folders import NpmFolders


class Registry:
    """A closed session is in memory only while something holds it, as the journal does until it
    is stored, and that is then the only object for it. Otherwise it is read again on demand.
    """

    def __init__(self, bus: Bus, store: Store, counters: clock.Counters, npm: NpmFolders) -> None:
        self.open: dict[int, Session] = {}
        self.active: dict[int, Session] = {}  # open, or with session rules or results to hand over
        self.unattended: dict[int, Session] = {}  # with a prompt that is due, or being checked
        self._store = store
        self._counters = counters
        self._npm = npm
        self._count = store.look_up(queries.session_count)
        self._by_key: WeakValueDictionary[int, Session] = WeakValueDictionary()
        self._by_id: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._claims: dict[int, Claim] = {}  # what the store does not know of closed sessions
        self._unread: set[int] | None = None  # keys, once they have been asked for
        self._context = Context(
            now=clock.now,
            monotonic=time.monotonic,
            next_id=counters.take,
            next_rev=counters.next_rev,
            stored_item=lambda key, item_id: store.look_up(queries.item, key, item_id),
            stored_detail=lambda key: store.look_up(queries.detail, key),
        )
        bus.subscribe(events.Changed, self._on_changed)
        bus.subscribe(events.Removed, self._on_removed)

    def __iter__(self) -> Iterator[Session]:
        return self.where(lambda _: True)

    def __len__(self) -> int:
        return self._count

    def in_memory(self) -> list[Session]:
        return list(self._by_key.values())

    def add(self, record: SessionRecord) -> Session:
        self._count += 1
        if self._unread is not None and record.unread:
            self._unread.add(record.key)
        return self._load(record)

    def get(self, key: int) -> Session | None:
        """None also if it cannot be read, which must not stop the work on other sessions."""
        with suppress(CockpitError):
            return self._by_key.get(key) or self._read("key", key)
        return None

    def with_id(self, session_id: str) -> Session | None:
        return self._by_id.get(session_id) or self._read("id", session_id)

    def unused_id(self, adapter: str, native_id: str) -> str:
        wanted = session_id = f"{adapter}_{one_line(native_id, 128)}"
        number = 1
        while self.with_id(session_id):
            session_id = f"{wanted}-{(number := number + 1)}"
        return session_id

    def where(self, test: Callable[[SessionRecord], bool], **fields: object) -> Iterator[Session]:
        """As much of `all_where` as can be read, so that open sessions stay in reach."""
        with suppress(CockpitError):
            yield from self.all_where(test, **fields)

    def all_where(
        self, test: Callable[[SessionRecord], bool], **fields: object
    ) -> Iterator[Session]:
        """In no order. `fields` are values that `test` demands, and only make the scan quicker."""
        loaded = dict(self._by_key)
        yield from [session for session in loaded.values() if test(session.record)]
        after = 0
        while page := self._store.look_up(queries.sessions, after, fields):
            after = page[-1].key
            # A page at once, so that no record goes stale while its reader awaits something.
            yield from [self._load(r) for r in page if r.key not in loaded and test(r)]

    def unread(self) -> list[Session]:
        """A status bar asks again and again, so the store is searched only once."""
        if self._unread is None:
            with suppress(CockpitError):
                found = self.all_where(lambda record: record.unread, unread=True)
                self._unread = {session.key for session in found}
        keys = self._unread if self._unread is not None else self.open
        return [each for key in keys if (each := self.get(key)) and each.record.unread]

    def last_owned_by(self, owner: str) -> list[Session]:
        keys = sorted(key for key, claim in self._claims.items() if claim.last_owner == owner)
        return [session for key in keys if (session := self.get(key))]

    def find(self, peer: Peer, name: str) -> Session:
        """By its id. Anyone but a caller may also give the start of an id, a title or `#key`."""
        unreadable = None
        try:
            if session := self.with_id(name):
                return session
        except CockpitError as error:  # it may still name an open session, to be stopped
            unreadable = error.failure
        found = [] if peer.role is Role.CALLER else self.like(name)
        if len(found) == 1:
            return found[0]
        if found:
            found.sort(key=lambda session: (session.is_open, session.key), reverse=True)
            listed = ", ".join(f"{s.id} ({one_line(s.name, 30)})" for s in found[:5])
            problem = f"{name!r} fits {len(found)} sessions: {listed}. Give more of the id."
        elif failure := unreadable or (self._store.damage and self._store.damage.failure):
            raise failure.error()
        elif far_key(name):
            problem = "That session's host is no longer in the config. The session goes on there."
        else:
            lister = "The `sessions` tool" if peer.role is Role.CALLER else "`cockpit ls`"
            problem = f"There is no session {name[:200]!r}. {lister} lists them."
        raise CockpitError(Code.SESSION_NOT_FOUND, problem)

    def like(self, name: str) -> list[Session]:
        """Those that a `#key`, a title or the start of an id may mean."""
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

    def find_to_act(self, peer: Peer, name: str) -> Session:
        session = self.find(peer, name)
        self.check_may_act(peer, session)
        return session

    def check_may_act(self, peer: Peer, session: Session) -> None:
        if session.deleting or session.removed:
            message = f"Session {session.id} is deleted, or being deleted. Open a new one."
            raise CockpitError(Code.SESSION_NOT_FOUND, message)
        if away := session.record.away:
            raise CockpitError(
                Code.SESSION_IN_USE,
                f"Session {session.id} is open in {session.record.adapter}'s own program, on the "
                f"operator's terminal (pid {away.pid}). It comes back when that program ends.",
            )
        owner = session.ownership.owner
        if peer.role is Role.CALLER and owner not in ("", peer.as_owner):
            holder = "the operator" if owner == OPERATOR else "another caller"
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
            return self._npm.lock_holder(session.id)
        return None

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        if session.removed:
            return
        key, ownership = session.key, session.ownership
        owed = ownership.last_owner and session.record.undelivered
        _keep(self.open, session, session.is_open)
        in_use = session.is_open or session.is_busy
        _keep(self.active, session, bool(in_use or session.requests.grants or owed))
        _keep(self.unattended, session, bool(session.record.due or session.record.checking))
        if self._unread is not None:
            (self._unread.add if session.record.unread else self._unread.discard)(key)
        if session.id:
            self._by_id[session.id] = session
        if ownership.last_owner or ownership.held:
            self._claims[key] = Claim(last_owner=ownership.last_owner, held=ownership.held)
        else:
            self._claims.pop(key, None)

    def _on_removed(self, session: Session, _: events.Removed) -> None:
        if self._by_key.get(session.key) is session:
            self._count -= 1
            del self._by_key[session.key]
            self._by_id.pop(session.id, None)
            self.active.pop(session.key, None)
            self.unattended.pop(session.key, None)
            self._claims.pop(session.key, None)

    def _read(self, column: str, value: int | str) -> Session | None:
        record = self._store.look_up(queries.session, column, value)
        return self._load(record) if record else None

    def _load(self, record: SessionRecord) -> Session:
        if session := self._by_key.get(record.key):
            return session
        session = Session(record, self._context, self._counters.seq if record.item_count else 0)
        if claim := self._claims.get(record.key):
            session.ownership.restore(claim)
        self._by_key[record.key] = session
        if record.id:
            self._by_id[record.id] = session
        return session


def _keep(table: dict[int, Session], session: Session, wanted: bool) -> None:
    if wanted:
        table[session.key] = session
    else:
        table.pop(session.key, None)
