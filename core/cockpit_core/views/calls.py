"""What a tool call does and what came of it, as parts that a face paints in order.

The texts are exact. A face spells out what could hide in them (`model.text.visible`).
"""

import json
import re
from typing import Literal

from msgspec import Struct

from cockpit_core.model.calls import Diff, ToolCall, command_line
from cockpit_core.model.loose import Json, as_text
from cockpit_core.model.text import one_line, visible
from cockpit_core.views import figures

Role = Literal[
    "risk",  # why only the operator may approve
    "warning",
    "title",
    "command",
    "directory",
    "address",
    "paths",  # one a line
    "plan",  # in Markdown
    "message",  # a question, in Markdown
    "note",
    "output",
]

_VERBS = {"execute": "shell", "switch_mode": "mode", "other": "tool", "": "tool"}
_ON_FILES = ("read", "edit", "delete")
_SHELL = re.compile(r"(?:(?:/usr)?/bin/)?(?:ba|z)?sh -l?c '([^']+)'")
_FENCED = re.compile(r"(`{3,9})\w*\n(.*)\n\1", re.DOTALL)
_SUBJECT = 300  # characters
_PATH_FIELDS = ("path", "file_path", "filePath", "target_file")
_REPLACEMENTS = (("old_string", "new_string"), ("oldString", "newString"), ("oldText", "newText"))


class Text(Struct, frozen=True):
    role: Role
    text: str


class Edit(Struct, frozen=True):
    path: str  # as it is shown
    diff: Diff


class Input(Struct, frozen=True):
    """The fields of a call's input that no other part shows, or an input that has no fields."""

    value: object

    def as_json(self) -> str:
        return json.dumps(self.value, indent=2, ensure_ascii=False)


CallPart = Text | Edit | Input


def verb(call: ToolCall) -> str:
    """One word for the kind of call."""
    return "mcp" if call.mcp else one_line(call.job or _VERBS.get(call.kind, call.kind), 20)


def is_about_files(call: ToolCall) -> bool:
    return call.kind in _ON_FILES and bool(call.paths) and not (call.mcp or call.command)


def subject(call: ToolCall, cwd: str) -> str:
    """What a call acts on, as one safe line. A command hides nothing but its end."""
    if is_about_files(call):
        words = ", ".join(dict.fromkeys(_short(path, cwd) for path in call.paths[:20]))
    elif call.command and not call.mcp:
        words = call.command[: _SUBJECT * 8]
        if wrapped := _SHELL.fullmatch(words):  # `bash -lc` would fill a narrow row
            words = wrapped[1]
    else:
        words = (call.label or call.url or "(no title)")[: _SUBJECT * 8]
    return one_line(visible(words.strip("\n")).replace("\n", " ↵ "), _SUBJECT)


def acts(call: ToolCall, cwd: str, *, whole_paths: bool = False) -> list[CallPart]:
    """All that a call does. Paths are shortened against `cwd`, unless they are wanted whole."""

    def named(path: str) -> str:
        return (path if whole_paths else _short(path, cwd)).replace("\n", "\\n")

    parts: list[CallPart] = [Text("command", call.command)] if call.command else []
    if call.cwd not in ("", cwd):
        parts.append(directory(call.cwd, whole_paths=whole_paths))
    if call.url:
        parts.append(Text("address", call.url))
    parts += [Edit(named(diff.path), diff) for diff in call.diffs]
    shown = {_short(diff.path, cwd) for diff in call.diffs}
    if call.command:
        shown |= {_short(call.cwd or cwd, cwd), *call.command.split()}
    if paths := [named(path) for path in call.paths if not {path, _short(path, cwd)} & shown]:
        parts.append(Text("paths", "\n".join(dict.fromkeys(paths))))
    if call.plan:
        parts.append(Text("plan", call.plan))
    if (given := other_input(call, cwd)) is not None:
        parts.append(Input(given))
    return parts


def directory(path: str, *, whole_paths: bool = False) -> Text:
    return Text("directory", f"in {path if whole_paths else figures.short_path(path)}")


def output(call: ToolCall) -> str:
    """What it printed, without the fence in which some agents dress it as Markdown."""
    text = call.output.rstrip("\r\n")
    fenced = _FENCED.fullmatch(text)
    return fenced[2] if fenced else text if text.strip() else ""


def other_input(call: ToolCall, cwd: str) -> object:
    """The input, less the fields that its command, edits, paths, address or plan show. Or None.

    A field is left out only if we know what its name means and that part says the same. Any other
    field stays, whatever its value: it may be the one that leaves the sandbox.
    """
    given = call.input
    if isinstance(given, dict) and not call.mcp:
        shown = _shown_fields(call, given, cwd)
        given = {name: value for name, value in given.items() if name not in shown}
    return None if given in ({}, [], "") else given


def _shown_fields(call: ToolCall, given: Json, cwd: str) -> set[str]:
    own = {"cwd": call.cwd, "url": call.url, "plan": call.plan}
    shown = {name for name, text in own.items() if text and given.get(name) == text}
    if call.command and command_line(given.get("command")) == call.command:
        shown.add("command")
    paths = {_short(path, cwd) for path in (*call.paths, *(diff.path for diff in call.diffs))}
    names = [name for name in _PATH_FIELDS if name in given]
    path = as_text(given[names[0]]) if len(names) == 1 else ""
    if path and _short(path, cwd) in paths:
        shown.add(names[0])
    if any(given.get("content") == diff.new and diff.start == (1, 1) for diff in call.diffs):
        shown.add("content")
    for pair in _REPLACEMENTS:
        old, new = map(given.get, pair)
        if any(_is_replacement(diff, old, new) for diff in call.diffs):
            shown.update(pair)
    if call.diffs and given.get("edits") == [
        {"oldText": diff.old, "newText": diff.new} for diff in call.diffs
    ]:
        shown.add("edits")
    return shown


def _is_replacement(diff: Diff, old: object, new: object) -> bool:
    """Whether the diff is what comes of putting `new` for `old`, once or everywhere."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    before = diff.old or ""
    if not old or old == new or old not in before:
        return (old, new) == (before, diff.new)
    growth = len(diff.new) - len(before)
    # The lengths are compared first, so that no text is built that is larger than the diff.
    return any(
        times * (len(new) - len(old)) == growth and before.replace(old, new, times) == diff.new
        for times in (1, before.count(old))
    )


def _short(path: str, cwd: str) -> str:
    return "." if path == cwd else figures.short_path(path, cwd)
