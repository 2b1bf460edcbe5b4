"""Turn a tool with a scope, as Claude Code writes it (`Bash(git diff:*)`), into a rule."""

import re
from collections.abc import Sequence

_KINDS = {
    **dict.fromkeys(("bash", "shell"), "shell"),
    **dict.fromkeys(("edit", "write", "multiedit", "notebookedit"), "edit"),
    **dict.fromkeys(("read", "grep", "glob"), "read"),
    "webfetch": "fetch",
}


def name_and_scope(tool: str) -> tuple[str, str]:
    """The name is in lower case. The scope is "" where it is the whole tool."""
    name, _, scope = tool.removesuffix(")").partition("(")
    return name.strip().lower(), "" if scope.strip() in ("*", "**") else scope.strip()


def scope_rule(tool: str, *, denying: bool = False) -> str | None:
    """None for a whole tool, and for one that rules do not cover. The rule may be malformed."""
    name, scope = name_and_scope(tool)
    if not scope or not (kind := _KINDS.get(name)):
        return None
    if kind == "shell":
        # There a star at the end of a word goes on over further words. A deny here does so anyway.
        scope = re.sub(r":\*$", " *", scope)
        return (
            f"shell({scope} *)" if re.search(r"\S\*$", scope) and not denying else f"shell({scope})"
        )
    if kind == "fetch":
        return f"fetch({scope.removeprefix('domain:')})"
    return f"{kind}({_path(scope, denying=denying)})"


def limits(tools: Sequence[str]) -> tuple[str, ...]:
    """The rules that a list of tools confines its agent to. Naming a tool whole lifts its own."""
    whole = {name for name, scope in map(name_and_scope, tools) if not scope}
    rules = (scope_rule(tool) for tool in tools if name_and_scope(tool)[0] not in whole)
    return tuple(dict.fromkeys(filter(None, rules)))


def _path(scope: str, *, denying: bool) -> str:
    """There `/` is the top of the project, and `//` the root of the disk."""
    if scope.startswith("//"):
        return scope[1:]
    if scope.startswith("/"):
        return scope[1:] if "/" in scope[1:].rstrip("/") else f".{scope}"
    if denying and re.fullmatch(r"(?![~.]+/)[^/*]+/\*\*", scope):
        return f"**/{scope}"  # it denies a folder of that name at any depth
    return scope
