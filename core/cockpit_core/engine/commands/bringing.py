"""Name the ignored files that a worktree lacks, and bring them once or always."""

import asyncio
import glob
import os

from cockpit_core.config.editing import Revision
from cockpit_core.config.text_files import tilde
from cockpit_core.engine.commands import opening
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.projects import original_directory
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Lacking
from cockpit_core.workspace.checkouts import repository_of


async def lacking(parts: Parts, peer: Peer, command: commands.GetLacking) -> Lacking:
    cwd = opening.directory(peer, command.cwd)
    top = repository_of(cwd)
    if top is None or parts.projects.at(cwd).copy is not None:
        return Lacking()
    return await parts.workspace.lacking(top, peer.env)


async def always_copy(parts: Parts, peer: Peer, command: commands.AlwaysCopy) -> None:
    cwd = opening.directory(peer, command.cwd)
    if (top := repository_of(cwd)) is None:
        raise CockpitError(Code.INVALID_OPTION, f"{cwd} is not in a git repository.")
    project = parts.projects.at(cwd)
    # In a table for a folder above the repository, paths count from the top of each repository.
    real = os.path.realpath(project.path or top)
    folder = real if os.path.commonpath([real, top]) == top else top
    paths = [os.path.relpath(os.path.join(top, path), folder) for path in command.paths]
    wanted = [*(project.copy or ()), *map(glob.escape, paths)]
    key = ("projects", project.written or tilde(top), "copy")
    revision = Revision(parts.home / "config.toml", {key: list(dict.fromkeys(wanted))})
    await asyncio.to_thread(revision.apply)


async def bring(parts: Parts, peer: Peer, command: commands.Bring) -> list[str]:
    session = parts.registry.find_to_act(peer, command.session)
    if (worktree := session.record.worktree) is None:
        message = f"Session {session.id} has no worktree, so it lacks nothing."
        raise CockpitError(Code.INVALID_STATE, message)
    runner = parts.runners.of(session)
    await runner.restore_worktree(peer.env)
    paths = command.paths or (await parts.workspace.lacking(worktree.repository, peer.env)).files
    if command.always:
        await always_copy(
            parts, peer, commands.AlwaysCopy(original_directory(session.record), paths)
        )
    return await parts.set_up.bring(runner.change(), peer.env, paths)


HANDLERS = {commands.GetLacking: lacking, commands.AlwaysCopy: always_copy, commands.Bring: bring}
