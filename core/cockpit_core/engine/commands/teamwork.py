"""Hand a session's reply or diff to another session."""

from msgspec.structs import asdict

from cockpit_core.engine.commands import files, opening, prompts
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands, hosts
from cockpit_core.model.changes import SessionDiff
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.results import Forwarded
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views import changes as view
from cockpit_core.views.review import fenced
from cockpit_core.workspace.git import listed


async def forward(parts: Parts, peer: Peer, command: commands.Forward) -> Forwarded:
    check_target(command)
    handed = await read(parts, peer, hosts.ReadToForward(command.session, command.what))
    source = handed.source
    # A new session works where the source does, so that it sees the same files.
    new = opening_for(command.subagent, source.cwd, source) if command.subagent else None
    taking = hosts.TakeForwarded(prompt_for(command, handed), source.id, command.to_session, new)
    target = await take(parts, peer, taking)
    await note(parts, peer, hosts.NoteForwarded(source.id, target.id, command.what, command.note))
    return target


def check_target(command: commands.Forward) -> None:
    if (command.to_session is None) == (not command.subagent):
        raise CockpitError(Code.INVALID_OPTION, "Name one target: a session or a subagent.")


def opening_for(subagent: str, cwd: str, source: SessionSummary) -> commands.Open:
    return commands.Open(subagent, cwd, title=one_line(f"re: {source.name}", 60), worktree=False)


def prompt_for(command: commands.Forward, handed: hosts.HandedOver, elsewhere: bool = False) -> str:
    source = handed.source
    place = "on another machine, whose files you cannot see" if elsewhere else f"in {source.cwd}"
    origin = f"{source.subagent} (session {source.id}, {place})"
    # The note comes last, where a model looks for what to do.
    return f"The {command.what} of {origin}:\n\n{handed.body}\n\n{command.note}".strip()


async def read(parts: Parts, peer: Peer, command: hosts.ReadToForward) -> hosts.HandedOver:
    source = parts.registry.find(peer, command.session)
    await parts.runners.of(source).restore_worktree(peer.env)
    body = await _handed_over(parts, peer, source, command.what)
    return hosts.HandedOver(parts.summaries.of(source, peer), body)


async def take(parts: Parts, peer: Peer, command: hosts.TakeForwarded) -> Forwarded:
    prompts.check_prompt(command.text)
    if wanted := command.opening:
        target = opening.create(
            parts, peer, parts.subagents.resolve(peer.env, wanted.subagent), wanted
        )
    else:
        target = parts.registry.find_to_act(peer, command.session or "")
    turn = await prompts.send(parts, peer, target, peer.prompt(command.text, command.source))
    return Forwarded(**asdict(parts.summaries.of(target, peer)), turn=turn)


async def note(parts: Parts, peer: Peer, command: hosts.NoteForwarded) -> None:
    link = {"event": "forward", "to": command.to, "what": command.what, "note": command.note}
    with parts.runners.change(parts.registry.find(peer, command.session)) as source:
        source.transcript.add(Kind.EVENT, source.turns.current_id, link)
    parts.callers.tell(peer, source, "forward", f"to {command.to}")


async def _handed_over(parts: Parts, peer: Peer, source: Session, what: str) -> str:
    if what == "diff":
        body = diff_text(await files.diff_of(parts, peer, source))
    else:
        result = await parts.history.result(source)
        body = (result.output or "").strip()
        if result.next_offset:
            body += f"\n\n[cut here; `cockpit show {source.id}` has the rest]"
    if not body:
        has_ended = what == "diff" and source.record.last_turn and not source.is_busy
        why = "It has changed no file." if has_ended else "Let it finish a turn."
        message = f"Session {source.id} has no {what} to forward. {why}"
        raise CockpitError(Code.INVALID_STATE, message)
    return body


def diff_text(diff: SessionDiff) -> str:
    """With what it lacks, so that a reviewer never takes a part for the whole."""
    if not (diff.files or diff.gaps or diff.unattributed):
        return ""
    patch = "".join(map(view.patch_text, diff.files))
    parts = [fenced(patch), *(each.text for each in view.remarks(diff))]
    if apart := [each.path for each in diff.unattributed]:
        parts.append(f"{view.UNATTRIBUTED}, and not shown: {listed(apart, 50)}.")
    return "\n\n".join(parts)


HANDLERS = {
    commands.Forward: forward,
    hosts.ReadToForward: read,
    hosts.TakeForwarded: take,
    hosts.NoteForwarded: note,
}
