"""Files that an agent must be given by path: instructions, plugins and extensions."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from cockpit_core.config.text_files import write_atomically


def write_kit(kits: Path, files: Mapping[str, str]) -> Path:
    """A folder of these files. The same files have the same path at every revival."""
    name = hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()[:24]
    folder = kits / name
    for relative, text in files.items():
        path = folder / relative
        if not path.is_file() or path.read_bytes() != text.encode(errors="replace"):
            write_atomically(path, text)
    return folder


def clear_kits(home: Path) -> None:
    """Only while no agent runs. Each launch writes what it needs again."""
    shutil.rmtree(home / "agents" / "kits", ignore_errors=True)


def packaged(name: str) -> str:
    return resources.files("cockpit_core.agents.vendors").joinpath(name).read_text(encoding="utf-8")
