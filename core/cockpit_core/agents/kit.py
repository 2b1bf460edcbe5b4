"""Files that an agent must be given by path: instructions, plugins and extensions."""

import hashlib
import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path

from cockpit_core.agents.child import Command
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


def filtered(command: Command, kits: Path, vendor: str, *arguments: str) -> Command:
    """The command behind that vendor's filter: see `vendors/wire_filter.py`."""
    names = ("wire_filter.py", f"{vendor}_filter.py")
    script = write_kit(kits, {name: packaged(name) for name in names}) / names[1]
    argv = (sys.executable, "-I", "-S", "-B", str(script), *arguments, *command.argv)
    return replace(command, argv=argv, name=command.program)


def clear_kits(home: Path) -> None:
    """Only while no agent runs. Each launch writes what it needs again."""
    shutil.rmtree(home / "agents" / "kits", ignore_errors=True)


def packaged(name: str) -> str:
    return resources.files("cockpit_core.agents.vendors").joinpath(name).read_text(encoding="utf-8")
