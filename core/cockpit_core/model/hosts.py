"""Other machines: how one is reached and how it stands, and what one engine asks of another."""

import os
import re
import shlex
import zlib
from collections.abc import Collection
from typing import ClassVar, Literal

from msgspec import Struct

from cockpit_core.model.commands import Command, Merge, Open, Query, R
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Forwarded
from cockpit_core.model.sessions import HostState, SessionSummary

LOCAL = "local"  # in place of a host's name: this machine
UNPLACED = "task"  # the adapter of a task that only waits here for one of several hosts
KEYS = 2**26  # a machine's own session keys are below this, and those of its hosts above
PACK_BYTES = 64 * 2**20  # of the work that `merge --here` brings
# With no "_", which every session's own id has, so that no id can be taken for another host's.
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,39}")


class Host(Struct, frozen=True, kw_only=True):
    name: str
    ssh: str = ""
    command: tuple[str, ...] = ()
    path: str = ""  # of `cockpit` there, if the login shell does not find it
    projects: dict[str, str] = {}  # a folder here, and the same one there

    @property
    def way(self) -> str:
        return f"ssh {self.ssh}" if self.ssh else shlex.join(self.command)

    @property
    def first_key(self) -> int:
        """Its sessions' keys count from here, under every engine, until it is another machine."""
        return (1 + zlib.crc32(f"{self.name} {self.way}".encode()) % (KEYS - 1)) * KEYS

    def there(self, folder: str) -> str | None:
        """Where the config says that a folder of this machine is on the host."""
        by_real_path = {os.path.realpath(here): far for here, far in self.projects.items()}
        return _moved(os.path.realpath(folder), by_real_path)

    def here(self, folder: str, far_home: str) -> str | None:
        pairs = self.projects.items()
        expanded = {re.sub("^~", lambda _: far_home, far): here for here, far in pairs}
        return _moved(os.path.normpath(folder), expanded)


def name_problem(name: str) -> str:
    if name == LOCAL:
        return f'"{LOCAL}" means this machine. Choose another name.'
    if not _NAME.fullmatch(name):
        return "a host's name is up to 40 small letters, digits, dots and dashes, such as box-2."
    return ""


def no_such_host(name: str, known: Collection[str]) -> CockpitError:
    choices = f"Use one of: {', '.join([LOCAL, *known])}; or add" if known else "Add"
    message = f"There is no host {name[:100]!r}. {choices} it with `cockpit hosts add`."
    return CockpitError(Code.INVALID_OPTION, message)


def far_key(name: str) -> int | None:
    """The key in a reference such as #123, if it is one of another machine's session."""
    is_number = name[:1] == "#" and name[1:].isdecimal() and len(name) < 20
    return int(name[1:]) if is_number and KEYS <= int(name[1:]) < KEYS * KEYS else None


def qualified(host: str, name: str) -> str:
    return f"{host}:{name}" if host and name else name


def _moved(path: str, places: dict[str, str]) -> str | None:
    for old in sorted(places, key=len, reverse=True):
        if f"{path}/".startswith(os.path.join(old, "")):
            return os.path.normpath(os.path.join(places[old], os.path.relpath(path, old)))
    return None


class ListHosts(Query[list[HostState]], frozen=True):
    """With `retry`, a host that is not connected is tried again first."""

    retry: bool = False


class BetweenHosts(Command[R], frozen=True):
    """A step of what a client has asked for. Only an engine sends one, to itself or to another."""

    between_hosts: ClassVar[bool] = True


class HandedOver(Struct, frozen=True):
    source: SessionSummary
    body: str


class ReadToForward(BetweenHosts[HandedOver], frozen=True):
    session: str
    what: Literal["reply", "diff"]


class TakeForwarded(BetweenHosts[Forwarded], frozen=True):
    """Prompt `session`, or else a new one, with what the session `source` has handed over."""

    text: str
    source: str
    session: str | None = None
    opening: Open | None = None


class NoteForwarded(BetweenHosts[None], frozen=True):
    session: str
    to: str
    what: str
    note: str


class PackedWork(Struct, frozen=True, kw_only=True):
    commit: str
    tree: str
    fork: str  # the commit of the host's base branch that `pack` builds on
    base: str  # that branch
    branch: str
    repository: str
    message: str
    pack: bytes
    output: str = ""  # what hooks printed


class PackWork(BetweenHosts[PackedWork], frozen=True):
    """Commit a session's work as `merge` would, and pack it to land on another machine."""

    merge: Merge


class NoteLanded(BetweenHosts[None], frozen=True):
    session: str
    commit: str
    tree: str
    text: str


class OfferTask(BetweenHosts[SessionSummary | None], frozen=True):
    """A task that waits on another machine. It is taken only if it can start at once."""

    opening: Open  # with no `text`, the host only checks that it could take such tasks
    alias: str = ""  # its id there
    source: str = ""  # names its queue
    parallel: int | None = None
    again: bool = False  # it may have been taken already
