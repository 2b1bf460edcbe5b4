"""What is kept of a session's review, in one file beside its checkpoints."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from cockpit_core.disk import write_whole
from cockpit_core.model.review import Comment
from cockpit_core.workspace.git import GitError
from cockpit_core.workspace.history import History
from cockpit_core.workspace.records import Checkpoint, decode, encode


class Notes(Struct, omit_defaults=True):
    comments: list[Comment] = []  # those that wait to be sent
    viewed: list[str] = []  # names of files' versions, the latest last
    look: Checkpoint | None = None  # the files at the last look


def read(history: History) -> Notes:
    path = history.folder / "review"
    try:
        return decode(path.read_bytes(), Notes)
    except FileNotFoundError:
        return Notes()
    except ValueError:
        raise GitError(
            f"The review's comments and marks in {path} are damaged. Move that file away to begin "
            "the review afresh."
        ) from None


@contextmanager
def editing(history: History) -> Iterator[Notes]:
    history.folder.parent.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    history.folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(history.folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield (notes := read(history))
        write_whole(history.folder / "review", encode(notes))
    finally:
        os.close(lock)
