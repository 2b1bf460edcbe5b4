"""Spot a restriction that is misspelt or misplaced, which to ignore would be to lift."""

import re
from collections.abc import Collection

from cockpit_core.config.spans import KeyPath
from cockpit_core.config.values import nearest, squashed

# For each key that restricts, how other tools and plain English name the same idea.
_OTHER_WORDS = {
    "deny": r"^(den[yi]|disallow|block|blacklist|forbid|exclude|disabled?tool)",
    "approver": r"^approve(r|dby)",
    "approvals": r"^(approv|permission|readonly|requireapprov)",
    "tools": r"^tools|tools?$",
    "only": r"^(only|whitelist|restrict)",
    "sandbox": r"sandbox|^(confine|jail)",
    "network": r"network|^(allowed)?(hosts|domains)$",
    "worktree": r"worktree",
    "isolate": r"isolat",
    "nested_agents": r"nested",
    "pin": r"^pin(s|ned)",
    "stall_timeout": r"stall(?<!install)",
    "turn_timeout": r"timeout|^(timelimit|maxtime)",
    "trust": r"^(un)?trust",
}
RESTRICTING_KEYS = tuple(_OTHER_WORDS)

_CHOICES = {"operator": "approver", "readonly": "approvals", "ask": "approvals"}
# To ignore one of these changes nothing about what an agent does, or only makes it ask more.
_HARMLESS = ("description", "imported_from", "allow", "keys", "notify", "snapshot", "webui")
_LIMIT = re.compile(r"^(max|daily|disable)|limit|budget")


def meant_restriction(key: str, value: object) -> str | None:
    """The restricting key that an unknown key was most likely meant to be."""
    for meant, words in _OTHER_WORDS.items():
        if re.search(words, squashed(key)):
            return meant
    if meant_key := nearest(key, RESTRICTING_KEYS, 0.74):
        return meant_key
    if nearest(key, ["allow"]) or squashed(key).startswith("allow"):
        return None  # ignoring an allow only asks more often
    if _holds_rule(value):
        return "deny"
    return _CHOICES.get(squashed(value)) if isinstance(value, str) else None


def matters(at: KeyPath, key: str, known: Collection[str]) -> bool:
    """Whether an unknown key sounds like a limit, or like a key that changes what agents do."""
    if at and squashed(str(at[0])) in _HARMLESS:
        return False
    if meant := nearest(key, known, 0.74):
        return meant not in _HARMLESS
    return bool(_LIMIT.search(squashed(key)))


def find_restriction(key: str, value: object) -> tuple[KeyPath, str] | None:
    """The first restriction at or anywhere under an unknown key, and the key that was meant."""
    for index, child in enumerate(value if isinstance(value, list) else [value]):
        for name, entry in child.items() if isinstance(child, dict) else ():
            if found := find_restriction(name, entry):
                within: KeyPath = (key, index) if isinstance(value, list) else (key,)
                return (*within, *found[0]), found[1]
    meant = meant_restriction(key, value)
    return ((key,), meant) if meant else None


def is_stray(key: str, value: object, *, names_keys: bool) -> bool:
    """Whether an entry of `env` or of `[keys]` is a restriction under the wrong heading."""
    if key in ("deny", "only"):
        return _holds_rule(value)
    if key in ("approver", "approvals"):
        return isinstance(value, str) and _CHOICES.get(squashed(value)) == key
    return key in RESTRICTING_KEYS and not (names_keys and isinstance(value, str | list))


def _holds_rule(value: object) -> bool:
    kinds = ("shell(", "edit(", "read(", "fetch(", "mcp(", "bash(")
    entries = value if isinstance(value, list) else [value]
    return any(isinstance(entry, str) and entry.lower().startswith(kinds) for entry in entries)
