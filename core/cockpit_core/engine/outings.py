"""Lend a session to its vendor's own program, and take it back however that ends."""

import asyncio
import os
import uuid
from contextlib import suppress
from dataclasses import replace

import psutil

from cockpit_core.agents import catalog
from cockpit_core.agents.conversations import is_plain_id
from cockpit_core.agents.login_sync import LoginSync
from cockpit_core.agents.terminal import in_terminal
from cockpit_core.engine import clock
from cockpit_core.engine.changes import FilesRewritten, site_of
from cockpit_core.engine.launches import IgnoringListener
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.set_up import with_port
from cockpit_core.engine.subagents import check_directory
from cockpit_core.engine.tasks import ended
from cockpit_core.model import moving
from cockpit_core.model.conversations import Away
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import State
from cockpit_core.workspace.checkouts import repository_of
from cockpit_core.workspace.records import Activity

_LOOK_SECONDS = 0.5
_ANY_COMMAND = Activity(frozenset(), True, frozenset(), False)


class Outings:
    """The record names the two processes, so any engine can tell when either has ended."""

    def __init__(self, parts: Parts) -> None:
        self.handlers = {moving.MoveOut: self._move_out, moving.MoveBack: self._move_back}
        self._parts = parts
        self._away: dict[int, Session] = {}
        self._clients: dict[int, Peer] = {}  # whoever moved each out
        self._logins: dict[int, LoginSync] = {}
        self._returns: dict[int, asyncio.Task[None]] = {}
        self._some_are_away = asyncio.Event()

    def take_over(self) -> None:
        for session in self._parts.registry.where(lambda r: bool(r.away), closed_reason="away"):
            self._watch(session)

    async def run(self) -> None:
        while await self._some_are_away.wait():
            for session in list(self._away.values()):
                self._return_if_over(session)
            await asyncio.sleep(_LOOK_SECONDS)

    async def settle(self, peer: Peer, name: object) -> None:
        """Ahead of a command, so that it never finds a session away whose program has ended."""
        if self._away and isinstance(name, str):
            with suppress(CockpitError):
                await ended(self._return_if_over(self._parts.registry.find(peer, name)))

    async def _move_out(self, peer: Peer, command: moving.MoveOut) -> moving.TerminalProgram:
        parts = self._parts
        peer.must_be_operator("continue a session in its vendor's own program")
        session = parts.registry.find_to_act(peer, command.session)
        record, runner = session.record, parts.runners.of(session)
        subagent = parts.subagents.resolve(peer.env, record.subagent, record.adapter)
        with runner.change():
            session.end_unprompted_turn()
        _check_may_leave(session)
        away = _away_in(command.pid)
        with parts.bus.held():
            with runner.change():
                session.continuity.move_out(away)
                session.settings.configure(subagent)
            runner.close("away")
        self._watch(session)
        return await parts.tasks.finish(self._prepare(peer, session, away))

    async def _prepare(self, peer: Peer, session: Session, away: Away) -> moving.TerminalProgram:
        parts, record, runner = self._parts, session.record, self._parts.runners.of(session)
        await runner.stopped()
        async with runner.lease:
            if record.away != away:
                raise CockpitError(Code.INVALID_STATE, "Its terminal has gone.")
            try:
                await runner.restore_worktree(peer.env)
                check_directory(record.cwd)
                client = replace(peer, env=with_port(peer.env, record))
                await runner.settle_confinement(client)
                brief = parts.subagents.brief_session(client, session, away.launch_id)
                confined = await in_terminal(brief, IgnoringListener())
                await parts.journal.commit()
            except BaseException:
                await self._release(session, peer.env)
                raise
            title = catalog.ADAPTERS[record.adapter].title
            with runner.change():
                session.continuity.fall_behind(clock.now())
                session.turns.count_outside()
                session.notice("info", f"Continued in {title}")
            if repository_of(record.cwd):
                await parts.workspace.begin_turn(site_of(session, peer.env), record.turn_count)
            self._clients[session.key] = peer
            if confined.logins:
                self._logins[session.key] = LoginSync(confined.logins, record.subagent)
        parts.callers.tell(peer, session, "resume")
        is_confined = record.sandbox and not record.sandbox.only_hides
        note = (
            f"Continuing in {title}{', inside its sandbox' if is_confined else ''}. It asks by its "
            "own settings, not by the cockpit's rules. Quit it to bring the session back."
        )
        command = confined.command
        return moving.TerminalProgram(tuple(command.argv), command.cwd, dict(command.env), note)

    async def _move_back(self, peer: Peer, command: moving.MoveBack) -> None:
        session = self._parts.registry.find_to_act(peer, command.session)
        if session.record.unheard_since is not None or session.is_open:
            await self._parts.runners.ready(peer, session)

    def _watch(self, session: Session) -> None:
        self._away[session.key] = session
        self._some_are_away.set()

    def _return_if_over(self, session: Session) -> asyncio.Task[None] | None:
        away = session.record.away
        if away and session.key not in self._returns and not _lasts(away):
            self._returns[session.key] = self._parts.tasks.spawn(self._return(session, away))
        return self._returns.get(session.key)

    async def _return(self, session: Session, away: Away) -> None:
        """Without an environment to start the agent in, the next revival reads what was said."""
        parts, record = self._parts, session.record
        try:
            async with parts.runners.of(session).lease:
                if record.away != away:
                    return
                client = self._clients.pop(session.key, None)
                env = client.env if client else dict(os.environ)
                await parts.launches.end(away.launch_id)
                if logins := self._logins.pop(session.key, None):
                    await logins.stop()
                await parts.sandboxes.tidy(parts.runners.change(session), env)
                if record.unheard_since is not None and repository_of(record.cwd):
                    with suppress(CockpitError):  # the diff then says what it lacks
                        site = site_of(session, env)
                        await parts.workspace.end_turn(site, record.turn_count, _ANY_COMMAND)
                await self._release(session, env)
        finally:
            del self._returns[session.key]
        parts.bus.publish(session, FilesRewritten())
        if client:  # it may have been killed, and never ask for this
            parts.tasks.spawn(parts.runners.ready(client, session))

    async def _release(self, session: Session, env: dict[str, str]) -> None:
        self._away.pop(session.key, None)
        if not self._away:
            self._some_are_away.clear()
        with self._parts.runners.change(session):
            session.came_back()
        await self._parts.sandboxes.tidy(self._parts.runners.change(session), env)


