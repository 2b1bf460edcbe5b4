"""Run one of a project's own shell commands for a session, and show it in the transcript."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from cockpit_core.agents.child import Command, Program
from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.agents.process import sweep
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.engine import carrier, clock
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.launches import Launches
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import ended
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.text import plain
from cockpit_core.views import figures

logger = logging.getLogger(__name__)

Outcome = Literal["passed", "failed", "timeout", "cancelled"]
_End = tuple[Outcome, str, int | None]  # with its words and its exit code

DID_NOT_START = "did not start"  # begins the ending of a job whose shell never ran

_START_BYTES = 2**13
_END_BYTES = 2**16  # the cause of a failure is nearly always at the end
_CUT = b"\n[output cut here: only its start and end are kept]\n"
_MARK_BYTES = 2**18
_SHOW_SECONDS = 0.5
_PREFIX = "job:"
_ASIDE = "aside:"
# The outer shell holds the pipe open, so a command that redirects its output still runs to its end.
_WRAPPER = '{} -c "$1" </dev/null 2>&1; exit $?'
_STATUS = {"passed": "completed", "cancelled": "cancelled"}


@dataclass(frozen=True)
class Job:
    name: str  # one short word that leads its row, such as "setup"
    command: str  # a line for /bin/sh
    cwd: str
    seconds: float  # its time limit
    env: Mapping[str, str] = field(repr=False)  # the whole environment
    sandbox: tuple[str, ...] = ()  # the words that start a program inside it
    # The operator's own, for their $SHELL. It needs no lease, runs beside a turn or another job,
    # and never runs twice. The value says whether the agent is to be told of it.
    aside: Literal["", "told", "untold"] = ""

    def subject(self, key: int) -> str:
        """Of its note with the keeper."""
        return f"{_ASIDE if self.aside else _PREFIX}{key}"


@dataclass(frozen=True)
class JobResult:
    item_id: str
    outcome: Outcome
    ending: str  # the rest of a sentence about the command, such as "exited with code 1"
    exit_code: int | None
    output: str  # stdout and stderr as plain text; only the start and the end of a long one
    duration_ms: int


@dataclass(frozen=True)
class _Note:
    """What the next engine needs to go on with a job, or to use its result."""

    job: Job
    launch_id: str
    began: int
    kept_as: str = ""
    end: _End | None = None
    printed: bytes = b""  # once it has ended. Until then that is the mark on its output.


class Jobs:
    """A job is shown as a tool call outside any turn. Its caller holds the directory's lease.

    Under a keeper it outlives the engine, and the next engine's `run` of the same job joins it.
    """

    def __init__(self, bus: Bus, keeper: KeeperLink, launches: Launches) -> None:
        self._keeper = keeper
        self._launches = launches
        self._running: dict[str, tuple[int, asyncio.Task[None]]] = {}  # by item, with its session
        self._inherited: dict[int, tuple[Job, asyncio.Task[JobResult | None]]] = {}  # by session
        self._asides: dict[int, tuple[Job, asyncio.Task[JobResult]]] = {}  # inherited too
        self._noted: set[int] = set()
        bus.subscribe(events.Changed, self._on_changed)

    async def run(self, gate: Gate, job: Job) -> JobResult:
        """However it ends, and also if this call is cancelled, none of its processes is left."""
        key, result = gate.session.key, None
        if job.aside:
            launch_id = await self._launches.register(f"{_PREFIX}{key}:")
            run = _Run(gate, self._keeper, _Note(job, launch_id, clock.now()))
            run.show_first()
            return await self._follow_aside(key, run)
        if inherited := self._inherited.pop(key, None):
            theirs, going_on = inherited
            if (theirs.name, theirs.command, theirs.cwd) == (job.name, job.command, job.cwd):
                result = await going_on
            else:
                going_on.cancel()
                await ended(going_on)
        while result is None:
            self._drop_note(key)
            launch_id = await self._launches.register(f"{_PREFIX}{key}:")
            self._noted.add(key)
            run = _Run(gate, self._keeper, _Note(job, launch_id, clock.now()))
            run.show_first()
            result = await self._follow(key, run)
        return result

    def take_over(self, gate_of: Callable[[int], Gate | None]) -> list[str]:
        """Go on with the last engine's jobs. Returns their launch ids."""
        taken = []
        for name, notes in self._keeper.take_notes(_PREFIX).items():
            self._noted.add(key := int(name))
            if not ((gate := gate_of(key)) and _wants_a_job(gate.session)):
                self._drop_note(key)
            elif run := self._adopt(gate, notes[""]):
                self._inherited[key] = run.note.job, asyncio.create_task(self._follow(key, run))
                taken.append(run.note.launch_id)
        for name, notes in self._keeper.take_notes(_ASIDE).items():
            if (gate := gate_of(key := int(name))) and (run := self._adopt(gate, notes[""])):
                self._asides[key] = run.note.job, asyncio.create_task(self._follow_aside(key, run))
                taken.append(run.note.launch_id)
            else:
                self._keeper.note(_ASIDE + name, None)
        return taken

    def take_asides(self) -> dict[int, tuple[Job, asyncio.Task[JobResult]]]:
        taken, self._asides = self._asides, {}
        return taken

    def is_inherited(self, session: Session) -> bool:
        return session.key in self._inherited

    def cancel(self, key: int) -> bool:
        """End a session's jobs, whose `run` then says `cancelled`. False if it had none."""
        watches = [watch for session, watch in self._running.values() if session == key]
        for watch in watches:
            watch.cancel()
        return bool(watches)

    def _adopt(self, gate: Gate, note: bytes) -> "_Run | None":
        try:
            run = _Run(gate, self._keeper, carrier.loads(note))
            run.adopt()
        except Exception:
            logger.exception("A job of session %s cannot go on", gate.session.id)
            return None
        return run

    async def _follow_aside(self, key: int, run: "_Run") -> JobResult:
        try:
            return await self._follow(key, run) or run.finish()
        finally:
            self._keeper.note(run.note.job.subject(key), None)

    async def _follow(self, key: int, run: "_Run") -> JobResult | None:
        """None if the keeper died under it, which says nothing of the job."""
        launch_id, watch = run.note.launch_id, asyncio.create_task(run.watch())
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
        return None if run.is_lost else result

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        """A note stays until the job's result has been used, so that no job runs twice."""
        if session.key in self._noted and not _wants_a_job(session):
            self._drop_note(session.key)
            if inherited := self._inherited.pop(session.key, None):
                inherited[1].cancel()

    def _drop_note(self, key: int) -> None:
        if key in self._noted:
            self._noted.remove(key)
            self._keeper.note(f"{_PREFIX}{key}", None)


