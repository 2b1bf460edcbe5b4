"""Keep a sandboxed program from leaving hooks or servers in its project for an unconfined agent.

Those that exist are read-only. A mount cannot guard a name that is free without leaving a file
behind, so one that appears is renamed before anything outside has reason to load it.
"""

import filecmp
import json
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cockpit_core.sandbox.repository import Repository

# Claude Code and OpenCode load these at once, and the user's own may be running in their checkout.
# So for a user who has the folder on the right, an empty one holds the name while a sandbox runs.
_HELD = {".claude": ".claude", ".opencode": ".config/opencode"}
_NAMES = (
    *(*_HELD, ".codex", ".grok", ".pi"),
    *(".agents", ".cursor", ".gemini", ".qwen", ".mcp.json", "opencode.json", "opencode.jsonc"),
    *(".envrc", ".husky", ".pre-commit-config.yaml", "lefthook.yml", "lefthook-local.yml"),
)
SUFFIX = ".disabled"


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


def note_free(note: Path, paths: Iterable[str]) -> None:
    """A name that was free at the last note stays in it, since what has it now may be a plant."""
    suspects, draft = appeared(note), note.with_suffix(f".{threading.get_ident()}")
    draft.write_text(json.dumps([p for p in paths if p in suspects or not os.path.lexists(p)]))
    draft.replace(note)


def appeared(note: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return [path for path in json.loads(note.read_bytes()) if os.path.lexists(path)]
    return []


def disable(paths: list[str], repository: Repository) -> list[str]:
    """Rename each, unless it is the user's own. Returns the new names."""
    renamed = []
    for path in paths:
        is_empty = os.path.isdir(path) and not os.path.islink(path) and not os.listdir(path)
        if not is_empty and not _is_users(path, repository):
            new = path + SUFFIX
            while os.path.lexists(new):
                new += SUFFIX
            os.rename(path, new)
            renamed.append(new)
    return renamed


def _is_users(path: str, repository: Repository) -> bool:
    """It came with a merge or a pull, or was copied from the user's checkout."""
    if not repository.main or os.path.islink(path):
        return False
    if repository.main == repository.top:  # whose index the sandbox cannot write
        return bool(repository.tracked([path]))
    files = [Path(path), *Path(path).rglob("*")]
    with suppress(OSError, ValueError):
        return all(
            not file.is_symlink() and (file.is_dir() or filecmp.cmp(file, twin, shallow=False))
            for file in files
            for twin in [Path(repository.main, file.relative_to(repository.top))]
        )
    return False
