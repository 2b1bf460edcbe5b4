"""Take each turn's checkpoints, and tell the workspace what the turn's tool calls say it did."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec.structs import replace

from cockpit_core.engine.bus import Bus
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.sandboxes import for_git
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Turn
from cockpit_core.engine.tasks import Tasks, ended
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.changes import FileChange, SessionDiff, TurnFiles
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import Approval
from cockpit_core.model.text import readable
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.workspace.checkouts import repository_of
from cockpit_core.workspace.diffs import Known, Snapshot
from cockpit_core.workspace.records import Activity
from cockpit_core.workspace.upkeep import size_of
from cockpit_core.workspace.workspace import Site, Workspace

_MOST_LISTED = 200  # paths in a turn's `changed_files`
_EDITING = ("edit", "delete", "move")
_HARMLESS = ("read", "search", "fetch", "think", "switch_mode")
# They say where the user's ignore rules are, and some MCP hosts do not pass them on.
_CONFIG_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
_ACTIVITY_LAG = 2.0  # seconds by which a stored `active_at` may trail the agent's last act


@dataclass(frozen=True)
class FilesEdited(events.Event):
    """These are certainly this session's edits."""

    paths: frozenset[str]


@dataclass(frozen=True)
class ChangesListed(events.Event):
    """Subscribers may replace entries of `files` before a client gets them."""

    root: str
    files: list[FileChange]


@dataclass(frozen=True)
class WorkMerged(events.Event):
    pass


@dataclass(frozen=True)
class FilesRewritten(events.Event):
    """The cockpit itself has changed files for this session, as in an undo."""


@dataclass(frozen=True)
class WholeDiffRead(events.Event):
    diff: SessionDiff


@dataclass(frozen=True)
class WorkWanted(events.Event):
    """A subscriber that is still measuring the session's work adds its task to `measuring`."""

    measuring: list[asyncio.Task[None]]


@dataclass(eq=False)
class _Calls:
    """What one turn's tool calls may have done to files."""

    edited: set[str] = field(default_factory=set)
    commands: set[str] = field(default_factory=set)  # ids of calls that may write anywhere
    held_back: set[str] = field(default_factory=set)  # ids of calls that asked and have no yes

    @property
    def ran_commands(self) -> bool:
        return not self.commands <= self.held_back


@dataclass(eq=False)
class _Work:
    session: Session
    calls: _Calls = field(default_factory=_Calls)
    others: list[_Calls] = field(default_factory=list)  # of turns beside it in the same checkout
    root: str | None = None
    site: Site | None = None  # from its first checkpoint until its last
    number: int = 0
    beginning: asyncio.Task[None] | None = None
    begun: bool = False  # its first checkpoint has been taken
    resumed: bool = False  # from an earlier engine

    @property
    def activity(self) -> Activity:
        return Activity(
            frozenset(self.calls.edited),
            self.calls.ran_commands,
            frozenset(path for other in self.others for path in other.edited),
            any(other.ran_commands for other in self.others),
        )


