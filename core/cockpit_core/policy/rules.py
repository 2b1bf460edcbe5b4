"""Turn the text of a rule into a pattern, or say what is wrong with it."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from cockpit_core.policy.wildcards import Glob, Pattern


class RuleError(ValueError):
    """A malformed rule. The message names it and says how to write it."""


@dataclass(frozen=True, slots=True)
class ShellRule:
    text: str
    words: Pattern


@dataclass(frozen=True, slots=True)
class PathRule:
    text: str
    kind: str  # edit or read
    anchor: str  # the part before the first wildcard: relative, absolute or under ~
    tail: Pattern
    floating: bool  # it names no folder, so a deny looks for it at any depth


@dataclass(frozen=True, slots=True)
class FetchRule:
    text: str
    scheme: str  # "" for any
    host: Glob
    port: int | None
    path: Glob | None


@dataclass(frozen=True, slots=True)
class McpRule:
    text: str
    server: Glob
    tool: Glob


Rule = ShellRule | PathRule | FetchRule | McpRule

_FORM = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_SHELL_TOKEN = re.compile(r"""( +)|'([^']*)'|"([^"]*)"|\\(.)|(.)""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_ADDRESS = re.compile(r"(?:(https?)://)?([\w*.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?(/\S*)?", re.I)
_OTHER_NAMES = {"bash": "shell", "write": "edit", "webfetch": "fetch"}


@lru_cache(maxsize=8192)
def parse_rule(text: str) -> Rule:
    try:
        return _parse(text.strip())
    except RuleError as error:
        raise RuleError(f"The rule {text!r} {error}.") from None


def _parse(text: str) -> Rule:
    form = _FORM.fullmatch(text)
    kinds = ", ".join(f"{kind}(...)" for kind in _PARSERS)
    if not form:
        raise RuleError(f"is not one of {kinds}; an example is shell(git diff *)")
    kind, body = form[1], form[2].strip()
    if kind not in _PARSERS:
        near = difflib.get_close_matches(kind.lower(), _PARSERS, 1)
        meant = _OTHER_NAMES.get(kind.lower()) or next(iter(near), None)
        raise RuleError(f"has an unknown kind; use {f'{meant}({body})' if meant else kinds}")
    if not body:
        raise RuleError("is empty; put a pattern between the brackets")
    if not body.isprintable():
        raise RuleError("holds a line break or a control character; write it on one line")
    return _PARSERS[kind](text, body)


def _shell(text: str, body: str) -> ShellRule:
    if _ASSIGNMENT.match(body):
        raise RuleError("starts with a variable assignment; start it with the program")
    words: list[list[str]] = [[]]
    for token in _SHELL_TOKEN.finditer(body):
        bare, parts = token[5], words[-1]
        if token[1]:
            words.append([])
            continue
        if bare and bare in "'\"\\":
            raise RuleError(f"has an unfinished {bare}; close it or remove it")
        if bare and bare in ";&|<>()`$":
            raise RuleError(
                f"holds {bare}, but a rule matches one plain command;"
                " write a rule for each command, or quote the character"
            )
        if not parts:
            parts.append("")
        if bare == "*":
            parts.append("")
        else:
            parts[-1] += token[token.lastindex or 0]
    # Other tools write "any arguments" as `git push:*`, which here would match nothing.
    if len(words) <= 2 and body.endswith(":*"):
        raise RuleError(
            f"is ambiguous; write shell({body[:-2]} *) for any arguments,"
            f" or shell({body}*) for a word that goes on after the colon"
        )
    if words[0] == [""]:
        raise RuleError("names no program; start it with one")
    return ShellRule(
        text, tuple(None if parts == ["", ""] else Glob(tuple(parts)) for parts in words)
    )


def _path(text: str, body: str) -> PathRule:
    if re.search(r"[?\\]|\{.*,.*\}|^[!'\"]|\$[{A-Z]|\*[^/]*\[|\][^/]*\*", body):
        raise RuleError(
            "uses syntax that paths do not have; only *, ** and a leading ~/ are special,"
            " so write a rule for each alternative"
        )
    if body.startswith("~") and body.partition("/")[0] != "~":
        raise RuleError("names another user's home; write the full path")
    names = (body + "**" if body.endswith("/") else body).split("/")
    fixed = next((index for index, name in enumerate(names) if "*" in name), len(names))
    tail = [name for name in names[fixed:] if name not in ("", ".")]
    if ".." in tail:
        raise RuleError("has .. after a wildcard; write the path without it")
    if any("**" in name and name != "**" for name in tail):
        raise RuleError("has ** inside a name; it stands alone between slashes, as in src/**/*.py")
    anchor = "/".join(names[:fixed]) or ("/" if body.startswith("/") else ".")
    bare_name = "/" not in body.rstrip("/") and names[0] not in ("", "~", ".", "..")
    return PathRule(
        text,
        text.partition("(")[0],
        anchor,
        tuple(None if name == "**" else Glob.of(name) for name in tail),
        floating=bare_name or names[0] == "**",
    )


def _fetch(text: str, body: str) -> FetchRule:
    address = _ADDRESS.fullmatch(body)
    if not address or re.search("[?#]", body):
        raise RuleError(
            "is not a host or an address without a query;"
            " examples are fetch(*.example.com) and fetch(https://example.com/docs/*)"
        )
    scheme, host, port, path = address.groups()
    return FetchRule(
        text,
        (scheme or "").lower(),
        Glob.of(host.lower().strip("[]").rstrip(".")),
        int(port) if port else None,
        Glob.of(path) if path else None,
    )


def _mcp(text: str, body: str) -> McpRule:
    server, _, tool = ("*/*" if body == "*" else body).partition("/")
    if not server or not tool or server != server.strip() or re.search(r"[\s,]", tool):
        raise RuleError("must name a server and a tool, as in mcp(github/get_*) or mcp(github/*)")
    return McpRule(text, Glob.of(server), Glob.of(tool))


_PARSERS: dict[str, Callable[[str, str], Rule]] = {
    "shell": _shell,
    "edit": _path,
    "read": _path,
    "fetch": _fetch,
    "mcp": _mcp,
}
