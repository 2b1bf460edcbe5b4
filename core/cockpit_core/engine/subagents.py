"""The configured subagents: resolve one, brief its agent, list them and check them."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace as replace_fields
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.agents.port import Agent, Brief
from cockpit_core.client.home import HOME_VARIABLE
from cockpit_core.config.settings import Subagent
from cockpit_core.engine import ssh_agent
from cockpit_core.engine.listening import Deaf
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.model import commands
from cockpit_core.model.calls import ROUTER_SERVER
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.results import AdapterInfo, Check, SubagentInfo

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine


class Subagents:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def resolve(self, peer: Peer, name: str, adapter: str = "") -> Subagent:
        """`adapter` is the one that a stored session was made with."""
        known = self._engine.config().subagents
        if (subagent := known.get(name)) is None:
            raise CockpitError(
                Code.SUBAGENT_NOT_FOUND,
                f"There is no subagent {name[:100]!r}. Use one of: {', '.join(known)}; or add "
                f"[subagents.NAME] to {self._engine.home / 'config.toml'}.",
            )
        if subagent.problem:
            raise subagent.problem.error()
        if adapter and subagent.adapter not in ("", adapter):
            raise CockpitError(
                Code.SUBAGENT_NOT_FOUND,
                f"This session was made with {adapter}, but subagent {name!r} now uses "
                f"{subagent.adapter}. Change it back, or open a new session.",
            )
        if not (adapter := adapter or subagent.adapter or catalog.first_installed(peer.env) or ""):
            raise CockpitError(
                Code.AGENT_NOT_FOUND,
                "No coding agent is on PATH. `cockpit doctor` says how to install one.",
            )
        return replace(subagent, adapter=adapter)

    def refresh(self, session: Session) -> Subagent:
        """An open session's config as it is now, or as it last was when it had no fault."""
        assert session.subagent is not None
        record = session.record
        with suppress(CockpitError):
            entry = self._engine.config().subagents.get(record.subagent)
            session.config_problem = entry.problem.message if entry and entry.problem else ""
            session.subagent = self.resolve(
                self._engine.sessions.operator, record.subagent, record.adapter
            )
        return session.subagent

    def brief(self, peer: Peer, subagent: Subagent, cwd: str, launch_id: str = "") -> Brief:
        return Brief(
            launch_id=launch_id,
            subagent=subagent,
            cwd=cwd,
            home=self._engine.home,
            client_env=ssh_agent.through_link(self._engine.home, peer.env),
            client_cwd=peer.cwd,
            mcp_servers=(self._router_server(),) if subagent.mcp_servers else (),
        )

    @asynccontextmanager
    async def temporary_agent(self, brief: Brief) -> AsyncIterator[Agent]:
        create = await self._engine.agent_factory()
        launch_id = await self._engine.launches.register()
        listener = Deaf()
        listener.agent = agent = create(replace_fields(brief, launch_id=launch_id), listener)
        try:
            await agent.start()
            yield agent
        finally:
            await self._engine.closing.stop_agent(agent, launch_id)

    async def listed(self, peer: Peer, _: commands.Subagents) -> list[SubagentInfo]:
        found = []
        for subagent in self._engine.config().subagents.values():
            adapter = subagent.adapter or catalog.first_installed(peer.env)
            if adapter is None and subagent.builtin:  # there is no agent for it to stand for
                continue
            subagent = replace(subagent, adapter=adapter or "")
            info = SubagentInfo(
                name=subagent.name,
                adapter=subagent.adapter,
                description=subagent.description,
                profile=subagent.profile,
                installed=catalog.is_installed(subagent, peer.env, peer.cwd),
                builtin=subagent.builtin,
                worktree=subagent.worktree,
                problem=subagent.problem,
            )
            found.append(info)
        return found

    async def adapters(self, peer: Peer, _: commands.Adapters) -> list[AdapterInfo]:
        return catalog.describe(peer.env, self._engine.home)

    async def probe(self, peer: Peer, command: commands.Probe) -> list[Check]:
        subagent = self.resolve(peer, command.subagent)
        cwd = peer.cwd if os.path.isdir(peer.cwd) else str(self._engine.home)
        brief = self.brief(peer, subagent, cwd)
        checks = await catalog.check_program(brief)
        if any(check.ok is False for check in checks):
            return checks
        step = "handshake"
        try:
            async with self.temporary_agent(brief) as agent:
                checks.append(Check(step, True, agent.description))
                step = "login"
                native_id = await agent.begin(None)
                checks.append(await agent.check_login())
                with suppress(CockpitError):
                    await agent.delete(native_id)
        except CockpitError as error:
            checks.append(Check(step, False, error.message))
        return checks

    def _router_server(self) -> Json:
        return {
            "name": ROUTER_SERVER,
            "command": sys.executable,
            "args": ["-P", "-m", "cockpit_core.client.relay", "--router"],
            "env": [{"name": HOME_VARIABLE, "value": str(self._engine.home)}],
        }
