"""All that the engine asks of git, as coroutines that never block its loop or its threads."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from cockpit_core.model.changes import Merged, SessionDiff, Undone
from cockpit_core.model.conversations import Origin
from cockpit_core.model.hosts import PackedWork
from cockpit_core.model.landing import Feedback, LandingPlan, PullRequest
from cockpit_core.model.sessions import Lacking, Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace import (
    bringing,
    checkpoints,
    diffs,
    forking,
    landing,
    leftovers,
    parcels,
    pull_requests,
    undo,
    upkeep,
    worktrees,
)
from cockpit_core.workspace.checkouts import home_of, repository_of, require_repository
from cockpit_core.workspace.git import Git, GitError, GitTimeoutError
from cockpit_core.workspace.history import History, find_turn
from cockpit_core.workspace.lanes import GitQueue, Lane
from cockpit_core.workspace.merging import Merge, Order, Pushed
from cockpit_core.workspace.records import Activity, Step
from cockpit_core.workspace.store import Store, folder_for

T = TypeVar("T")

CHECKPOINT_SECONDS = 30.0  # how long one may keep a prompt or a result waiting
_READ_SECONDS = 300.0
_SLOW_IN_A_ROW = 3  # after so many timeouts, a checkout is spared checkpoints for a while
_REST_SECONDS = 600


@dataclass(frozen=True)
class Site:
    """Where a session works, and as whom git runs there."""

    session: str  # names its history; never used again for another session
    cwd: str
    env: Mapping[str, str]  # the user's, which says where their git config and ignore rules are
    worktree: Worktree | None = None

    @property
    def top(self) -> str:
        top = self.worktree.path if self.worktree else repository_of(self.cwd)
        if (
            top is None
            or repository_of(top) != top
            or not (self.worktree or os.path.isdir(self.cwd))
        ):
            raise GitError(
                f"{self.cwd} is gone or is not in a git repository, so its changes are unknown. "
                "The tool calls show the session's edits."
            )
        return top


class Workspace:
    def __init__(self, home: Path) -> None:
        self._stores = home / "checkpoints"
        self._landings = home / "landings"
        self._queue = GitQueue()
        self._network = ThreadPoolExecutor(4, "forge")  # so that a slow forge holds up no git
        self._timeouts: dict[str, list[float]] = {}  # the latest in a row, by checkout

    # Checkpoints

    async def begin_turn(self, site: Site, turn: int, prompted: bool = True) -> None:
        """A failure does not stop the turn. It is recorded, and diffs then say what they lack.

        It is too late for a checkpoint when the agent has begun a turn by itself.
        """
        gaps = []
        if prompted:
            try:
                await self._checkpoint(site, lambda store, it: it.begin_turn(store, turn))
                return
            except GitError as error:
                gaps.append(f"Turn {turn} began without a checkpoint: {error.message}")
        with suppress(GitError):
            await self.in_history(site, lambda history: history.note_start(turn, gaps))

    async def drop_turn(self, site: Site, turn: int) -> None:
        """Its prompt was never sent."""
        await self.in_history(site, lambda history: history.drop_turn(turn))

    async def end_turn(self, site: Site, turn: int, activity: Activity) -> Step:
        try:
            return await self._checkpoint(
                site, lambda store, it: it.end_turn(store, turn, activity)
            )
        except GitError:
            with suppress(GitError):
                await self.note_end(site, turn, activity, time.time())
            raise

    async def note_end(self, site: Site, turn: int, activity: Activity, at: float) -> None:
        """For a turn that a crash ended `at` some earlier time. It runs no git."""
        await self.in_history(site, lambda history: history.note_end(turn, activity, at))

    async def tree_id(self, site: Site) -> str:
        """Names the files exactly as they are now."""
        return await self._at(site, "read", lambda store, _: checkpoints.take(store).id)

    async def diff(
        self,
        site: Site,
        turn: int | None = None,
        running: tuple[int, Activity] | None = None,
        snapshot: diffs.Snapshot | None = None,
    ) -> SessionDiff:
        def read(store: Store, history: History) -> SessionDiff:
            if turn is not None and (step := find_turn(history.steps(), turn)).after:
                return diffs.of_turn(store, step).described(store)
            now = checkpoints.take(store)
            steps = history.settled(store, now, running)
            if turn is not None:
                return diffs.of_turn(store, find_turn(steps, turn)).described(store)
            listing = diffs.of_session(store, site.worktree, site.env, steps, now, snapshot)
            return listing.described(store)

        return await self._at(site, "read", read)

    async def diff_of_removed(self, site: Site, turn: int | None) -> SessionDiff | None:
        """From the history alone, for a worktree that is gone. None if that cannot tell."""
        assert site.worktree

        def read(store: Store, history: History) -> SessionDiff | None:
            steps = history.steps()
            if turn is None:
                listing = diffs.of_merges(steps)
                return listing.described(store) if listing else None
            step = find_turn(steps, turn)
            return diffs.of_turn(store, step).described(store) if step.after else None

        return await self._at(site, "read", read, home_of(site.worktree))

    async def preview_undo(self, site: Site, turn: int | None, redo: bool) -> Undone:
        reversal = await self._at(site, "read", lambda store, it: undo.plan(store, it, turn, redo))
        return reversal.shown(applied=False)

    async def undo(self, site: Site, turn: int | None, redo: bool, plan: str | None) -> Undone:
        """With the `plan` of a preview, it does just what that showed, or nothing."""

        def reverse(store: Store, history: History, begun: landing.Landing) -> Undone:
            reversal = undo.plan(store, history, turn, redo)
            if plan is not None and reversal.shown(applied=False).plan != plan:
                raise GitError("The files have changed since they were listed. Undo again.")
            if reversal.changes:
                undo.apply(store, history, begun, reversal)
            return reversal.shown(applied=bool(reversal.changes))

        return await self.change(site, reverse)

    # For work that has a file of its own, such as a review

    async def read(self, site: Site, work: Callable[[Store, History], T]) -> T:
        return await self._at(site, "read", work)

    async def change(self, site: Site, work: Callable[[Store, History, landing.Landing], T]) -> T:
        def run(store: Store, history: History) -> T:
            with self._landing(store.folder, site.env) as begun:
                return work(store, history, begun)

        return await self._at(site, "change", run)

    async def in_history(self, site: Site, work: Callable[[History], T]) -> T:
        """For work that runs no git."""
        history = History(folder_for(self._stores, site.top), site.session)
        return await self._run(site.top, "checkpoint", lambda: work(history))

    # Worktrees

    async def create_worktree(
        self,
        cwd: str,
        folder: Path,
        name: str,
        env: Mapping[str, str],
        announce: Callable[[Worktree], None] = lambda _: None,
        base: str = "",
    ) -> tuple[Worktree, str, tuple[str, ...]]:
        def create() -> tuple[Worktree, str, tuple[str, ...]]:
            made = worktrees.create(cwd, folder, name, env, announce, base)
            with suppress(GitError, OSError):  # then what a hook brought counts as work
                leftovers.note_brought(self._stores, made[0], env)
            return made

        return await self._run(worktrees.origin_of(cwd) or cwd, "change", create)

    async def fork_worktree(
        self,
        origin: Origin,
        folder: Path,
        name: str,
        env: Mapping[str, str],
        announce: Callable[[Worktree], None],
    ) -> tuple[Worktree, str, tuple[str, ...]]:
        like = origin.worktree
        top = home_of(like) if like else repository_of(origin.cwd) or origin.cwd
        create = partial(forking.create, origin.cwd, like, folder, name, env, announce)
        return await self._run(top, "change", create)

    async def check_start(self, cwd: str, env: Mapping[str, str], base: str | None) -> str:
        """The branch that a worktree for `cwd` would start from. Raises if none can be made."""
        start = partial(worktrees.starting_point, cwd, env, base or "")
        return (await self._run(worktrees.origin_of(cwd) or cwd, "read", start))[1]

    async def lacking(self, top: str, env: Mapping[str, str]) -> Lacking:
        return await self._run(top, "read", lambda: bringing.lacking(top, env))

    async def bring(
        self, worktree: Worktree, env: Mapping[str, str], patterns: Sequence[str]
    ) -> list[str]:
        def copy() -> list[str]:
            if copied := bringing.bring(worktree, env, patterns):
                leftovers.note_copied(worktree, copied)
            return copied

        return await self._run(home_of(worktree), "read", copy)

    async def note_set_up(
        self, worktree: Worktree, env: Mapping[str, str], unless_noted: bool = False
    ) -> None:
        """The ignored files that the worktree has now do not stand in the way of deleting it."""
        if unless_noted and leftovers.is_noted(worktree):
            return
        await self._run(
            home_of(worktree), "read", lambda: leftovers.note_brought(self._stores, worktree, env)
        )

    async def ensure_worktree(self, worktree: Worktree, env: Mapping[str, str]) -> None:
        await self._run(home_of(worktree), "change", lambda: worktrees.ensure(worktree, env))

    async def pack_history(self, worktree: Worktree, env: Mapping[str, str]) -> None:
        await self._run(home_of(worktree), "change", lambda: worktrees.pack_history(worktree, env))

    async def leftovers(
        self, worktree: Worktree, env: Mapping[str, str], safe: str = "", session: str = ""
    ) -> str:
        """A sentence on what exists only in the worktree, or "" if nothing does."""
        return await self._run(
            home_of(worktree),
            "read",
            lambda: leftovers.leftovers(self._stores, worktree, env, safe, session),
        )

    async def remove_worktree(
        self, worktree: Worktree, env: Mapping[str, str], keep_branch: bool = False
    ) -> None:
        remove = partial(worktrees.remove, worktree, env, keep_branch)
        await self._run(home_of(worktree), "change", remove)

    # Landing

    async def merge(self, site: Site, order: Order) -> Merged:
        assert site.worktree
        top = home_of(site.worktree)

        def merge() -> Merged:
            with self._landing(folder_for(self._stores, top), site.env) as begun:
                return self._merge(site, order, begun.folder).run(begun)

        return await self._run(top, "change", merge)

    async def plan_landing(self, site: Site, order: Order) -> LandingPlan:
        return await self._with_merge(site, order, Merge.plan)

    async def push(self, site: Site, order: Order, before: PullRequest | None) -> Pushed:
        return await self._with_merge(site, order, lambda merge: merge.push(before))

    async def pack(self, site: Site, order: Order) -> PackedWork:
        return await self._with_merge(site, order, Merge.pack)

    async def receive(
        self,
        host: str,
        work: PackedWork,
        places: tuple[str, str | None],
        env: Mapping[str, str],
        order: Order,
    ) -> Merged:
        """Merge another machine's work into the client's checkout, or else the project's."""
        git = await self._run(
            places[0], "read", lambda: parcels.checkout_for(host, work, places, env)
        )

        def merge() -> Merged:
            with self._landing(folder_for(self._stores, git.folder), git.env) as begun:
                merged = parcels.land(self._stores, git, host, work, order, begun)
            if git.folder == repository_of(places[0]):
                return merged
            return replace(merged, branch=f"{merged.branch} of {readable(git.folder)}")

        return await self._run(git.folder, "change", merge)

    async def open_pull_request(
        self, site: Site, pushed: Pushed, pull: PullRequest, checked: str
    ) -> PullRequest:
        assert site.worktree
        top, route, message = home_of(site.worktree), pushed.route, pushed.message
        work = partial(pull_requests.open_for, top, site.env, route, pull, message, checked)
        return await asyncio.get_running_loop().run_in_executor(self._network, work)

    async def read_pull_request(
        self, pull: PullRequest, env: Mapping[str, str], with_logs: bool
    ) -> Feedback:
        work = partial(pull_requests.read, pull, env, with_logs)
        return await asyncio.get_running_loop().run_in_executor(self._network, work)

    # Upkeep

    async def recover(self, env: Mapping[str, str]) -> None:
        """Finish or take back each merge or undo that a crash cut short."""
        for folder in sorted(self._landings.glob("*")):
            settle = partial(landing.settle_abandoned, folder, env)
            await self._queue.run(self._stores / folder.name, "change", settle)

    async def forget(self, session: str) -> int:
        """Drop a session's history. Returns the bytes freed; `sweep` frees the rest."""

        def drop() -> int:
            folders = list(self._stores.glob(f"*/sessions/{session}"))
            size = sum(map(upkeep.size_of, folders))
            for folder in folders:
                (folder.parent.parent / "unswept").touch()
                shutil.rmtree(folder, ignore_errors=True)
            return size

        return await self._queue.run(self._stores, "read", drop)

    async def sweep(self, env: Mapping[str, str], everywhere: bool = False) -> int:
        """Free what deleted sessions left in each store that is not in use. Returns the bytes."""
        freed = 0
        for folder in sorted(self._stores.glob("*")):
            is_due = (
                everywhere or (folder / "unswept").exists() or not any(folder.glob("sessions/*"))
            )
            if is_due and self._queue.is_idle(folder):
                with suppress(GitError):
                    freed += await self._queue.run(
                        folder, "sweep", partial(upkeep.sweep, folder, env)
                    )
                    (folder / "unswept").unlink(missing_ok=True)
        return freed

    def _merge(self, site: Site, order: Order, scratch: Path) -> Merge:
        assert site.worktree
        repository = require_repository(site.worktree, site.env)
        return Merge(self._stores, repository, site.worktree, site.session, scratch, order)

    async def _with_merge(self, site: Site, order: Order, work: Callable[[Merge], T]) -> T:
        """For work that leaves the user's checkout alone."""
        assert site.worktree

        def run() -> T:
            with tempfile.TemporaryDirectory() as scratch:
                return work(self._merge(site, order, Path(scratch)))

        return await self._run(home_of(site.worktree), "read", run)

    def _landing(
        self, store: Path, env: Mapping[str, str]
    ) -> AbstractContextManager[landing.Landing]:
        landing.settle_abandoned(self._landings / store.name, env)
        return landing.begin(self._landings / store.name)

    async def _run(self, top: str, lane: Lane, work: Callable[[], T]) -> T:
        return await self._queue.run(folder_for(self._stores, top), lane, work)

    async def _at(
        self, site: Site, lane: Lane, work: Callable[[Store, History], T], top: str = ""
    ) -> T:
        top = top or site.top

        def run() -> T:
            seconds = CHECKPOINT_SECONDS if lane == "checkpoint" else _READ_SECONDS
            store = Store.open(self._stores, Git.at(top, site.env, seconds))
            return work(store, History(store.folder, site.session))

        return await self._run(top, lane, run)

    async def _checkpoint(self, site: Site, work: Callable[[Store, History], T]) -> T:
        top = site.top
        timeouts = self._timeouts.get(top, [])
        if len(timeouts) >= _SLOW_IN_A_ROW and time.monotonic() - timeouts[-1] < _REST_SECONDS:
            raise GitError(f"git keeps taking over {CHECKPOINT_SECONDS:g} s in {top}.")
        try:
            result = await self._at(site, "checkpoint", work)
        except GitTimeoutError:
            self._timeouts[top] = [*timeouts[-_SLOW_IN_A_ROW:], time.monotonic()]
            raise
        self._timeouts.pop(top, None)
        return result
