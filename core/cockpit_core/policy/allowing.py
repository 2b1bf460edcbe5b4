"""Find the allow rules that between them cover all of a call."""

from typing import NamedTuple

from cockpit_core.model.text import one_line
from cockpit_core.policy.acts import ONLY_A_TITLE, Act
from cockpit_core.policy.addresses import fetch_rule, mcp_rule, read_address
from cockpit_core.policy.paths import Resolve, is_usable
from cockpit_core.policy.rulebook import Rulebook


class Cover(NamedTuple):
    rules: tuple[str, ...] = ()  # empty unless all of the call is covered
    gap: str = ""  # otherwise, a sentence on what is not


def cover(act: Act, rules: Rulebook, resolve: Resolve) -> Cover:
    call, kind = act.call, act.kind
    found: list[tuple[str, str | None]] = []
    if act.extras:
        return Cover(gap=f"The call also asks for {act.extras}, which no rule names.")
    if kind == "shell" and act.script:
        if act.script.doubt:
            return Cover(gap=f"The command holds {act.script.doubt}, which no rule can allow.")
        found = [
            (" ".join(word.text for word in words), rules.allowed_commands.covering(words))
            for words in act.script.commands
        ]
    elif kind == "mcp":
        found = [(call.mcp, mcp_rule(rules.mcp, call.mcp, denying=False))]
    elif kind == "fetch" and (address := read_address(call.url)):
        found = [(call.url, fetch_rule(rules.fetch, address, denying=False))]
    elif kind in rules.paths and all(map(is_usable, act.paths)):
        found = list(zip(act.paths, rules.paths[kind].matching(act.paths, resolve), strict=True))
    if not found:
        return Cover(gap="No rule can cover a call that names no command, path, address or tool.")
    for piece, rule in found:
        if rule is None:
            return Cover(gap=f"No allow rule covers `{one_line(piece, 120)}`.")
        if call.guessed and "*" in rule:
            return Cover(gap=f"{ONLY_A_TITLE.capitalize()}, so only an exact rule can allow it.")
    return Cover(tuple(dict.fromkeys(rule for _, rule in found if rule)))
