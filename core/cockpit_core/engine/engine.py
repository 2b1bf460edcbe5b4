"""The engine: its collaborators, and the one table that takes a command to its handler."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cockpit_core.agents import catalog
from cockpit_core.agents.port import Agent, Brief, Listener
from cockpit_core.config.settings import Config
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine import summary
from cockpit_core.engine.clock import Counters
from cockpit_core.engine.closing import Closing
from cockpit_core.engine.deciding import Deciding
from cockpit_core.engine.deleting import Deleting
from cockpit_core.engine.directory import Directory
from cockpit_core.engine.edits import Edits
from cockpit_core.engine.endings import Endings
from cockpit_core.engine.feed import Feeds
from cockpit_core.engine.isolating import Isolating
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.launches import Launches
from cockpit_core.engine.opening import Opening
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.reading import Reading
from cockpit_core.engine.recovery import Recovery
from cockpit_core.engine.replies import Replies
from cockpit_core.engine.requests import Requests
from cockpit_core.engine.ruling import Ruling
from cockpit_core.engine.searching import Searching
from cockpit_core.engine.session import Session
from cockpit_core.engine.settings import Settings
from cockpit_core.engine.starting import Starting
from cockpit_core.engine.subagents import Subagents
from cockpit_core.engine.teamwork import Teamwork
from cockpit_core.engine.timers import Timers
from cockpit_core.engine.turns import Turns
from cockpit_core.engine.waiting import Waiting
from cockpit_core.model import commands
from cockpit_core.model.commands import Command
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import Role, SessionSummary
from cockpit_core.store import queries
from cockpit_core.store.database import Store

logger = logging.getLogger(__name__)

R = TypeVar("R")
Handler = Callable[[Peer, Any], Awaitable[Any]]
AgentFactory = Callable[[Brief, Listener], Agent]


class Engine:
    def __init__(self, home: Path, agent_factory: Callable[[], Awaitable[AgentFactory]]) -> None:
        """`agent_factory` is awaited because the ACP library is slow to load."""
        self.home = home
        self.agent_factory = agent_factory
        self.server_id = str(uuid.uuid4())
        self.stopping = False
        self.store = Store(home)
        self.counters = Counters(self.store.look_up(queries.counters))
        self.feeds = Feeds(self)
        self.journal = Journal(self.store, self.counters, self.feeds.problems_changed)
        self.launches = Launches(self.journal)
        self.sessions = Directory(home, self.store, self.counters)
        self.subagents = Subagents(self)
        self.settings = Settings(self)
        self.opening = Opening(self)
        self.isolating = Isolating(self)
        self.starting = Starting(self)
        self.closing = Closing(self)
        self.turns = Turns(self)
        self.endings = Endings(self)
        self.waiting = Waiting(self)
        self.requests = Requests(self)
        self.deciding = Deciding(self)
        self.ruling = Ruling(self)
        self.edits = Edits(self)
        self.reading = Reading(self)
        self.replies = Replies(self)
        self.recovery = Recovery(self)
        self.handlers = self._handlers(Deleting(self), Teamwork(self))
        self._config = ConfigSource(home, catalog.ADAPTERS)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._loops: list[asyncio.Task[None]] = []
        self._change: asyncio.Event | None = None

    def _handlers(self, deleting: Deleting, teamwork: Teamwork) -> dict[type[Any], Handler]:
        return {
            commands.Open: self.opening.open,
            commands.Revive: self.starting.revive,
            commands.Close: self.closing.close,
            commands.Delete: deleting.delete,
            commands.Prune: deleting.prune,
            commands.Prompt: self.turns.prompt,
            commands.Unqueue: self.turns.unqueue,
            commands.Cancel: self.turns.cancel,
            commands.Wait: self.waiting.wait,
            commands.SetConfig: self.settings.set_config,
            commands.Approve: self.deciding.decide,
            commands.Allow: self.deciding.decide,
            commands.Reject: self.deciding.decide,
            commands.Answer: self.deciding.decide,
            commands.Rules: self.ruling.rules,
            commands.RevokeRule: self.ruling.revoke,
            commands.CheckRule: self.ruling.check,
            commands.Rename: teamwork.rename,
            commands.Hold: teamwork.hold,
            commands.TakeApprovals: teamwork.take_approvals,
            commands.MarkSeen: teamwork.mark_seen,
            commands.Forward: teamwork.forward,
            commands.Merge: teamwork.merge,
            commands.ChangedFiles: self.edits.changed_files,
            commands.Subagents: self.subagents.listed,
            commands.Adapters: self.subagents.adapters,
            commands.Probe: self.subagents.probe,
            commands.Sessions: self.reading.sessions,
            commands.GetStatus: self.reading.status,
            commands.Output: self.replies.output,
            commands.Snapshot: self.reading.snapshot,
            commands.GetItem: self.reading.item,
            commands.History: self.reading.history,
            commands.ProtocolLog: self.reading.protocol_log,
            commands.Search: Searching(self).search,
            commands.Pending: self.reading.pending,
            commands.Audit: self.reading.audit,
            commands.GetSpending: self.reading.spending,
            commands.Watch: self.feeds.watch,
        }

    async def start(self) -> None:
        await self.recovery.run()
        self._loops = [self.spawn(self.journal.run()), self.spawn(Timers(self).run())]

    async def stop(self) -> None:
        self.stopping = True
        for loop in self._loops:
            loop.cancel()
        for session in list(self.sessions.open.values()):
            self.closing.shut(session, "shutdown")
        with suppress(TimeoutError):
            async with asyncio.timeout(20):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        with suppress(CockpitError):
            await self.journal.commit(final=True)
        self.store.close()

    async def call(self, peer: Peer, command: Command[R]) -> R:
        """Run a command for a client. Cancelling the call ends only the waiting."""
        if self.store.closed:  # clients stay connected for a moment longer
            raise EngineGoneError
        if peer.role is Role.AGENT:
            raise CockpitError(
                Code.RECURSION_DENIED,
                "You are a subagent, and cannot use the cockpit yourself. Do the work, or say in "
                "your reply what you need from whoever delegated it.",
            )
        if peer.role is Role.OBSERVER and not command.reads:
            raise CockpitError(Code.FORBIDDEN, "This view only reads. Run `cockpit` to act.")
        try:
            result: R = await self.handlers[type(command)](peer, command)
        except CockpitError:
            raise
        except Exception as error:
            logger.exception("%s failed", type(command).__name__)
            message = f"{type(error).__name__}: {error}. `cockpit engine log` has the details."
            raise CockpitError(Code.INTERNAL_ERROR, message) from error
        return result

    async def peer_left(self, peer: Peer) -> None:
        self.feeds.by_peer.pop(peer, None)
        if peer.role is Role.CALLER and not self.stopping:
            await self.closing.caller_left(peer)

    def hand_back(self, peer: Peer, result: TurnResult) -> None:
        self.waiting.hand_back(peer, result)

    def activity(self, peer: Peer, session_id: str | None) -> str:
        """A line on what that session, or each of the peer's, is doing."""
        doing = [
            f"{session.record.subagent}: {line}"
            for session in self.sessions.open.values()
            if (session.id == session_id if session_id else session.owner is peer)
            and (line := summary.activity(session))
        ]
        return "; ".join(doing)[:200] or "working"

    def config(self) -> Config:
        config = self._config.current()
        self.journal.log_limit = config.log_messages
        return config

    def problems(self) -> list[str]:
        """What is wrong with the disk or the config now."""
        try:
            config = self.config()
            broken = [each.problem.message for each in config.subagents.values() if each.problem]
            found = [*config.warnings, *dict.fromkeys(broken), self._config.problem]
        except CockpitError as error:
            found = [error.message]
        damage = self.store.damage.message if self.store.damage else None
        self.ruling.saved_rules()
        found = [damage or self.journal.problem, self.ruling.problem, *found[::-1]]
        return [problem for problem in found if problem]

    def summary(self, session: Session, peer: Peer) -> SessionSummary:
        pid = self.sessions.other_server_on(session)
        owner = f"another server (pid {pid})" if pid else session.owner and session.owner.name
        return summary.summarise(session, peer, owner or "", self.edits.conflicts(session))

    def changed(self, session: Session, *, detail: bool = False) -> None:
        """Something about the session has changed: store it, show it, and wake the waiters."""
        if session in self.sessions:
            self.sessions.note(session)
            self.counters.next_rev()
            session.detail_changed |= detail
            self.journal.note(session)
            for feed in self.feeds.by_peer.values():
                feed.session_changed(session.key, detail)
        if change := self._change:
            self._change = None
            change.set()

    def shown_differently(self, session: Session) -> None:
        """Only something that is not stored, and that nobody waits for."""
        for feed in self.feeds.by_peer.values():
            feed.session_changed(session.key, False)

    def streamed(self, session: Session) -> None:
        """Only its transcript has changed."""
        self.journal.note(session)
        for feed in self.feeds.by_peer.values():
            feed.streamed(session.key)

    def remove(self, session: Session) -> None:
        self.sessions.remove(session)
        self.journal.forget(session)
        for feed in self.feeds.by_peer.values():
            feed.session_removed(session.key)
        self.changed(session)

    async def next_change(self) -> None:
        self._change = self._change or asyncio.Event()
        await self._change.wait()

    async def until(self, condition: Callable[[], bool], patience: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not condition():
                    await self.next_change()
        return condition()

    def spawn(self, work: Coroutine[Any, Any, R]) -> asyncio.Task[R]:
        """A task that no client's cancellation reaches, and that `stop` waits for."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, CockpitError):
            logger.error("A task failed", exc_info=error)
