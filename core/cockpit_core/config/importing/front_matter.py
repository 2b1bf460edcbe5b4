"""Read a Markdown agent's front matter, which is often not valid YAML."""

import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from cockpit_core.config.importing.found import Fields
from cockpit_core.config.roles import split_front_matter
from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.config.values import squashed

_LONGEST = 200_000
_KEY = re.compile(r"([A-Za-z][\w-]*)[ \t\u00a0]*:(.*)", re.DOTALL)
_PROSE = {"description", "prompt", "system", "initialprompt"}
_KNOWN = {
    *_PROSE,
    *("name", "tools", "allowedtools", "disallowedtools", "model", "effort", "permissionmode"),
    *("maxturns", "skills", "mcpservers", "hooks", "memory", "background", "isolation", "color"),
    *("omitclaudemd", "mode", "steps", "maxsteps", "hidden", "permission", "permissions"),
    *("temperature", "topp", "variant", "reasoningeffort", "disable", "disabled"),
}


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

    table = _yaml(front)
    # `description: [WIP]` is valid YAML, but its writer meant no list.
    if not isinstance(table, dict) or not isinstance(table.get("description", ""), str):
        table = _by_line(front)
    return Fields(table, fault), body.strip()


def _yaml(text: str) -> Any:
    try:
        # The base loader builds only text, lists and maps: `name: no` stays a name.
        return yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return None


def _by_line(front: str) -> dict[str, Any]:
    """In prose only a known key at the margin starts a field, as `user:` may be an example."""
    chunks: dict[str, list[str]] = {}
    key, in_prose = "", False
    for line in front.split("\n"):
        match = _KEY.match(line)
        if match and (squashed(match[1]) in _KNOWN or not in_prose):
            key = match[1]
            chunks[key] = [value := match[2].strip()]
            in_prose = squashed(key) in _PROSE and not re.fullmatch(r"([\"']).*\1", value)
        elif key and not line.startswith("#"):
            chunks[key].append(line)
    return {key: _field(squashed(key), "\n".join(lines)) for key, lines in chunks.items()}


def _field(key: str, text: str) -> Any:
    # Tabs, and a bare * as a key, are the usual faults in a map.
    mended = re.sub(r"(?m)^(\s+)(\*[^:\n]*):", r'\1"\2":', text.expandtabs(4))
    table = _yaml(f"value: {text if key in _PROSE else mended}")
    value = table.get("value") if isinstance(table, dict) and len(table) == 1 else None
    if isinstance(value, str) or (value is not None and key not in _PROSE):
        return value
    bare = text.strip()
    return bare[1:-1] if len(bare) > 1 and bare[0] == bare[-1] and bare[0] in "\"'" else bare
