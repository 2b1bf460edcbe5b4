"""The router's commands and their results.

`file` is the absolute path of another program's server file, used in place of the saved servers.
Without it, the servers of mcp-compress-router lie under the saved ones, as for `mcp --router`.
"""

from typing import Literal

from msgspec import Struct

from cockpit_core.model.commands import Command, Query
from cockpit_core.model.loose import Json

ServerState = Literal[
    "running", "starting", "stopped", "failed", "needs login", "disabled", "invalid"
]
Login = Literal["none", "header", "logged in", "expired", "logged out"]


class RoutedTool(Struct, frozen=True):
    name: str
    description: str
    exposed: bool  # False when allowedTools or disabledTools hides it
    read_only: bool


class RoutedServer(Struct, frozen=True, kw_only=True):
    name: str
    transport: str  # stdio, http or sse; "" for an entry that cannot be read
    address: str  # the command line or the URL, with its variables unfilled
    state: ServerState
    file: str = ""  # where its entry is, unless it is a saved one
    problem: str = ""  # why it is invalid or failed, and what to do
    notes: tuple[str, ...] = ()  # what was ignored in its entry
    entry: Json = {}  # its settings, with the values of `env` and `headers` masked
    login: Login = "none"
    callback_port: int = 0  # where its authorization server sends the browser; 0 is any
    tools: tuple[RoutedTool, ...] | None = None  # None until it has been started once
    level: str = ""  # how the catalog lists it, after any stepping down
    direct_bytes: int = 0  # its tool list, as a host would get it without the router
    routed_bytes: int = 0  # its part of the catalog
    pids: tuple[int, ...] = ()
    calls: int = 0  # since the engine started

    @property
    def saved_bytes(self) -> int:
        return max(0, self.direct_bytes - self.routed_bytes)

    @property
    def tool_count(self) -> str:
        """Such as "9", "3 of 9" when some are filtered out, or "?"."""
        if self.tools is None:
            return "?"
        exposed = sum(tool.exposed for tool in self.tools)
        return str(exposed) if exposed == len(self.tools) else f"{exposed} of {len(self.tools)}"


class ImportedServer(Struct, frozen=True):
    name: str
    outcome: Literal["added", "replaced", "unchanged", "skipped"]
    notes: tuple[str, ...] = ()


class RouterServers(Query[list[RoutedServer]], frozen=True):
    """Every server, or the one named. It starts none and uses no network."""

    name: str | None = None
    file: str | None = None


class CheckServer(Command[RoutedServer], frozen=True):
    """Start a server, even a disabled one, and list its tools afresh."""

    name: str
    file: str | None = None


class AddServer(Command[RoutedServer], frozen=True):
    name: str
    entry: Json
    file: str | None = None


class RemoveServer(Command[None], frozen=True):
    """Forget a server, and its login unless another entry has the same URL."""

    name: str
    file: str | None = None


class EnableServer(Command[None], frozen=True):
    name: str
    enabled: bool = True
    file: str | None = None


class ImportServers(Command[list[ImportedServer]], frozen=True):
    """Save the servers of a file, and start none of them."""

    file: str
    replace: bool = False
    preview: bool = False


class StartLogin(Command[str], frozen=True):
    """Returns the URL to open. The sender listens on `port`, since the engine opens none."""

    name: str
    port: int
    file: str | None = None


class FinishLogin(Command[None], frozen=True):
    """`redirect` is the URL that the browser was sent to."""

    name: str
    redirect: str
    file: str | None = None


class Logout(Command[Literal["revoked", "deleted", "absent"]], frozen=True):
    name: str
    file: str | None = None
