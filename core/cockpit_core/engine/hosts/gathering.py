"""Answer what concerns every host from all of them at once. One that is away holds nothing up."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from cockpit_core.engine.commands.opening import directory
from cockpit_core.engine.commands.queries import bounded
from cockpit_core.engine.hosts.fleet import Fleet
from cockpit_core.engine.hosts.link import HostAwayError, Link
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands, results
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.requests import Decision, Request, RuleEntry
from cockpit_core.model.sessions import Money, Role, SessionSummary
from cockpit_core.views import figures, tasks

R = TypeVar("R")


async def everywhere(
    fleet: Fleet, peer: Peer, command: commands.Command[R], call: str
) -> tuple[R, dict[Link, R | None]]:
    """This machine's answer, and each host's."""
    return await _ask(fleet, peer, command, dict.fromkeys(fleet, command), call)


async def _ask(
    fleet: Fleet,
    peer: Peer,
    own: commands.Command[R],
    theirs: dict[Link, Any],
    call: str,
) -> tuple[R, dict[Link, R | None]]:
    """A host that gives no answer has None, and the peer is warned of that."""

    async def ask(link: Link) -> R | None:
        try:
            result: R = await link.call(peer, theirs[link], call, patient=False)
        except CockpitError as error:
            peer.warn(link.problem if isinstance(error, HostAwayError) else error.message)
            return None
        return result

    asking = asyncio.gather(*map(ask, theirs))
    try:
        here = await fleet.on(None, peer, own, call)
        return here, dict(zip(theirs, await asking, strict=True))
    finally:
        asking.cancel()


def _joined(here: Iterable[R], far: dict[Link, Any]) -> list[R]:
    return [*here, *(each for found in far.values() for each in found or ())]


def _last_known(link: Link, peer: Peer) -> list[SessionSummary]:
    rows = (row for row in link.mirror.sessions.values() if row.id or peer.role is not Role.CALLER)
    return [replace(link.mirror.row(row, peer), stale=True) for row in rows]


async def sessions(
    fleet: Fleet, peer: Peer, command: commands.Sessions, call: str
) -> list[SessionSummary]:
    theirs = dict.fromkeys(fleet, command)
    if command.cwd is not None:
        cwd = directory(peer, command.cwd)
        theirs = {link: commands.Sessions(link.host.there(cwd) or cwd) for link in fleet}
    here, far = await _ask(fleet, peer, command, theirs, call)
    for link in [link for link in far if far[link] is None]:
        far[link] = [row for row in _last_known(link, peer) if theirs[link].cwd in (None, row.cwd)]
    return sorted(_joined(here, far), key=lambda row: (row.last_at, row.key), reverse=True)


async def pending(fleet: Fleet, peer: Peer, command: commands.Pending, call: str) -> list[Request]:
    here, far = await everywhere(fleet, peer, command, call)
    for link in [link for link in far if far[link] is None]:
        far[link] = list(link.mirror.requests.values())
    return sorted(_joined(here, far), key=lambda request: request.at)


async def digest(
    fleet: Fleet, peer: Peer, command: commands.GetDigest, call: str
) -> results.Digest:
    if command.race:
        return await fleet.on(fleet.holder(command.race), peer, command, call)
    here, far = await everywhere(fleet, peer, command, call)
    entries, uncounted = list(here.entries), list(here.uncounted)
    for link, found in far.items():
        if found is None:
            rows = (row for row in _last_known(link, peer) if row.id and not row.reviewing)
            news = (row for row in rows if row.busy or row.unread or row.unmerged)
            found = results.Digest(tuple(results.DigestEntry(row, "") for row in news))
        entries += found.entries
        uncounted += found.uncounted
    return results.Digest(tuple(sorted(entries, key=tasks.urgency)), tuple(uncounted))


async def search(
    fleet: Fleet, peer: Peer, command: commands.Search, call: str
) -> list[results.Hit]:
    if command.session is not None:
        return await fleet.on(fleet.holder(command.session), peer, command, call)
    return _joined(*await everywhere(fleet, peer, command, call))


async def audit(fleet: Fleet, peer: Peer, command: commands.Audit, call: str) -> list[Decision]:
    if command.session is not None:
        return await fleet.on(fleet.holder(command.session), peer, command, call)
    found = sorted(_joined(*await everywhere(fleet, peer, command, call)), key=lambda row: row.at)
    return found[max(0, len(found) - bounded(command.limit)) :]


async def rules(fleet: Fleet, peer: Peer, command: commands.Rules, call: str) -> list[RuleEntry]:
    return _joined(*await everywhere(fleet, peer, command, call))


async def subagents(
    fleet: Fleet, peer: Peer, command: commands.Subagents, call: str
) -> list[results.SubagentInfo]:
    if not command.everywhere:
        return await fleet.on(fleet.named(command.host), peer, commands.Subagents(), call)
    return _joined(*await everywhere(fleet, peer, commands.Subagents(), call))


async def close(fleet: Fleet, peer: Peer, command: commands.Close, call: str) -> list[str]:
    """Without a session, a script closes only what is on this machine, as it always has."""
    if command.session is not None or peer.role is not Role.CALLER:
        link = fleet.holder(command.session or "")
        closed = await fleet.on(link, peer, command, call)
        return link.names.named(closed) if link else closed
    here, far = await everywhere(fleet, peer, command, call)
    return _joined(here, {link: link.names.named(ids or []) for link, ids in far.items()})


async def spending(
    fleet: Fleet, peer: Peer, command: commands.GetSpending, call: str
) -> results.Spending:
    midnight = figures.midnight() if command.midnight is None else command.midnight
    here, far = await everywhere(fleet, peer, commands.GetSpending(midnight), call)
    unknown = results.Spend(tokens_at_least=True, cost_at_least=True)
    by_subagent = here.subagents | {
        link.names.named(name): spend
        for link, found in far.items()
        for name, spend in (found.subagents if found else {}).items()
    }
    days = [here.today, *(found.today if found else unknown for found in far.values())]
    return results.Spending(_total(days), by_subagent)


def _total(spends: list[results.Spend]) -> results.Spend:
    tokens = [each.tokens for each in spends if each.tokens is not None]
    amounts = Counter[str]()
    for cost in (cost for each in spends for cost in each.costs):
        amounts[cost.currency] += cost.amount  # type: ignore[assignment]
    return results.Spend(
        sum(tokens) if tokens else None,
        tuple(Money(amount, currency) for currency, amount in amounts.items()),
        any(each.tokens_at_least for each in spends),
        any(each.cost_at_least for each in spends),
    )


async def snapshot(
    fleet: Fleet, peer: Peer, command: commands.Snapshot, call: str
) -> results.Snapshots:
    """A client keeps one `seq`, so each host's own goes in the `server_id` that it gives back."""
    own_id, *marks = (command.server_id or "").split(" ")
    cursors = {mark.partition("=")[0]: mark.partition("=")[2] for mark in marks}
    only = fleet.holder(command.session or "")

    def for_host(link: Link) -> commands.Snapshot:
        server_id, _, seq = cursors.get(link.host.name, "").partition("@")
        goes_on = command.since is not None and seq.isdecimal() and len(seq) < 20
        named = link.names.outward(command, fleet.resolved)
        return replace(named, server_id=server_id, since=int(seq) if goes_on else None)

    own = replace(command, server_id=own_id)
    if only:
        far: dict[Link, results.Snapshots | None] = {
            only: await only.call(peer, for_host(only), call)
        }
        here = results.Snapshots(own_id or "-", command.since or 0, command.since is None, ())
    else:
        theirs = {link: for_host(link) for link in fleet} if command.session is None else {}
        here, far = await _ask(fleet, peer, own, theirs, call)
    answered = {link.host.name: found for link, found in far.items() if found}
    reset = here.reset or any(found.reset and name in cursors for name, found in answered.items())
    cursors = {} if reset else cursors
    cursors |= {name: f"{found.server_id[:40]}@{found.seq}" for name, found in answered.items()}
    server_id = " ".join([here.server_id, *(f"{name}={at}" for name, at in cursors.items())])
    shown = (*here.sessions, *(each for found in answered.values() for each in found.sessions))
    return results.Snapshots(server_id, here.seq, reset, shown)


HANDLERS = {
    commands.Sessions: sessions,
    commands.Pending: pending,
    commands.GetDigest: digest,
    commands.Search: search,
    commands.Audit: audit,
    commands.Rules: rules,
    commands.Subagents: subagents,
    commands.Close: close,
    commands.GetSpending: spending,
    commands.Snapshot: snapshot,
}
