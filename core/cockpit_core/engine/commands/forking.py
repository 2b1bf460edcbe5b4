"""Make a new session with another's context, transcript and files."""

from cockpit_core.agents import catalog
from cockpit_core.engine.commands import opening
from cockpit_core.engine.outings import check_at_rest
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands, moving
from cockpit_core.model.conversations import Origin
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.results import Opened, Page, TurnResult
from cockpit_core.model.sizes import cut_to
from cockpit_core.model.text import one_line
from cockpit_core.store.records import Selection
from cockpit_core.workspace.checkouts import repository_of

_SAID = (Kind.PROMPT, Kind.USER_MESSAGE, Kind.MESSAGE)
_MOST_ITEMS = 2000
_RECAP_CHARACTERS = 100_000


async def fork(parts: Parts, peer: Peer, command: moving.Fork) -> Opened:
    source = parts.registry.find_to_act(peer, command.session)
    record, runner = source.record, parts.runners.of(source)
    parts.subagents.resolve(peer.env, record.subagent, record.adapter)
    if not (record.worktree or repository_of(record.cwd)):
        message = f"A fork gets a worktree, and {record.cwd} is not in a git repository."
        raise CockpitError(Code.INVALID_OPTION, f"{message} Run `git init` and commit there.")
    check_at_rest(source)
    if record.unheard_since is not None:
        await parts.runners.ready(peer, source)
    await runner.finished()
    async with runner.lease:  # no prompt reaches it until its files and its context are copied
        parts.registry.check_may_act(peer, source)
        check_at_rest(source)
        await runner.restore_worktree(peer.env)
        await parts.sandboxes.tidy(runner.change(), peer.env)
        kinds = (*_SAID, Kind.THOUGHT, Kind.TOOL)
        wanted = Selection(start=record.context_from, kinds=kinds, limit=_MOST_ITEMS, newest=True)
        page = await parts.history.items(source, wanted)
        opened = _opening(source, command.title)
        session = _create(parts, peer, source, opened, page)
        await parts.waits.until(lambda: bool(session.id) or not session.is_open)
    if not session.is_open and session.record.error:
        raise session.record.error.error()
    await parts.runners.ready(peer, session)
    return opening.opened(session, opened, TurnResult(status="done", session=session.id), False)


def _opening(source: Session, title: str | None) -> commands.Open:
    record = source.record
    return commands.Open(
        record.subagent,
        record.cwd,
        role=record.role,
        title=title or f"{one_line(source.name, 60)} (fork)",
        goal=source.detail.goal,
        worktree=True,
        bring=record.brings,
    )


def _create(
    parts: Parts, peer: Peer, source: Session, opened: commands.Open, page: Page
) -> Session:
    record, private = source.record, parts.sandboxes.folder(source.record)
    subagent = parts.subagents.resolve(peer.env, record.subagent, record.adapter)
    origin = Origin(
        record.native_id if record.prompted else "",
        record.cwd,
        str(private) if (private / "state").exists() else "",
        record.worktree,
        record.sandbox,
        _recap(page.items),
    )
    session = opening.create(parts, peer, subagent, opened)
    parts.images.copy(source, session)
    with parts.runners.change(session):
        session.continuity.set_origin(origin)
        session.continuity.inherit_folders(record)
        session.settings.inherit(record)
        session.spend.inherit(record, with_total=catalog.ADAPTERS[record.adapter].fork_keeps_cost)
        session.rounds.agree(record.terms, record.check_leave)
        for note in record.agent_notes:
            session.turns.tell_agent(note)
        if page.more:
            session.notice("info", f"Earlier items are shown in {source.id} alone")
        for item in page.items:
            if item.kind is Kind.PROMPT:
                session.transcript.add(Kind.USER_MESSAGE, None, {"content": item.data["prompt"]})
            else:
                session.transcript.add(item.kind, None, item.data)
        session.notice("info", f"Forked from {source.name}", description=source.id)
    return session


def _recap(items: list[Item]) -> str:
    said = "\n\n".join(
        f"{'You' if item.kind is Kind.MESSAGE else 'The user'}: {item.text}"
        for item in items
        if item.kind in _SAID and "child_session" not in item.data
    )
    return (
        "This is what has been said so far. Do not act on it again.\n\n"
        f"<conversation>\n{cut_to(said, _RECAP_CHARACTERS)}\n</conversation>"
    )


HANDLERS = {moving.Fork: fork}
