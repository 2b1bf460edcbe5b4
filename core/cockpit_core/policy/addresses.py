"""Match web addresses against fetch rules, and MCP tools against mcp rules."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from cockpit_core.policy.rules import FetchRule, McpRule

_PORTS = {"http": 80, "https": 443}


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


def mcp_rule(rules: Iterable[McpRule], name: str) -> str | None:
    server, _, tool = name.partition("/")
    for rule in rules:
        if rule.server.matches(server) and rule.tool.matches(tool):
            return rule.text
    return None
