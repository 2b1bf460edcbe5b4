"""Keep a sandboxed program from leaving hooks or servers in its project for an unconfined agent.

In the user's own checkout those that exist are read-only, and one that appears is renamed. In a
worktree git must be free to change them, as a merge does, so afterwards whatever did not come from
the user is taken out again.
"""

import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cockpit_core.sandbox.mounts import remove
from cockpit_core.sandbox.repository import Repository

# Claude Code and OpenCode load these at once, and the user's own may be running in their checkout.
# So for a user who has the folder on the right, an empty one holds the name while a sandbox runs.
_HELD = {".claude": ".claude", ".opencode": ".config/opencode"}
_NAMES = (
    *(*_HELD, ".codex", ".grok", ".pi"),
    *(".agents", ".cursor", ".gemini", ".qwen", ".mcp.json", "opencode.json", "opencode.jsonc"),
    *(".github/hooks", ".github/copilot", ".github/extensions", ".github/mcp.json"),
    *(".envrc", ".husky", ".pre-commit-config.yaml", "lefthook.yml", "lefthook-local.yml"),
)
_SUFFIX = ".disabled"
_LINK, _PROGRAM, _PLAIN = "120000", "100755", "100644"

Moved = tuple[str, str]  # from where, and to where


def places(directory: str, top: str) -> list[str]:
    """Agents look in their directory, and in each folder up to the top of its checkout."""
    above = [p for p in Path(directory).parents if top and p.is_relative_to(top)]
    return [str(folder / name) for folder in (Path(directory), *above) for name in _NAMES]


def hold_names(directory: str, home: str) -> None:
    for name, sign in _HELD.items():
        if Path(home, sign).is_dir():
            with suppress(OSError):
                Path(directory, name).mkdir()


def release_names(directory: str) -> None:
    for name in _HELD:
        with suppress(OSError):
            Path(directory, name).rmdir()


class Watch:
    """The guarded places as they were before the sandbox ran, kept in a file of ours."""

    def __init__(self, note: Path) -> None:
        self._note = note

    def begin(self, paths: Iterable[str], *, by_content: bool) -> None:
        """What an earlier note says of a place stands, since what is there now may be a plant."""
        before = self._read()
        self._write({path: before.get(path) or _state(path, by_content) for path in paths})

    def accept(self, *, by_content: bool) -> None:
        """All that is there now is the user's."""
        if before := self._read():
            self._write({path: _state(path, by_content) for path in before})

    def end(self) -> None:
        self._note.unlink(missing_ok=True)

    def appeared(self) -> list[str]:
        return [path for path, was in self._read().items() if was == _FREE and _is_taken(path)]

    def rename_new(self, repository: Repository) -> list[Moved]:
        """In the user's checkout. What git tracks there is theirs, as its index is out of reach."""
        moved = []
        for path in self.appeared():
            if os.path.islink(path) or not repository.tracked([path]):
                new = path + _SUFFIX
                while os.path.lexists(new):
                    new += _SUFFIX
                os.rename(path, new)
                moved.append((path, new))
        return moved

    def take_back(self, repository: Repository, base: str, aside: Path) -> list[Moved]:
        """In a worktree. The user's are those on the `base` branch, or in their own checkout."""
        changed = [
            file
            for place, was in self._read().items()
            for file in _files(place)
            if was.get(file) != _mark(file)
        ]
        if not changed:
            return []
        watched = list(self._read())
        merged, newest = repository.versions(base, watched)
        moved = []
        for file in changed:
            name = os.path.relpath(file, repository.top)
            twin = os.path.join(repository.main, name) if repository.main else ""
            if _mark(file) == _mark(twin) or any(_is(file, v.get(name)) for v in (merged, newest)):
                continue
            (kept := aside / name).parent.mkdir(parents=True, exist_ok=True)
            remove(kept)
            shutil.move(file, kept)
            _put_back(file, merged.get(name), repository)
            _remove_emptied(file, watched)
            moved.append((file, str(kept)))
        self.accept(by_content=True)
        return moved

    def _read(self) -> dict[str, dict[str, str]]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._note.read_bytes()))
        return {}

    def _write(self, states: dict[str, dict[str, str]]) -> None:
        draft = self._note.with_suffix(f".{threading.get_ident()}")
        draft.write_text(json.dumps(states))
        draft.replace(self._note)


_FREE = {"": "free"}


def _state(place: str, by_content: bool) -> dict[str, str]:
    if by_content:
        return {"": "read"} | {file: _mark(file) for file in _files(place)}
    return {"": "taken"} if os.path.lexists(place) else _FREE


def _is_taken(path: str) -> bool:
    return any(_files(path))


def _files(path: str) -> Iterator[str]:
    """No link is followed, not even on the way there."""
    if os.path.realpath(folder := os.path.dirname(path)) != folder:
        return
    if os.path.isdir(path) and not os.path.islink(path):
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(path, 0o700)
        for name in os.listdir(path):
            yield from _files(os.path.join(path, name))
    elif os.path.lexists(path):
        yield path


def _mark(path: str, algorithm: str = "sha1") -> str:
    """Its mode and id as git has them, or "" for what is no file."""
    with suppress(OSError):
        if os.path.islink(path):
            mode, data = _LINK, os.fsencode(os.readlink(path))
        elif os.path.isfile(path):
            mode = _PROGRAM if os.stat(path).st_mode & 0o100 else _PLAIN
            data = Path(path).read_bytes()
        else:
            return ""
        return f"{mode} {hashlib.new(algorithm, b'blob %d%c' % (len(data), 0) + data).hexdigest()}"
    return "unreadable"


def _is(path: str, version: str | None) -> bool:
    return version is not None and version == _mark(path, "sha256" if version[64:] else "sha1")


def _put_back(path: str, version: str | None, repository: Repository) -> None:
    if version:
        mode, name = version.split()
        if mode == _LINK:
            os.symlink(repository.blob(name), path)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(path, flags, 0o777 if mode == _PROGRAM else 0o666), "wb") as file:
                file.write(repository.blob(name))


def _remove_emptied(file: str, watched: list[str]) -> None:
    with suppress(OSError):
        for folder in Path(file).parents:
            if any(map(folder.is_relative_to, watched)):
                folder.rmdir()
