"""Read a `network` list, and plan the proxy that enforces it."""

import ipaddress
from collections.abc import Iterable
from typing import NamedTuple

from cockpit_core.model.loose import Json
from cockpit_core.model.sandbox import Confinement
from cockpit_core.policy.rules import FetchRule, parse_rule

PROXY_PORT = 48128  # inside, where nothing else listens yet
SOCKET_WORD = "{socket}"  # the proxy puts a descriptor's number in its place

_OWN_NAMES = ("localhost", "127.0.0.1", "::1")


class Plan(NamedTuple):
    addresses: list[str]  # to listen on inside: the proxy's, then each forwarded port
    direct: list[str]  # the names that programs reach without the proxy
    settings: Json  # for the proxy's process


def host_rules(hosts: Iterable[str]) -> list[FetchRule]:
    parsed = (parse_rule(f"fetch({host})") for host in hosts)
    return [rule for rule in parsed if isinstance(rule, FetchRule)]


def plan(confinement: Confinement, model_hosts: Iterable[str]) -> Plan:
    """Inside, `localhost` is the sandbox's own. A listed port of the machine's is forwarded."""
    hosts = [*(confinement.network or ()), *model_hosts]
    addresses, direct = [f"127.0.0.1:{PROXY_PORT}"], list(_OWN_NAMES)
    for rule in host_rules(hosts):
        host = rule.host.literal
        if host in _OWN_NAMES and rule.port and rule.port >= 1024:
            addresses.append(f"127.0.0.1:{rule.port}")
        elif host in direct:
            direct.remove(host)
    settings = {
        "home": confinement.home,
        "session": confinement.session,
        "model": list(model_hosts),
        "hosts": confinement.network,
        "deny": [rule for rule in confinement.deny if isinstance(parse_rule(rule), FetchRule)],
        "listeners": len(set(addresses)),
    }
    return Plan(list(dict.fromkeys(addresses)), direct, settings)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
