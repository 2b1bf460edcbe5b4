"""Check and recover the database, and measure and prune the audit."""

from cockpit_core.engine import clock
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model import storage
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.requests import Decision
from cockpit_core.store import queries
from cockpit_core.store.records import DecisionRow
from cockpit_core.views.figures import plural


async def check(parts: Parts, _: Peer, __: storage.CheckStore) -> bool:
    try:
        await parts.store.scan(queries.check)
    except CockpitError:
        if not parts.store.damage:
            raise
    return parts.store.damage is not None


async def salvage(parts: Parts, _: Peer, __: storage.Salvage) -> list[storage.Salvaged]:
    return await parts.tasks.finish(parts.store.salvage())


async def audit_size(parts: Parts, _: Peer, __: storage.GetAuditSize) -> storage.AuditSize:
    return await parts.store.scan(queries.audit_size, None, [])


async def prune_audit(parts: Parts, peer: Peer, command: storage.PruneAudit) -> storage.AuditSize:
    return await parts.tasks.finish(_prune_audit(parts, peer, command))


async def _prune_audit(parts: Parts, peer: Peer, command: storage.PruneAudit) -> storage.AuditSize:
    store, before = parts.store, int(max(0, clock.now() - command.older_than * 1000))
    spared = ["", *(session.id for session in parts.registry.open.values())]  # "" is a pruning
    await parts.journal.try_commit()
    going = await store.scan(queries.audit_size, before, spared)
    if command.preview or not going.decisions:
        return going
    try:
        await store.prune_audit(before, spared)
    except CockpitError:
        store.spend_reserve()
        await store.prune_audit(before, spared)
    pruning = Decision(
        at=clock.now(),
        request="",
        type="approval",
        session="",
        subagent="",
        shown=f"Prune the audit: {plural(going.decisions, 'decision')} before {clock.iso(before)}",
        resolution="approve",
        decider=str(peer.role),
        by=peer.name,
    )
    parts.journal.add(DecisionRow(pruning))  # so that nobody empties the audit unseen
    await store.give_back_space()
    return going


HANDLERS = {
    storage.CheckStore: check,
    storage.GetAuditSize: audit_size,
    storage.PruneAudit: prune_audit,
    storage.Salvage: salvage,
}
