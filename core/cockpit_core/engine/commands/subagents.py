"""List the subagents and the adapters, and check that one starts."""

import os
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.results import AdapterInfo, Check, SubagentInfo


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
}
