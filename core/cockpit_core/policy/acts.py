"""What a tool call would do, in the terms that rules speak of."""

import json
import re
from dataclasses import dataclass

from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.model.loose import as_dict, as_text
from cockpit_core.model.text import one_line
from cockpit_core.policy.paths import absolute
from cockpit_core.policy.shell import MAX_BYTES, Script, split

EDIT_KINDS = frozenset({"edit", "delete", "move"})
READ_KINDS = frozenset({"read", "search"})
# Agents call `cat` a read and `grep` a search, and still run a shell line.
SHELL_KINDS = READ_KINDS | {"execute", ""}
ONLY_A_TITLE = "the agent gave only a title, which may not be the command"
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "destination", "new_path")
_FOLDER_KEYS = ("workdir", "working_directory", "dir_path", "directory")
# Beside a command, a field is harmless if it describes the call, or says how long to wait for it.
_HARMLESS_FIELD = re.compile(
    r"(commands?|cwd|variant|title|summary|reason|description|explanation|justification|instruction"
    r"|parsed_cmd|mode|(call|turn|shell|tool_?call)_?id|max_?output\w*|\w*(timeout|background)\w*"
    r"|(initial_?wait|yield_?time|block_?until)\w*)",
    re.IGNORECASE,
)
# The fields of other tools are mostly content, so there it is the widening ones that are listed.
_WIDENING_FIELD = re.compile(
    r"sandbox|escalat|permission|privileg|elevat|danger|unsafe|bypass|sudo|recursive", re.IGNORECASE
)


@dataclass(frozen=True)
class Act:
    call: ToolCall
    folder: str  # where its command runs and its relative paths start
    script: Script | None
    paths: tuple[str, ...]  # absolute, not yet resolved

    @classmethod
    def of(cls, call: ToolCall, cwd: str) -> "Act":
        folder = folder_of(call, cwd)
        script = split(call.command) if call.command else None
        return cls(call, folder, script, paths_of(call, cwd))

    @property
    def kind(self) -> str:
        """The kind of rule that can allow it, or "" when there is none."""
        call = self.call
        if call.mcp:
            return "mcp"
        if self.script:
            return "shell" if call.kind in SHELL_KINDS and not call.diffs else ""
        if self.edits:
            return "edit"
        if call.kind in READ_KINDS:
            return "read"
        return "fetch" if call.kind == "fetch" else ""

    @property
    def edits(self) -> bool:
        return self.call.kind in EDIT_KINDS or bool(self.call.diffs)

    @property
    def extras(self) -> str:
        return one_line(extras_of(self.call), 200)


def extras_of(call: ToolCall) -> str:
    """The input that may let a call do more than its command or paths say, or "" if none does."""
    if call.mcp:
        return ""
    return ", ".join(
        f"{name}: {json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)}"
        for name, value in sorted(as_dict(call.input).items())
        if value and value != "use_default" and _widens(name, call)
    )


def essence(call: ToolCall) -> ToolCall:
    """The call with only what rules look at. Of a field that widens it, only the name is kept."""
    places = (*_PATH_KEYS, *_FOLDER_KEYS)
    given = {
        name: value if name in places and not _widens(name, call) else True
        for name, value in ({} if call.mcp else as_dict(call.input)).items()
        if value and value != "use_default" and (name in places or _widens(name, call))
    }
    return ToolCall(
        kind=call.kind,
        command=call.command[: MAX_BYTES + 1],  # which is still too long for any rule
        guessed=call.guessed,
        cwd=call.cwd,
        paths=call.paths,
        diffs=tuple(Diff(diff.path, None, "") for diff in call.diffs),
        url=call.url,
        mcp=call.mcp,
        input=given or None,
    )


def _widens(field: str, call: ToolCall) -> bool:
    if _WIDENING_FIELD.search(field):
        return True
    return bool(call.command) and not (field in _FOLDER_KEYS or _HARMLESS_FIELD.fullmatch(field))


def folder_of(call: ToolCall, cwd: str) -> str:
    given = as_dict(call.input) if call.command else {}
    folder = call.cwd or next(filter(None, (as_text(given.get(key)) for key in _FOLDER_KEYS)), "")
    return absolute(folder, cwd) if folder else cwd


def paths_of(call: ToolCall, cwd: str) -> tuple[str, ...]:
    """The paths that it shows, and any that a file tool's input names besides."""
    paths = [*call.paths, *(diff.path for diff in call.diffs)]
    if not call.mcp and call.kind in EDIT_KINDS | READ_KINDS:
        paths += [as_text(as_dict(call.input).get(key)) for key in _PATH_KEYS]
    folder = folder_of(call, cwd)
    return tuple(dict.fromkeys(absolute(path, folder) for path in paths if path))
