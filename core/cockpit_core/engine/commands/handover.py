"""Have another subagent go on with a session, in the same directory and transcript."""

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.engine.commands import terms
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Role
from cockpit_core.model.tasks import Due
from cockpit_core.views import rounds
from cockpit_core.workspace.git import listed


async def handover(parts: Parts, peer: Peer, command: commands.HandOver) -> None:
    session = parts.registry.find_to_act(peer, command.session)
    if peer.role is Role.CALLER and session.settings.operator_approves:
        peer.must_be_operator(f"hand over {session.id}, in which only they approve")
    await parts.tasks.finish(hand_over(parts, peer, session, command.subagent))
    parts.callers.tell(peer, session, "handover", command.subagent)


async def hand_over(
    parts: Parts, client: Peer, session: Session, name: str, only_if_due: bool = False
) -> None:
    """The queue starts the new agent. A turn that is running is cut off."""
    record, subagent = session.record, parts.subagents.resolve(client.env, name)
    if not catalog.is_installed(subagent, client.env, client.cwd):
        message = f"The agent of {name} is not installed. `cockpit doctor` says how to get it."
        raise CockpitError(Code.AGENT_NOT_FOUND, message)
    terms.check_countable(subagent, record.terms.over(subagent.terms))
    if asked := await parts.history.prompts(session):
        reply, files = await parts.history.last_words(session), await _files(parts, client, session)
        due = Due(text=rounds.for_successor(asked, record.subagent, reply, files), by="handover")
    elif record.due:  # it has not begun, and keeps its place
        due = replace(record.due, waiting=replace(record.due.waiting, obstacle=""))
    else:
        message = f"Session {session.id} has no task to hand over. Open one of {name} instead."
        raise CockpitError(Code.INVALID_STATE, message)
    parts.registry.check_may_act(client, session)
    if only_if_due and (record.due is None or session.is_open):
        return
    with parts.bus.held():
        parts.runners.of(session).close("handover", keep_queue=True)
        with parts.runners.change(session):
            session.notice("info", f"Handed over from {record.subagent} to {name}")
            session.hand_over(subagent, due)
        parts.environments.keep(session, client)
    await parts.journal.try_commit()


async def _files(parts: Parts, client: Peer, session: Session) -> str:
    try:
        diff = await parts.changes.diff(session, client.env, None)
    except CockpitError:
        return "That is unknown, so look at the files."
    paths = [each.path for each in (*diff.files, *diff.unattributed)]
    return " ".join((f"{listed(paths, 100) or 'No file'}.", *diff.gaps))


HANDLERS = {commands.HandOver: handover}
