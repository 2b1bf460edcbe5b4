"""Turn a session's confinement into the words that start a program inside it."""

import hashlib
import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cockpit_core
from cockpit_core.client.home import door_folder
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sandbox import Confinement
from cockpit_core.policy.paths import is_within
from cockpit_core.sandbox import (
    credentials,
    denials,
    homes,
    network,
    plants,
    programs,
    support,
    variables,
)
from cockpit_core.sandbox.mounts import Mounts
from cockpit_core.sandbox.repository import Repository

DOOR = "/run/subagent-cockpit"  # inside, the folder of the socket that leads to the router

_SCRATCH = ("/tmp", "/var/tmp", "/run")
_FROM_RUN = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver")
_NAMING_A_TOOL = re.compile(
    r"\w+_(HOME|ROOT|PREFIX)|VIRTUAL_ENV|GOROOT|(PYTHON|NODE_|LD_LIBRARY_|PKG_CONFIG_)PATH"
    r"|\w+_(CA_CERTS|CA_BUNDLE|CERT_FILE|CERT_DIR|CAINFO)|PIP_CERT"
)
# With these, root could take a mask away or look behind it.
_UNMASKING = ("CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH")


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What one program needs beyond its session's confinement."""

    programs: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    private: Mapping[str, str] = field(default_factory=dict)  # our folder for each path
    files: Mapping[str, str] = field(default_factory=dict)  # the text to show at each path
    variables: frozenset[str] = frozenset()  # secret ones that it keeps
    hosts: tuple[str, ...] = ()
    router: bool = False
    scratch_home: bool = False  # what it writes in the home is thrown away instead of refused
    lasts: bool = False  # long enough for an agent of the user's to notice a plant


@dataclass(frozen=True)
class Enclosure:
    words: tuple[str, ...]  # they go ahead of the program
    guarded: Mapping[str, int]  # the inodes that its mounts rest on
    denied: tuple[denials.Denied, ...]
    warnings: tuple[str, ...] = ()


def folder_of(confinement: Confinement) -> Path:
    return Path(confinement.home, "sandboxes", confinement.name)


