"""The real paths that a confinement stands for, and the files that we keep for it."""

import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from cockpit_core.disk import write_whole
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sandbox import Confinement
from cockpit_core.policy.paths import is_within
from cockpit_core.sandbox import homes, support
from cockpit_core.sandbox.plants import Watch
from cockpit_core.sandbox.repository import Repository


class Locations:
    def __init__(self, confinement: Confinement, env: Mapping[str, str]) -> None:
        self.terms, self.env = confinement, env
        self.folder = Path(confinement.home, "sandboxes", confinement.name)
        self.directory = os.path.realpath(confinement.directory)
        if confinement.worktree and not is_within(self.directory, confinement.worktree):
            self.directory = confinement.worktree  # a folder of it has become a link
        self.top = confinement.worktree or self.directory
        self.watch = Watch(self.folder / f"watch-{name_for(self.top)}.json")
        self.homes = homes.homes(env)
        self.home = self.homes[0] if self.homes else "/nonexistent"
        self.writable = list(map(self._absolute, confinement.writable))
        self.readable = list(map(self._absolute, confinement.readable))
        self.granted = list(map(os.path.realpath, (*self.writable, *self.readable)))

    @cached_property
    def added(self) -> list["Locations"]:
        """Each further folder, as if a session with no worktree worked there."""
        plain = replace(self.terms, worktree="", branch="", base="", folders=())
        others = (f for f in self.terms.folders if f != self.top and os.path.realpath(f) == f)
        return [Locations(replace(plain, directory=folder), self.env) for folder in others]

    @cached_property
    def reach(self) -> list[str]:
        """The folders that this agent, or another in its project, may have written."""
        found = Repository(self.top, {})
        folders = (self.directory, found.top, found.main, *self.writable)
        more = [folder for other in self.added for folder in other.reach]
        return [*(os.path.realpath(folder) for folder in folders if folder), *more]

    @cached_property
    def repository(self) -> Repository:
        path = support.path_without(self.env, self.reach)
        return Repository(self.top, {**self.env, "PATH": path})

    def kept(self, text: str, mode: int) -> str:
        """The path of a file of ours with this text."""
        path = self.folder / "copies" / name_for(text)
        if not path.exists():
            write_whole(path, os.fsencode(text), mode=mode, sync=False)
        return str(path)

    def check_grants(self) -> None:
        """An agent could make a link of a path in a folder that it writes, and aim it anywhere."""
        for folder in self.terms.folders:
            if os.path.realpath(folder) != folder:
                message = f"The added folder {folder} now leads elsewhere, through a link."
                raise CockpitError(Code.INVALID_STATE, f"{message} Put the folder back.")
        own = [
            f
            for f in (self.top, *self.terms.folders, *self.writable)
            if not is_within(self.home, f)
        ]
        for path in (*self.writable, *self.readable):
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
            path = self.home + path[1:]
        return os.path.normpath(os.path.join(self.directory, path))


def name_for(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
