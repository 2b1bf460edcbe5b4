"""What the checkpoint store keeps, and how it is written to files."""

import hashlib
import json
from collections.abc import Iterator
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")

LINK, SUBMODULE = "120000", "160000"


class Entry(Struct, frozen=True, array_like=True):
    """One version of a file. The store need not hold the content that an id names."""

    mode: str
    id: str  # of the blob that a commit would hold
    raw: str = ""  # of the bytes on disk; "" if they are what git would check out
    permissions: int = 0


class Change(Struct, frozen=True, array_like=True):
    path: str  # from the top of the outermost checkout
    old: Entry | None
    new: Entry | None


class Checkpoint(Struct, frozen=True, omit_defaults=True):
    """A checkout's files at one moment. A commit's id will do as the `tree` of a bare one."""

    tree: str  # what `git add --all` and `git write-tree` would give
    objects: str = ""  # the folder from which it borrows what is committed
    manifest: str = ""  # the id of a blob that holds its Manifest
    nested: "dict[str, Checkpoint]" = {}  # submodules and other repositories inside it, by path
    gaps: tuple[str, ...] = ()  # a sentence on each part that could not be read

    @property
    def id(self) -> str:
        """The same for the same files, and for no others. Without nested ones, the tree's id."""
        if not self.nested:
            return self.tree
        parts = [(path, each.tree) for path, each in self.walk()]
        return hashlib.sha256(encode(parts)).hexdigest()

    def walk(self, prefix: str = "") -> "Iterator[tuple[str, Checkpoint]]":
        """Itself and all inside it, each with the prefix of its paths."""
        yield prefix, self
        for path, each in sorted(self.nested.items()):
            yield from each.walk(f"{prefix}{path}/")


class Manifest(Struct, frozen=True):
    """What a tree cannot say."""

    uncommitted: dict[str, Entry] = {}
    ignored: list[str] = []  # files and whole folders


class Activity(Struct, frozen=True):
    """What a turn's tool calls tell of who changed what. Paths are absolute."""

    edited: frozenset[str] = frozenset()
    ran_commands: bool = False  # or any other tool that may write without saying where
    others_edited: frozenset[str] = frozenset()  # by turns beside it in the same checkout
    others_ran_commands: bool = False


class Step(Struct, kw_only=True, omit_defaults=True):
    """One event in the history of a session's files."""

    number: int
    kind: Literal["turn", "undo", "redo", "merge", "discard"]
    turn: int | None = None  # the turn that it is, takes back or brings back
    before: Checkpoint | None = None
    after: Checkpoint | None = None
    ended_at: float | None = None
    activity: Activity = Activity()
    changes: list[Change] = []  # the session's own
    unattributed: list[Change] = []
    gaps: list[str] = []
    branch: str = ""  # where a merge went
    commit: str = ""
    reverses: int = 0  # the number of the discard that this one takes back
    squashed: str = ""  # the session's commit that `commit` stands for, without being its child


def same(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.mode, one.id) == (other.mode, other.id)


def encode(value: object) -> bytes:
    """Through `json`, since msgspec refuses the surrogates that stand for a path's odd bytes."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def decode(data: bytes, kind: type[T]) -> T:
    """Raises ValueError for damaged data."""
    return msgspec.convert(json.loads(data), kind)
