"""Perform one session's effects, and own its agent and its tasks. It commits before it sends."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.agents.port import Agent, Brief, Ending
from cockpit_core.config.settings import Config, Subagent
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine import clock
from cockpit_core.engine.answers import Answers
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.changes import Changes
from cockpit_core.engine.continuing import Continuing
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.images import Images
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.launch import Launch
from cockpit_core.engine.launches import AgentFactory, Launches, decline
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.sandboxes import Sandboxes
from cockpit_core.engine.session import events, pauses
from cockpit_core.engine.session.requests import Pending
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Turn
from cockpit_core.engine.set_up import SetUp, with_port
from cockpit_core.engine.subagents import Subagents, check_directory
from cockpit_core.engine.tasks import Tasks, ended
from cockpit_core.engine.worktrees import Worktrees, is_gone
from cockpit_core.model.conversations import is_clear
from cockpit_core.model.errors import AgentTimeoutError, CockpitError, Code, Failure
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Decision
from cockpit_core.model.sessions import Role, State
from cockpit_core.model.tasks import MOST_STARTS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Services:
    """What every runner works with."""

    bus: Bus
    tasks: Tasks
    config: ConfigSource
    journal: Journal
    keeper: KeeperLink
    registry: Registry
    launches: Launches
    subagents: Subagents
    sandboxes: Sandboxes
    worktrees: Worktrees
    set_up: SetUp
    changes: Changes
    continuing: Continuing
    images: Images


@dataclass
class UnderWay:
    """The effects that have not reached their end, which a next engine must perform."""

    prompt: events.RunTurn | None = None
    answers: dict[str, tuple[Json, Decision]] = field(default_factory=dict)  # by request's item
    ended: dict[int, Turn] = field(default_factory=dict)  # whose changed files are not known yet


class Runner:
    def __init__(self, session: Session, services: Services) -> None:
        self.session = session
        self.launch: Launch | None = None
        self.starting: asyncio.Task[None] | None = None
        self.started_by: Peer | None = None  # while it starts
        self.lease = asyncio.Lock()  # on its directory, for a turn or whatever else changes files
        self.under_way = UnderWay()
        self.answers = Answers(services.journal, services.tasks, self.under_way.answers)
        self._services = services
        self._stopping: asyncio.Task[None] | None = None
        self._running: dict[int, tuple[Turn, asyncio.Task[None], asyncio.Event]] = {}  # by turn
        self._finishing: asyncio.Task[None] | None = None  # the last turn's end, until stored
        self._is_at_rest = True  # nothing that a turn started can be writing
        self._moved = False  # its directory was removed, or a file that its sandbox guards

    @property
    def agent(self) -> Agent | None:
        return self.launch.agent if self.launch else None

    @property
    def _gate(self) -> Gate:
        """Not kept, or the two would hold each other, and a closed session with them."""
        return Gate(self.session, self._services.bus, self._perform)

    def change(self) -> Gate:
        return self._gate

    async def finished(self) -> None:
        """Wait until the last turn's end is on the disk, with its changed files."""
        await ended(self._finishing)

    async def stopped(self) -> None:
        """Wait until no earlier agent of this session runs, so that it never has two."""
        await ended(self._stopping)
        if self.session.id:
            await self._services.launches.swept()

    # Starting and closing

    def start(
        self, client: Peer, subagent: Subagent, owner: str, token: str | None, worktree: bool
    ) -> None:
        """Launch an agent with this client's environment, perhaps in a new worktree."""
        with self._gate as session:
            session.begin_opening(subagent, owner, token)
            self._begin_start(client, worktree)

    def restart_if_outdated(self) -> None:
        """Between turns, replace an agent that was launched for other circumstances."""
        session, owner = self.session, self.session.ownership.owner
        if session.state is not State.IDLE or self.launch is None or not owner:
            return
        brief = self.launch.brief
        is_stale = is_gone(session) or self._moved or not session.record.native_id
        if self._services.subagents.is_outdated(session, brief) or is_stale:
            self.close("idle", keep_queue=True)
            self.start(_client_of(brief), session.settings.subagent, owner, None, worktree=False)

    async def look_for_gaps(self) -> None:
        """A sandbox hides the denied files that it finds at its start, so it may need another."""
        if (agent := self.agent) and self.session.record.sandbox and not self.starting:
            with suppress(CockpitError):
                self._moved |= await agent.has_gaps() | await self._accept_settings(self.launch)

    async def _accept_settings(self, launch: Launch | None) -> bool:
        if launch is None or not self._is_at_rest or self.lease.locked():
            return False
        return await self._services.sandboxes.accept_settings(self.session, launch.brief.client_env)

    async def restore_worktree(self, env: Mapping[str, str]) -> None:
        """Make the session's worktree again from its branch, if someone has removed it."""
        if await self._services.worktrees.restore(self.session, env):
            self._moved = True
            with self._gate as session:
                session.place.set_cleared(False)
                session.place.set_set_up("due")

    def close(
        self,
        reason: str,
        failure: Failure | None = None,
        env: Mapping[str, str] | None = None,
        keep_queue: bool = False,
    ) -> asyncio.Task[None]:
        """Close the session now. The task ends when its processes have, and that is stored."""
        starting, self.starting = self.starting, None
        if starting:
            starting.cancel()
        if launch := self.launch:
            launch.retire()
        with self._services.bus.held():
            with self._gate as session:
                session.close(reason, failure, keep_queue)
            self.launch = None
            before = (starting, self._stopping, self._finishing)
            self._stopping = stop = self._services.tasks.spawn(self._stop(launch, before, env))
        return stop

    def _begin_start(self, client: Peer, worktree: bool) -> None:
        self.started_by = client
        self.starting = self._services.tasks.spawn(self._start(client, worktree))

    async def _start(self, client: Peer, worktree: bool) -> None:
        services, session = self._services, self.session
        try:
            if self.launch is None:  # else an earlier engine has come that far
                await self.stopped()
                if worktree:
                    await services.worktrees.make(self._gate, client.env)
                else:
                    await self.restore_worktree(client.env)
                check_directory(session.record.cwd)
                await services.set_up.prepare(self._gate, client.env)
                await self._launch(replace(client, env=with_port(client.env, session.record)))
            with self._gate:
                session.set_reuse_failed(None)
            await services.journal.commit()
            if session.record.worktree:  # perhaps of an earlier try
                services.worktrees.drop_note(session)
            await services.set_up.run(self._gate, client.env)
            if session.record.error:  # it exited between two of our calls
                raise session.record.error.error()
        except Exception as error:
            if isinstance(error, CockpitError):
                cause = error
            else:
                logger.exception("Session %s did not start", session.name)
                cause = CockpitError(Code.INTERNAL_ERROR, f"{error!r}. See `cockpit engine log`.")
            self.starting = None
            await ended(self._close_unstarted(cause, client.env))
            raise cause from None
        self.starting = self.started_by = None
        with self._gate:
            session.opened()

    def _close_unstarted(self, cause: CockpitError, env: Mapping[str, str]) -> asyncio.Task[None]:
        """A prompt that is due goes back to waiting if its agent was only too slow."""
        session, failure = self.session, cause.failure
        if isinstance(cause, AgentTimeoutError) and session.id and (due := session.record.due):
            seconds = session.settings.subagent.start_timeout
            if again := pauses.after_missed_start(due, seconds, clock.now()):
                with self._gate:
                    session.rounds.set_due(again)
                    title = "The agent took too long to start, and will be tried again"
                    session.notice("warning", title, description=cause.message)
                return self.close("waiting", env=env, keep_queue=True)
            failure = Failure(cause.code, f"It was tried {MOST_STARTS} times. {cause.message}")
        if session.id and failure.code is not Code.INTERNAL_ERROR:
            with self._gate:
                session.set_reuse_failed({"at": clock.iso(clock.now()), "code": str(failure.code)})
        return self.close("failed", failure, env)

    async def settle_confinement(self, client: Peer) -> None:
        """Before its agent starts: whether its project is trusted, and which sandbox it gets."""
        services = self._services
        subagents, session = services.subagents, self.session
        await services.sandboxes.tidy(self._gate, client.env)
        plain = subagents.brief(client, session.settings.subagent, session.record.cwd)
        standing = await subagents.standing(plain)
        with self._gate:
            session.settings.set_standing(standing)
            subagents.refresh(session)
        confinement = await services.sandboxes.choose(self._gate, client.env)
        if confinement and confinement.branch and not confinement.read_only:
            assert session.record.worktree
            await services.worktrees.pack_history(session.record.worktree, client.env)

    async def _launch(self, client: Peer) -> None:
        services = self._services
        create = await services.launches.agent_factory()
        await self.settle_confinement(client)
        launch_id = await services.launches.register()
        brief = services.subagents.brief_session(client, self.session, launch_id)
        keeper = services.keeper if services.keeper.is_attached else None
        launch = self.new_launch(replace(brief, keeper=keeper), create)
        await launch.start(services.continuing, services.registry.unused_id)

    def new_launch(self, brief: Brief, create: AgentFactory) -> Launch:
        services, longest_line = self._services, Config().log_message_bytes
        with suppress(CockpitError):  # a config with a fault must not end an agent that we resume
            longest_line = services.config.current().log_message_bytes
        on_exit = partial(self.close, "exited")
        self.launch = Launch(brief, create, self._gate, services.journal, longest_line, on_exit)
        self._moved = False
        return self.launch

    def carry_on(self, left: UnderWay, audit: list[Decision]) -> None:
        """Perform what the last engine left undone. `audit` has the session's latest decisions."""
        session = self.session
        for turn in left.ended.values():
            self._begin_turn(turn, events.RunTurn(turn.id))
            self._perform(events.FinishTurn(turn.id))
        if session.turn:
            self._begin_turn(session.turn, left.prompt or events.RunTurn(session.turn.id))
        for item_id, (content, decision) in left.answers.items():
            if (pending := session.requests.unanswered.get(item_id)) and pending.answer:
                self._begin_answer(pending, content, decision, recorded=decision in audit)
        with self._gate:
            if session.phase == "opening" and self.launch:
                self._begin_start(_client_of(self.launch.brief), worktree=False)
        self._advance()

    async def _stop(
        self,
        launch: Launch | None,
        before: tuple[asyncio.Task[None] | None, ...],
        env: Mapping[str, str] | None,
    ) -> None:
        services, session = self._services, self.session
        if launch:
            await self._accept_settings(launch)
            await services.launches.stop(launch.agent, launch.brief.launch_id)
        await ended(*before)
        if launch:
            await services.sandboxes.tidy(self._gate, launch.brief.client_env)
        if not session.id:  # it never opened, so nothing of it is kept
            with self._gate:
                session.remove()
            await services.worktrees.discard(session, env or {})
        await services.journal.try_commit()

    # Effects

    def _perform(self, effect: events.Effect) -> None:
        spawn, session, agent = self._services.tasks.spawn, self.session, self.agent
        match effect:
            case events.RunTurn(turn_id) if session.turn and session.turn.id == turn_id:
                self._begin_turn(session.turn, effect)
            case events.FinishTurn(turn_id):
                self.under_way.prompt = None
                if running := self._running.get(turn_id):
                    self.under_way.ended[turn_id] = running[0]
                self._finishing = spawn(self._finish_turn(turn_id, self._finishing))
            case events.CancelTurn() if agent:
                agent.cancel()
            case events.Advance():
                self._advance()
            case events.SendAnswer(item_id) if pending := session.requests.unanswered.get(item_id):
                assert pending.answer is not None
                decision = session.requests.decision(pending, pending.answer)
                self._begin_answer(pending, effect.content, decision, recorded=False)
            case events.Decline(ask) if agent:
                decline(agent, ask)

    def _begin_turn(self, turn: Turn, effect: events.RunTurn) -> None:
        self.under_way.prompt, over = None if effect.text is None else effect, asyncio.Event()
        task = self._services.tasks.spawn(self._run_turn(turn, effect, over))
        self._running[turn.id] = turn, task, over

    def _begin_answer(
        self, pending: Pending, content: Json, decision: Decision, *, recorded: bool
    ) -> None:
        self.answers.send(self._gate, lambda: self.launch, pending, content, decision, recorded)

    def _advance(self) -> None:
        session = self.session
        was_cleared = not session.record.native_id
        if (session.is_busy or was_cleared) and session.turns.last:  # a new agent has had no turn
            self.restart_if_outdated()
        if session.state is State.IDLE and session.record.due and not session.deleting:
            with self._gate:
                session.start_due()
        elif session.state is State.IDLE and session.turns.queue:
            with self._gate:
                session.start_turn(session.turns.queue[0])
        elif session.state is State.IDLE and session.ownership.close_after_turn:
            self.close("closed")

    async def _run_turn(self, turn: Turn, effect: events.RunTurn, over: asyncio.Event) -> None:
        """Hold the lease from before the prompt is sent until the turn's changes are known."""
        changes, session = self._services.changes, self.session
        env = self.launch.brief.client_env if self.launch else {}
        await self.answers.own_answered(session)
        async with self.lease:
            self._is_at_rest = False
            await changes.before_turn(self._gate, turn, env)
            await self._services.sandboxes.find_unhidden(self._gate, env)
            if effect.text is not None:
                await self._send_prompt(turn, effect.text, effect)
            await over.wait()
            is_at_rest = bool(
                session.record.sandbox and self.agent and await self.agent.is_at_rest()
            )
            await self._services.sandboxes.tidy(self._gate, env)
            await self.look_for_gaps()
            self._is_at_rest = is_at_rest and session.turn is None
            if changed := await changes.after_turn(session, turn):
                with self._gate:
                    session.turns.set_changed_files(turn.id, changed)

    async def _send_prompt(self, turn: Turn, text: str, effect: events.RunTurn) -> None:
        session = self.session
        with self._gate:
            if session.turn is turn and is_clear(text):
                session.clear()
                return
        try:
            if self.agent:
                self.agent.check_prompt(text)
            images = await self._services.images.for_agent(self._gate, effect.images)
            with self._gate:
                if session.turn is turn:
                    session.turns.set_prompted(True)
            await self._services.journal.commit()
        except CockpitError as error:
            failure = Failure(error.code, f"The prompt was not sent. {error.message}")
            with self._gate:
                session.turns.prompt_uncommitted(turn, failure)
                if session.turn is turn:
                    session.end_turn(Ending(error=failure))
            return
        if session.turn is turn and (agent := self.agent):
            with self._gate:
                self.under_way.prompt = None
                session.turns.prompt_sent(turn)
                text = session.turns.with_notes(text)
            agent.prompt(text, effect.goal, images)

    async def _finish_turn(self, turn_id: int, earlier: asyncio.Task[None] | None) -> None:
        task = None
        if running := self._running.pop(turn_id, None):
            turn, task, over = running
            over.set()
            if not turn.sent and turn.origin != "agent":  # it changed nothing, so git need not say
                task.cancel()
        await ended(earlier, task)
        with self._gate:  # so that the next engine does not finish it again
            self.under_way.ended.pop(turn_id, None)
            self._services.changes.forget(turn_id)
        await self._services.journal.try_commit()


def _client_of(brief: Brief) -> Peer:
    return Peer(Role.SCRIPT, "restart", dict(brief.client_env), brief.client_cwd)
