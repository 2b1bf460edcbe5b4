"""Where a directory lies in its project. Git is not run, as it would read the project's config."""

import os
from dataclasses import dataclass
from pathlib import Path

_POINTER_BYTES = 8192


@dataclass(frozen=True)
class Place:
    directory: Path  # with links resolved
    root: Path  # of its checkout; the directory itself outside a repository
    project: Path  # what is trusted: the main checkout, for a worktree too

    @classmethod
    def of(cls, cwd: str, user_home: Path) -> "Place":
        directory = Path(os.path.realpath(cwd))
        for folder in (directory, *directory.parents):
            # A home that is a repository of dotfiles does not make one project of all it holds.
            if folder != user_home and os.path.exists(folder / ".git"):
                return cls(directory, folder, _main_checkout(folder))
        return cls(directory, directory, directory)

    @property
    def folders(self) -> list[Path]:
        """From the root down to the directory."""
        above = [path for path in self.directory.parents if path.is_relative_to(self.root)]
        return [*reversed(above), self.directory]

    @property
    def spellings(self) -> list[Path]:
        """Every folder under which trust may be on record, the nearest first."""
        own = self.folders[::-1]
        return list(dict.fromkeys([*own, *map(self.in_main_checkout, own)]))

    def in_main_checkout(self, path: Path) -> Path:
        return self.project / path.relative_to(self.root)


def _main_checkout(root: Path) -> Path:
    """Any folder can claim to be a worktree, so the repository must name it in return."""
    entry = _pointer(root / ".git", "gitdir:")
    if not entry or entry.parent.name != "worktrees" or _pointer(entry / "gitdir") != root / ".git":
        return root
    repository = entry.parent.parent
    return repository.parent if repository.name == ".git" else repository


def _pointer(file: Path, prefix: str = "") -> Path | None:
    try:
        if not file.is_file():
            return None
        with file.open("rb") as opened:
            target = os.fsdecode(opened.read(_POINTER_BYTES)).removeprefix(prefix).strip()
        return Path(os.path.realpath(file.parent / target))
    except (OSError, ValueError):
        return None
