"""The MCP hosts that `cockpit setup` connects: their files, and the settings that each needs."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from cockpit_core.client.home import HOME_VARIABLE
from cockpit_core.config.editing import Key, Revision, read_data
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import as_dict, as_float, as_list, as_text, dig

SERVER = "subagent-cockpit"
RELAY = "subagent-cockpit-mcp"

WORKING_TOOLS = (
    *("subagents", "sessions", "open", "prompt", "wait", "cancel", "close"),
    *("status", "progress", "output", "snapshot", "item", "digest"),
)
# Whoever has these can let a subagent act, change its mode, land its work or destroy it.
DECIDING_TOOLS = (
    "approve",
    "allow",
    "reject",
    "answer",
    "set_config",
    "delete",
    "merge",
    "queue",
    "task",
)

_CALL_SECONDS = 86400  # a call may wait for the operator, and progress extends no host's timeout
_START_MILLISECONDS = 10000
# Codex gives a server little but HOME and PATH, and the agents get what the server gets.
_PASSED_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("OPENAI_API_KEY", "OPENAI_BASE_URL", "XAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSH_AUTH_SOCK"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
)


@dataclass(frozen=True)
class Registration:
    """What a host is to be told."""

    command: str
    home: str
    variables: Sequence[str]  # those that the config refers to
    approved: Sequence[str]  # the tools that need not be asked about


class Host:
    name: ClassVar[str]
    title: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]
    servers_key: ClassVar[str] = "mcpServers"
    pre_approves: ClassVar[bool] = True

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._home = Path(env.get("HOME") or Path.home())

    @property
    def servers_file(self) -> Path:
        raise NotImplementedError

    def is_installed(self) -> bool:
        found = any(shutil.which(name, path=self._env.get("PATH")) for name in self.programs)
        return found or os.path.exists(self.servers_file)

    def entry(self) -> tuple[str, dict[str, Any]]:
        """Our server's name here and its settings. It may have been added under another name."""
        servers = as_dict(read_data(self.servers_file).get(self.servers_key))
        ours = (name for name, entry in servers.items() if _runs_us(as_dict(entry)))
        name = SERVER if SERVER in servers else next(ours, SERVER)
        return name, as_dict(servers.get(name))

    def home_of(self, entry: dict[str, Any]) -> str:
        """The cockpit home that the server would use, as a host may pass it no variable."""
        named = as_text(dig(entry, "env", HOME_VARIABLE))
        return os.path.realpath(os.path.expanduser(named or self._home / ".subagent-cockpit"))

    def revisions(self, registration: Registration) -> list[Revision]:
        """Raises CockpitError for a file that cannot be read or safely changed."""
        return [Revision(self.servers_file, self._server_settings(registration))]

    def _server_settings(self, registration: Registration, **more: object) -> dict[Key, Any]:
        name, entry = self.entry()
        if "url" in entry:
            message = f'{self.servers_file} has another server named "{name}". Rename that one.'
            raise CockpitError(Code.CONFIG_INVALID, message)
        own: dict[str, object] = {"command": registration.command}
        if entry.get("args") and not as_text(entry.get("command")).endswith(RELAY):
            own["args"] = []  # they were for npx or the like
        settings: dict[Key, Any] = {
            (self.servers_key, name, key): value for key, value in (own | more).items()
        }
        if entry.get("enabled") is False:
            settings[self.servers_key, name, "enabled"] = True
        if self.home_of(entry) != registration.home:
            settings[self.servers_key, name, "env", HOME_VARIABLE] = registration.home
        return settings


