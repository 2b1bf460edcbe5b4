"""Queue tasks and races, reorder those that wait, keep a race's winner, and sum them all up."""

import asyncio
import uuid

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.config.settings import Subagent
from cockpit_core.engine import clock
from cockpit_core.engine.commands import deletion, opening, prompts, terms
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.projects import reports_cost
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.subagents import check_directory
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import LOCAL, UNPLACED
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.results import Digest, DigestEntry
from cockpit_core.model.sessions import Role, SessionSummary
from cockpit_core.model.tasks import Task, Terms
from cockpit_core.model.text import one_line
from cockpit_core.views import tasks as view

_DAY = 86_400_000


async def queue(parts: Parts, peer: Peer, command: commands.Queue) -> list[SessionSummary]:
    """All of them are stored, or none is."""
    template, texts = command.opening, command.tasks
    names = (template.subagent, *command.rivals)
    if not texts:
        raise CockpitError(Code.INVALID_OPTION, "The list has no task. Write one on each line.")
    if command.parallel is not None and command.parallel < 1:
        raise CockpitError(Code.INVALID_OPTION, "`parallel` must be 1 or more.")
    opening.check_waiting_room(parts, len(texts) * len(names))
    for text in texts:
        prompts.check_prompt(text)
    hosts = () if template.host in ("", LOCAL) else tuple(template.host.split())
    only_waits = bool(hosts) and LOCAL not in hosts  # so the host that takes it judges its terms
    if only_waits:
        subagents, base = [Subagent(name=template.subagent, adapter=UNPLACED)], template.base or ""
    else:
        subagents, base = await check_queue(parts, peer, template, names)
    source, wanted = uuid.uuid4().hex if hosts else "", replace(template, base=base)
    wanted = replace(wanted, terms=Terms()) if only_waits else wanted
    opening.check_waiting_room(parts, len(texts) * len(names))
    parallel = command.parallel or (len(names) if command.rivals and len(texts) == 1 else None)
    made: list[Session] = []
    for text in texts:
        title = template.title or one_line(text.strip().partition("\n")[0], 60)
        rivals = [
            opening.add(parts, peer, each, replace(wanted, title=title), approves=True)
            for each in subagents
        ]
        made += rivals
        race = rivals[0].key if command.rivals else None
        for session in rivals:
            task = Task(queue=made[0].key, parallel=parallel, race=race, worktree=True)
            if only_waits:
                with parts.runners.change(session):
                    session.rounds.agree(template.terms, "")
            opening.make_wait(
                parts,
                peer,
                session,
                replace(task, source=source, hosts=hosts),
                replace(template, text=text),
            )
    await parts.tasks.finish(store(parts, made))
    return await parts.summaries.of_all(made, peer)


async def check_queue(
    parts: Parts, peer: Peer, template: commands.Open, names: tuple[str, ...]
) -> tuple[list[Subagent], str]:
    """The subagents, and the branch to start from: the user may have switched by then."""
    subagents = [opening.checked(parts, peer, replace(template, subagent=name)) for name in names]
    for subagent in subagents:
        if not catalog.is_installed(subagent, peer.env, peer.cwd):
            message = f"The agent of {subagent.name} is not installed. See `cockpit doctor`."
            raise CockpitError(Code.AGENT_NOT_FOUND, message)
    check_directory(cwd := opening.directory(peer, template.cwd))
    return subagents, await parts.workspace.check_start(cwd, peer.env, template.base)


async def queued_with(parts: Parts, peer: Peer, session: Session) -> list[SessionSummary]:
    """What `queue` returned, or would have, when it made this task."""
    first = session.record.task and session.record.task.queue
    found = parts.registry.all_where(
        lambda record: bool(record.task and record.task.queue == first)
    )
    return await parts.summaries.of_all(sorted(found, key=lambda each: each.key), peer)


async def reorder(parts: Parts, peer: Peer, command: commands.Reorder) -> None:
    session = parts.registry.find_to_act(peer, command.session)
    if (due := session.record.due) is None or session.is_open:
        raise CockpitError(Code.INVALID_STATE, f"Session {session.id} is not waiting to start.")
    place, waiting = due.waiting.place, parts.registry.unattended.values()
    others = sorted(
        s.record.due.waiting.place for s in waiting if s.record.due and s is not session
    )
    ends = [min([place, *others]) - 2, *others, max([place, *others]) + 2]
    ahead = sum(other < place for other in others)
    wanted = {"first": 0, "earlier": ahead - 1, "later": ahead + 1, "last": len(others)}[command.to]
    slot = max(0, min(wanted, len(others)))
    until = 0 if command.to == "first" else due.waiting.until  # which also ends a parking
    moved = replace(due.waiting, place=(ends[slot] + ends[slot + 1]) / 2, until=until)
    with parts.runners.change(session):
        session.rounds.set_due(replace(due, waiting=moved))
    await parts.journal.try_commit()


async def keep(parts: Parts, peer: Peer, command: commands.Keep) -> list[SessionSummary]:
    session = parts.registry.find_to_act(peer, command.session)
    losers = [each for each in _race_of(parts, session) if each is not session]
    rows = await parts.summaries.of_all(losers, peer)

    async def discard() -> None:
        for each in losers:
            await deletion.delete(parts, peer, commands.Delete(each.id, force=True))

    if not command.preview:
        await parts.tasks.finish(discard())
    return rows


async def digest(parts: Parts, peer: Peer, command: commands.GetDigest) -> Digest:
    since = clock.now() - _DAY if command.since is None else command.since

    def is_news(record: SessionRecord) -> bool:
        unmerged = record.work is not None and record.work.state == "unmerged"
        going = record.open_turn or record.due or record.checking
        recent = record.turn_count and record.active_at >= since
        return bool(
            record.id
            and (going or (not record.reviewing and (unmerged or record.unread or recent)))
        )

    if command.race:
        sessions = _race_of(parts, parts.registry.find(peer, command.race))
    else:
        found = parts.registry.all_where(is_news)
        sessions = [each for each in found if not each.record.reviewing or each.requests.shown]
    if peer.role is Role.CALLER:
        sessions = [each for each in sessions if each.ownership.last_owner in ("", peer.as_owner)]
    await terms.look_again(parts, peer, sessions, patience=10)
    await parts.changes.measured(sessions, patience=10)
    entries = []
    for session in sessions:
        sentence = view.last_sentence(await parts.history.last_words(session))
        entries.append(DigestEntry(parts.summaries.of(session, peer), sentence))
        await asyncio.sleep(0)
    uncounted = [each.id for each in sessions if not reports_cost(each.record.adapter)]
    return Digest(
        tuple(entries if command.race else sorted(entries, key=view.urgency)),
        tuple(uncounted) if parts.config.current().daily_cost else (),
    )


async def store(parts: Parts, made: list[Session]) -> None:
    try:
        await parts.journal.commit()
    except CockpitError as error:
        for session in made:
            parts.runners.of(session).close("closed")
        raise CockpitError(error.code, f"No task was queued. {error.message}") from None


def _race_of(parts: Parts, session: Session) -> list[Session]:
    if (race := session.record.task and session.record.task.race) is None:
        message = (
            f'Session {session.id} is in no race. `cockpit run codex,claude "TASK"` starts one.'
        )
        raise CockpitError(Code.INVALID_STATE, message)
    found = parts.registry.all_where(lambda it: bool(it.task and it.task.race == race), race=race)
    return sorted(found, key=lambda each: each.key)


HANDLERS = {
    commands.Queue: queue,
    commands.Reorder: reorder,
    commands.Keep: keep,
    commands.GetDigest: digest,
}
