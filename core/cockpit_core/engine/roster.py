"""Every session, by key and by id. A closed one is in memory only while something uses it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

from cockpit_core.engine import clock
from cockpit_core.engine.fold import Fold
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.engine.transcript import Transcript
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Item
from cockpit_core.model.text import one_line
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.store.records import SessionRecord


class _Claim(NamedTuple):
    """What the store does not know of a closed session, since it ends with the engine."""

    last_owner: Peer | None
    held: bool


class Roster:
    """An identity map: whoever holds a session, as the journal does until it is stored, has the
    only object for it. When nobody does, the store has all of it, and it is read again on demand.
    """

    def __init__(self, store: Store, counters: clock.Counters) -> None:
        self.open: dict[int, Session] = {}
        self.active: dict[int, Session] = {}  # open, or with session rules or results to hand over
        self.sweep: asyncio.Task[None] | None = None  # of what the last engine left behind
        self._store = store
        self._counters = counters
        self._count = store.look_up(queries.session_count)
        self._by_key: WeakValueDictionary[int, Session] = WeakValueDictionary()
        self._by_id: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._claims: dict[int, _Claim] = {}

    def __iter__(self) -> Iterator[Session]:
        return self.where(lambda _: True)

    def __len__(self) -> int:
        return self._count

    def __contains__(self, session: Session) -> bool:
        """False once it has been removed."""
        return self._by_key.get(session.key) is session

    def get(self, key: int) -> Session | None:
        """None also if it cannot be read, which must not stop the work on other sessions."""
        with suppress(CockpitError):
            return self._by_key.get(key) or self._read("key", key)
        return None

    def with_id(self, session_id: str) -> Session | None:
        return self._by_id.get(session_id) or self._read("id", session_id)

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

    def last_owned_by(self, owner: Peer) -> list[Session]:
        keys = sorted(key for key, claim in self._claims.items() if claim.last_owner is owner)
        return [session for key in keys if (session := self.get(key))]

    def add(self, record: SessionRecord) -> Session:
        self._count += 1
        session = self._load(record)
        session.stopping = None  # no earlier engine has left anything of it
        return session

    def give_id(self, session: Session, native_id: str) -> None:
        wanted = session_id = f"{session.record.adapter}_{one_line(native_id, 128)}"
        number = 1
        while self.with_id(session_id):
            session_id = f"{wanted}-{(number := number + 1)}"
        session.record.id = session_id
        self._by_id[session_id] = session

    def note(self, session: Session) -> None:
        """After a change to the session, keep whatever of it the store will not."""
        key, owner = session.key, session.last_owner
        if session.is_open or session.grants or (owner and session.record.undelivered):
            self.active[key] = session
        else:
            self.active.pop(key, None)
        if owner or session.held:
            self._claims[key] = _Claim(owner, session.held)
        else:
            self._claims.pop(key, None)

    def remove(self, session: Session) -> None:
        if session in self:
            self._count -= 1
            del self._by_key[session.key]
            self._by_id.pop(session.id, None)
            self.active.pop(session.key, None)
            self._claims.pop(session.key, None)

    def _read(self, column: str, value: int | str) -> Session | None:
        record = self._store.look_up(queries.session, column, value)
        return self._load(record) if record else None

    def _load(self, record: SessionRecord) -> Session:
        key, look_up = record.key, self._store.look_up
        if session := self._by_key.get(key):
            return session

        def stored(item_id: str) -> Item | None:
            return look_up(queries.item, key, item_id)

        transcript = Transcript(record.item_count, stored, self._counters.next_rev, clock.now)
        transcript.released_rev = self._counters.seq if record.item_count else 0
        session = Session(record, Fold(transcript), lambda: look_up(queries.detail, key))
        session.stopping = self.sweep  # revival waits for it, so that no session has two agents
        if claim := self._claims.get(key):
            session.last_owner, session.held = claim
        self._by_key[key] = session
        if record.id:
            self._by_id[record.id] = session
        return session
