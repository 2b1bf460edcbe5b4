"""Read an agent's own settings, where a missing or damaged file is no error."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import json5

from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.model.loose import Json, as_dict


def users_file(path: Path, parse: Callable[[str], object]) -> Json:
    """One of the user's own. If it is missing or damaged, it grants nothing."""
    try:
        return as_dict(parse(read_text(path)))
    except (FileError, ValueError):
        return {}


def parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:  # json5 takes comments, but is hundreds of times slower
        return json5.loads(text)


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder / name for name in os.listdir(folder))
    except OSError:
        return []
