"""Which entries a client gets, read again whenever one of their files has changed."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_core.config.text_files import Stamps
from cockpit_core.model.errors import CockpitError
from cockpit_core.router import server_files
from cockpit_core.router.entries import Entry
from cockpit_core.router.saved import SavedServers
from cockpit_core.router.targets import Route, read_variables


@dataclass(frozen=True, repr=False)  # its environment is never written down
class Asker:
    env: Mapping[str, str]
    cwd: str
    file: Path | None = None  # read in place of the saved servers
    drop_in: bool = False  # it stands in for mcp-compress-router, and reads its home too
    only: tuple[str, ...] | None = None  # the names that a subagent is limited to


class Sources:
    """One client's routes. A file that turns bad keeps its last good entries."""

    def __init__(self, saved: SavedServers, asker: Asker) -> None:
        self.problem: CockpitError | None = None
        self._saved = saved
        self._asker = asker
        self._file = asker.file
        if self._file and self._file.is_dir():
            self._file = server_files.file_in(self._file)
        self._their_home = None
        if asker.drop_in or asker.file:
            self._their_home = server_files.compress_router_home(asker.env)
        self._their_file = self._file
        if self._their_home and not self._file:
            self._their_file = server_files.file_in(self._their_home)
        self._stamps: Stamps | None = None
        self._entries: dict[Path | None, dict[str, Entry]] = {}
        self._routes: dict[str, Route] = {}

    def routes(self, *, afresh: bool = False) -> dict[str, Route]:
        if afresh or self._stamps is None or self._stamps.changed():
            self._stamps = Stamps(filter(None, (self._saved.path, self._their_file)))
            self.problem = None
            self._read()
        return self._routes

    def _read(self) -> None:
        asker, theirs = self._asker, self._their_file
        if theirs and (self._file or theirs.exists()):
            home = asker.env.get("HOME", "")
            self._keep(theirs, lambda: server_files.read_servers(theirs, asker.cwd, home))
        if not self._file:
            self._keep(None, self._saved.entries)
        env = dict(asker.env)
        if self._their_home:
            with suppress(CockpitError):
                env = read_variables(self._their_home / ".env") | env
        self._routes = {
            name: Route.of(entry, file, env, asker.cwd)
            for file in dict.fromkeys((theirs, None))
            for name, entry in self._entries.get(file, {}).items()
            if asker.only is None or name in asker.only
        }

    def _keep(self, file: Path | None, read: Callable[[], dict[str, Entry]]) -> None:
        try:
            self._entries[file] = read()
        except CockpitError as error:
            self.problem = error
