"""An entry with a client's variables and directory filled in: what is really started or dialled."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from cockpit_core.config.env_files import read_variables
from cockpit_core.config.masking import HIDDEN, Mask
from cockpit_core.config.text_files import read_text
from cockpit_core.model.errors import CockpitError
from cockpit_core.router.entries import Entry, OAuth

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}|\$?\{file:([^}]+)\}")
# A server is shared between clients, so it gets none of their secrets but those it names.
_INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_ALL|TZ|TMPDIR|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
)
_SHORTEST_SECRET = 8


@dataclass(frozen=True, repr=False)  # it holds secrets
class Target:
    type: str | None
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    roots: tuple[str, ...] | None = None  # URIs; None if it is offered none
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    oauth: OAuth = field(default_factory=OAuth)
    inherited: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)  # a value, and what to show instead

    @cached_property
    def fingerprint(self) -> str:
        """Equal for one server in any directory, which seldom changes its tools."""
        oauth = msgspec.to_builtins(self.oauth)
        parts = (self.type, self.command, self.args, self.env, self.url, self.headers, oauth)
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def key(self) -> Hashable:
        """Clients whose targets have the same key share one server."""
        return self.fingerprint, self.cwd, self.roots

    @cached_property
    def is_local(self) -> bool:
        """Whether it runs a file of its directory, and so is another program in another one."""
        words = (self.command, *self.args) if os.sep in self.command else self.args
        relative = (word for word in words if not os.path.isabs(word))
        return any(os.path.isfile(os.path.join(self.cwd, word)) for word in relative)

    @property
    def uses_oauth(self) -> bool:
        return bool(self.url) and "authorization" not in map(str.lower, self.headers)

    def scrub(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, self.secrets[secret])
        return text


@dataclass(frozen=True)
class Route:
    """A server as one client sees it."""

    entry: Entry
    file: Path | None  # where the entry is, when it is not a saved one
    target: Target
    problem: str = ""  # why this client cannot use it; the target is then empty

    @classmethod
    def of(
        cls,
        entry: Entry,
        file: Path | None,
        env: Mapping[str, str],
        cwd: str,
        roots: tuple[str, ...] | None = None,
    ) -> "Route":
        """For a client that names no `roots`, its directory is the only one."""
        try:
            target = _resolve(entry, env, cwd)
            if target.command and not (entry.settings.cwd or _names_a_folder(target)):
                target = replace(target, roots=(Path(cwd).as_uri(),) if roots is None else roots)
            return cls(entry, file, target)
        except (ValueError, CockpitError) as error:
            return cls(entry, file, Target(None), str(error).rstrip("."))

    @property
    def name(self) -> str:
        return self.entry.name

    def command(self, action: str) -> str:
        """The command line that does `action` to this server, for a message."""
        source = ["-c", str(self.file)] if self.file else []
        return f"`cockpit router {action} {shlex.join([self.name, *source])}`"


def _resolve(entry: Entry, env: Mapping[str, str], cwd: str) -> Target:
    if entry.problem:
        raise ValueError(entry.problem)
    settings, filler = entry.settings, _Filler(env, cwd)
    entry.masked(mask := Mask())
    filler.secrets |= dict.fromkeys(mask.secrets, HIDDEN)
    inherited = {name: value for name, value in env.items() if _INHERITED.fullmatch(name)}
    if settings.url:
        oauth = settings.oauth or OAuth()
        target = Target(
            settings.type,
            url=filler.text(settings.url),
            headers=filler.table(settings.headers),
            oauth=OAuth(
                client_id=filler.text(oauth.client_id),
                client_secret=filler.text(oauth.client_secret),
                scope=filler.text(oauth.scope),
                callback_port=oauth.callback_port,
                redirect_uri=filler.text(oauth.redirect_uri),
            ),
            inherited=inherited,
            secrets=filler.secrets,
        )
    else:
        from_file = filler.env_file(settings.env_file) if settings.env_file else {}
        target = Target(
            "stdio",
            command=filler.path(settings.command),
            args=tuple(filler.path(word) for word in settings.args),
            env=from_file | filler.table(settings.env),
            cwd=os.path.normpath(os.path.join(cwd, filler.path(settings.cwd))),
            inherited=inherited,
            secrets=filler.secrets,
        )
    if filler.unset:
        names = " and ".join(filler.unset) + (" are" if len(filler.unset) > 1 else " is")
        raise ValueError(f"{names} not set in the client's environment")
    if settings.url:
        _check_address(target)
    return target


def _names_a_folder(target: Target) -> bool:
    """The filesystem server drops the folders in its arguments for any roots that it is given."""
    for word in filter(None, (argument.rpartition("=")[2] for argument in target.args)):
        path = os.path.join(target.cwd, word)
        is_absent = os.path.isabs(word) and not os.path.exists(path)  # or is in its container
        if os.path.isdir(path) or (is_absent and not os.path.splitext(path)[1]):
            return True
    return False


def _check_address(target: Target) -> None:
    try:
        parts = urlsplit(target.url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise ValueError("`url` is not a valid http:// or https:// address")
    for name, value in target.headers.items():
        if not (name + value).isascii() or not (name + value).isprintable() or ":" in name:
            shown = re.split(r"[^\w-]", name)[0]  # the rest may be its value
            raise ValueError(f"the header {shown} holds a character that HTTP does not allow")


class _Filler:
    def __init__(self, env: Mapping[str, str], cwd: str) -> None:
        self._env = env
        self._cwd = cwd
        self._places = {
            "workspaceFolder": cwd,
            "workspaceFolderBasename": os.path.basename(cwd),
            "CLAUDE_PROJECT_DIR": cwd,
            "userHome": env.get("HOME", ""),
        }
        self.unset: dict[str, None] = {}
        self.secrets: dict[str, str] = {}

    def text(self, template: str) -> str:
        return _REFERENCE.sub(self._value, template)

    def path(self, template: str) -> str:
        if template == "~" or template.startswith("~/"):
            template = "${HOME}" + template[1:]
        return self.text(template)

    def table(self, templates: dict[str, str]) -> dict[str, str]:
        """`${NAME:-}` with NAME unset leaves its key out, as an empty header would fail."""
        filled = {name: self.text(template) for name, template in templates.items()}
        return {name: value for name, value in filled.items() if value or not templates[name]}

    def env_file(self, template: str) -> dict[str, str]:
        variables = read_variables(Path(self._cwd, self.path(template)))
        for name, value in variables.items():
            self._hide(value, f"${{{name}}}")
        return variables

    def _value(self, reference: re.Match[str]) -> str:
        name, default, file = reference.groups()
        if file:
            return self._file(file)
        if value := self._env.get(name):
            self._hide(value, f"${{{name}}}")
        elif not (value := self._places.get(name) or default) and default is None:
            self.unset[name] = None
        return value or ""

    def _file(self, path: str) -> str:
        value = read_text(Path(self._cwd, self.path(path))).strip()
        self._hide(value, HIDDEN)
        return value

    def _hide(self, value: str, shown: str) -> None:
        if len(value) >= _SHORTEST_SECRET:
            self.secrets[value] = shown
