"""List the subagents and the adapters, and check that one starts."""

import asyncio
import dataclasses
import os
import uuid
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.agents.port import Brief
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.hosts import ListHosts
from cockpit_core.model.results import AdapterInfo, Check, SubagentInfo
from cockpit_core.model.sessions import HostState
from cockpit_core.sandbox import support


async def listed(parts: Parts, peer: Peer, _: commands.Subagents) -> list[SubagentInfo]:
    found = []
    for subagent in parts.config.current().subagents.values():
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


async def adapters(parts: Parts, peer: Peer, _: commands.Adapters) -> list[AdapterInfo]:
    return catalog.describe(peer.env, parts.home)


async def probe(parts: Parts, peer: Peer, command: commands.Probe) -> list[Check]:
    subagent = parts.subagents.resolve(peer.env, command.subagent)
    cwd = peer.cwd if os.path.isdir(peer.cwd) else str(parts.home)
    brief = await parts.subagents.brief_temporary(peer, subagent, cwd)
    name = f"check-{uuid.uuid4().hex}"
    wanted = parts.sandboxes.wanted_at(subagent, cwd, name)
    try:
        confinement = await parts.sandboxes.possible(subagent, wanted, peer.env, was=False)
    except CockpitError as error:
        return [Check("sandbox", False, error.message)]
    folder = parts.home / "sandboxes" / name
    # It takes no turn, so it has no need to write the folder in which `doctor` happens to run.
    if confinement:
        confinement = replace(confinement, read_only=True)
        brief = dataclasses.replace(
            brief, confinement=confinement, private=str(folder), mcp_servers=()
        )
    try:
        return await _start_and_stop(parts, brief)
    finally:
        await parts.sandboxes.free(folder)


async def no_hosts(_parts: Parts, _peer: Peer, _: ListHosts) -> list[HostState]:
    """With any in the config, `hosts/routing.py` answers instead."""
    return []


async def sandbox_problem(parts: Parts, peer: Peer, _: commands.SandboxProblem) -> str:
    try:
        await asyncio.to_thread(support.bubblewrap, peer.env)
    except support.NoSandboxError as error:
        return str(error)
    return ""


async def _start_and_stop(parts: Parts, brief: Brief) -> list[Check]:
    checks = await catalog.check_program(brief)
    if any(check.ok is False for check in checks):
        return checks
    step = "handshake"
    try:
        async with parts.launches.temporary_agent(brief) as agent:
            checks.append(Check(step, True, agent.description))
            step = "login"
            native_id = await agent.begin(None)
            checks.append(await agent.check_login())
            with suppress(CockpitError):
                await agent.delete(native_id)
    except CockpitError as error:
        checks.append(Check(step, False, error.message))
    return checks


HANDLERS = {
    commands.Subagents: listed,
    commands.Adapters: adapters,
    commands.Probe: probe,
    commands.SandboxProblem: sandbox_problem,
    ListHosts: no_hosts,
}
