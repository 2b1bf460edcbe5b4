"""Find the conversations that were begun outside the cockpit, and make a session of one."""

import asyncio
import os

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.agents.conversations import is_plain_id
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.commands import opening
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands, moving
from cockpit_core.model.conversations import Conversation
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Opened, TurnResult
from cockpit_core.model.text import one_line

_AT_ONCE = 3  # agents, which take a few hundred MiB each


async def list_outside(parts: Parts, peer: Peer, command: moving.ListOutside) -> moving.Outside:
    return await _outside(parts, peer, command.subagent, opening.directory(peer, command.cwd))


async def adopt(parts: Parts, peer: Peer, command: moving.Adopt) -> Opened:
    found = await _named(parts, peer, command)
    wanted = commands.Open(
        found.subagent,
        found.cwd,
        title=command.title,
        worktree=False,
        folders=command.folders,
    )
    subagent = opening.checked(parts, peer, wanted)
    _check_is_free(parts, subagent, found.id)
    session = opening.create(parts, peer, subagent, wanted)
    with parts.runners.change(session):
        session.agent_began("", found.id)
        session.turns.inherit_agent()
        session.turns.name_after(found.title)
        session.continuity.fall_behind(0)
    await parts.runners.ready(peer, session)
    with parts.runners.change(session):
        session.notice("info", "Adopted: what is above was said outside the cockpit")
    return opening.opened(session, wanted, TurnResult(status="done", session=session.id), False)


async def _named(parts: Parts, peer: Peer, command: moving.Adopt) -> Conversation:
    name, cwd = command.conversation, opening.directory(peer, command.cwd)
    if not is_plain_id(name):
        message = f"{name[:100]!r} is not a conversation's id. `cockpit adopt` lists them."
        raise CockpitError(Code.INVALID_OPTION, message)
    for subagent in _candidates(parts, peer, command.subagent):
        _check_is_free(parts, subagent, name)
    for place in (cwd, ""):
        outside = await _outside(parts, peer, command.subagent, place)
        fitting = [each for each in outside.conversations if each.id.startswith(name)]
        if fitting := [each for each in fitting if each.id == name] or fitting:
            break
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        message = f"{name!r} fits {len(fitting)} conversations. Give more of the id."
    elif command.subagent and outside.gaps:  # it cannot list them, and may open one all the same
        return Conversation(id=name, cwd=cwd, subagent=command.subagent)
    else:
        message = " ".join(
            (f"No conversation {name!r} was found. `cockpit adopt` lists them.", *outside.gaps)
        )
    raise CockpitError(Code.SESSION_NOT_FOUND, message)


def _check_is_free(parts: Parts, subagent: Subagent, native_id: str) -> None:
    if holder := parts.continuing.holder(subagent.adapter, native_id):
        message = f"That conversation is session {holder.id or holder.name} already. Prompt that."
        raise CockpitError(Code.SESSION_IN_USE, message)


async def _outside(parts: Parts, peer: Peer, name: str | None, cwd: str) -> moving.Outside:
    """With no `cwd`, those of every directory."""
    found: list[Conversation] = []
    gaps: list[str] = []
    room = asyncio.Semaphore(_AT_ONCE)

    async def ask(subagent: Subagent) -> None:
        try:
            # Listing needs none of the project's files, so the agent does not start among them.
            brief = await parts.subagents.brief_temporary(peer, subagent, str(parts.home))
            async with room, parts.launches.temporary_agent(brief) as agent:
                listed = await agent.conversations(cwd)
        except CockpitError as error:
            gaps.append(f"{subagent.name} did not list its own: {one_line(error.message, 300)}")
            return
        if listed is None:
            by_id = f"`cockpit adopt {subagent.name} ID` takes one by its id"
            gaps.append(f"{subagent.name} cannot list its conversations; {by_id}.")
        held = parts.continuing.taken(subagent.adapter)
        found.extend(
            replace(each, subagent=subagent.name)
            for each in listed or ()
            if each.id not in held and (not cwd or _is_same(each.cwd, cwd))
        )

    await asyncio.gather(*map(ask, _candidates(parts, peer, name)))
    found.sort(key=lambda each: each.updated_at, reverse=True)
    return moving.Outside(tuple(found), tuple(sorted(gaps)))


def _candidates(parts: Parts, peer: Peer, name: str | None) -> list[Subagent]:
    """The named subagent, or one for each installed agent: that of the agent's name, if any."""
    if name is not None:
        return [parts.subagents.resolve(peer.env, name)]
    by_program: dict[object, Subagent] = {}
    known = parts.config.current().subagents.values()
    for each in sorted(known, key=lambda each: each.name != each.adapter):
        is_usable = each.adapter and not (each.problem or each.isolate)
        if is_usable and catalog.is_installed(each, peer.env, peer.cwd):
            is_known = catalog.ADAPTERS[each.adapter].program
            by_program.setdefault(each.adapter if is_known else (each.path, each.args), each)
    return list(by_program.values())


def _is_same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


HANDLERS = {moving.ListOutside: list_outside, moving.Adopt: adopt}