class Sandbox:
    def __init__(self, confinement: Confinement, env: Mapping[str, str]) -> None:
        self._terms, self._env = confinement, env
        self.folder = folder_of(confinement)
        self._directory = os.path.realpath(confinement.directory)
        if confinement.worktree and not is_within(self._directory, confinement.worktree):
            self._directory = confinement.worktree  # a folder of it has become a link
        self._top = confinement.worktree or self._directory
        self._note = self.folder / f"free-{_name_for(self._top)}.json"
        self._homes = homes.homes(env)
        self._home = self._homes[0] if self._homes else "/nonexistent"
        self._writable = list(map(self._absolute, confinement.writable))
        self._readable = list(map(self._absolute, confinement.readable))
        self._granted = list(map(os.path.realpath, (*self._writable, *self._readable)))

    @cached_property
    def reach(self) -> list[str]:
        """The folders that this agent, or another in its project, may have written."""
        found = Repository(self._top, {})
        folders = (self._directory, found.top, found.main, *self._writable)
        return [os.path.realpath(folder) for folder in folders if folder]

    @cached_property
    def repository(self) -> Repository:
        path = support.path_without(self._env, self.reach)
        return Repository(self._top, {**self._env, "PATH": path})

    def enclose(self, needs: Needs) -> Enclosure:
        try:
            program = support.bubblewrap(self._env, self.reach)
            return self._hiding(program) if self._terms.only_hides else self._whole(program, needs)
        except (OSError, support.NoSandboxError) as error:
            message = f"The sandbox cannot be made: {str(error).rstrip('.')}."
            advice = "To run without one, set `sandbox = false` for the subagent."
            raise CockpitError(Code.INVALID_STATE, f"{message} {advice}") from None

    def denied(self) -> list[denials.Denied]:
        kinds = ("read",) if self._terms.only_hides else ("read", "edit")
        rules = denials.path_rules(self._terms.deny, kinds)
        return denials.find(rules, self._directory, self._home) if rules else []

    def disable_plants(self, *, is_over: bool) -> list[str]:
        """Once it `is_over`, nothing runs inside any more, and new files are the user's again."""
        found = plants.appeared(self._note)
        renamed = plants.disable(found, self.repository) if found else []
        if is_over:
            self._note.unlink(missing_ok=True)
        return renamed

    def has_gaps(self, enclosure: Enclosure) -> bool:
        """A mount ends when its file is replaced from outside, and covers no file made since."""
        was_replaced = _inodes(enclosure.guarded).items() - enclosure.guarded.items()
        return bool(was_replaced or set(self.denied()) - set(enclosure.denied))

    def as_script(self, needs: Needs) -> str:
        """The path of a program that runs its arguments inside."""
        words = self.enclose(needs).words
        return self._kept(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', 0o700)

    def _hiding(self, program: str) -> Enclosure:
        mounts = Mounts("write")
        denied, warnings = self._deny(mounts)
        words = [program, "--die-with-parent", "--dev-bind", "/", "/", *mounts.arguments()]
        for name in _UNMASKING if os.getuid() == 0 else ():
            words += ["--cap-drop", name]
        return Enclosure((*words, "--"), _inodes(mounts.guarded()), denied, warnings)

    def _whole(self, program: str, needs: Needs) -> Enclosure:
        terms, mounts = self._terms, Mounts("read")
        self._check_grants()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._empty(mounts, needs)
        self._show(mounts, needs)
        warnings = self._open(mounts, needs)
        self._hide(mounts, needs)
        guarded = self._guard(mounts, needs)
        denied, more = self._deny(mounts)

        def is_kept(name: str) -> bool:
            is_named = name in terms.variables or name in needs.variables
            return is_named or variables.names_a_path_in(self._env[name], self._granted)

        values = variables.replaced(self._env, is_kept)
        words = ["/usr/bin/env"]  # bubblewrap's own environment can be read from inside
        for name in dict.fromkeys([*variables.withheld(self._env, is_kept), *values]):
            words += ["-u", name]
        words += [program, "--die-with-parent", *support.ISOLATION, *mounts.arguments()]
        entry = [sys.executable, "-I", "-S", str(Path(__file__).with_name("entry.py")), "0", ""]
        if terms.network is not None:
            plan = network.plan(terms, needs.hosts)
            values |= variables.for_proxy(network.PROXY_PORT, plan.direct)
            proxy = [sys.executable, "-I", "-c", _PROXY, _SEARCH_PATH, json.dumps(plan.settings)]
            words = [*proxy, *words, "--unshare-net"]
            entry[-2:] = network.SOCKET_WORD, ",".join(plan.addresses)
        for name, value in values.items():
            words += ["--setenv", name, value]
        watched = [*guarded, *(os.path.realpath(each.path) for each in denied)]
        return Enclosure((*words, "--", *entry), _inodes(watched), denied, (*warnings, *more))

    def _empty(self, mounts: Mounts, needs: Needs) -> None:
        for folder in filter(os.path.isdir, _SCRATCH):
            mounts.put(folder, "scratch")
        for home in self._homes:
            mounts.put(home, "scratch" if needs.scratch_home else "hidden")
        mounts.put(self._terms.home, "hidden")
        if os.path.isabs(written := self._env.get("HOME", "")) and self._homes:
            mounts.show(written)  # for the links on the way to it
        for path in homes.caches(self._home, self._env) if self._homes else ():
            cache = self.folder / "caches" / _name_for(path)
            cache.mkdir(parents=True, exist_ok=True)
            mounts.put(path, "private", str(cache))
        for path, folder in needs.private.items():
            mounts.put(path, "private", folder)
        if needs.router:
            mounts.put(DOOR, "copy", door_folder(self._terms.home))

    def _show(self, mounts: Mounts, needs: Needs) -> None:
        for home in self._homes:
            is_whole = any(is_within(home, path) for path in self._granted)
            writable = any(is_within(home, path) for path in self._own_places(needs))
            homes.fill(mounts, home, writable=writable, whole=is_whole)
        stores = list(map(os.path.realpath, credentials.stores(self._homes, self._env)))
        shared = {folder for home in self._homes for folder in homes.shared_folders(home)}
        shared |= set(map(os.path.realpath, credentials.agent_homes(self._homes, self._env)))
        reach = [path for path in self.reach if not is_within(self._home, path)]

        def is_sound(path: str) -> bool:
            return not any(is_within(os.path.realpath(path), folder) for folder in reach)

        named = (
            path
            for name, value in self._env.items()
            if _NAMING_A_TOOL.fullmatch(name) and not name.startswith("XDG_")
            for path in value.split(os.pathsep)
        )
        started = (sys.executable, *needs.programs)
        installed = programs.installations(started, self._env.get("PATH", ""), self._home, is_sound)
        ours = (sys.prefix, sys.base_prefix, _PACKAGES, *filter(is_sound, sys.path))
        wanted = (*_FROM_RUN, *ours, *named, *installed, *self.repository.needed())
        for path in filter(os.path.isabs, dict.fromkeys(wanted)):
            real = os.path.realpath(path)
            is_wide = real in shared or is_within(self._terms.home, real)
            if path in self.reach or not (is_wide or any(is_within(real, s) for s in stores)):
                mounts.show(path)
        spelled = self._terms.directory if not self._terms.worktree else self._directory
        for path in (spelled, *needs.readable, *self._readable):
            mounts.show(path)

    def _own_places(self, needs: Needs) -> list[str]:
        own = () if self._terms.read_only else (self._top,)
        return [os.path.realpath(path) for path in (*own, *needs.writable, *self._writable)]

    def _open(self, mounts: Mounts, needs: Needs) -> list[str]:
        terms, warnings = self._terms, []
        for path in self._writable:
            if not os.path.lexists(path) and (terms.read_only or not is_within(path, self._top)):
                os.makedirs(path)
            mounts.show(path)
        for path in self._own_places(needs):
            if path not in (*self._homes, terms.home, "/") and os.path.exists(path):
                mounts.put(path, "write")
        if terms.worktree and self.repository.top == terms.worktree and not terms.read_only:
            self.repository.allow_commits(mounts, terms.branch)
            if not self.repository.has_own_folder(terms.branch):
                warnings.append(
                    f"In this repository the sandbox cannot open {terms.branch} apart from your "
                    "own branches, so the agent cannot commit. Its work is committed as it lands."
                )
        return warnings

    def _hide(self, mounts: Mounts, needs: Needs) -> None:
        given = {*self._granted, *map(os.path.realpath, needs.readable)}
        secret = (
            *credentials.stores(self._homes, self._env),
            *credentials.agent_homes(self._homes, self._env),
        )
        for path in secret:
            if os.path.realpath(path) not in given:
                mounts.hide(path)
        for path in map(os.path.realpath, credentials.sockets()):
            if not any(is_within(path, folder) for folder in given):
                mounts.hide(path)
        texts = dict(needs.files)
        for path in (*homes.settings(self._home, self._env), *self.repository.setting_files()):
            if os.path.realpath(path) not in given and os.path.isfile(path):
                text = os.fsdecode(Path(path).read_bytes())
                if (plain := credentials.without_logins(text)) != text:
                    texts[path] = plain
                elif mounts.access(os.path.realpath(path)) != "write":
                    mounts.put(path, "read")
        for path in filter(os.path.isfile, homes.shell_files(self._home)):
            if os.path.realpath(path) not in given:
                texts[path] = credentials.without_exports(os.fsdecode(Path(path).read_bytes()))
        for path, text in texts.items():
            mounts.put(path, "copy", self._kept(text, 0o600))

    def _guard(self, mounts: Mounts, needs: Needs) -> list[str]:
        """Keep it from planting what would run outside. Returns the paths that stand guard."""
        repository, opened = self.repository, list(map(os.path.realpath, self._writable))
        is_open = mounts.access(self._directory) == "write"
        if is_open and needs.lasts and not self._terms.worktree:
            plants.hold_names(self._directory)
        repository.protect(mounts, self._directory, opened)
        places = [*plants.places(self._directory, repository.top), *repository.planting_places()]
        places = [
            path
            for path in places
            if os.path.realpath(path) not in opened
            and mounts.access(os.path.realpath(os.path.dirname(path))) == "write"
        ]
        if places:
            plants.note_free(self._note, places)
        for path in places:
            mounts.protect(path)
            mounts.pin(path)
        return [os.path.realpath(path) for path in places]

    def _deny(self, mounts: Mounts) -> tuple[tuple[denials.Denied, ...], tuple[str, ...]]:
        denied = self.denied()
        for each in sorted(denied, key=lambda each: (each.kind, each.path), reverse=True):
            if each.kind == "read":
                mounts.hide(each.path, with_exceptions=False)
            else:
                mounts.protect(each.path)
            if not each.anywhere:
                mounts.pin(each.path)
        hidden = [each.path for each in denied if each.kind == "read"]
        if not (tracked := self.repository.tracked(hidden)):
            return tuple(denied), ()
        if self._terms.worktree:  # or git would take them for changed, and refuse to add anything
            given = "".join(f"{path}\0" for path in tracked)
            self.repository.git("update-index", "--skip-worktree", "-z", "--stdin", given=given)
        warning = (
            f"A read deny hides {tracked[0]}{' and more' if tracked[1:] else ''}, but git tracks "
            "it, so the agent can still read what was committed. Keep secrets out of git."
        )
        return tuple(denied), (warning,)

    def _kept(self, text: str, mode: int) -> str:
        """The path of a file of ours with this text."""
        path = self.folder / "copies" / _name_for(text)
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=path.parent)
            with open(descriptor, "wb") as file:
                file.write(os.fsencode(text))
            os.chmod(draft, mode)
            os.replace(draft, path)
        return str(path)

    def _check_grants(self) -> None:
        """An agent could make a link of a path in a folder that it writes, and aim it anywhere."""
        own = [f for f in (self._top, *self._writable) if not is_within(self._home, f)]
        for path in (*self._writable, *self._readable):
            real = os.path.realpath(path)
            for folder in (f for f in own if is_within(path, f) and path != f):
                if not is_within(real, os.path.realpath(folder)):
                    raise CockpitError(
                        Code.CONFIG_INVALID,
                        f"{path} is a link that the agent could change, so the sandbox does not "
                        f"follow it. In `writable` or `readable`, name {real} if you mean that.",
                    )

    def _absolute(self, path: str) -> str:
        if path.partition("/")[0] == "~":
            path = self._home + path[1:]
        return os.path.normpath(os.path.join(self._directory, path))


_PACKAGES = str(Path(cockpit_core.__file__).parents[1])
# It runs outside, so nothing in the client's PYTHONPATH or the session's directory may be loaded.
_SEARCH_PATH = ":".join([_PACKAGES, *filter(os.path.isabs, sys.path)])
_PROXY = (
    "import sys; sys.path += sys.argv[1].split(':'); "
    "from cockpit_core.sandbox.proxy import main; main(*sys.argv[2:])"
)


def _name_for(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _inodes(paths: Iterable[str]) -> dict[str, int]:
    return {path: os.stat(path).st_ino for path in paths if os.path.exists(path)}
