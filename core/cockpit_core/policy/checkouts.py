"""Find the git checkouts that a path lies in, and the other checkouts of the same project."""

import os.path
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Checkout(NamedTuple):
    top: str
    store: str  # git's common directory, which all the checkouts of a project share

    @property
    def main(self) -> str | None:
        """The top of the checkout that holds the store. A bare repository has none."""
        folder, name = os.path.split(self.store)
        return folder if name == ".git" else None

    def linked(self) -> list[str]:
        """The tops of the project's worktrees, ours and the user's own."""
        notes = Path(self.store).glob("worktrees/*/gitdir")
        return [os.path.dirname(path) for note in notes if (path := named_in(str(note)))]


def checkouts_around(path: str) -> Iterator[Checkout]:
    """Innermost first. Git's own notes are read, because running git takes too long."""
    while path != (parent := os.path.dirname(path)):
        marker = f"{path}/.git"
        if os.path.isdir(marker):
            yield Checkout(path, os.path.realpath(marker))
        elif own := named_in(marker):
            yield Checkout(path, named_in(f"{own}/commondir") or own)
        path = parent


def named_in(note: str) -> str | None:
    """The real path that one of git's one-line files names."""
    if not os.path.isfile(note):
        return None
    try:
        with open(note, "rb") as file:
            line = os.fsdecode(file.readline(4096)).strip().removeprefix("gitdir: ")
        return os.path.realpath(os.path.join(os.path.dirname(note), line)) if line else None
    except (OSError, ValueError):
        return None
