"""Which entries a client gets, read again whenever one of their files has changed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from cockpit_core.config.text_files import FileError, Stamps
from cockpit_core.model.errors import CockpitError
from cockpit_core.router import compress_router
from cockpit_core.router.entries import Entry
from cockpit_core.router.saved import SavedServers
from cockpit_core.router.server_files import read_servers
from cockpit_core.router.targets import Route


@dataclass(frozen=True, repr=False)  # its environment is never written down
class Asker:
    env: Mapping[str, str]
    cwd: str
    file: Path | None = None  # read in place of the saved servers
    drop_in: bool = False  # it stands in for mcp-compress-router, and gets its servers too
    only: tuple[str, ...] | None = None  # the names that a subagent is limited to

    def variables(self) -> dict[str, str]:
        """Its environment, over the `.env` of mcp-compress-router. Raises FileError."""
        return compress_router.variables(self.env, self.cwd) | dict(self.env)


class Sources:
    """One client's routes.

    The servers of a file that turns bad stay listed, but cannot be called: the edit that broke it
    may have been meant to disable a tool.
    """

    def __init__(self, saved: SavedServers, asker: Asker) -> None:
        self.problems: dict[Path | None, CockpitError] = {}  # by file; None is the saved servers
        self._saved = saved
        self._asker = asker
        self._their_home = compress_router.home(asker.env, asker.cwd)
        self._place = asker.file or (self._their_home if asker.drop_in else None)
        self._roots: tuple[str, ...] | None = None
        self._stamps: Stamps | None = None
        self._entries: dict[Path | None, dict[str, Entry]] = {}
        self._routes: dict[str, Route] = {}

    @property
    def problem(self) -> CockpitError | None:
        return next(reversed(self.problems.values()), None)

    def set_roots(self, uris: tuple[str, ...] | None) -> None:
        if uris != self._roots:
            self._roots, self._stamps = uris, None

    def routes(self, *, afresh: bool = False) -> dict[str, Route]:
        if afresh or self._stamps is None or self._stamps.changed():
            self._stamps = Stamps(self._watched())
            self.problems = {}
            self._read()
        return self._routes

    def _watched(self) -> list[Path]:
        paths = [self._saved.path]
        if self._their_home:
            paths.append(self._their_home / compress_router.VARIABLES_FILE)
        if self._place and self._place == self._asker.file and not self._place.is_dir():
            paths.append(self._place)
        elif self._place:
            paths += [self._place / name for name in compress_router.FILE_NAMES]
        return paths

    def _read(self) -> None:
        asker = self._asker
        try:
            env = asker.variables()
        except FileError as error:
            env, self.problems[error.path] = dict(asker.env), error
        files: list[Path | None] = []
        if self._place and ((file := compress_router.file_at(self._place)).exists() or asker.file):
            self._keep(file, lambda: read_servers(file, asker.cwd, env))
            files.append(file)
        if not asker.file:
            self._keep(None, self._saved.entries)
            files.append(None)
        self._routes = {
            name: Route.of(entry, source, env, asker.cwd, self._roots)
            for source in files
            for name, entry in self._entries.get(source, {}).items()
            if asker.only is None or name in asker.only
        }

    def _keep(self, file: Path | None, read: Callable[[], dict[str, Entry]]) -> None:
        try:
            self._entries[file] = read()
        except CockpitError as error:
            self.problems[file] = error
