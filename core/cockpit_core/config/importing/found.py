"""A role as read from another tool's file, and the table of fields that it was read from."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from cockpit_core.config import values
from cockpit_core.config.documents import Document
from cockpit_core.config.roles import LONGEST_ROLE, describe
from cockpit_core.config.spans import KeyPath
from cockpit_core.config.text_files import FileError
from cockpit_core.config.tool_scopes import name_and_scope, scope_rule
from cockpit_core.model.text import one_line

T = TypeVar("T")

_LONGEST_DESCRIPTION = 400  # the main agent reads every subagent's at once
_EXAMPLES = re.compile(r"(?:\bExamples?(?: include)?:?\s*)?<example>|\n\s*(?:Examples?|Context):")
_TOOL = re.compile(r"[\w*@][\w*./-]*(:+[\w*./-]+)*(\(.*\))?")  # colons as in plugin:tool
_LOOKS = ("color", "hidden", "mode", "nicknamecandidates", "schema")  # how its own tool lists it
_READING_TOOLS = {
    *("read", "readfile", "readmanyfiles", "notebookread", "ls", "list", "listdirectory"),
    *("glob", "grep", "grepsearch", "search", "searchfilecontent", "lsp", "toolsearch"),
    *("webfetch", "websearch", "googlewebsearch", "todoread", "todowrite", "askuserquestion"),
    *("agent", "task", "skill"),
}


@dataclass
class Role:
    name: str
    adapter: str
    source: Path
    prompt: str
    description: str = ""
    model: str = ""
    reasoning_effort: str = ""
    tools: tuple[str, ...] | None = None
    read_only: bool = False
    deny: list[str] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)  # further keys for its config table
    notes: list[str] = field(default_factory=list)  # what is not enforced, or not carried over

    def __post_init__(self) -> None:
        self.name = one_line("".join(filter(str.isprintable, one_line(self.name))), 100)
        if not self.name:
            raise FileError(self.source, "an agent's name is blank.")
        self.prompt = re.sub(r"\r\n?", "\n", self.prompt).lstrip("\ufeff").strip()
        if len(self.prompt) > LONGEST_ROLE:
            raise FileError(self.source, f"a role may have at most {LONGEST_ROLE:,} characters.")
        brief = _EXAMPLES.split(self.description.replace("\\n", "\n"))[0]
        self.description = one_line(brief, _LONGEST_DESCRIPTION) or describe(self.prompt)
        if self.model.lower() == "inherit":
            self.model = ""

    def limit_tools(self, tools: tuple[str, ...]) -> None:
        """Keep an allow-list of tools. One with nothing that could write means read-only."""
        self.tools = tuple(filter(self._keeps, tools))
        if all(values.squashed(tool.partition("(")[0]) in _READING_TOOLS for tool in self.tools):
            self.read_only = True

    def _keeps(self, tool: str) -> bool:
        """A tool is better left out than given whole, where our rules cover such tools."""
        if (rule := scope_rule(tool)) and not _is_rule(rule):
            self.notes.append(f"Not carried over: {tool}, as no rule can say that.")
            return False
        if not rule and name_and_scope(tool)[1]:
            self.cannot_enforce(f"the limit in {tool}: the whole tool is available")
        return True

    def forbid(self, rule: str, origin: str) -> None:
        if not _is_rule(rule):
            self.cannot_enforce(origin)
        elif rule not in self.deny:
            self.deny.append(rule)

    def confine(self, rules: list[str], everything: str) -> None:
        """Refuse all that the rules do not cover, of the kind that `everything` denies."""
        self.notes += [f"Not carried over: {rule}." for rule in rules if not _is_rule(rule)]
        if kept := list(filter(_is_rule, rules)):
            self.only += kept
        else:
            self.forbid(everything, everything)

    def cannot_enforce(self, what: str) -> None:
        self.notes.append(f"Cannot enforce {what}.")

    def take_the_rest(self, fields: "Fields") -> None:
        """Call this last. Every key that has not been read by now is named."""
        for key in fields.spellings("readonly"):
            self.read_only |= bool(fields.read(key, values.flag))
        if unread := [key for key in fields.unread() if values.squashed(key) not in _LOOKS]:
            self.notes.append(f"Not carried over: {', '.join(unread)}.")
        self.notes[:] = dict.fromkeys(self.notes)


def _is_rule(text: str) -> bool:
    try:
        return bool(values.rule(text))
    except values.BadValueError:
        return False


Finding = Role | FileError


class Fields:
    """A table whose keys match in any letter case, and whose faults name their line."""

    def __init__(self, table: dict[Any, Any], fault: Callable[[str, str], FileError]) -> None:
        self._table = {values.squashed(str(key)): (str(key), table[key]) for key in table}
        self._fault = fault
        self._read: set[str] = set()

    @classmethod
    def at(cls, document: Document, where: KeyPath, table: object) -> "Fields":
        if not isinstance(table, dict):
            raise document.error(where, "expected a table of an agent's settings.")
        return cls(table, lambda key, cause: document.error((*where, key), cause))

    def raw(self, key: str) -> Any:
        value = self._table.get(values.squashed(key), (key, None))[1]
        return None if value in ("", "null", "~") else value

    def read(self, key: str, reader: Callable[[object], T]) -> T | None:
        self._read.add(values.squashed(key))
        try:
            return None if self.raw(key) is None else reader(self.raw(key))
        except values.BadValueError as error:
            raise self.error(key, str(error)) from None

    def text(self, *keys: str) -> str:
        """The first of these keys that is set."""
        return next(filter(None, (self.read(key, values.text) for key in keys)), "")

    def spellings(self, *keys: str, unlike: tuple[str, ...] = ()) -> list[str]:
        """The keys that are set and are one of these, or a slip of the pen for one."""
        meant = {key: values.nearest(key, keys + unlike, 0.85) for key, _ in self._table.values()}
        found = [key for key in meant if meant[key] in keys and self.raw(key) is not None]
        return sorted(found, key=lambda key: keys.index(meant[key] or ""))

    def unread(self) -> list[str]:
        keys = (key for name, (key, _) in self._table.items() if name not in self._read)
        return [key for key in keys if self.raw(key) not in (None, [], {})]

    def error(self, key: str, cause: str) -> FileError:
        return self._fault(self._table.get(values.squashed(key), (key, None))[0], cause)


def attempt(read: Callable[..., Role], *arguments: Any) -> Finding:
    """One agent's fault skips that agent alone."""
    try:
        return read(*arguments)
    except FileError as error:
        return error


def tool_names(value: object) -> tuple[str, ...]:
    """A list, or one string with commas or spaces; `Agent(a, b)` stays whole."""
    entries = " ".join(values.texts(value))
    names = re.findall(r"""(?:\([^()]*\)|[^][\s,;"'“”‘’])+""", entries)
    if odd := [name for name in names if not _TOOL.fullmatch(name)]:
        raise values.BadValueError(f'"{odd[0]}" is not the name of a tool. Write Read, Grep, ...')
    return tuple(dict.fromkeys(names))
