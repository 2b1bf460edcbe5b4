"""Read a Markdown agent's front matter, which is often not valid YAML."""

import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from cockpit_core.config.importing.found import Fields
from cockpit_core.config.roles import (
    PROSE_KEYS,
    RESTRICTING_FIELDS,
    front_entries,
    split_front_matter,
)
from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.config.values import squashed

_LONGEST = 200_000


def read_markdown(path: Path) -> tuple[Fields, str]:
    """The front matter's fields, with every scalar as text, and the body."""
    text = read_text(path)
    front, body, first_line = split_front_matter(text)
    if front is None and text.lstrip().startswith("---"):
        raise FileError(path, "its front matter never ends. Close it with a line of ---.", 1)
    if front is None:
        raise FileError(path, "it has no front matter, so it is not an agent.")
    if len(front) > _LONGEST:
        raise FileError(path, f"its front matter is over {_LONGEST:,} characters.", first_line)
    front = textwrap.dedent(front)

    def fault(key: str, cause: str) -> FileError:
        match = re.search(rf"^{re.escape(key)}\s*:", front, re.MULTILINE)
        line = first_line + front.count("\n", 0, match.start() if match else 0)
        return FileError(path, f"{key}: {cause}", line)

    entries = front_entries(front)
    keys = [squashed(key) for key, _ in entries]
    for key, _ in entries:
        if squashed(key) in RESTRICTING_FIELDS and keys.count(squashed(key)) > 1:
            raise fault(key, "this key comes twice, and one would be lost. Join the two.")
    table = _yaml(front)
    # `description: [WIP]` is valid YAML, but its writer meant no list.
    if not isinstance(table, dict) or not isinstance(table.get("description", ""), str):
        table = {key: _field(squashed(key), text) for key, text in entries if key}
    return Fields(table, fault), body.strip()


def _yaml(text: str) -> Any:
    try:
        # The base loader builds only text, lists and maps: `name: no` stays a name.
        return yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return None


def _field(key: str, text: str) -> Any:
    # Tabs, and a bare * as a key, are the usual faults in a map.
    mended = re.sub(r"(?m)^(\s+)(\*[^:\n]*):", r'\1"\2":', text.expandtabs(4))
    table = _yaml(f"value: {text if key in PROSE_KEYS else mended}")
    value = table.get("value") if isinstance(table, dict) and len(table) == 1 else None
    if isinstance(value, str) or (value is not None and key not in PROSE_KEYS):
        return value
    bare = text.strip()
    return bare[1:-1] if len(bare) > 1 and bare[0] == bare[-1] and bare[0] in "\"'" else bare
