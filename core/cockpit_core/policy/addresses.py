"""Match web addresses against fetch rules, and MCP tools against mcp rules."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from cockpit_core.policy.rules import FetchRule, McpRule
from cockpit_core.policy.wildcards import Glob

_PORTS = {"http": 80, "https": 443}
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_]")
# Pi 1.10 ends a name with a hash when it is taken, or too long for 64 characters with "mcp__".
_HASH = re.compile(r"_[0-9a-f]{8}$")
_LONGEST_NAME = 59


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str


def read_address(url: str) -> Address | None:
    """None for an address that two programs could read differently."""
    if re.search(r"[\\\x00-\x20]", url):
        return None
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not re.fullmatch(r"[a-z0-9_.:-]+", host):
        return None
    written = unquote(parts.path)
    path = posixpath.normpath("/" + written.lstrip("/"))
    if written.endswith("/") and path != "/":
        path += "/"
    return Address(parts.scheme, host.rstrip("."), port or _PORTS[parts.scheme], path)


def fetch_rule(rules: Iterable[FetchRule], address: Address, *, denying: bool) -> str | None:
    for rule in rules:
        if (
            rule.host.matches(address.host)
            and (denying or rule.scheme in ("", address.scheme))
            and rule.port in (None, address.port)
            and (rule.path is None or rule.path.matches(address.path))
        ):
            return rule.text
    return None


def mcp_rule(rules: Iterable[McpRule], name: str, *, denying: bool) -> str | None:
    """Agents turn `-` and `.` in a name into `_`, so a rule also matches that spelling."""
    server, _, tool = name.partition("/")
    for rule in rules:
        if _spells(rule.server, server) and _spells(rule.tool, tool):
            return rule.text
        if denying and _may_mean(rule, _plain(f"{server}__{tool}")):
            return rule.text
    return None


def _spells(glob: Glob, name: str) -> bool:
    return glob.matches(name) or Glob(tuple(map(_plain, glob.parts))).matches(name)


def _may_mean(rule: McpRule, joined: str) -> bool:
    """Joined with `__`, a name may have been split at the wrong place, or cut short."""
    server, tool = ("*".join(map(_plain, glob.parts)) for glob in (rule.server, rule.tool))
    whole = Glob.of(f"{server}__{tool}")
    stem = _HASH.sub("", joined)
    was_cut = stem != joined and len(joined) == _LONGEST_NAME and whole.parts[0].startswith(stem)
    return whole.matches(joined) or whole.matches(stem) or was_cut


def _plain(name: str) -> str:
    return _NOT_PLAIN.sub("_", name)
