"""What a subagent's policy and tool list need from a vendor, in words that all of them share."""

import os.path
from collections.abc import Mapping

from cockpit_core.config.settings import Subagent
from cockpit_core.policy.places import credential_pattern

KINDS = ("shell", "edit", "read", "fetch", "mcp")

_NOUNS = {"shell": "commands", "edit": "edits", "read": "reads", "fetch": "fetches"}

# The names that role files use for the usual tools, whichever vendor they were written for.
_USUAL_TOOLS = {
    "bash": "shell",
    "multiedit": "edit",
    "patch": "edit",
    "ls": "list",
    "find": "glob",
    "task": "subagent",
    "agent": "subagent",
    "askuserquestion": "question",
    "todowrite": "todo",
}


def ruled_kinds(subagent: Subagent) -> set[str]:
    """The kinds of call that a rule may refuse. None of them can be left to run unasked."""
    kinds = {rule.partition("(")[0].strip().lower() for rule in subagent.deny + subagent.only}
    if subagent.approvals == "read-only" or kinds & {"edit", "read"}:
        kinds.add("shell")  # a command can do whatever a file tool can
    if subagent.approvals == "read-only":
        kinds |= {"edit", "fetch", "mcp"}  # these can change or send away anything
    return kinds & set(KINDS)


def asked_kinds(subagent: Subagent) -> set[str]:
    """What to ask about, for an agent with no asking mode of its own that is strict enough."""
    always = {"shell", "edit", "fetch", "mcp"}
    return always | ruled_kinds(subagent) if subagent.must_ask else set()


def asked_reads(subagent: Subagent, env: Mapping[str, str]) -> str:
    """A regular expression for the absolute paths whose reading is asked about."""
    if "read" in ruled_kinds(subagent):
        return "^"
    return credential_pattern(env.get("HOME") or os.path.expanduser("~"))


def in_words(kinds: set[str]) -> str:
    *rest, last = [_NOUNS.get(kind, "MCP tools") for kind in KINDS if kind in kinds]
    return f"{', '.join(rest)} and {last}" if rest else last


def own_tool_names(tools: tuple[str, ...], names: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The usual names as the vendor spells them; any other is taken to be the vendor's own."""
    found: list[str] = []
    for tool in (entry.partition("(")[0].strip() for entry in tools):
        found += names.get(_USUAL_TOOLS.get(tool.lower(), tool.lower()), (tool,))
    return list(dict.fromkeys(found))