class Changes:
    def __init__(
        self, home: Path, bus: Bus, tasks: Tasks, store: Store, workspace: Workspace
    ) -> None:
        self._snapshots = home / "snapshots"  # of sessions from before there were checkpoints
        self._bus = bus
        self._tasks = tasks
        self._store = store
        self._workspace = workspace
        self._work: dict[int, _Work] = {}  # by turn
        self._dropping: dict[int, asyncio.Task[None]] = {}  # by session
        self._doors: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by checkout
        bus.subscribe(events.TurnStarted, self._on_turn_started)
        bus.subscribe(events.CallUpdated, self._on_call_updated)
        bus.subscribe(events.CallCompleted, self._on_call_completed)
        bus.subscribe(events.RequestArrived, self._on_request)
        bus.subscribe(events.CallAllowed, self._on_call_allowed)
        bus.subscribe(events.Saving, self._on_saving)
        bus.subscribe(events.Resumed, self._on_resumed)

    async def before_turn(self, gate: Gate, turn: Turn, env: Mapping[str, str]) -> None:
        session, work = gate.session, self._work[turn.id]
        if (root := repository_of(session.record.cwd)) is None:
            return
        await ended(self._dropping.get(session.key))
        async with self._doors.setdefault(root, asyncio.Lock()):
            for other in self._running_in(root, session):
                work.others.append(other.calls)
                other.others.append(work.calls)
            work.root = root
        if found := {name: env[name] for name in _CONFIG_VARIABLES if name in env}:
            with gate:
                session.turns.set_git_variables(found)
        work.site, work.number = site_of(session, env), turn.number
        if work.begun:
            return
        if work.resumed:  # the checkpoint may have been taken all the same
            await self._workspace.drop_turn(work.site, turn.number)
        beginning = self._workspace.begin_turn(work.site, turn.number, turn.origin != "agent")
        work.beginning = self._tasks.spawn(beginning)
        await asyncio.shield(work.beginning)
        work.begun = True

    async def after_turn(self, session: Session, turn: Turn) -> TurnFiles | None:
        """None outside a repository, unless a tool call has named a file."""
        work = self._work[turn.id]
        own, site, work.site = set(work.calls.edited), work.site, None
        if site is None or work.root is None:
            note = "Outside a git repository, what commands changed is unknown."
            notes = [note] if work.calls.ran_commands else []
            return _turn_files(session, None, own, set(), notes) if own else None
        try:
            step = await self._workspace.end_turn(site, turn.number, work.activity)
        except CockpitError as error:
            return TurnFiles(
                turn=turn.number, changes_note=f"The changed files are unknown: {error.message}"
            )
        own |= {readable(os.path.join(work.root, each.path)) for each in step.changes}
        apart = {readable(os.path.join(work.root, each.path)) for each in step.unattributed}
        if own:
            self._bus.publish(session, FilesEdited(frozenset(own)))
        return _turn_files(session, turn.number, own, apart, step.gaps)

    def forget(self, turn_id: int) -> None:
        """A turn that ended before its prompt was sent leaves no step behind."""
        if (work := self._work.pop(turn_id, None)) and (site := work.site):

            async def drop() -> None:
                try:
                    await ended(work.beginning)
                    await self._workspace.drop_turn(site, work.number)
                finally:
                    del self._dropping[work.session.key]

            self._dropping[work.session.key] = self._tasks.spawn(drop())

    async def interrupted(self, session: Session, calls: Iterable[ToolCall], alone: bool) -> None:
        """The last engine died in this session's turn, perhaps `alone` in its checkout."""
        done, record = _Calls(), session.record
        for call in calls:
            done.edited |= edited_paths(session, call)
            if _is_command(call):
                done.commands.add(call.id)
        activity = Activity(frozenset(done.edited), done.ran_commands, frozenset(), not alone)
        at = record.active_at / 1000 + _ACTIVITY_LAG
        if record.turn_count:
            with suppress(CockpitError):
                await self._workspace.note_end(
                    site_of(session, {}), record.turn_count, activity, at
                )

    @asynccontextmanager
    async def undisturbed(self, session: Session, root: str) -> AsyncIterator[None]:
        """Other sessions may work in the same checkout. None of their turns begins meanwhile."""
        async with self._doors.setdefault(root, asyncio.Lock()):
            for other in self._running_in(root, session):
                if other.calls.edited or other.calls.ran_commands:
                    raise CockpitError(
                        Code.SESSION_BUSY,
                        f"Session {other.session.id} is in a turn in {root} too, and may be "
                        f"writing files. Wait for it, or run `cockpit cancel {other.session.id}`, "
                        "then try again.",
                    )
            yield

    def note_written(self, session: Session, root: str, paths: Iterable[str]) -> None:
        """A merge or an undo has written these, so no turn that runs there is blamed for them."""
        written = _Calls({os.path.join(root, path) for path in paths})
        for other in self._running_in(root, session):
            other.others.append(written)
        self._bus.publish(session, FilesRewritten())

    async def diff(self, session: Session, env: Mapping[str, str], turn: int | None) -> SessionDiff:
        site, known = site_of(session, env), await self.known(session)
        found = await self._workspace.diff(site, turn, known.running, known.snapshot)
        if turn is None:
            self._bus.publish(session, WholeDiffRead(found))
        listed = ChangesListed(site.top, list(found.files))
        self._bus.publish(session, listed)
        return replace(found, files=tuple(listed.files))

    async def measured(self, sessions: Iterable[Session], patience: float) -> None:
        """Wait until the rows of those at rest have the size of their work."""
        wanted = WorkWanted([])
        for session in sessions:
            if not session.is_busy:
                self._bus.publish(session, wanted)
        if wanted.measuring:
            await asyncio.wait(wanted.measuring, timeout=patience)

    async def known(self, session: Session) -> Known:
        record = session.record
        work = self._work.get(session.turns.current_id or 0)
        running = (work.number, work.activity) if work and work.site else None
        snapshot = None
        if touched := await self._store.read(queries.touched, session.key):
            objects = self._snapshots / str(session.key) / "objects"
            snapshot = Snapshot(record.first_snapshot, objects, touched)
        await ended(self._dropping.get(session.key))
        return Known(running, snapshot)

    async def erase(self, session: Session) -> int:
        """Returns the bytes freed. What the session shared with others waits for a sweep."""
        await ended(self._dropping.get(session.key))
        snapshots = self._snapshots / str(session.key)
        size = await asyncio.to_thread(size_of, snapshots)
        await asyncio.to_thread(shutil.rmtree, snapshots, ignore_errors=True)
        with suppress(CockpitError):
            size += await self._workspace.forget(site_of(session, {}).session)
        return size

    def _running_in(self, root: str, but: Session) -> list[_Work]:
        return [each for each in self._work.values() if each.root == root and each.session != but]

    def _calls_of(self, turn_id: int | None) -> _Calls:
        return work.calls if (work := self._work.get(turn_id or 0)) else _Calls()

    def _on_turn_started(self, session: Session, event: events.TurnStarted) -> None:
        self._work[event.turn_id] = _Work(session)

    def _on_saving(self, session: Session, event: events.Saving) -> None:
        event.notes["work"] = {
            turn_id: (work.calls, _together(work.others), work.begun)
            for turn_id, work in self._work.items()
            if work.session is session
        }

    def _on_resumed(self, session: Session, event: events.Resumed) -> None:
        for turn_id, (calls, others, begun) in event.notes["work"].items():
            self._work[turn_id] = _Work(session, calls, [others], begun=begun, resumed=True)

    def _on_call_updated(self, _: Session, event: events.CallUpdated) -> None:
        commands = self._calls_of(event.turn_id).commands
        (commands.add if _is_command(event.call) else commands.discard)(event.call.id)

    def _on_request(self, session: Session, event: events.RequestArrived) -> None:
        pending = session.requests.unanswered.get(event.item_id)
        if pending and isinstance(pending.request, Approval):
            self._calls_of(session.turns.current_id).held_back.add(pending.request.call.id)

    def _on_call_allowed(self, session: Session, event: events.CallAllowed) -> None:
        calls = self._calls_of(event.turn_id)
        calls.held_back.discard(event.call.id)
        if _is_command(event.call):
            calls.commands.add(event.call.id)

    def _on_call_completed(self, session: Session, event: events.CallCompleted) -> None:
        if paths := edited_paths(session, event.call):
            self._calls_of(event.turn_id).edited.update(paths)
            self._bus.publish(session, FilesEdited(paths))


