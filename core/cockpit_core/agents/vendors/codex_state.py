"""A fork in Codex 0.177 only names the conversation that it began from, so that must follow it."""

import glob
import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_core.agents.conversations import is_plain_id
from cockpit_core.agents.state import StateFolder
from cockpit_core.model.loose import as_text, dig

CONVERSATION = ("sessions/**/*{id}*", "archived_sessions/*{id}*")

_MOST_ANCESTORS = 100
_LONGEST_HEADER = 2**22


@dataclass(frozen=True)
class CodexFolder(StateFolder):
    def bring_in(self, private: Path, native_id: str) -> None:
        super().bring_in(private, native_id)
        _copy_ancestors(self.path, private, native_id)

    def take_out(self, private: Path, native_id: str) -> None:
        super().take_out(private, native_id)
        _copy_ancestors(private, self.path, native_id)


def _copy_ancestors(source: Path, target: Path, native_id: str) -> None:
    """One may have gone on in `target` since, so a copy there is only ever made longer."""
    source, file = Path(os.path.realpath(source)), _file_of(source, native_id)
    for _ in range(_MOST_ANCESTORS):
        parent = _parent_named_in(file) if file else ""
        if (file := _file_of(source, parent)) is None:
            return
        known = _file_of(target, parent)
        copy = known or target / file.relative_to(source)
        is_longer = known and known.stat().st_size < file.stat().st_size
        if not known or (is_longer and file.read_bytes().startswith(known.read_bytes())):
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            shutil.copyfile(file, draft := copy.with_name(".draft"))
            draft.chmod(0o600)
            draft.replace(copy)


def _file_of(folder: Path, native_id: str) -> Path | None:
    """Not through a link, which an agent may have made."""
    patterns = CONVERSATION if is_plain_id(native_id) else ()
    real, name = Path(os.path.realpath(folder)), glob.escape(native_id)
    found = (path for pattern in patterns for path in real.glob(pattern.format(id=name)))
    whole = (path for path in found if path.name.endswith(f"-{native_id}.jsonl"))
    return next((p for p in whole if p.is_file() and os.path.realpath(p) == str(p)), None)


def _parent_named_in(file: Path) -> str:
    with suppress(ValueError), file.open("rb") as lines:
        header = json.loads(lines.readline(_LONGEST_HEADER))
        return as_text(dig(header, "payload", "history_base", "thread_id"))
    return ""
