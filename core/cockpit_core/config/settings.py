"""The configuration as typed data, with profiles and defaults already applied."""

import os
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from cockpit_core.model.errors import Failure
from cockpit_core.model.hosts import Host, no_such_host
from cockpit_core.model.tasks import Terms

# The time limits of a session that nobody watches, unless it sets its own.
UNATTENDED = {"stall_timeout": 600.0, "turn_timeout": 7200.0}


class Subagent(Struct, frozen=True, kw_only=True):
    name: str
    adapter: str = ""  # lower case; "" on the built-in `general`, which takes the first found
    description: str = ""
    profile: str = ""
    role: str = ""  # the text, also when it came from `role_file`
    goal: str = ""
    model: str = ""
    reasoning_effort: str = ""
    mode: str = ""
    path: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, Any] = {}  # as written: `${NAME}` is filled at launch
    pin: tuple[str, ...] = ()
    approvals: Literal["ask", "auto", "read-only", "agent"] = "ask"
    approver: Literal["either", "operator"] = "either"
    allow: tuple[str, ...] = ()  # global, profile and subagent rules together, all well-formed
    deny: tuple[str, ...] = ()
    only: tuple[str, ...] = ()  # all that calls of these rules' kinds may do; with scoped `tools`
    tools: tuple[str, ...] | None = None
    start_timeout: float = 30  # seconds for `--version`, and again for the whole handshake
    stall_timeout: float = 0  # seconds; 0 is never
    turn_timeout: float = 0
    nested_agents: bool = True
    isolate: bool = False
    worktree: bool = False
    sandbox: bool | None = None  # None leaves it to `approvals`, the vendor and the machine
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    network: tuple[str, ...] | None = None  # None leaves it open
    mcp_servers: tuple[str, ...] = ()
    on_caller_exit: Literal["close", "finish"] = "finish"
    terms: Terms = Terms()
    check_timeout: float | None = None
    fallback: str = ""  # the subagent that takes over at a usage limit
    imported_from: str = ""  # the file that `cockpit subagents import` read
    builtin: bool = False
    problem: Failure | None = None  # raised on use, so that the other subagents still work

    @property
    def needs_sandbox(self) -> bool:
        return self.sandbox is True or self.network is not None

    @property
    def must_ask(self) -> bool:
        """Whether the agent has to be in the mode where it asks, instead of keeping its habit."""
        return (
            self.approvals != "agent" or bool(self.deny or self.only) or self.approver == "operator"
        )


class Notify(Struct, frozen=True, kw_only=True):
    bell: bool = True
    title: bool = True
    desktop: bool = True
    command: str = ""
    url: str = ""  # an ntfy topic or a webhook; a secret, since whoever knows it can post there
    details: bool = False  # a push also holds the session's title and what is asked
    hold_back: float = 60  # seconds after the last key in a cockpit


class Project(Struct, frozen=True, kw_only=True):
    """What a `[projects."PATH"]` table says of a folder and everything in it."""

    path: str = ""  # absolute, with `~` expanded; "" when no table applies
    written: str = ""  # the path as the config has it
    trust: bool | None = None  # whether its own programs may run; None if the config does not say
    copy: tuple[str, ...] | None = None  # ignored files for each worktree; None if it does not say
    setup: str = ""
    terms: Terms = Terms()
    check_timeout: float | None = None


class Config(Struct, frozen=True, kw_only=True):
    subagents: dict[str, Subagent] = {}  # in the file's order
    approver: Literal["either", "operator"] = "either"  # the default; each subagent has its own
    idle_timeout: float = 1800
    max_sessions: int = 100
    max_working: int | None = None
    turn_mib: int = 256  # what a session may store between two prompts
    daily_cost: float | None = None
    daily_tokens: int | None = None
    log_messages: int = 5000  # raw lines kept per session
    log_message_bytes: int = 1048576
    web_port: int = 7200
    web_url: str = ""  # the origin of the user's own tunnel or proxy, with no slash at its end
    web_autostart: bool = False
    keys: dict[str, tuple[str, ...]] = {}  # action to keys
    repeat_delay_ms: int = 700  # before a held key repeats; the usual defaults are 250 to 660
    notify: Notify = Notify()
    eliciting_hosts: tuple[str, ...] | None = None  # by their own names; None for those we know
    projects: dict[str, Project] = {}  # by path
    hosts: dict[str, Host] = {}
    warnings: tuple[str, ...] = ()  # each names its file, line and key

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            raise no_such_host(name, self.hosts)
        return self.hosts[name]

    def project(self, directory: str | Path) -> Project:
        """The innermost project that holds a directory, with links resolved as they are now."""
        by_real_path = {Path(os.path.realpath(path)): one for path, one in self.projects.items()}
        real = Path(os.path.realpath(os.path.expanduser(directory)))
        holders = (by_real_path[path] for path in (real, *real.parents) if path in by_real_path)
        return next(holders, Project())
