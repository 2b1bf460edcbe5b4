"""Start each session whose prompt is due as soon as it may, and close a task that has finished."""

import asyncio
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.config.settings import Config
from cockpit_core.engine import clock
from cockpit_core.engine.bus import Tick
from cockpit_core.engine.commands import opening, tasks
from cockpit_core.engine.commands.opening import is_working
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.ownership import OPERATOR
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.hosts import LOCAL, OfferTask
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.model.tasks import Task

PARALLEL = 4  # tasks at once, where neither their queue nor `limits.working` says

_LOOK_SECONDS = 1.0  # a time comes, and the config changes, with no event
_NO_ENVIRONMENT = "the engine has restarted. Run any `cockpit` command where its agent is on PATH."


class Queue:
    def __init__(self, parts: Parts) -> None:
        self.handlers = {OfferTask: self._take}
        self._parts = parts
        self._changed = asyncio.Event()
        self._taking = asyncio.Lock()
        parts.bus.subscribe(events.Changed, self._on_changed)
        parts.bus.subscribe(Tick, self._close_if_finished)

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        if self._parts.registry.unattended and session.turn is None:
            self._changed.set()

    def _close_if_finished(self, session: Session, _: Tick) -> None:
        """Not before the moment in which the agent may still add to its reply."""
        at_rest = session.state is State.IDLE and not (session.is_busy or session.deleting)
        ended = session.turns.last and not session.turns.late_text_window()
        if session.record.task and at_rest and ended:
            self._parts.runners.of(session).close("finished")

    async def run(self) -> None:
        parts = self._parts
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS if parts.registry.unattended else None):
                    await self._changed.wait()
            self._changed.clear()
            if not (parts.runners.stopping or parts.journal.problem):
                with suppress(CockpitError):  # the config has never been good
                    self._start_all(parts.config.current())
            await asyncio.sleep(0.02)

    def _start_all(self, config: Config) -> None:
        registry, now = self._parts.registry, clock.now()
        working = [each for each in registry.active.values() if is_working(each)]
        in_lane = Counter(map(_lane, working))
        room = config.max_sessions - len(registry.open)
        free = (config.max_working or config.max_sessions) - len(working)
        over_budget = self._parts.allowances.today()
        due = [
            (each.record.due.waiting, each)
            for each in registry.unattended.values()
            if each.record.due
        ]
        for waiting, session in sorted(
            due, key=lambda pair: (pair[0].why == "queue", pair[0].place)
        ):
            if session.is_open or session.deleting or waiting.until > now:
                continue
            task = session.record.task
            is_for_us = not (task and (task.offered_to or (task.hosts and LOCAL not in task.hosts)))
            most = (task and task.parallel) or config.max_working or PARALLEL
            has_turn = task is None or (free > 0 and in_lane[_lane(session)] < most)
            obstacle = over_budget if is_for_us else _hosts_gone(task, config)
            if is_for_us and not obstacle and has_turn and room > 0:
                obstacle = self._start(session)
            if session.is_open:
                room, free = room - 1, free - 1
                in_lane[_lane(session)] += 1
            elif (stands := session.record.due) and obstacle != waiting.obstacle:
                with self._parts.runners.change(session):
                    session.rounds.set_due(
                        replace(stands, waiting=replace(waiting, obstacle=obstacle))
                    )

    async def _take(self, peer: Peer, offer: OfferTask) -> SessionSummary | None:
        async with self._taking:  # a repeated offer must find what the first has made
            return await self._take_alone(peer, offer)

    async def _take_alone(self, peer: Peer, offer: OfferTask) -> SessionSummary | None:
        parts, wanted = self._parts, offer.opening
        taken = parts.registry.all_where(lambda it: bool(it.task and it.task.alias == offer.alias))
        if offer.again and (session := next(taken, None)):
            return parts.summaries.of(session, peer)
        if wanted.text and not self._has_room(offer):
            return None
        (subagent,), base = await tasks.check_queue(parts, peer, wanted, (wanted.subagent,))
        if not (wanted.text and self._has_room(offer)):
            return None
        session = opening.add(parts, peer, subagent, replace(wanted, base=base), approves=True)
        others = (each.record.task for each in parts.registry.active.values())
        queue = next((t.queue for t in others if t and t.source == offer.source), session.key)
        task = Task(queue=queue, parallel=offer.parallel, worktree=True)
        task = replace(task, source=offer.source, alias=offer.alias)
        opening.make_wait(parts, peer, session, task, wanted)
        await parts.tasks.finish(tasks.store(parts, [session]))
        return parts.summaries.of(session, peer)

    def _has_room(self, offer: OfferTask) -> bool:
        """Whether it would start at once, after those that wait here and can."""
        parts, config = self._parts, self._parts.config.current()
        ahead = [each for each in parts.registry.active.values() if _takes_room(each)]
        in_lane = [
            task
            for each in ahead
            if (task := each.record.task)
            and (task.source == offer.source if offer.parallel else not task.parallel)
        ]
        unopened = sum(not each.is_open for each in ahead)
        return (
            not (parts.allowances.today() or parts.runners.stopping)
            and len(parts.registry.open) + unopened < config.max_sessions
            and len(ahead) < (config.max_working or config.max_sessions)
            and len(in_lane) < (offer.parallel or config.max_working or PARALLEL)
        )

    def _start(self, session: Session) -> str:
        """Returns what is in the way. A task waits for a config to be mended, and is not lost."""
        parts, record = self._parts, session.record
        if (client := parts.environments.of(session)) is None:
            return _NO_ENVIRONMENT
        try:
            subagent = parts.subagents.resolve(client.env, record.subagent, record.adapter)
        except CockpitError as error:
            return error.message
        owner = session.ownership.last_owner or ("" if record.caller else OPERATOR)
        worktree = bool(record.task and record.task.worktree and not record.worktree)
        parts.runners.of(session).start(client, subagent, owner, None, worktree)
        return ""


def _hosts_gone(task: Task | None, config: Config) -> str:
    wanted = () if task is None else (task.offered_to,) if task.offered_to else task.hosts
    if any(name in config.hosts for name in wanted):
        return ""
    return f"the config no longer has {' or '.join(wanted)}. Add that host again, or cancel this."


def _takes_room(session: Session) -> bool:
    """One that waits for a usage limit counts, since the next task would meet that limit too."""
    due = session.record.due
    return is_working(session) or bool(due and not due.waiting.obstacle)


def _lane(session: Session) -> int | None:
    """Tasks that were given no `parallel` share one, so that two queues take no more than one."""
    task = session.record.task
    return None if task is None else task.queue if task.parallel else 0
