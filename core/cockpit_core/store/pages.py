"""Read rows straight from the pages of a file that SQLite refuses.

Python's sqlite3 lacks the shell's `.recover`. The layout is that of sqlite.org/fileformat2.html.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

MAGIC = b"SQLite format 3\0"
WAL_MAGICS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")

Value = int | float | str | bytes | None
Cell = tuple[int | None, list[Value]]  # a rowid, unless its table has none, and the columns

_PAGE = 4096  # SQLite's default, which we have never changed
_INDEX_NODE, _TABLE_NODE, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_FREE_OR_OVERFLOW = (b"\2", b"\3", b"\4")  # in a pointer map
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_UNREADABLE = (IndexError, ValueError, struct.error)


class Pages:
    """A database with the commits of its WAL laid over it. It writes to neither."""

    def __init__(self, path: Path) -> None:
        self._files = ExitStack()
        self._in_wal: dict[int, int] = {}  # page to offset
        self._seen: set[int] = set()
        self._file = self._wal = -1
        self._count = 0
        with suppress(FileNotFoundError):
            self._file = self._files.enter_context(path.open("rb")).fileno()
            self._count = -(-os.fstat(self._file).st_size // _PAGE)
        wal = Path(f"{path}-wal")
        with suppress(FileNotFoundError):
            self._wal = self._files.enter_context(wal.open("rb")).fileno()
            self._read_wal()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    @property
    def user_version(self) -> int | None:
        header = self._page(1)
        return int.from_bytes(header[60:64]) if header.startswith(MAGIC) else None

    def tree(self, root: int) -> Iterator[Cell]:
        """The rows that can be reached from a table's root page."""
        waiting = [root]
        while waiting:
            if (number := waiting.pop()) in self._seen or not (page := self._page(number)):
                continue
            self._seen.add(number)
            kind, start, cells = _layout(number, page)
            if kind in (_TABLE_NODE, _INDEX_NODE):
                waiting += (int.from_bytes(page[at : at + 4]) for at in (start + 8, *cells[::-1]))
            if kind != _TABLE_NODE:
                yield from self._cells(page, kind, cells)

    def strays(self) -> Iterator[Cell]:
        """The rows of pages that no `tree` has reached, since a page above them is lost."""
        for number in range(2, self._count + 1):
            if number not in self._seen and (page := self._page(number)):
                kind, _, cells = _layout(number, page)
                if kind == _TABLE_LEAF and not self._holds_no_rows(number):
                    yield from self._cells(page, kind, cells)

    def _holds_no_rows(self, number: int) -> bool:
        """A free page still shows what was deleted, which must stay deleted."""
        pointer_map = number - (number - 2) % (_PAGE // 5 + 1)
        at = 5 * (number - pointer_map - 1)
        return at < 0 or self._page(pointer_map)[at : at + 1] in _FREE_OR_OVERFLOW

    def _page(self, number: int) -> bytes:
        if number in self._in_wal:
            return _read(self._wal, _PAGE, self._in_wal[number])
        return _read(self._file, _PAGE, (number - 1) * _PAGE) if 0 < number <= self._count else b""

    def _read_wal(self) -> None:
        header, uncommitted = _read(self._wal, 56, 0), {}
        salt = header[16:24] if header.startswith(WAL_MAGICS) else header[40:48]
        size = os.fstat(self._wal).st_size
        most = self._count + size // _PAGE
        for offset in range(32, size - _PAGE, 24 + _PAGE):
            frame = _read(self._wal, 16, offset)
            if frame[8:] == salt:
                number, count = struct.unpack(">II", frame[:8])
                uncommitted[number] = offset + 24
                if count:
                    self._in_wal |= uncommitted
                    self._count, uncommitted = min(count, most), {}

    def _cells(self, page: bytes, kind: int, cells: list[int]) -> Iterator[Cell]:
        for at in cells:
            with suppress(*_UNREADABLE):
                size, at = _varint(page, at + 4 if kind == _INDEX_NODE else at)
                rowid = None
                if kind == _TABLE_LEAF:
                    rowid, at = _varint(page, at)
                yield rowid, _columns(self._payload(page, at, size, kind))

    def _payload(self, page: bytes, at: int, size: int, kind: int) -> bytes:
        least = (_PAGE - 12) * 32 // 255 - 23
        most = _PAGE - 35 if kind == _TABLE_LEAF else (_PAGE - 12) * 64 // 255 - 23
        if size <= most:
            return page[at : at + size]
        local = least + (size - least) % (_PAGE - 4)
        local = local if local <= most else least
        pieces, pointer, chain = [page[at : at + local]], page[at + local : at + local + 4], set()
        for _ in range(-(-(size - local) // (_PAGE - 4))):
            if pointer in chain or not (more := self._page(int.from_bytes(pointer))):
                raise ValueError("the rest of the row is lost")
            chain.add(pointer)
            pointer = more[:4]
            pieces.append(more[4:])
        return b"".join(pieces)[:size]


def _read(file: int, size: int, offset: int) -> bytes:
    try:
        return os.pread(file, size, offset)
    except OSError:  # a bad sector costs its page alone
        return b""


def _layout(number: int, page: bytes) -> tuple[int, int, list[int]]:
    """A page's kind, where its header starts, and where its cells do."""
    start = 100 if number == 1 else 0
    with suppress(*_UNREADABLE):
        kind, _, count = struct.unpack_from(">BHH", page, start)
        if kind in (_INDEX_NODE, _TABLE_NODE, _INDEX_LEAF, _TABLE_LEAF):
            pointers = start + (12 if kind < _INDEX_LEAF else 8)
            return kind, start, list(struct.unpack_from(f">{count}H", page, pointers))
    return 0, start, []


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 127
        if data[index] < 128:
            return value, index + 1
    value = value << 8 | data[at + 8]
    return value - 2**64 if value >= 2**63 else value, at + 9


def _columns(payload: bytes) -> list[Value]:
    body, at = _varint(payload, 0)
    end = body
    values: list[Value] = []
    while at < end:
        code, at = _varint(payload, at)
        size = (code - 12) // 2 if code >= 12 else 8 if code == 7 else _INTEGER_BYTES.get(code, 0)
        data, body = payload[body : body + size], body + size
        if code >= 12:
            values.append(data.decode() if code % 2 else data)
        elif code == 7:
            values.append(struct.unpack(">d", data)[0])
        elif size:
            values.append(int.from_bytes(data, signed=True))
        else:
            values.append({8: 0, 9: 1}.get(code))
    if body != len(payload):
        raise ValueError("its columns do not add up to its size")
    return values
