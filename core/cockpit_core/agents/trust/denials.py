"""Write a vendor's deny rule as one of ours. Where ours cannot say the same, it says more."""

import re
import shlex
from collections.abc import Sequence

from cockpit_core.policy.rules import RuleError, parse_rule


def of_words(words: Sequence[str]) -> str:
    """For every command that starts with these words."""
    return _first_valid("shell", f"{shlex.join(words)} *", f"{shlex.join(words[:1])} *", "*")


def of_command(pattern: str) -> str:
    """For every command that starts with this text, which may hold wildcards."""
    start = re.split(r"""[;&|<>()`$?\[\\'"]""", pattern.removesuffix(":*").strip())[0]
    start = start.rstrip("*")
    return _first_valid("shell", f"{start}*" if start.endswith(" ") else f"{start}* *", "*")


def of_path(kind: str, pattern: str) -> str:
    pattern = re.sub(r"(?<=[^/*])\*{2,}|\*{2,}(?=[^/*])", "*", pattern)
    plain = re.sub(r"(?:\[[^\]]*\]|\{[^}]*\}|\?|(?<!\*)\*(?!\*))+", "*", pattern)
    return _first_valid(kind, "/**" if plain in ("", "*") else plain, "/**")


def of_address(pattern: str) -> list[str]:
    if host := pattern.partition("domain:")[2]:
        return [_first_valid("fetch", each, "*") for each in (host, f"*.{host}")]
    return [_first_valid("fetch", pattern, "*")]


def of_mcp_tool(name: str) -> str:
    server, _, tool = name.partition("__")
    return _first_valid("mcp", f"{server}/{tool or '*'}", "*")


def _first_valid(kind: str, *bodies: str) -> str:
    for body in bodies[:-1]:
        try:
            return parse_rule(f"{kind}({body})").text
        except RuleError:
            continue
    return f"{kind}({bodies[-1]})"
