"""Decide how a session is confined, and tidy up after whatever has run in its sandbox."""

import asyncio
import dataclasses
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.jobs import Job, JobResult, Jobs
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.rules import Rules
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.subagents import Subagents
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sandbox import CONFINEMENT_VARIABLE, Confinement, Unhidden
from cockpit_core.sandbox import denials, plants, support
from cockpit_core.sandbox.box import Sandbox
from cockpit_core.sandbox.explanations import explain
from cockpit_core.sandbox.mounts import remove
from cockpit_core.sandbox.view import Needs
from cockpit_core.workspace.unhidden import unhidden_in

logger = logging.getLogger(__name__)

_ACCEPT = "set `sandbox = false`"


class Sandboxes:
    def __init__(
        self, home: Path, subagents: Subagents, registry: Registry, rules: Rules, jobs: Jobs
    ) -> None:
        self._home = home
        self._subagents = subagents
        self._registry = registry
        self._rules = rules
        self._jobs = jobs

    def folder(self, record: SessionRecord) -> Path:
        return self._home / "sandboxes" / record.folder_name

    def wanted(self, subagent: Subagent, record: SessionRecord) -> Confinement | None:
        """What the config asks for, whether or not this machine can do it."""
        if (found := self.wanted_at(subagent, record.cwd, record.folder_name)) is None:
            return None
        if worktree := record.worktree:
            base = worktree.base_branch and f"refs/heads/{worktree.base_branch}"
            found = replace(found, worktree=worktree.path, branch=worktree.branch)
            found = replace(found, base=base or worktree.base_commit)
        return replace(found, session=record.key, folders=record.folders)

    def wanted_at(self, subagent: Subagent, cwd: str, name: str) -> Confinement | None:
        if subagent.sandbox is False:
            return None
        place = Confinement(home=str(self._home), name=name, directory=cwd)
        vendor = catalog.ADAPTERS.get(subagent.adapter)
        is_usual = subagent.approvals in ("auto", "read-only") and vendor and vendor.sandboxed
        if not (subagent.needs_sandbox or is_usual):
            reads = tuple(rule.text for rule in denials.path_rules(subagent.deny, ["read"]))
            return replace(place, only_hides=True, deny=reads) if reads else None
        return replace(
            place,
            read_only=subagent.approvals == "read-only",
            writable=subagent.writable,
            readable=subagent.readable,
            network=subagent.network,
            deny=tuple(r for r in subagent.deny if not r.strip().startswith(("shell", "mcp"))),
            variables=tuple(subagent.env),
            servers=subagent.mcp_servers,
        )

    async def possible(
        self, subagent: Subagent, wanted: Confinement | None, env: Mapping[str, str], was: bool
    ) -> Confinement | None:
        """Raises where going without would break a promise, as for a session that `was` in one."""
        if wanted is None:
            return None
        try:
            await asyncio.to_thread(lambda: support.bubblewrap(env, Sandbox(wanted, env).reach))
        except support.NoSandboxError as error:
            if subagent.needs_sandbox:
                key = "network" if subagent.network is not None else "sandbox = true"
                need, way = f"Subagent {subagent.name} sets `{key}`", "remove that key"
            elif reads := denials.path_rules(wanted.deny, ["read"]):
                need = f"Only a sandbox can enforce the deny rule {reads[0].text}"
                way = f"{_ACCEPT} for {subagent.name}, which accepts that a command can read it"
            elif was:
                need, way = "This session has been working in a sandbox", _ACCEPT
            else:
                return None
            message = f"{need}, and there is no sandbox here. {error} Or {way}."
            raise CockpitError(Code.CONFIG_INVALID, message) from None
        return wanted

    async def choose(self, gate: Gate, env: Mapping[str, str]) -> Confinement | None:
        """Before anything runs for the session: its agent, a job, or a hook as its work lands."""
        session, record = gate.session, gate.session.record
        if (subagent := self._subagent(session)) is None:
            return record.sandbox
        wanted = self.wanted(subagent, record)
        was = record.origin.sandbox if record.origin else record.sandbox
        chosen = await self.possible(subagent, wanted, env, was=was is not None)
        if chosen != record.sandbox:
            await self.tidy(gate, env)
            with gate:
                session.settings.confine(chosen)
        return chosen

    async def find_unhidden(self, gate: Gate, env: Mapping[str, str]) -> None:
        """With no sandbox to hide denied files, the policy has to keep searches off them."""
        session, record = gate.session, gate.session.record
        deny = () if record.sandbox else self._rules.in_force(session).deny
        found: tuple[Unhidden, ...] = ()
        if rules := denials.path_rules(deny, ["read"]):
            folders = (record.cwd, *record.folders)
            found = await asyncio.to_thread(unhidden_in, folders, rules, env)
        if found != record.unhidden:
            with gate:
                session.settings.set_unhidden(found)

    async def run(self, gate: Gate, job: Job) -> JobResult:
        """A job runs what the agent has written, so it is confined as the agent is."""
        if (confinement := await self.choose(gate, job.env)) is None:
            return await self._jobs.run(gate, job)
        # A project's check may run above the session's directory, and a build has to write.
        above = () if confinement.worktree else (job.cwd,)
        sandbox = Sandbox(replace(confinement, read_only=False), job.env)
        enclosure = await asyncio.to_thread(sandbox.enclose, Needs(writable=above))
        try:
            result = await self._jobs.run(gate, dataclasses.replace(job, sandbox=enclosure.words))
        finally:
            if not gate.session.record.prompted:  # only the user's own commands have run so far
                await asyncio.to_thread(sandbox.accept_settings)
            await self.tidy(gate, job.env)
        if result.outcome == "passed" or not (why := explain(result.output, confinement, job.env)):
            return result
        with gate as session:
            session.notice("warning", why)
        return dataclasses.replace(result, output=f"{result.output}\n{why}")

    async def tidy(self, gate: Gate, env: Mapping[str, str]) -> None:
        """Disable the hooks and servers that have appeared in its project."""
        session, confinement = gate.session, gate.session.record.sandbox
        if confinement is None or confinement.only_hides:
            return
        sandbox, is_over = Sandbox(confinement, env), not (session.is_open or session.record.away)
        try:
            moved = await asyncio.to_thread(sandbox.disable_plants, is_over=is_over)
        except (OSError, CockpitError) as error:
            logger.warning("The sandbox of %s was not tidied: %s", session.name, error)
            return
        for folder in _users_folders(confinement) if is_over else ():
            if not self._is_shared(folder):
                plants.release_names(folder)
        if moved and not session.removed:
            old, new = (os.path.relpath(path, confinement.directory) for path in moved[0])
            more = f" and {len(moved) - 1:,} more" if moved[1:] else ""
            why = (
                f"An agent or git would run {old}{more} outside the sandbox, so what was written "
                f"there has been moved to {moved[0][1] if confinement.worktree else new}. To let "
                f'the session change it, add "{_setting_name(old)}" to `writable`.'
            )
            with gate:
                session.notice("warning", why)
                session.details.warn(why)
                session.turns.tell_agent(why)

    async def accept_settings(self, session: Session, env: Mapping[str, str]) -> bool:
        """While nothing of a session's runs, what appears in the user's checkout is the user's."""
        confinement = session.record.sandbox
        if session.shell:
            return False
        if confinement is None or confinement.only_hides or not _users_folders(confinement):
            return False
        with suppress(OSError):
            return await asyncio.to_thread(Sandbox(confinement, env).accept_settings, own=False)
        return False

    async def free(self, folder: Path) -> None:
        with suppress(OSError):
            await asyncio.to_thread(remove, folder)

    def _subagent(self, session: Session) -> Subagent | None:
        """None if the config no longer says, and then the last confinement stands."""
        record = session.record
        if session.is_open:
            self._subagents.refresh(session)
            return self._rules.in_force(session)
        with suppress(CockpitError):
            found = self._subagents.resolve({}, record.subagent, record.adapter)
            deny = (*(record.sandbox.deny if record.sandbox else ()), *found.deny)
            approvals = "read-only" if record.reviewing else found.approvals
            return replace(found, approvals=approvals, deny=tuple(dict.fromkeys(deny)))
        return None

    def _is_shared(self, folder: str) -> bool:
        others = (session.record.sandbox for session in self._registry.open.values())
        return any(other and folder in _users_folders(other) for other in others)


def _users_folders(confinement: Confinement) -> tuple[str, ...]:
    """Those in which it works, less its own worktree."""
    return (*(() if confinement.worktree else (confinement.directory,)), *confinement.folders)


def for_git(record: SessionRecord, env: Mapping[str, str]) -> dict[str, str]:
    """The environment for the engine's own git, wherever it may meet the session's files."""
    confinement = record.sandbox or (record.origin.sandbox if record.origin else None)
    if confinement is None or confinement.only_hides:
        return dict(env)
    return {**env, CONFINEMENT_VARIABLE: msgspec.json.encode(confinement).decode()}


def _setting_name(path: str) -> str:
    """`.claude` for a file within it."""
    parts = Path(path).parts
    first = next((n for n, name in enumerate(parts) if name[0] == "." and name != ".."), len(parts))
    return os.path.join(*parts[: first + 1])
