"""Make a new worktree fit to work in: its port, its ignored files and the project's `setup`."""

import glob
import os
import socket
from collections.abc import Mapping
from contextlib import suppress

from cockpit_core.engine.gate import Gate
from cockpit_core.engine.jobs import Job
from cockpit_core.engine.projects import Projects
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.sandboxes import Sandboxes, for_git
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import PORT_VARIABLE, Lacking
from cockpit_core.model.text import one_line, readable
from cockpit_core.workspace.git import listed
from cockpit_core.workspace.workspace import Workspace

_SECONDS = 3600
# Below the ports that the system hands out. Each worktree may also use the nine after its own.
_PORTS = range(20_000, 32_000, 10)


class SetUp:
    def __init__(
        self, registry: Registry, projects: Projects, sandboxes: Sandboxes, workspace: Workspace
    ) -> None:
        self._registry = registry
        self._projects = projects
        self._sandboxes = sandboxes
        self._workspace = workspace

    async def prepare(self, gate: Gate, env: Mapping[str, str]) -> None:
        """Before the agent starts, which may read those files and passes the port on."""
        record = gate.session.record
        if record.worktree and not record.port:
            with gate as session:
                session.place.set_port(self._free_port(record))
        if not (record.worktree and record.set_up):
            return
        project = self._projects.of(record)
        await self.bring(gate, env, record.brings)
        if project.copy is None and not record.brings and self._is_first(record):
            with suppress(CockpitError):
                found = await self._workspace.lacking(record.worktree.repository, env)
                with gate as session:
                    session.details.warn(*_offers(found, record, bool(project.setup)))

    async def bring(self, gate: Gate, env: Mapping[str, str], paths: tuple[str, ...]) -> list[str]:
        """Copy these, and what the project names."""
        record = gate.session.record
        assert record.worktree
        folder = os.path.relpath(self._projects.folder(record), record.worktree.path)
        named = (os.path.join(glob.escape(folder), p) for p in self._projects.of(record).copy or ())
        patterns = [*map(os.path.normpath, named), *map(glob.escape, paths)]
        return [*map(readable, await self._workspace.bring(record.worktree, env, patterns))]

    async def run(self, gate: Gate, env: Mapping[str, str]) -> None:
        """One that has failed or was cancelled runs again when the session is revived."""
        record = gate.session.record
        if not (record.worktree and record.set_up):
            return
        if command := self._projects.of(record).setup:
            with gate as session:
                session.place.set_set_up("running")
            job = Job(
                "setup", command, self._projects.folder(record), _SECONDS, with_port(env, record)
            )
            try:
                result = await self._sandboxes.run(gate, job)
            finally:
                with gate as session:
                    session.place.set_set_up("due")
            if result.outcome != "passed":
                last = one_line(" ".join(result.output.splitlines()[-3:])[-400:], 400)
                raise CockpitError(
                    Code.SETUP_FAILED,
                    f"The set-up `{one_line(command, 200)}` {result.ending}"
                    f"{': ' + last.rstrip('.') if last else ''}. `cockpit show {record.id}` has "
                    "its output. Mend it and prompt the session, which runs it again.",
                )
            with suppress(CockpitError):  # then what it made counts as work
                await self._workspace.note_set_up(record.worktree, for_git(record, env))
        with gate as session:
            session.place.set_set_up("")

    def _is_first(self, record: SessionRecord) -> bool:
        def is_earlier(other: SessionRecord) -> bool:
            same = other.repository == record.repository
            return same and other.worktree is not None and other.key < record.key

        return not any(self._registry.where(is_earlier, repository=record.repository))

    def _free_port(self, record: SessionRecord) -> int:
        ports = [_PORTS[(record.key + step) % len(_PORTS)] for step in range(len(_PORTS))]
        return next((port for port in ports if self._is_free(port)), ports[0])

    def _is_free(self, port: int) -> bool:
        if any(self._registry.where(lambda other: other.port == port, port=port)):
            return False
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return True
        return False


def with_port(env: Mapping[str, str], record: SessionRecord) -> dict[str, str]:
    return {**env, PORT_VARIABLE: str(record.port)} if record.port else dict(env)


def _offers(found: Lacking, record: SessionRecord, has_setup: bool) -> list[str]:
    offers = []
    if found.files:
        offers.append(
            f"The worktree lacks these ignored files: {listed(found.files, 8)}. "
            f"`cockpit bring '#{record.key}'` copies them, and with --always into every worktree."
        )
    if found.dependencies and not has_setup:
        offers.append(
            f"The worktree has no {listed(found.dependencies)}. To install dependencies in each, "
            f'set `setup` under [projects."{record.repository}"] in config.toml.'
        )
    return offers
