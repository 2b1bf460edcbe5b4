"""Queue tasks for several hosts. They wait here, and each goes to the first host that has room."""

import asyncio
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.engine.commands import deletion, opening, tasks
from cockpit_core.engine.hosts import placing
from cockpit_core.engine.hosts.fleet import Fleet
from cockpit_core.engine.hosts.link import HostAwayError, Link
from cockpit_core.engine.hosts.waiting import Waiting
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.waking import Signal
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.feed import Changes
from cockpit_core.model.hosts import LOCAL, OfferTask
from cockpit_core.model.sessions import Role, SessionSummary

_LOOK_SECONDS = 5.0  # a host's config or budget makes room with no event
_AFTER_REFUSAL = 30.0


class Feeder:
    """A task names the host that it is offered to before the offer goes out, and is offered to no
    other until that one has answered. So it runs once, whatever breaks.
    """

    def __init__(self, fleet: Fleet, waiting: Waiting) -> None:
        self._fleet, self._parts, self._waiting = fleet, fleet.parts, waiting
        self._feeding: set[Link] = set()
        self._refusals: dict[tuple[str, str], tuple[float, str]] = {}  # by host and queue
        self._changed = Signal()
        self._parts.mirrors.listeners.append(self._on_changes)
        self._parts.problem_sources.append(self._problems)
        self._parts.tasks.keep_running(self._run())

    async def queue(self, peer: Peer, command: commands.Queue, call: str) -> list[SessionSummary]:
        fleet = self._fleet
        named, template = placing.hosts_named(fleet, command.opening)
        cwd, chosen = opening.directory(peer, template.cwd), named
        if not (named or command.rivals):
            chosen = (LOCAL, *(link.host.name for link in fleet if link.host.there(cwd)))
        if len(chosen) <= 1:
            link = fleet.named(chosen[0] if chosen else "")
            rivals = tuple(
                each.removeprefix(f"{link and link.host.name}:") for each in command.rivals
            )
            command = replace(command, opening=placing.placed(link, peer, template), rivals=rivals)
            try:
                return await fleet.on(link, peer, command, call)
            except CockpitError as error:
                raise placing.with_advice(error, link, peer, template.cwd) from None
        if command.rivals:
            message = "A race runs on one host, where its results can be compared. Name only one."
            raise CockpitError(Code.INVALID_OPTION, message)
        base = await self._parts.workspace.check_start(cwd, peer.env, template.base)
        template = replace(template, cwd=cwd, base=base)
        able = await self._able(peer, template, chosen, call, must=bool(named))
        command = replace(command, opening=replace(template, host=" ".join(able)))
        made = await fleet.on(None, peer, command, call)
        self._changed.set()
        return made

    async def settle(self, peer: Peer, name: str, *, forced: bool) -> str:
        """Ahead of an act on a task, wait until it is known where that is. Returns its name."""
        parts, links = self._parts, self._fleet.links
        if not any(map(_offered_to, parts.registry.unattended.values())):
            return name
        try:
            session = parts.registry.find(peer, name)
        except CockpitError:
            return name
        while (link := links.get(_offered_to(session))) and session.id not in self._fleet.moved:
            if forced and not link.answers:
                break
            if not link.answers or self._is_refused(link.host.name, session):
                raise HostAwayError(
                    f"Nothing was done, since {link.host.name} may have taken this task and has "
                    "not said. Try again once it is back. `cockpit delete --force` drops it here."
                )
            await asyncio.sleep(0.02)
        return session.id or name

    async def _able(
        self, peer: Peer, template: commands.Open, chosen: tuple[str, ...], call: str, must: bool
    ) -> list[str]:
        """Those that could take such tasks, and those that are away and may do so later."""

        async def objection(link: Link | None) -> CockpitError | None:
            offer = OfferTask(placing.placed(link, peer, template))
            try:
                if link is None:
                    await tasks.check_queue(self._parts, peer, template, (template.subagent,))
                else:
                    await link.call(peer, offer, f"{call}.1", patient=must)
            except HostAwayError:
                peer.warn(f"{link and link.problem} It takes tasks once it is back.")
            except CockpitError as error:
                return placing.with_advice(error, link, peer, template.cwd)
            return None

        found = await asyncio.gather(*(objection(self._fleet.named(name)) for name in chosen))
        objections = {name: error for name, error in zip(chosen, found, strict=True) if error}
        if objections and (must or len(objections) == len(chosen)):
            raise next(iter(objections.values()))
        for name, error in objections.items():
            peer.warn(f"No task goes to {name}. {error.message}")
        return [name for name in chosen if name not in objections]

    async def _run(self) -> None:
        while True:
            waiting = list(self._waiting_for(None))
            for link in self._fleet if waiting else ():
                if link.answers and link not in self._feeding:
                    self._feeding.add(link)
                    self._parts.tasks.keep_running(self._feed(link))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.next(), _LOOK_SECONDS if waiting else None)

    def _waiting_for(self, host: str | None) -> Iterator[Session]:
        for session in list(self._parts.registry.unattended.values()):
            record, task = session.record, session.record.task
            is_fresh = not (record.turn_count or record.worktree or session.is_open)
            if not (task and task.hosts and record.due and is_fresh) or session.deleting:
                continue
            if host is None or (host in task.hosts and task.offered_to in ("", host)):
                yield session

    async def _feed(self, link: Link) -> None:
        name, full = link.host.name, set[str]()

        def order(session: Session) -> tuple[bool, float]:
            task, due = session.record.task, session.record.due
            return not (task and task.offered_to), due.waiting.place if due else 0

        def may_go(session: Session) -> bool:
            source = session.record.task.source if session.record.task else ""
            return source not in full and not self._is_refused(name, session)

        try:
            with suppress(CockpitError):  # the host has gone away, or the disk takes nothing
                while session := min(
                    filter(may_go, self._waiting_for(name)), key=order, default=None
                ):
                    assert session.record.task
                    source = session.record.task.source
                    if not await self._offer(link, session):
                        full.add(source)
        finally:
            self._feeding.discard(link)

    async def _offer(self, link: Link, session: Session) -> bool:
        parts, record, name = self._parts, session.record, link.host.name
        task, due = record.task, record.due
        assert task and due
        images = [await parts.images.again(session, each) for each in due.images]
        if images and session not in self._waiting_for(name):  # it has started meanwhile
            return True
        peer = Peer(Role(due.origin), due.by, id=record.caller or uuid.uuid4().hex)
        chosen = {option: str(value) for option, value in record.settings.items()}
        wanted = commands.Open(
            record.subagent,
            record.cwd,
            text=due.text,
            title=record.title,
            model=chosen.get("model"),
            reasoning_effort=chosen.get("reasoning_effort"),
            mode=chosen.get("mode"),
            base=record.base,
            terms=record.terms,
            bring=record.brings,
            folders=record.folders,
            images=tuple(images),
        )
        wanted = placing.placed(link, peer, wanted)
        offer = OfferTask(wanted, session.id, task.source, task.parallel, bool(task.offered_to))
        self._note_offer(session, name)
        await parts.journal.commit()
        try:
            taken = await link.call(peer, offer, uuid.uuid4().hex)
            self._refusals.pop((name, task.source), None)
        except HostAwayError as error:
            if not (error.in_doubt or offer.again):
                self._note_offer(session, "")
            raise
        except CockpitError as error:
            taken = None
            self._refusals[name, task.source] = time.time() + _AFTER_REFUSAL, error.message
            if error.code is Code.INTERNAL_ERROR:  # as when its engine dies: it may have the task
                raise
        if taken is None:
            self._note_offer(session, "")
            return False
        if record.due is None:  # someone has cancelled it meanwhile
            await self._fleet.on(link, peer, commands.Cancel(taken.id), uuid.uuid4().hex)
            return True
        self._fleet.moved |= dict.fromkeys((session.id, f"#{session.key}"), taken.id)
        self._waiting.work_began(name)
        for prompt in list(session.turns.queue):  # written while the offer was on its way
            images = [await parts.images.again(session, each) for each in prompt.images]
            later = commands.Prompt(taken.id, prompt.text, wait=False, images=tuple(images))
            await self._fleet.on(
                link, Peer(Role(prompt.origin), prompt.by), later, uuid.uuid4().hex
            )
            with parts.runners.change(session):
                session.turns.take_back(prompt)
        await parts.tasks.finish(deletion.drop_moved(parts, peer, session))
        return True

    def _is_refused(self, host: str, session: Session) -> bool:
        source = session.record.task.source if session.record.task else ""
        return self._refusals.get((host, source), (0,))[0] > time.time()

    def _note_offer(self, session: Session, host: str) -> None:
        if session.record.task and not session.removed:
            with self._parts.runners.change(session):
                session.rounds.make_task(replace(session.record.task, offered_to=host))

    def _on_changes(self, changes: Changes, before: dict[int, SessionSummary]) -> None:
        was = (before.get(row.key) for row in changes.sessions)
        pairs = zip(was, changes.sessions, strict=True)
        if changes.reset or any(old and old.state != new.state for old, new in pairs):
            self._changed.set()

    def _problems(self) -> list[str]:
        if not self._refusals:
            return []
        queues = {each.record.task.source for each in self._waiting_for(None) if each.record.task}
        self._refusals = {key: why for key, why in self._refusals.items() if key[1] in queues}
        return [f"{host} takes no task. {why}" for (host, _), (_, why) in self._refusals.items()]


def _offered_to(session: Session) -> str:
    return session.record.task.offered_to if session.record.task and session.record.due else ""
