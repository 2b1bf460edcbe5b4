"""Spot a restriction that is misspelt or misplaced, which to ignore would be to lift."""

from cockpit_core.config.spans import KeyPath
from cockpit_core.config.values import nearest, squashed

RESTRICTING_KEYS = ("deny", "approver", "approvals")

# How other tools and plain English begin the same ideas.
_BEGINNINGS = {
    "deny": ("deny", "deni", "disallow", "block", "blacklist", "forbid"),
    "approver": ("approver", "approvedby"),
    "approvals": ("approv", "permission", "readonly", "sandbox", "requireapprov"),
}
_CHOICES = {"operator": "approver", "readonly": "approvals", "ask": "approvals"}


def meant_restriction(key: str, value: object) -> str | None:
    """The restricting key that an unknown key was most likely meant to be."""
    word = squashed(key)
    for meant, beginnings in _BEGINNINGS.items():
        if word.startswith(beginnings):
            return meant
    if meant_key := nearest(key, RESTRICTING_KEYS, 0.74):
        return meant_key
    if nearest(key, ["allow"]) or word.startswith("allow"):
        return None  # ignoring an allow only asks more often
    if _holds_rule(value):
        return "deny"
    return _CHOICES.get(squashed(value)) if isinstance(value, str) else None


def find_restriction(key: str, value: object) -> tuple[KeyPath, str] | None:
    """The first restriction at or anywhere under an unknown key, and the key that was meant."""
    for index, child in enumerate(value if isinstance(value, list) else [value]):
        for name, entry in child.items() if isinstance(child, dict) else ():
            if found := find_restriction(name, entry):
                within: KeyPath = (key, index) if isinstance(value, list) else (key,)
                return (*within, *found[0]), found[1]
    meant = meant_restriction(key, value)
    return ((key,), meant) if meant else None


def is_stray(key: str, value: object) -> bool:
    """Whether an entry of a table with free names is a restriction under the wrong heading."""
    if key == "deny":
        return _holds_rule(value)
    return isinstance(value, str) and _CHOICES.get(squashed(value)) == key


def _holds_rule(value: object) -> bool:
    kinds = ("shell(", "edit(", "read(", "fetch(", "mcp(", "bash(")
    entries = value if isinstance(value, list) else [value]
    return any(isinstance(entry, str) and entry.lower().startswith(kinds) for entry in entries)
