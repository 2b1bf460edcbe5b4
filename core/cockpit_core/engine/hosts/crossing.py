"""Bring one host's work to another: as a prompt, or into this machine's checkout."""

from msgspec.structs import replace

from cockpit_core.engine.commands import teamwork
from cockpit_core.engine.hosts.fleet import Fleet
from cockpit_core.engine.hosts.link import Link
from cockpit_core.engine.hosts.names import ELSEWHERE
from cockpit_core.engine.hosts.placing import folder_on
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands, hosts
from cockpit_core.model.changes import Merged
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Forwarded
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.workspace.merging import Order


async def forward(fleet: Fleet, peer: Peer, command: commands.Forward, call: str) -> Forwarded:
    """A new session starts on the source's host, unless its subagent names one: box:reviewer."""
    teamwork.check_target(command)
    origin = target = fleet.holder(command.session)
    host, subagent = fleet.split(command.subagent or "")
    if command.to_session is not None:
        target = fleet.holder(command.to_session)
    elif host:
        target = fleet.named(host)
    if origin is target:
        return await fleet.on(origin, peer, replace(command, subagent=subagent or None), call)
    read = hosts.ReadToForward(command.session, command.what)
    handed = await fleet.on(origin, peer, read, f"{call}.1")
    source, opening = handed.source, None
    if command.to_session is None:
        cwd = _same_project(source, origin, target, peer)
        opening = teamwork.opening_for(subagent, cwd, source)
    text = teamwork.prompt_for(command, handed, elsewhere=True)
    taking = hosts.TakeForwarded(text, _as_kept_on(target, source.id), command.to_session, opening)
    taken = await fleet.on(target, peer, taking, f"{call}.2")
    to = _as_kept_on(origin, taken.id)
    try:
        noting = hosts.NoteForwarded(source.id, to, command.what, command.note)
        await fleet.on(origin, peer, noting, f"{call}.3")
    except CockpitError as error:
        peer.warn(f"It was forwarded, but {source.id} does not show that. {error.message}")
    return taken


def _as_kept_on(link: Link | None, session_id: str) -> str:
    return f"{ELSEWHERE}{session_id}" if link else session_id


def _same_project(
    source: SessionSummary, origin: Link | None, target: Link | None, peer: Peer
) -> str:
    """A path that a host has sent is used here only as far as the config leads from it."""
    here = source.repository or source.cwd
    if origin and not (here := origin.host.here(here, origin.far_home) or ""):
        name = origin.host.name
        raise CockpitError(
            Code.INVALID_OPTION,
            f"The config does not say where the project of {source.id} is on other machines. "
            f"Run `cockpit hosts add {name} --project PATH` in it here, or forward to a session.",
        )
    return folder_on(target, peer, here)


async def merge(fleet: Fleet, peer: Peer, command: commands.Merge, call: str) -> Merged:
    link = fleet.holder(command.session)
    if link is None or not command.here:
        merged = await fleet.on(link, peer, replace(command, here=False), call)
        return replace(merged, branch=link.names.named(merged.branch)) if link else merged
    if command.how == "pr":
        message = "A pull request is opened from the session's own host. Leave out --here."
        raise CockpitError(Code.INVALID_OPTION, message)
    own = link.names.outward(replace(command, here=False), fleet.resolved)
    work = await link.call(peer, hosts.PackWork(own), f"{call}.1")
    places = peer.cwd, link.host.here(work.repository, link.far_home)
    order = Order(
        subject=one_line(work.message),
        message=command.message or (work.message if command.how == "squash" else ""),
        squash=command.how == "squash",
    )

    async def land() -> Merged:
        merged = await fleet.parts.worktrees.receive(link.host.name, work, places, peer.env, order)
        text = f"Merged into {merged.branch}" + (
            f" as {merged.commit[:10]}" if merged.commit else ""
        )
        try:
            noting = hosts.NoteLanded(command.session, work.commit, work.tree, text)
            await fleet.on(link, peer, noting, f"{call}.2")
        except CockpitError as error:
            note = f"{link.host.name} could not be told, and shows the work as unmerged."
            merged = replace(merged, notes=(*merged.notes, f"{note} {error.message}"))
        return replace(merged, output=work.output)

    with fleet.parts.receipts.unrepeatable():
        return await fleet.parts.tasks.finish(land())


HANDLERS = {commands.Forward: forward, commands.Merge: merge}
