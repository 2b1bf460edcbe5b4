"""What a subagent's policy and tool list need from a vendor, in words that all of them share."""

import os.path
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from cockpit_core.agents.port import Brief
from cockpit_core.config.settings import Subagent
from cockpit_core.policy.places import credential_pattern

KINDS = ("shell", "edit", "read", "fetch", "mcp")
# Credentials inside the session's directory, for an agent that asks about reads outside it.
SECRET_FILES = (
    *(".env", ".env.*", ".netrc", ".pgpass", ".pypirc", ".git-credentials"),
    *("credentials.json", ".credentials.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
)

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


def is_ordinary_read(paths: list[str], brief: Brief, asked: str) -> bool:
    """For an agent that asks about every read. `asked` comes from `asked_reads`."""
    home = brief.client_env.get("HOME", "")
    for written in paths or ["."]:
        path = os.path.join(brief.cwd, re.sub(r"^~(?=/|$)", lambda _: home, written))
        # An agent may tidy a path that leads nowhere into one that we have not looked at.
        if not os.path.exists(path) and re.search(r"[\s@%$\\*?\[{\"'\0]|^~|://", written):
            return False
        spellings = (os.path.normpath(path), os.path.realpath(path))
        if any(re.match(asked, each, re.IGNORECASE | re.DOTALL) for each in spellings):
            return False
    return True


def with_secrets_picked(paths: list[str], name_filter: str, cwd: str) -> list[str]:
    """What a search reads, with the credentials that its filter names or finds at the top.

    A filter such as `.env` or `*` makes ripgrep read a file that git ignores.
    """
    pattern, picked = os.path.basename(name_filter), []
    for folder in (paths or [cwd]) if pattern else ():
        names = [pattern.strip("*")]
        with suppress(OSError, ValueError):
            names += [n for n in os.listdir(os.path.join(cwd, folder)) if fnmatchcase(n, pattern)]
        secrets = (n for n in names if any(fnmatchcase(n, secret) for secret in SECRET_FILES))
        picked += [os.path.join(folder, name) for name in dict.fromkeys(secrets)]
    return [*(paths or [cwd]), *picked] if picked else paths


def in_words(kinds: set[str]) -> str:
    *rest, last = [_NOUNS.get(kind, "MCP tools") for kind in KINDS if kind in kinds]
    return f"{', '.join(rest)} and {last}" if rest else last


def own_tool_names(tools: tuple[str, ...], names: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The usual names as the vendor spells them; any other is taken to be the vendor's own."""
    found: list[str] = []
    for tool in (entry.partition("(")[0].strip() for entry in tools):
        found += names.get(_USUAL_TOOLS.get(tool.lower(), tool.lower()), (tool,))
    return list(dict.fromkeys(found))