class ClaudeCode(Host):
    name, title, programs = "claude", "Claude Code", ("claude",)

    @property
    def servers_file(self) -> Path:
        return Path(self._env.get("CLAUDE_CONFIG_DIR") or self._home) / ".claude.json"

    def revisions(self, registration: Registration) -> list[Revision]:
        name, entry = self.entry()
        timeout = _at_least(entry.get("timeout"), _CALL_SECONDS * 1000)
        settings = self._server_settings(registration, type="stdio", timeout=timeout)
        revisions = [Revision(self.servers_file, settings)]
        if registration.approved:
            path = Path(self._env.get("CLAUDE_CONFIG_DIR") or self._home / ".claude")
            path /= "settings.json"
            server = re.sub(r"[^A-Za-z0-9_-]", "_", name)
            rules = (f"mcp__{server}__{tool}" for tool in registration.approved)
            allow = _joined(dig(read_data(path), "permissions", "allow"), rules)
            revisions.append(Revision(path, {("permissions", "allow"): allow}))
        return revisions


class Codex(Host):
    name, title, programs = "codex", "Codex", ("codex",)
    servers_key = "mcp_servers"

    @property
    def servers_file(self) -> Path:
        return Path(self._env.get("CODEX_HOME") or self._home / ".codex") / "config.toml"

    def revisions(self, registration: Registration) -> list[Revision]:
        name, entry = self.entry()
        data = read_data(self.servers_file)
        # A subagent on Codex needs the keys of the user's own providers, as Codex itself does.
        providers = as_dict(data.get("model_providers")).values()
        keys = filter(None, (as_text(dig(provider, "env_key")) for provider in providers))
        variables = (*_PASSED_VARIABLES, *keys, *registration.variables)
        settings = self._server_settings(
            registration,
            tool_timeout_sec=_at_least(entry.get("tool_timeout_sec"), _CALL_SECONDS),
            env_vars=_joined(entry.get("env_vars"), variables),
        )
        for tool in registration.approved:
            if dig(entry, "tools", tool, "approval_mode") is None:
                settings[self.servers_key, name, "tools", tool, "approval_mode"] = "approve"
        # Codex 0.177 hardly waits for a server, so its first turn would lack our tools. With
        # `required = true` it would wait, but refuse to start once the cockpit is uninstalled.
        if not entry.get("required"):
            grace = "mcp_optional_startup_grace_ms"
            settings[(grace,)] = _at_least(data.get(grace), _START_MILLISECONDS)
        return [Revision(self.servers_file, settings)]


class Cursor(Host):
    name, title, programs = "cursor", "Cursor", ("cursor", "cursor-agent")
    pre_approves = False

    @property
    def servers_file(self) -> Path:
        return self._home / ".cursor" / "mcp.json"

    def is_installed(self) -> bool:
        return super().is_installed() or os.path.isdir(self.servers_file.parent)


HOSTS = {host.name: host for host in (ClaudeCode, Codex, Cursor)}


def relay_command() -> str:
    """The relay of this very installation, by its full path, as a host's PATH may be short."""
    folders = (os.path.dirname(os.path.abspath(sys.argv[0])), os.path.dirname(sys.executable))
    found = shutil.which(RELAY, path=os.pathsep.join(folders)) or shutil.which(RELAY)
    if found is None:
        message = f"{RELAY} is not installed beside `cockpit`. Install the package again."
        raise CockpitError(Code.INTERNAL_ERROR, message)
    return os.path.abspath(found)


def _runs_us(entry: dict[str, Any]) -> bool:
    words = [as_text(word) for word in (entry.get("command"), *as_list(entry.get("args")))]
    programs = [os.path.basename(word).partition("@")[0] for word in words]
    ours = RELAY in programs or programs[:2] == ["cockpit", "mcp"]
    return ours and "--router" not in words and programs[0] not in ("ssh", "docker")


def _at_least(present: object, wanted: int) -> object:
    return present if (as_float(present) or 0) >= wanted else wanted


def _joined(present: object, wanted: Iterable[str]) -> list[Any]:
    entries = present if isinstance(present, list) else [present] if present else []
    return entries + [entry for entry in dict.fromkeys(wanted) if entry not in entries]
