"""How text is put into a part of the index, and how a part is asked for a text.

A part is a small SQLite database with an FTS5 table of trigrams. It holds no text, and no order
of trigrams, so it can only name the items that may hold a text. The search has the last word.
"""

import sqlite3
import unicodedata
from collections.abc import Iterator

import cockpit_core

# Raise the first number when this file changes, or what `searched_texts` gives for an item.
FORMAT = f"1 {cockpit_core.__version__} {unicodedata.unidata_version}"

# Each row of `pieces` is one piece of an item's text. They are numbered in the order of session
# and position. `sessions` has the first number of each session, and the position of every piece.
TABLES = """
    CREATE VIRTUAL TABLE pieces USING fts5(
        text, content = '', columnsize = 0, detail = none, tokenize = 'trigram case_sensitive 1'
    );
    CREATE VIRTUAL TABLE trigrams USING fts5vocab(pieces, row);
    CREATE TABLE sessions (key INTEGER PRIMARY KEY, first INTEGER, positions BLOB);
    CREATE TABLE fingerprints (by_row BLOB);
"""

_PIECE = 4000  # characters; in a longer text most trigrams would occur by chance
_OVERLAP = 48  # characters; no more than this of a query is looked up
_MOST_TRIGRAMS = 64


def fold(text: str) -> str:
    """Whatever `re.IGNORECASE` takes as equal comes out equal, one character at a time."""
    text = text.replace("İ", "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i").casefold()
    # SQLite ends a text at the first of these, and misreads the others.
    return text.replace("\0", " ").replace("\ufffe", " ").replace("\uffff", " ")


def pieces_of(text: str) -> Iterator[str]:
    padded = f"{fold(text)}\n\n"  # so that each character starts a trigram
    for start in range(0, len(padded) - 2, _PIECE):
        yield padded[start : start + _PIECE + _OVERLAP]


def expression(part: sqlite3.Connection, text: str) -> str | None:
    """What to MATCH for a text: "" if no piece can hold it, and None if any piece may."""
    folded = fold(text)[:_OVERLAP]
    if len(folded) >= 3:
        return " AND ".join({_quoted(folded[at : at + 3]) for at in range(len(folded) - 2)})
    query = "SELECT term FROM trigrams WHERE term >= ? AND term <= ? LIMIT ?"
    found = part.execute(query, (folded, folded + "\U0010ffff" * 2, _MOST_TRIGRAMS)).fetchall()
    return " OR ".join(_quoted(term) for (term,) in found) if len(found) < _MOST_TRIGRAMS else None


def _quoted(trigram: str) -> str:
    return '"' + trigram.replace('"', '""') + '"'
