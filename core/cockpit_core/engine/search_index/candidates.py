"""The stored items that one search has to read: those that the index names, and those it lacks."""

import heapq
import sqlite3
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice

from cockpit_core.engine.search_index.files import Files
from cockpit_core.engine.search_index.sieve import Sieve
from cockpit_core.model.items import Item
from cockpit_core.store import queries, searching

_MOST_LISTED = 20_000  # rows; a longer range is walked one session at a time, as far as is needed
_BATCH = 50


class Candidates:
    """It is made and used on the store's scanning thread."""

    def __init__(self, store: sqlite3.Connection, files: Files, text: str, only: int | None):
        self._sieve = Sieve(text)
        self._positions: dict[int, array[int]] = defaultdict(lambda: array("I"))
        self._unlisted: list[int] = []  # where each long range begins and ends, in turn
        store.execute("BEGIN")  # an item that is written meanwhile moves to another range
        try:
            reached = 0
            for part in files.parts():
                if (found := files.look_up(store, part, text, only)) is not None:
                    self._add_range(store, reached, part.after)
                    for session, positions in found.items():
                        self._positions[session] += positions
                    reached = part.last
            self._last = max(reached, searching.last_row(store))
            self._add_range(store, reached, self._last)
        finally:
            store.rollback()

    def are_in(self, session: int) -> bool:
        return bool(self._unlisted) or session in self._positions

    def items(self, store: sqlite3.Connection, session: int) -> Iterator[Item]:
        """The newest first."""
        listed = sorted(self._positions.get(session, ()), reverse=True)
        rows = searching.rows_of_session(store, session) if self._unlisted else ()
        unlisted = (
            position
            for rowid, position in rows
            if rowid > self._last or bisect_left(self._unlisted, rowid) % 2
        )
        positions = (each for each, _ in groupby(heapq.merge(listed, unlisted, reverse=True)))
        while batch := list(islice(positions, _BATCH)):
            yield from queries.items_at(store, session, batch, self._sieve.passes)

    def _add_range(self, store: sqlite3.Connection, after: int, last: int) -> None:
        if last - after > _MOST_LISTED:
            self._unlisted += (after, last)
        else:
            for session, position in searching.places(store, after, last):
                self._positions[session].append(position)