def _check_may_leave(session: Session) -> None:
    record, vendor = session.record, catalog.ADAPTERS[session.record.adapter]
    if not vendor.resume_arguments:
        message = f"The {vendor.name} adapter knows no program of its own that continues a session."
        raise CockpitError(Code.RESUME_NOT_SUPPORTED, f"{message} Prompt it in the cockpit.")
    check_at_rest(session)
    if not (record.prompted and record.answered):
        message = f"Session {session.id} has no conversation to continue yet. Prompt it first."
        raise CockpitError(Code.INVALID_STATE, message)
    if not is_plain_id(record.native_id):
        message = f"The id that {vendor.title} gave to {session.id} is not fit for a command line."
        raise CockpitError(Code.RESUME_NOT_SUPPORTED, f"{message} Prompt it in the cockpit.")


def check_at_rest(session: Session) -> None:
    """A conversation is moved or copied only between turns."""
    if session.is_busy or session.shell or session.state is State.OPENING:
        message = f"Session {session.id or session.name} is at work. Wait for it, or cancel."
        raise CockpitError(Code.SESSION_BUSY, message)
    if reviewed := session.record.reviewing:
        message = f"Session {session.id} reviews {reviewed}, and stays with it. Prompt it here."
        raise CockpitError(Code.INVALID_STATE, message)


def _away_in(pid: int) -> Away:
    try:
        parent_pid = psutil.Process(pid).ppid()
    except (psutil.Error, ValueError, OverflowError):
        message = f"The engine cannot see process {pid}. Run this on the machine where it runs."
        raise CockpitError(Code.INVALID_STATE, message) from None
    return Away(f"terminal-{uuid.uuid4().hex}", pid, parent_pid)


def _lasts(away: Away) -> bool:
    """A program whose face has died has a new parent, and no terminal to go on with."""
    with suppress(psutil.Error):
        program = psutil.Process(away.pid)
        is_same = program.ppid() == away.parent_pid
        return is_same and program.status() != psutil.STATUS_ZOMBIE
    return False
