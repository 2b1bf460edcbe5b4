"""One look at a project's settings for one agent. Each vendor's subclass knows its own files."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.agents.own_settings import entries, parse_json
from cockpit_core.agents.port import Brief
from cockpit_core.agents.trust.place import Place
from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json, as_dict
from cockpit_core.model.sessions import Setting
from cockpit_core.model.text import visible

_LARGEST_SETTINGS = 2**20
_INSTRUCTION_BYTES = 200_000
_MOST_FILES = 5000
_MOST_NAMED = 8

_FRONT_MATTER = re.compile(r"\s*---(.*?)(?:^---|\Z)", re.DOTALL | re.MULTILINE)
_INLINE_COMMAND = re.compile(r"(?<![\w`])!`|```!")
_PLAIN_KEY = re.compile(r"([A-Za-z][\w-]*)[ \t]*:")
_RUNNING_KEY = re.compile(r"hook|allowed.?tools|mcp|permission|shell|lsp|monitor", re.IGNORECASE)
_PLUGIN_FILES = {".claude-plugin", ".mcp.json", "hooks.json", "plugin.json"}


class Survey:
    """Reads the disk, so it belongs in a thread. This base is for an agent that we do not know.

    A subclass lists what is harmless and takes all else for a program, so that a setting which a
    later release adds is held back too.
    """

    def __init__(self, brief: Brief, env: Mapping[str, str]) -> None:
        self.brief = brief
        self.env = env
        self.user_home = Path(os.path.realpath(env.get("HOME") or Path.home()))
        self.place = Place.of(brief.cwd, self.user_home)
        # In the user's home the same names are the user's own settings.
        self.folders = [folder for folder in self.place.folders if folder != self.user_home]
        self.programs: list[str] = []  # what runs or allows, such as ".mcp.json"
        self.obstacle = ""  # why the agent cannot start without them
        # Restrictions that the agent drops along with the programs, for our policy to enforce.
        self.deny: list[str] = []
        self.asks = False
        self.look()

    # What each vendor supplies

    def look(self) -> None:
        """Fill in the fields above."""

    def vendor_trusts(self) -> bool:
        """Whether the user has told the agent itself that they trust this project."""
        return False

    def instruction_files(self) -> Iterable[Path]:
        """Those that the agent does not read for itself in an untrusted project."""
        return ()

    def command(self, command: Command) -> Command:
        """The launch, with the project's programs on or off as `brief.trusted` says."""
        return command

    def terminal(self, command: Command) -> Command:
        """The vendor's own interface, most of which ask by themselves whether to trust."""
        return command

    def session_fields(self, fields: Json) -> Json:
        return fields

    def settings(self) -> dict[str, Setting]:
        return {}

    # What a launch needs

    def require_startable(self) -> None:
        if self.obstacle and not self.brief.trusted:
            message = f"{self.place.project} is not trusted, and {self.obstacle}. {self._remedy()}"
            raise CockpitError(Code.FORBIDDEN, visible(message))

    def warnings(self) -> list[str]:
        if self.brief.trusted or not self.programs:
            return []
        warning = (
            "The project is not trusted, so the agent started without its programs and allow "
            f"rules: {self.summary()}. {self._remedy()}"
        )
        return [visible(warning)]

    def instructions(self) -> str:
        if self.brief.trusted:
            return ""
        parts, room = [], _INSTRUCTION_BYTES
        for path in dict.fromkeys(Path(os.path.realpath(p)) for p in self.instruction_files()):
            # A link could otherwise put any file of the user's in front of the model.
            if not (path.is_relative_to(self.place.root) and os.path.isfile(path)):
                continue
            if os.path.getsize(path) > room:
                parts.append(f"The project has instructions in {path}. Read them first.")
            else:
                data = path.read_bytes()
                room -= len(data)
                text = data.decode("utf-8-sig", "replace").strip()
                parts.append(f"The project's instructions, from {path}:\n\n{text}")
        return "\n\n".join(parts)

    def summary(self) -> str:
        more = len(self.programs) - _MOST_NAMED
        return ", ".join(self.programs[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")

    def _remedy(self) -> str:
        table = f"[projects.{json.dumps(str(self.place.project), ensure_ascii=False)}]"
        return f"The operator can trust it, with `trust = true` under {table} in config.toml."

    # What the subclasses look with

    def found(self, path: Path, keys: Iterable[str] = ()) -> None:
        detail = ", ".join(keys)[:200]
        entry = visible(self.name(path) + (f" ({detail})" if detail else ""))
        self.programs.append(" ".join(entry.split()))

    def name(self, path: Path) -> str:
        root = self.place.root
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    def note_present(self, folder: Path, *names: str) -> None:
        for path in (folder / name for name in names):
            if entries(path) if os.path.isdir(path) else os.path.exists(path):
                self.found(path)

    def note_keys(self, path: Path, settings: Json, harmless: Collection[str]) -> None:
        keys = [k for k, value in settings.items() if k not in harmless and value not in ({}, [])]
        if keys:
            self.found(path, keys)

    def note_servers(self, path: Path) -> None:
        if any(self.read(path, parse_json, restricts=False).values()):
            self.found(path)

    def note_prompts(self, folder: Path) -> list[Path]:
        """Look through skills, commands or agents. Returns those that are no more than text."""
        running = {entry for entry in entries(folder) if _runs(entry)}
        for entry in sorted(running):
            self.found(entry)
        return [entry for entry in entries(folder) if entry not in running]

    def read(self, path: Path, parse: Callable[[str], object], *, restricts: bool = True) -> Json:
        """A file that we cannot read might run anything, and its restrictions would be lost."""
        if not os.path.exists(path):
            return {}
        try:
            return _read(path, parse)
        except FileError as error:
            self.found(path)
            if restricts:
                self.obstacle = (
                    f"the restrictions in {self.name(path)} cannot be applied until it is "
                    f"corrected ({error.cause.rstrip('.')})"
                )
            return {}


def _read(path: Path, parse: Callable[[str], object]) -> Json:
    text = read_text(path)
    if len(text) > _LARGEST_SETTINGS:
        raise FileError(path, "it is larger than 1 MiB")
    try:
        return as_dict(parse(text)) if text.strip() else {}
    except (ValueError, SyntaxError, RecursionError) as error:
        raise FileError(path, str(error)[:200]) from None


def _runs(entry: Path) -> bool:
    """Whether a skill, a command, an agent or a folder of them runs or allows anything."""
    waiting = [entry]
    for _ in range(_MOST_FILES):
        if not waiting:
            return False
        path = waiting.pop()
        if path.name in _PLUGIN_FILES:
            return True
        if os.path.isdir(path):
            waiting += entries(path)
        elif path.suffix.lower() == ".md" and _markdown_runs(path):
            return True
    return True


def _markdown_runs(path: Path) -> bool:
    try:
        text = read_text(path)
    except FileError:
        return True
    front = _FRONT_MATTER.match(text)
    lines = [line for line in (front[1] if front else "").splitlines() if line.strip()]
    # YAML has many ways to spell a key, so each line at the margin must be a plain one.
    for number, line in enumerate(line for line in lines if not line.lstrip().startswith("#")):
        if number and line.startswith((" ", "\t", "- ")):
            continue
        key = _PLAIN_KEY.match(line)
        if not key or (_RUNNING_KEY.search(key[1]) and not key[1].startswith("disallowed")):
            return True
    return bool(_INLINE_COMMAND.search(text))
