"""Land a worktree's work as a merge, a squash or a pull request, and clear the worktree away."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from msgspec.structs import replace

from cockpit_core.engine.changes import WorkMerged, site_of
from cockpit_core.engine.commands import deletion, files, terms
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import ended
from cockpit_core.model import commands, hosts
from cockpit_core.model.changes import Merged
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.landing import LandingPlan
from cockpit_core.model.sessions import Role, Worktree
from cockpit_core.model.text import one_line
from cockpit_core.views import checks
from cockpit_core.views import landing as view
from cockpit_core.workspace.merging import Order
from cockpit_core.workspace.workspace import Site

R = TypeVar("R")


async def plan(parts: Parts, peer: Peer, command: commands.PlanLanding) -> LandingPlan:
    session = parts.registry.find_to_act(peer, command.session)
    _worktree_to_land(parts, session)
    runner, record = parts.runners.of(session), session.record
    async with runner.lease:
        site = site_of(session, peer.env)
        found = await parts.workspace.plan_landing(site, Order(subject=_subject(session)))
        _saw(parts, session, found.tree)
    return replace(found, verdicts=record.verdicts.on(found.tree), pull_request=record.pull_request)


def _order(parts: Parts, peer: Peer, command: commands.Merge) -> tuple[Session, Worktree, Order]:
    session = parts.registry.find_to_act(peer, command.session)
    if peer.role is Role.CALLER:
        _check_caller(peer, session, command)
    worktree, record = _worktree_to_land(parts, session), session.record

    def objection(tree: str) -> str:
        if command.force or not (obstacle := checks.obstacle(record.verdicts.on(tree))):
            return ""
        if peer.role is Role.CALLER:
            return f"{obstacle} Have the session mend it, or run the check again."
        return f"{obstacle} `cockpit check {session.id}` checks it now; --force lands it as it is."

    order = Order(
        subject=_subject(session),
        message=command.message or "",
        squash=command.how == "squash",
        verify=command.verify,
        tree=command.tree,
        objection=objection,
        check=record.verdicts.check.command if record.verdicts.check else "",
    )
    return session, worktree, order


async def merge(parts: Parts, peer: Peer, command: commands.Merge) -> Merged:
    session, worktree, order = _order(parts, peer, command)
    runner = parts.runners.of(session)

    async def bring() -> Merged:
        async with _committing(parts, peer, session, worktree) as site:
            if command.how == "pr":
                merged = await _pull_request(parts, peer, session, order)
            else:
                merged = await parts.worktrees.merge(site, order)
                parts.changes.note_written(session, worktree.repository, merged.files)
        if merged.commit:
            text = f"Merged into {merged.branch} as {merged.commit[:10]}"
            text = view.outcome(merged) if merged.pull_request else text
            with runner.change():
                session.place.set_landed(text)
                if peer.role is not Role.CALLER:
                    session.ownership.set_unread(False)
            await files.announce(parts, peer, session, "merge", text)
        return merged

    return await _finish(parts, peer, session, bring())


async def pack(parts: Parts, peer: Peer, command: hosts.PackWork) -> hosts.PackedWork:
    session, worktree, order = _order(parts, peer, command.merge)

    async def commit() -> hosts.PackedWork:
        async with _committing(parts, peer, session, worktree) as site:
            return await parts.worktrees.pack(site, order)

    return await _finish(parts, peer, session, commit())


async def note_landed(parts: Parts, peer: Peer, command: hosts.NoteLanded) -> None:
    session, text = parts.registry.find(peer, command.session), f"{command.text} on {peer.via}"
    with parts.runners.change(session):
        session.place.set_landed(text, away=(command.commit, command.tree))
    parts.bus.publish(session, WorkMerged())
    await files.announce(parts, peer, session, "merge", text)
    await parts.changes.measured([session], patience=10)


@asynccontextmanager
async def _committing(
    parts: Parts, peer: Peer, session: Session, worktree: Worktree
) -> AsyncIterator[Site]:
    runner = parts.runners.of(session)
    await parts.sandboxes.choose(runner.change(), peer.env)
    await parts.sandboxes.tidy(runner.change(), peer.env)
    site = site_of(session, peer.env)
    async with runner.lease, parts.changes.undisturbed(session, worktree.path):
        yield site
    await parts.sandboxes.tidy(runner.change(), peer.env)
    parts.bus.publish(session, WorkMerged())


async def _finish(parts: Parts, peer: Peer, session: Session, work: Coroutine[Any, Any, R]) -> R:
    try:
        return await parts.tasks.finish(work)
    except CockpitError:
        await terms.look_again(parts, peer, [session])
        raise


async def remove_worktree(parts: Parts, peer: Peer, command: commands.RemoveWorktree) -> None:
    session = parts.registry.find_to_act(peer, command.session)
    worktree, runner = _worktree_to_land(parts, session), parts.runners.of(session)
    pull = session.record.pull_request

    async def remove() -> None:
        site = site_of(session, peer.env)
        safe = pull.commit if pull else (session.record.landed_away or ("",))[0]
        if not await parts.workspace.leftovers(worktree, site.env, safe, site.session):
            resting = [each for each in deletion.open_in(parts, session) if not each.is_busy]
            await ended(*(parts.runners.of(each).close("closed") for each in resting))
        await deletion.check_merged(parts, peer, session, safe)
        await parts.changes.measured([session], patience=10)  # it cannot be, once it is gone
        terms.check_at_rest(session, "remove its worktree")
        await ended(runner.close("closed"))
        async with runner.lease:
            if session.is_open:  # someone has prompted it meanwhile
                raise CockpitError(Code.SESSION_BUSY, f"Session {session.id} is at work again.")
            with runner.change():
                session.place.set_cleared(True)
            keep_branch = pull is not None and pull.state != "merged"
            await parts.workspace.remove_worktree(worktree, peer.env, keep_branch)
            await parts.sandboxes.free(parts.sandboxes.folder(session.record) / "caches")
        parts.bus.publish(session, WorkMerged())
        await files.announce(parts, peer, session, "merge", "Removed the worktree")

    await parts.tasks.finish(remove())


async def _pull_request(parts: Parts, peer: Peer, session: Session, order: Order) -> Merged:
    record, site = session.record, site_of(session, peer.env)
    pushed = await parts.worktrees.push(site, order, record.pull_request)
    if (pull := pushed.merged.pull_request) is None:
        return pushed.merged
    with parts.runners.change(session):
        session.place.set_pull_request(pull := replace(pull, tree=pushed.tree))
    checked = view.checked_text(record.verdicts.on(pushed.tree))
    pull = await parts.workspace.open_pull_request(site, pushed, pull, checked)
    with parts.runners.change(session):
        session.place.set_pull_request(pull)
    return replace(pushed.merged, pull_request=pull)


def _check_caller(peer: Peer, session: Session, command: commands.Merge) -> None:
    """A caller lands what it could approve: in its own sessions, unless only a person may."""
    if command.how == "pr" or command.force or not command.verify:
        peer.must_be_operator("push, force a merge or skip its hooks")
    if session.settings.operator_approves or session.ownership.last_owner not in (
        "",
        peer.as_owner,
    ):
        peer.must_be_operator(f"merge session {session.id}")


def _worktree_to_land(parts: Parts, session: Session) -> Worktree:
    terms.check_at_rest(session, "merge")
    if (worktree := session.record.worktree) is None:
        message = f"Session {session.id} has no worktree: its work is in {session.record.cwd}."
        raise CockpitError(Code.INVALID_STATE, message)
    files.check_not_cleared(session)
    parts.projects.expect(parts.runners.change(session))
    return worktree


def _subject(session: Session) -> str:
    return f"{session.record.subagent}: {one_line(session.name, 60)}"


def _saw(parts: Parts, session: Session, tree: str) -> None:
    if session.record.verdicts and not session.is_busy:
        with parts.runners.change(session):
            session.rounds.saw(tree)


HANDLERS = {
    commands.PlanLanding: plan,
    commands.Merge: merge,
    commands.RemoveWorktree: remove_worktree,
    hosts.PackWork: pack,
    hosts.NoteLanded: note_landed,
}
