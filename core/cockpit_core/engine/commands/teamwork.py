"""Hand a session's reply or diff to another session."""

from msgspec.structs import asdict

from cockpit_core.engine.commands import files, opening, prompts
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.changes import SessionDiff
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.results import Forwarded
from cockpit_core.model.text import one_line
from cockpit_core.views import changes as view
from cockpit_core.views.review import fenced
from cockpit_core.workspace.git import listed


async def forward(parts: Parts, peer: Peer, command: commands.Forward) -> Forwarded:
    source = parts.registry.find(peer, command.session)
    if (command.to_session is None) == (command.subagent is None):
        raise CockpitError(Code.INVALID_OPTION, "Name one target: a session or a subagent.")
    await parts.runners.of(source).restore_worktree(peer.env)
    body = await _handed_over(parts, peer, source, command.what)
    origin = f"{source.record.subagent} (session {source.id}, in {source.record.cwd})"
    # The note comes last, where a model looks for what to do.
    text = f"The {command.what} of {origin}:\n\n{body}\n\n{command.note}".strip()
    prompts.check_prompt(text)
    if command.to_session is not None:
        target = parts.registry.find_to_act(peer, command.to_session)
    else:
        subagent = parts.subagents.resolve(peer.env, command.subagent or "")
        # It works where the source does, so that it sees the same files.
        title = one_line(f"re: {source.name}", 60)
        wanted = commands.Open(subagent.name, source.record.cwd, title=title, worktree=False)
        target = opening.create(parts, peer, subagent, wanted)
    turn = await prompts.send(parts, peer, target, peer.prompt(text, source.id))
    link = {"event": "forward", "to": target.id, "what": command.what, "note": command.note}
    with parts.runners.change(source):
        source.transcript.add(Kind.EVENT, source.turns.current_id, link)
    parts.callers.tell(peer, source, "forward", f"to {target.id}")
    return Forwarded(**asdict(parts.summaries.of(target, peer)), turn=turn)


async def _handed_over(parts: Parts, peer: Peer, source: Session, what: str) -> str:
    if what == "diff":
        body = diff_text(await files.diff_of(parts, peer, source))
    else:
        result = await parts.history.result(source)
        body = (result.output or "").strip()
        if result.next_offset:
            body += f"\n\n[cut here; `cockpit show {source.id}` has the rest]"
    if not body:
        message = f"Session {source.id} has no {what} to forward yet. Let it finish a turn."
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
}
