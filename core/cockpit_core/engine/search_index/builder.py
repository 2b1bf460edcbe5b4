"""A process that makes one part of the index: rows of items in, a database out.

It is a process so that it can have the lowest priority, and never holds the engine's interpreter.
It opens none of the engine's files, and so can be ended at any moment.
"""

import os
import sqlite3
import sys
from array import array
from collections.abc import Iterable
from contextlib import closing
from itertools import groupby

import msgspec

from cockpit_core.engine.search_index import trigrams
from cockpit_core.model.items import Item, Kind
from cockpit_core.store.searching import ItemRow, fingerprint
from cockpit_core.views.items import searched_texts


def build(rows: Iterable[ItemRow], after: int) -> bytes:
    """`rows` are in the order of their rowids, which begin somewhere past `after`."""
    texts, fingerprints = [], array("I")
    for rowid, session, position, rev, at, kind, data in rows:
        item = Item("", Kind(kind), at, None, msgspec.json.decode(data), rev, position)
        texts.append((session, position, "\n".join(filter(None, searched_texts(item)))))
        fingerprints.extend([0] * (rowid - after - 1 - len(fingerprints)))
        fingerprints.append(fingerprint(session, position, rev, at))
    with closing(sqlite3.connect(":memory:")) as part:
        part.executescript(trigrams.TABLES)
        part.execute("INSERT INTO fingerprints VALUES (?)", (fingerprints.tobytes(),))
        first = 0
        for session, items in groupby(sorted(texts), key=lambda each: each[0]):
            pieces = [(at, piece) for _, at, text in items for piece in trigrams.pieces_of(text)]
            positions = array("I", (position for position, _ in pieces)).tobytes()
            part.execute("INSERT INTO sessions VALUES (?, ?, ?)", (session, first, positions))
            numbered = enumerate((piece for _, piece in pieces), first)
            part.executemany("INSERT INTO pieces (rowid, text) VALUES (?, ?)", numbered)
            first += len(pieces)
        part.execute("INSERT INTO pieces (pieces) VALUES ('optimize')")
        part.executescript("PRAGMA temp_store = MEMORY; VACUUM")
        return part.serialize()


def main() -> None:
    os.nice(19)
    wanted_format, after = sys.argv[1:]
    if wanted_format != trigrams.FORMAT:
        sys.exit("another version has been installed since the engine started")
    page = msgspec.json.Decoder(list[ItemRow]).decode
    rows = (row for line in sys.stdin.buffer for row in page(line))
    sys.stdout.buffer.write(build(rows, int(after)))


if __name__ == "__main__":
    main()