def _together(turns: list[_Calls]) -> _Calls:
    edited = {path for calls in turns for path in calls.edited}
    return _Calls(edited, {"any"} if any(calls.ran_commands for calls in turns) else set())


def site_of(session: Session, env: Mapping[str, str]) -> Site:
    record = session.record
    env = for_git(record, {**record.git_variables, **env})
    return Site(record.folder_name, record.cwd, env, record.worktree)


def edited_paths(session: Session, call: ToolCall) -> frozenset[str]:
    if call.kind not in _EDITING and not call.diffs:
        return frozenset()
    paths = (os.path.join(session.record.cwd, path) for path in call.paths if "\0" not in path)
    return frozenset(readable(os.path.realpath(path)) for path in paths)


def _is_command(call: ToolCall) -> bool:
    """Whether it may write files that it does not name."""
    return call.kind not in _HARMLESS and not (call.kind in _EDITING and call.paths)


def _turn_files(
    session: Session, number: int | None, own: set[str], apart: set[str], gaps: list[str]
) -> TurnFiles:
    """Paths are relative to the session's directory where they are in it."""
    inside = readable(os.path.join(os.path.realpath(session.record.cwd), ""))

    def listed(paths: set[str]) -> tuple[str, ...]:
        return tuple(sorted(path.removeprefix(inside) for path in paths)[:_MOST_LISTED])

    notes = [readable(gap) for gap in gaps[:5]]
    if (most := max(len(own), len(apart))) > _MOST_LISTED:
        notes.append(f"Only {_MOST_LISTED} of {most:,} files are listed; `cockpit diff` has all.")
    return TurnFiles(
        turn=number,
        changed_files=listed(own) if own or not gaps else None,
        changed_count=len(own) if own or not gaps else None,
        unattributed_files=listed(apart),
        changes_note=" ".join(notes),
    )
