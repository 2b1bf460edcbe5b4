"""A tool call as every face and every rule sees it, whichever vendor made it."""

import json
import shlex
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_int, as_list, as_text, dig

ROUTER_SERVER = "cockpit_router"  # the MCP server name under which a subagent gets the router
SHELL_JOB = "shell"  # the `job` of a command that the operator has typed
FINISHED = frozenset({"completed", "failed", "cancelled"})


class Diff(Struct, frozen=True, omit_defaults=True):
    """The whole of a file before and after, or a fragment of it."""

    path: str
    old: str | None  # None for a new file
    new: str
    old_line: int | None = None  # where the two texts start in the file, if that is known
    new_line: int | None = None
    replaces: bool = False  # the agent gave no old text, yet the file exists

    @property
    def start(self) -> tuple[int, int] | None:
        """The numbers of the first old and new line. With no old text, `new` is the whole file."""
        if self.old_line and self.new_line:
            return self.old_line, self.new_line
        return None if self.old else (1, 1)

    @property
    def remark(self) -> str:
        if self.replaces:
            return "replaces all of the existing file"
        return "new file" if self.old is None else "no change" if self.old == self.new else ""


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str = ""
    title: str = ""
    kind: str = ""  # ACP's: read, edit, delete, move, search, execute, fetch, switch_mode...
    status: str = ""
    name: str = ""  # the vendor's name for the tool
    command: str = ""
    guessed: bool = False  # the command is only its title, which may as well be a sentence
    cwd: str = ""  # where the command runs, when the agent says
    paths: tuple[str, ...] = ()  # as the agent wrote them, so possibly relative
    diffs: tuple[Diff, ...] = ()
    url: str = ""
    mcp: str = ""  # "server/tool"
    plan: str = ""  # the Markdown of a plan that awaits approval
    input: Any = None
    output: str = ""
    exit_code: int | None = None
    job: str = ""  # the engine ran it, not the agent: a word for what, such as "setup"

    @classmethod
    def of(cls, data: Json) -> "ToolCall":
        """Read a tool item's data.

        Beside ACP's fields, adapters may set `tool_name`, `command`, `title_command` (the
        command, if the call turns out to have no input), `title_guessed`, `mcp_tool`
        ("server/tool"), `mcp_arguments`, `terminal_output` and `exit_code`; on a diff,
        `old_line`, `new_line` and `replaces`.
        """
        given = as_dict(data.get("rawInput"))
        content = as_dicts(data.get("content"))
        diffs = tuple(_diff(block) for block in content if block.get("type") == "diff")
        paths = [as_text(place.get("path")) for place in as_dicts(data.get("locations"))]
        paths += [diff.path for diff in diffs]
        mcp = _mcp_tool(data)
        kind = as_text(data.get("kind"))
        # An MCP tool's argument called "command" or "url" is neither a shell line nor a fetch.
        command = "" if mcp else _command(data, given)
        return cls(
            id=as_text(data.get("toolCallId")),
            title=as_text(data.get("title")),
            kind=kind,
            status=as_text(data.get("status")),
            name=as_text(data.get("tool_name")) or as_text(data.get("name")),
            command=command,
            guessed=bool(command and data.get("title_guessed") and not data.get("rawInput")),
            cwd="" if mcp else as_text(given.get("cwd")),
            paths=tuple(dict.fromkeys(path for path in paths if path)),
            diffs=diffs,
            url="" if mcp else as_text(given.get("url")),
            mcp=mcp,
            plan=as_text(given.get("plan")) if kind == "switch_mode" else "",
            input=data.get("rawInput"),
            output=_output(data, content),
            exit_code=as_int(data.get("exit_code")),
            job=as_text(data.get("job")),
        )

    def as_asked(self) -> "ToolCall":
        """Without what changes while the call waits, and is not what is approved."""
        return replace(self, status="", exit_code=None, output="" if self.input else self.output)

    @property
    def label(self) -> str:
        """What the call does, in the fewest words that are true."""
        return self.mcp or self.command or self.title or ", ".join(self.paths) or self.name


def _diff(block: Json) -> Diff:
    old = block.get("oldText")
    return Diff(
        as_text(block.get("path")),
        old if isinstance(old, str) else None,
        as_text(block.get("newText")),
        as_int(block.get("old_line")),
        as_int(block.get("new_line")),
        block.get("replaces") is True,
    )


def command_line(value: object) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return shlex.join(value)
    return as_text(value)


def _command(data: Json, given: Json) -> str:
    if line := command_line(data.get("command")):
        return line
    own, executes = _with_arguments(given), data.get("kind") == "execute"
    if listed := list(map(command_line, as_list(given.get("commands")))):
        lines = [own, *listed] if own else listed
        # Each is run by itself, so as lines they must not join, as they would after a backslash.
        if all(lines) and all(map(_is_whole, lines[:-1])):
            return "\n".join(lines)
        return "" if executes else own
    title, raw = as_text(data.get("title_command")), data.get("rawInput")
    is_all_it_says = not raw or command_line(raw) == title
    return own or (title if executes and is_all_it_says else "")


def _with_arguments(given: Json) -> str:
    line, args = command_line(given.get("command")), command_line(as_list(given.get("args")))
    return f"{line} {args}" if line and args else line


def _is_whole(line: str) -> bool:
    try:
        shlex.split(line, comments=True)
    except ValueError:
        return False
    return "<<" not in line


def _mcp_tool(data: Json) -> str:
    name = as_text(data.get("mcp_tool"))
    if name == f"{ROUTER_SERVER}/invoke_tool":
        arguments = as_dict(data.get("mcp_arguments"))
        server, tool = as_text(arguments.get("server")), as_text(arguments.get("tool"))
        if server and tool:
            return f"{server}/{tool}"
    return name


def _output(data: Json, content: list[Json]) -> str:
    texts = [as_text(dig(block, "content", "text")) for block in content]
    shown = as_text(data.get("terminal_output")) or "\n".join(text for text in texts if text)
    raw = data.get("rawOutput")
    if shown or not raw:
        return shown
    return raw if isinstance(raw, str) else json.dumps(raw, indent=2, ensure_ascii=False)