def _wants_a_job(session: Session) -> bool:
    record = session.record
    return record.checking == "check" or (session.phase == "opening" and bool(record.set_up))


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

    def __init__(self, gate: Gate, keeper: KeeperLink, note: _Note) -> None:
        self.note = note
        self._gate, self._keeper, self._job, self._id = gate, keeper, note.job, note.launch_id
        self._child: Program | None = None
        self._printed = bytearray(note.printed)
        self._unmarked = 0  # bytes that a next engine would be given again
        self._showing: asyncio.TimerHandle | None = None

    @property
    def is_lost(self) -> bool:
        return self.note.end is None and self._child is not None and self._child.is_lost

    def show_first(self) -> None:
        data: Json = {
            "job": self._job.name,
            "kind": "execute",
            "status": "in_progress",
            "rawInput": {"command": self._job.command, "cwd": self._job.cwd},
        }
        with self._gate as session:
            session.transcript.add(Kind.TOOL, None, data, self._id)

    def adopt(self) -> None:
        if self.note.end is None:
            marked = Command((), self._job.cwd, {AGENT_VARIABLE: self._id})
            self._child, printed = self._keeper.adopt(self.note.kept_as, marked)
            self._printed = bytearray(printed if isinstance(printed, bytes) else b"")

    async def watch(self) -> None:
        if self.note.end is None and (end := await self._until_its_end()):
            self._leave_note(end=end, printed=bytes(self._printed))

    async def stop(self) -> None:
        if self._child:
            await self._child.stop(grace=0)
        else:
            await sweep([self._id])

    def finish(self) -> JobResult:
        outcome, ending, code = self.note.end or ("cancelled", "was cancelled", None)
        output = self._output()
        shown = output if code is not None else f"{output}\n[the command {ending}]".lstrip()
        self._show(status=_STATUS.get(outcome, "failed"), exit_code=code, terminal_output=shown)
        return JobResult(self._id, outcome, ending, code, output, clock.now() - self.note.began)

    async def _until_its_end(self) -> _End | None:
        job = self._job
        try:
            if self._child is None:
                self._child = self._keeper.spawn(_command(job, self._id))
                self._leave_note(kept_as=self._child.name)
            child, left = self._child, job.seconds - (clock.now() - self.note.began) / 1000
            async with asyncio.timeout(None if child.exit_code is not None else left):
                async for data in child.output():
                    self._take(data)
        except TimeoutError:
            limit = figures.duration(round(job.seconds * 1000))
            return "timeout", f"was stopped at its time limit of {limit}", None
        except CockpitError as error:
            return "failed", f"{DID_NOT_START}. {error.message}", None
        if child.refusal:
            return "failed", f"{DID_NOT_START}. {child.refusal}", None
        outcome: Outcome = "passed" if child.exit_code == 0 else "failed"
        return None if child.is_lost else (outcome, child.last_words().rstrip("."), child.exit_code)

    def _leave_note(self, **fields: Any) -> None:
        self.note = replace(self.note, **fields)
        self._keeper.note(self._job.subject(self._gate.session.key), {"": carrier.dumps(self.note)})

    def _take(self, data: bytes) -> None:
        self._printed += data
        if len(self._printed) > _START_BYTES + len(_CUT) + _END_BYTES:
            self._printed[_START_BYTES:-_END_BYTES] = _CUT
        self._unmarked += len(data)
        if self._child and self._unmarked > _MARK_BYTES:
            self._child.handled(self._unmarked, bytes(self._printed))
            self._unmarked = 0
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


def _command(job: Job, launch_id: str) -> Command:
    """The launch's id marks it as ours: it is swept after a crash, and cannot decide anything."""
    env = {**job.env, AGENT_VARIABLE: launch_id}
    wrapper = _WRAPPER.format('"${SHELL:-/bin/sh}"' if job.aside else "/bin/sh")
    return Command((*job.sandbox, "/bin/sh", "-c", wrapper, "sh", job.command), job.cwd, env)
