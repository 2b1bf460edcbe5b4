"""Decide what a sandbox sees of the machine's files. Each step overrules those before it."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cockpit_core
from cockpit_core.client.home import DOOR, door_folder
from cockpit_core.policy.paths import is_within
from cockpit_core.sandbox import credentials, homes, plants, programs
from cockpit_core.sandbox.locations import Locations, name_for
from cockpit_core.sandbox.mounts import Mounts

PACKAGES = str(Path(cockpit_core.__file__).parents[1])

_SCRATCH = ("/tmp", "/var/tmp", "/run")
_FROM_RUN = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver")
_NAMING_A_TOOL = re.compile(
    r"\w+_(HOME|ROOT|PREFIX)|VIRTUAL_ENV|GOROOT|(PYTHON|NODE_|LD_LIBRARY_|PKG_CONFIG_)PATH"
    r"|\w+_(CA_CERTS|CA_BUNDLE|CERT_FILE|CERT_DIR|CAINFO)|PIP_CERT"
)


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


class View:
    def __init__(self, at: Locations, needs: Needs) -> None:
        self._at, self._needs = at, needs
        self.mounts = Mounts("read")
        self._stores = [*map(self.mounts.real, credentials.stores(at.homes, at.env))]
        self._agent_homes = [*map(self.mounts.real, credentials.agent_homes(at.homes, at.env))]
        self.guarded: list[str] = []  # files whose mount ends if they are replaced from outside
        self._empty()
        self._show()
        self.warnings = self._open()
        self._hide()
        for place in (*at.added, at):
            self._guard(place)

    def _empty(self) -> None:
        at, mounts, needs = self._at, self.mounts, self._needs
        for folder in filter(os.path.isdir, _SCRATCH):
            mounts.put(folder, "scratch")
        for home in at.homes:
            mounts.put(home, "scratch" if needs.scratch_home else "hidden")
        mounts.put(at.terms.home, "hidden")
        if os.path.isabs(written := at.env.get("HOME", "")) and at.homes:
            mounts.show(written)  # for the links on the way to it
        shared = os.path.join(at.home, ".cache")
        for path in homes.caches(at.home, at.env) if at.homes else ():
            if homes.is_unused(path, at.home):  # a link is quicker to make than a mount
                with suppress(FileExistsError):
                    (at.folder / "caches" / name_for(shared) / name_for(path)).mkdir()
                mounts.put(path, "link", os.path.join(shared, name_for(path)))
            else:
                (cache := at.folder / "caches" / name_for(path)).mkdir(parents=True, exist_ok=True)
                mounts.put(path, "private", str(cache))
        for path, folder in needs.private.items():
            mounts.put(path, "private", folder)
        if needs.router:
            mounts.put(DOOR, "copy", door_folder(at.terms.home))

    def _show(self) -> None:
        at, mounts, needs = self._at, self.mounts, self._needs
        for home in at.homes:
            is_whole = any(is_within(home, path) for path in at.granted)
            writable = any(is_within(home, path) for path in self._own_places())
            homes.fill(mounts, home, at.env, writable=writable, whole=is_whole)
        shared = {folder for home in at.homes for folder in homes.shared_folders(home)}
        shared |= set(self._agent_homes)
        reach = [path for path in at.reach if not is_within(at.home, path)]

        def is_sound(path: str) -> bool:
            return not any(is_within(mounts.real(path), folder) for folder in reach)

        named = (
            path
            for name, value in at.env.items()
            if _NAMING_A_TOOL.fullmatch(name) and not name.startswith("XDG_")
            for path in value.split(os.pathsep)
        )
        started = (sys.executable, *needs.programs)
        installed = programs.installations(started, at.env.get("PATH", ""), at.home, is_sound)
        ours = (sys.prefix, sys.base_prefix, PACKAGES, *filter(is_sound, sys.path))
        needed = (path for place in (at, *at.added) for path in place.repository.needed())
        wanted = (*_FROM_RUN, *ours, *named, *installed, *needed)
        for path in filter(os.path.isabs, dict.fromkeys(wanted)):
            real = mounts.real(path)
            is_wide = real in shared or is_within(at.terms.home, real)
            if path in at.reach or not (is_wide or any(is_within(real, s) for s in self._stores)):
                mounts.show(path)
        spelled = at.terms.directory if not at.terms.worktree else at.directory
        own = (*needs.readable, os.path.join(at.home, ".agents/skills"))
        for path in (spelled, *at.terms.folders, *own, *at.readable):
            mounts.show(path)
        # Skills, for one, are often linked from elsewhere. Our kits link to the project's.
        for folder in (f for f in own if is_sound(f) and not is_within(f, at.terms.home)):
            for link in filter(
                Path.is_symlink, (*Path(folder).glob("*"), *Path(folder).glob("*/*"))
            ):
                mounts.show(str(link))

    def _own_places(self) -> list[str]:
        own = () if self._at.terms.read_only else (self._at.top, *self._at.terms.folders)
        return [
            os.path.realpath(path) for path in (*own, *self._needs.writable, *self._at.writable)
        ]

    def _open(self) -> list[str]:
        at, mounts = self._at, self.mounts
        terms, warnings = at.terms, []
        for path in at.writable:
            if not os.path.lexists(path) and (terms.read_only or not is_within(path, at.top)):
                os.makedirs(path)
            mounts.show(path)
        for path in self._own_places():
            if path not in (*at.homes, terms.home, "/") and os.path.exists(path):
                mounts.put(path, "write")
        if terms.worktree and at.repository.top == terms.worktree and not terms.read_only:
            at.repository.allow_commits(mounts, terms.branch, at.folder / "git")
            if not at.repository.has_own_folder(terms.branch):
                warnings.append(
                    f"In this repository the sandbox cannot open {terms.branch} apart from your "
                    "own branches, so the agent cannot commit. Its work is committed as it lands."
                )
        return warnings

    def _hide(self) -> None:
        at, mounts, needs = self._at, self.mounts, self._needs
        given = {*at.granted, *map(os.path.realpath, needs.readable)}
        for path in {*self._stores, *self._agent_homes} - given:
            mounts.hide(path)
        for path in homes.linked_files(at.home):
            if path not in given and not any(is_within(path, own) for own in (at.top, *given)):
                mounts.hide(path)
        for path in map(mounts.real, credentials.sockets()):
            if not any(is_within(path, folder) for folder in given):
                mounts.hide(path)
        texts = dict(needs.files)
        users, projects = at.repository.setting_files()
        projects = projects.union(*(place.repository.setting_files()[1] for place in at.added))
        # An agent may have written a repository's settings, and have them include any file.
        seen = [path for path in projects if mounts.is_visible(os.path.realpath(path))]
        for path in (*homes.settings(at.home, at.env), *users, *seen):
            if os.path.isfile(path) and os.path.realpath(path) not in given:
                text = os.fsdecode(Path(path).read_bytes())
                if (plain := credentials.without_logins(text)) != text:
                    texts[path] = plain
                    self.guarded += [path] if path in seen else []
                elif mounts.access(os.path.realpath(path)) != "write":
                    mounts.put(path, "read")
        for path in filter(os.path.isfile, homes.shell_files(at.home)):
            if os.path.realpath(path) not in given:
                texts[path] = credentials.without_exports(os.fsdecode(Path(path).read_bytes()))
        for path, text in texts.items():
            mounts.put(path, "copy", at.kept(text, 0o600))

    def _guard(self, at: Locations) -> None:
        """Keep it from planting what would run outside."""
        mounts, needs = self.mounts, self._needs
        repository, opened = at.repository, list(map(os.path.realpath, self._at.writable))
        is_open = mounts.access(at.directory) == "write"
        if is_open and needs.lasts and not at.terms.worktree:
            plants.hold_names(at.directory, at.home)
        repository.protect(mounts, at.directory, opened)
        places = [*plants.places(at.directory, repository.top), *repository.planting_places()]
        folders = {folder: os.path.realpath(folder) for folder in set(map(os.path.dirname, places))}
        places = [
            real
            for folder, name in map(os.path.split, places)
            if mounts.access(folders[folder]) == "write"
            and (real := os.path.join(folders[folder], name)) not in opened
        ]
        if places:
            at.watch.begin(places, by_content=bool(at.terms.worktree))
        for path in filter(os.path.lexists, places):
            if at.terms.worktree and is_within(path, at.top):
                continue
            mounts.protect(path)
            mounts.pin(path)
            self.guarded.append(path)
