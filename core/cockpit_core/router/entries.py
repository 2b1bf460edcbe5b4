"""One server's settings as written, checked but with their variables unfilled."""

import os
import re
import shlex
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from cockpit_core.config.masking import Mask
from cockpit_core.config.values import nearest, squashed
from cockpit_core.model.loose import Json
from cockpit_core.router import globs
from cockpit_core.router.tools import ServerTool

Level = Literal["max", "high", "medium", "low"]
Seconds = Annotated[float, Meta(ge=0, le=10**7)]

ITSELF = "it is the cockpit itself, which cannot be routed through itself"

_NAME = re.compile(r"\w[\w .@+:-]{0,99}")
_RELAY = re.compile(r"subagent-cockpit-mcp(@.*)?|cockpit_core\.client\.relay")
# How other hosts and plain English begin or end a key that takes something away.
_RESTRICTING = re.compile(r"^(disa|den[yi]|block|exclude|forbid|readonly|sandbox)|tools?$|list$")
_HARMLESS = ("description", "compressionLevel")


class OAuth(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    client_id: str = ""
    client_secret: str = ""
    scope: str = ""
    callback_port: Annotated[int, Meta(ge=0, le=65535)] = 0
    redirect_uri: str = ""

    @property
    def port(self) -> int:
        named = re.match(r"http://[^/]+:(\d{1,5})(/|$)", self.redirect_uri)
        return int(named[1]) if named else self.callback_port


class Settings(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """The keys of an entry, under the names that mcp.json files use."""

    type: Literal["stdio", "http", "sse"] | None = None
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    env_file: str = ""
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuth | None = None
    description: str = ""
    enabled: bool = True
    allowed_tools: tuple[str, ...] | None = None
    disabled_tools: tuple[str, ...] = ()
    read_only_tools: tuple[str, ...] = ()
    compression_level: Level = "high"
    startup_timeout: Seconds = 30.0
    call_timeout: Seconds = 0.0
    idle_timeout: Seconds = 600.0


KEYS = Settings.__struct_encode_fields__


class Entry(Struct, frozen=True):
    name: str
    settings: Settings
    problem: str = ""  # why it cannot be used; the settings are then empty
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, name: str, table: Json, notes: tuple[str, ...] = ()) -> "Entry":
        try:
            notes += tuple(_ignored(key, table[key]) for key in table if key not in KEYS)
            settings = msgspec.convert(table, Settings, strict=False)
            _check(name, settings)
        except ValueError as error:  # msgspec's errors among them
            problem = str(error).replace("`$.", "`").replace(" - at ", " at ")
            return cls(name, Settings(enabled=table.get("enabled") is not False), problem, notes)
        return cls(name, settings, "", notes)

    @property
    def transport(self) -> str:
        settings = self.settings
        return settings.type or ("stdio" if settings.command else "http" if settings.url else "")

    @property
    def address(self) -> str:
        """Its URL or command line, for showing."""
        shown = self.masked()
        words = [shown.get("url") or shown.get("command", ""), *shown.get("args", ())]
        return " ".join(shlex.quote(word) if " " in word else word for word in words)

    def names_same_server(self, other: "Entry") -> bool:
        keys = ("type", "command", "args", "env", "env_file", "cwd", "url", "headers", "oauth")
        return all(getattr(self.settings, key) == getattr(other.settings, key) for key in keys)

    def exposes(self, tool: str) -> bool:
        allowed = self.settings.allowed_tools
        if globs.matches(tool, self.settings.disabled_tools):
            return False
        return allowed is None or globs.matches(tool, allowed)

    def only_reads(self, tool: ServerTool) -> bool:
        hinted = tool.annotations.get("readOnlyHint") is True
        return hinted or globs.matches(tool.name, self.settings.read_only_tools)

    def table(self) -> Json:
        table: Json = msgspec.json.decode(msgspec.json.encode(self.settings))
        return table

    def masked(self, mask: Mask | None = None) -> Json:
        """The table for showing: a value that may be a secret is left out, a variable is not."""
        table, mask = self.table(), mask or Mask()
        maskers: dict[str, Callable[[Any], Any]] = {
            "command": mask.command,
            "args": mask.arguments,
            "env": mask.table,
            "url": mask.url,
            "headers": mask.table,
        }
        table |= {key: maskers[key](value) for key, value in table.items() if key in maskers}
        if secret := table.get("oauth", {}).get("clientSecret"):
            table["oauth"]["clientSecret"] = mask.value(secret)
        return table

    def anchored(self, folder: Path) -> "Entry":
        """With the full path of each file that it names from `folder`.

        A server runs in each client's directory, where `server.py` is missing, or a stranger's.
        """

        def full(word: str) -> str:
            is_file = re.search("[./]", word) and os.path.isfile(folder / word)
            return os.path.abspath(folder / word) if is_file else word

        settings = self.settings
        if settings.cwd:
            return self
        command = full(settings.command) if os.sep in settings.command else settings.command
        args = tuple(map(full, settings.args))
        return replace(self, settings=replace(settings, command=command, args=args))


def _check(name: str, settings: Settings) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError("a name is up to 100 letters, digits, spaces and `_.@+:-`")
    if bool(settings.command) == bool(settings.url):
        raise ValueError("it needs either `command` or `url`")
    if settings.type and (settings.type == "stdio") != bool(settings.command):
        needed = "command" if settings.type == "stdio" else "url"
        raise ValueError(f"the type {settings.type} needs `{needed}`")
    if settings.url and not settings.url.lower().startswith(("http://", "https://", "${")):
        raise ValueError("`url` must start with http:// or https://")
    for pattern in (
        (settings.allowed_tools or ()) + settings.disabled_tools + settings.read_only_tools
    ):
        globs.compiled(pattern)
    msgspec.json.encode(settings)  # a lone surrogate can be neither saved nor sent
    if _is_the_cockpit(settings):
        raise ValueError(ITSELF)


def _is_the_cockpit(settings: Settings) -> bool:
    words = " ".join((os.path.basename(settings.command), *settings.args)).split()
    # A path among the arguments may be a folder of that name, so only a bare name counts there.
    return any(_RELAY.fullmatch(word) for word in words) or any(
        os.path.basename(word) == "cockpit" and following == "mcp"
        for word, following in pairwise(words)
    )


def _ignored(key: str, value: object) -> str:
    """Raises ValueError for a key whose loss may expose more than the entry's writer meant."""
    meant = nearest(key, KEYS, cutoff=0.75)
    hint = f"; did you mean `{meant}`?" if meant else ""
    restricts = value is not False and _RESTRICTING.search(squashed(key))
    if restricts or (meant and meant not in _HARMLESS):
        raise ValueError(f"`{key}` is not a known key, and is not safe to ignore{hint}")
    return f"`{key}` is ignored{hint}"
