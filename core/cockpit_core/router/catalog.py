"""The list of servers and tools that a model reads in the description of `get_tool_schema`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cockpit_core.model.loose import as_dict
from cockpit_core.model.text import one_line
from cockpit_core.router.tools import ServerTool

# Claude Code cuts a description at 2,048 characters, which it counts in UTF-16.
LIMIT = 2047
LEVELS = ("low", "medium", "high", "max", "count", "name")  # the last two only by stepping down

_OPENING = "Get the input schemas of tools before calling them with invoke_tool."
_SHORTENED = "This list is shortened: pass `query` to search, or `server` alone for all its tools."
_SNIPPET_WORDS = 10


@dataclass(frozen=True)
class Section:
    server: str
    level: str
    description: str = ""
    status: str = ""  # why its tools may not work, or are not known
    tools: tuple[ServerTool, ...] = ()

    def text(self, level: str) -> str:
        lines = [f"## {self.server}"]
        if level != "name":
            lines += [one_line(self.description, 300), self.status, _tools(self.tools, level)]
        return "\n".join(line for line in lines if line)


@dataclass(frozen=True)
class Catalog:
    text: str
    levels: dict[str, str]
    sizes: dict[str, int]  # the bytes of each server's part


def build(sections: Sequence[Section]) -> Catalog:
    """Step the wordiest server down a level, again and again, until the whole fits."""
    levels = [LEVELS.index(section.level) for section in sections]
    parts = [section.text(section.level) for section in sections]
    lengths = [_length(part) + 2 for part in parts]
    opening = _OPENING
    while _length(opening) + sum(lengths) > LIMIT:
        opening = f"{_OPENING} {_SHORTENED}"
        if not (open_to := [i for i, level in enumerate(levels) if level < len(LEVELS) - 1]):
            parts.pop()
            lengths.pop()
            continue
        index = max(open_to, key=lambda i: (levels[i] < LEVELS.index("count"), lengths[i]))
        levels[index] += 1
        parts[index] = sections[index].text(LEVELS[levels[index]])
        lengths[index] = _length(parts[index]) + 2
    names = [section.server for section in sections]
    return Catalog(
        "\n\n".join([opening, *parts]),
        {name: LEVELS[level] for name, level in zip(names, levels, strict=True)},
        {name: len(part.encode()) + 2 for name, part in zip(names, parts, strict=False)},
    )


def _tools(tools: tuple[ServerTool, ...], level: str) -> str:
    if level == "count":
        return f"{len(tools)} tools" if tools else ""
    if level == "max":
        return ", ".join(one_line(tool.name) for tool in tools)
    return "\n".join(_line(tool, level) for tool in tools)


def _line(tool: ServerTool, level: str) -> str:
    arguments = ", ".join(as_dict(tool.input_schema.get("properties")))
    signature = one_line(f"{tool.name}({arguments})", 1000)
    about = tool.description.strip()
    if level == "low":
        return f"<tool>{signature}: {about}</tool>" if about else f"<tool>{signature}</tool>"
    if level == "high" or not about:
        return signature
    words = re.split(r"\.(?:\s|$)", about, maxsplit=1)[0].split()
    snippet = " ".join(words[:_SNIPPET_WORDS]) + ("..." if len(words) > _SNIPPET_WORDS else "")
    return f"{signature}: {snippet}"


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
