"""Run one of a project's own shell commands for a session, and show it in the transcript."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from cockpit_core.agents.child import Child, Command
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.engine import clock
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.launches import Launches
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.text import plain
from cockpit_core.views import figures

Outcome = Literal["passed", "failed", "timeout", "cancelled"]

_START_BYTES = 2**13
_END_BYTES = 2**16  # the cause of a failure is nearly always at the end
_CUT = b"\n[output cut here: only its start and end are kept]\n"
_SHOW_SECONDS = 0.5
_PREFIX = "job:"
# The outer shell holds the pipe open, so a command that redirects its output still runs to its end.
_WRAPPER = '/bin/sh -c "$1" </dev/null 2>&1; exit $?'
_STATUS = {"passed": "completed", "cancelled": "cancelled"}


@dataclass(frozen=True)
class Job:
    name: str  # one short word that leads its row, such as "setup"
    command: str  # a line for /bin/sh
    cwd: str
    seconds: float  # its time limit
    env: Mapping[str, str] = field(repr=False)  # the whole environment


@dataclass(frozen=True)
class JobResult:
    item_id: str
    outcome: Outcome
    ending: str  # the rest of a sentence about the command, such as "exited with code 1"
    exit_code: int | None
    output: str  # stdout and stderr as plain text; only the start and the end of a long one
    duration_ms: int


class Jobs:
    """A job is shown as a tool call outside any turn. Its caller holds the directory's lease."""

    def __init__(self, launches: Launches) -> None:
        self._launches = launches
        self._running: dict[str, tuple[int, asyncio.Task[None]]] = {}  # by item, with its session

    async def run(self, gate: Gate, job: Job) -> JobResult:
        """However it ends, and also if this call is cancelled, none of its processes is left."""
        key = gate.session.key
        launch_id = await self._launches.register(f"{_PREFIX}{key}:")
        run = _Run(gate, job, launch_id)
        watch = asyncio.create_task(run.watch())
        self._running[launch_id] = key, watch
        try:
            await asyncio.wait([watch])
        finally:
            del self._running[launch_id]
            watch.cancel()
            try:
                await run.stop()
                self._launches.forget(launch_id)
            finally:
                result = run.finish()
        return result

    def cancel(self, key: int) -> bool:
        """End a session's jobs, whose `run` then says `cancelled`. False if it had none."""
        watches = [watch for session, watch in self._running.values() if session == key]
        for watch in watches:
            watch.cancel()
        return bool(watches)


def jobs_among(launch_ids: Iterable[str]) -> list[tuple[int, str]]:
    """The session and the item of each job that was running when an engine died."""
    return [(int(each.split(":")[1]), each) for each in launch_ids if each.startswith(_PREFIX)]


def cut_off(gate: Gate, item_id: str) -> None:
    with gate as session:
        item = session.transcript.find(item_id)
        if item and item.data.get("status") not in FINISHED:
            session.transcript.amend(item_id, status="cancelled")


class _Run:
    """One job's process, its output and its item, which bears the id of the launch."""

    def __init__(self, gate: Gate, job: Job, launch_id: str) -> None:
        self._gate, self._job, self._id = gate, job, launch_id
        self._began = clock.now()
        self._child: Child | None = None
        self._printed = bytearray()
        self._showing: asyncio.TimerHandle | None = None
        self._end: tuple[Outcome, str, int | None] = ("cancelled", "was cancelled", None)
        data: Json = {
            "job": job.name,
            "kind": "execute",
            "status": "in_progress",
            "rawInput": {"command": job.command, "cwd": job.cwd},
        }
        with gate as session:
            session.transcript.add(Kind.TOOL, None, data, launch_id)

    async def watch(self) -> None:
        job = self._job
        try:
            self._child = child = _spawn(job, self._id)
            async with asyncio.timeout(job.seconds):
                async for data in child.output():
                    self._take(data)
        except TimeoutError:
            limit = figures.duration(round(job.seconds * 1000))
            self._end = ("timeout", f"was stopped at its time limit of {limit}", None)
        except CockpitError as error:
            self._end = ("failed", f"did not start. {error.message}", None)
        else:
            code = child.exit_code
            self._end = ("passed" if code == 0 else "failed", child.last_words().rstrip("."), code)

    async def stop(self) -> None:
        if self._child:
            await self._child.stop(grace=0)

    def finish(self) -> JobResult:
        (outcome, ending, code), output = self._end, self._output()
        shown = output if code is not None else f"{output}\n[the command {ending}]".lstrip()
        self._show(status=_STATUS.get(outcome, "failed"), exit_code=code, terminal_output=shown)
        return JobResult(self._id, outcome, ending, code, output, clock.now() - self._began)

    def _take(self, data: bytes) -> None:
        self._printed += data
        if len(self._printed) > _START_BYTES + len(_CUT) + _END_BYTES:
            self._printed[_START_BYTES:-_END_BYTES] = _CUT
        if self._showing is None:
            self._showing = asyncio.get_running_loop().call_later(_SHOW_SECONDS, self._show)

    def _output(self) -> str:
        return plain(self._printed.decode(errors="replace")).rstrip()

    def _show(self, **fields: object) -> None:
        if self._showing:
            self._showing.cancel()
            self._showing = None
        with self._gate as session:
            if not session.removed:
                session.transcript.amend(self._id, **{"terminal_output": self._output()} | fields)


def _spawn(job: Job, launch_id: str) -> Child:
    """The launch's id marks it as ours: it is swept after a crash, and cannot decide anything."""
    env = {**job.env, AGENT_VARIABLE: launch_id}
    return Child(Command(("/bin/sh", "-c", _WRAPPER, "sh", job.command), job.cwd, env))
