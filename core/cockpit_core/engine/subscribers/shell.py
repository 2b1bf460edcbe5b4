"""Run the operator's `!command` in a session's directory, beside whatever the agent is doing."""

import asyncio

from cockpit_core.engine.jobs import Job, JobResult
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.set_up import with_port
from cockpit_core.engine.subagents import check_directory
from cockpit_core.engine.tasks import ended
from cockpit_core.model.calls import SHELL_JOB
from cockpit_core.model.composing import RunShell
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sizes import cut_to
from cockpit_core.model.text import one_line

_SECONDS = 3600
_LONGEST = 30_000  # characters, which fit one argument of a program in any script
_TOLD_CHARACTERS = 20_000


class Shell:
    def __init__(self, parts: Parts) -> None:
        self.handlers = {RunShell: self._start}
        self._parts = parts
        self._running: dict[int, asyncio.Task[JobResult]] = {}  # by session
        parts.bus.subscribe(events.Changed, self._on_changed)

    async def run(self) -> None:
        """Go on with the last engine's commands, and end all of them when this one stops."""
        for key, (job, going_on) in self._parts.jobs.take_asides().items():
            if session := self._parts.registry.get(key):
                self._begin(session, job, going_on)
        try:
            await asyncio.Event().wait()
        finally:
            for task in self._running.values():
                task.cancel()

    async def _start(self, peer: Peer, command: RunShell) -> None:
        peer.must_be_operator("run a command in a session")
        parts, line = self._parts, command.command.strip()
        session = parts.registry.find_to_act(peer, command.session)
        record = session.record
        if not line or len(line) > _LONGEST or "\0" in line:
            message = f"Write a command after the !, of up to {_LONGEST:,} characters."
            raise CockpitError(Code.INVALID_OPTION, message)
        if not session.id or (record.task and record.task.worktree and not record.worktree):
            raise CockpitError(Code.INVALID_STATE, "It has no directory yet. Wait until it starts.")
        check_directory(record.cwd)
        gate, env = parts.runners.change(session), with_port(peer.env, record)
        await parts.sandboxes.choose(gate, env)  # so that a refusal goes to whoever asked
        if not session.shell:  # the last one may have been cancelled a moment ago
            await parts.waits.until(lambda: bool(session.shell) or session.key not in self._running)
        if session.key in self._running:
            message = "Its last command is still running. Wait for that, or cancel it."
            raise CockpitError(Code.SESSION_BUSY, message)
        job = Job(
            SHELL_JOB, line, record.cwd, _SECONDS, env, aside="told" if command.told else "untold"
        )
        self._begin(session, job, asyncio.create_task(parts.sandboxes.run(gate, job)))

    def _begin(self, session: Session, job: Job, running: asyncio.Task[JobResult]) -> None:
        with self._parts.runners.change(session):
            session.set_shell(one_line(job.command, 200))
        self._running[session.key] = running
        self._parts.tasks.spawn(self._follow(session, job, running))

    async def _follow(self, session: Session, job: Job, running: asyncio.Task[JobResult]) -> None:
        await ended(running)
        del self._running[session.key]
        with (gate := self._parts.runners.change(session)):
            session.set_shell("")
            if not (running.cancelled() or session.removed):
                _conclude(session, job, running)
        await self._parts.sandboxes.tidy(gate, job.env)  # for one that the last engine began

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        """`Cancel` clears the session's `shell`."""
        task = self._running.get(session.key)
        if task and (session.deleting or not session.shell) and not task.cancelling():
            task.cancel()


def _conclude(session: Session, job: Job, done: asyncio.Task[JobResult]) -> None:
    if error := done.exception():
        session.notice("error", f"The command did not run. {error}")
    elif job.aside == "told":
        session.turns.tell_agent(_report(job, done.result()))


def _report(job: Job, result: JobResult) -> str:
    printed = cut_to(result.output, _TOLD_CHARACTERS)
    return (
        f"The user ran this command in your directory, and it {result.ending}:\n"
        f"<command>\n{job.command}\n</command>\n<output>\n{printed}\n</output>"
    )
