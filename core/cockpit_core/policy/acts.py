"""What a tool call would do, in the terms that rules speak of."""

from dataclasses import dataclass

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.loose import as_dict, as_text
from cockpit_core.policy.paths import absolute
from cockpit_core.policy.shell import Script, split

EDIT_KINDS = frozenset({"edit", "delete", "move"})
READ_KINDS = frozenset({"read", "search"})
# Agents call `cat` a read and `grep` a search, and still run a shell line.
SHELL_KINDS = READ_KINDS | {"execute", ""}
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "destination", "new_path")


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


def folder_of(call: ToolCall, cwd: str) -> str:
    return absolute(call.cwd, cwd) if call.cwd else cwd


def paths_of(call: ToolCall, cwd: str) -> tuple[str, ...]:
    """The paths that it shows, and any that a file tool's input names besides."""
    paths = [*call.paths, *(diff.path for diff in call.diffs)]
    if not call.mcp and call.kind in EDIT_KINDS | READ_KINDS:
        paths += [as_text(as_dict(call.input).get(key)) for key in _PATH_KEYS]
    folder = folder_of(call, cwd)
    return tuple(dict.fromkeys(absolute(path, folder) for path in paths if path))
