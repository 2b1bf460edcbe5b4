"""Find a text in the transcripts and titles, the most recently active session first."""

import re
import sqlite3
from itertools import islice

from msgspec.structs import replace

from cockpit_core.engine.commands.queries import bounded
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.search_index.candidates import Candidates
from cockpit_core.model import commands
from cockpit_core.model.items import Item
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.results import Hit
from cockpit_core.model.text import one_line
from cockpit_core.views.items import searched_texts


async def search(parts: Parts, peer: Peer, command: commands.Search) -> list[Hit]:
    if not command.text.strip():
        return []
    text, limit = command.text[:1000], bounded(command.limit)
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    only = None if command.session is None else parts.registry.find(peer, command.session)
    # Before the store is asked, or an item that is stored meanwhile would be in neither.
    held = {each.key: list(each.transcript.held()) for each in parts.registry.in_memory()}
    candidates = await parts.search_index.candidates(text, only.key if only else None)

    async def hits_in(key: int, most: int) -> list[Hit]:
        return await parts.store.scan(_hits_in, key, held.get(key, []), candidates, pattern, most)

    def may_hold(record: SessionRecord) -> bool:
        key = record.key
        return bool(candidates.are_in(key) or held.get(key) or _title_hits(record, pattern))

    if only:
        return await hits_in(only.key, limit)
    order = sorted(
        (-session.record.active_at, session.key, _title_hits(session.record, pattern))
        for session in parts.registry.where(may_hold)
    )
    titles = {key: hits for _, key, hits in order}
    found: dict[int, list[Hit]] = {}
    # Each session has one hit. What is left of the limit is shared among those that have more.
    share, wanting = 1, list(titles)
    while True:
        for key in wanting:
            hits = titles[key] + await hits_in(key, share + 1)
            found[key] = [replace(hit, more=len(hits) > share) for hit in hits[:share]]
        wanting = [key for key in wanting if any(hit.more for hit in found[key])]
        spare = limit - sum(map(len, found.values()))
        if not wanting or spare < len(wanting):
            return [hit for hits in found.values() for hit in hits]
        share += spare // len(wanting)


def _hits_in(
    store: sqlite3.Connection,
    key: int,
    held: list[Item],
    candidates: Candidates,
    pattern: re.Pattern[str],
    limit: int,
) -> list[Hit]:
    """The newest first. An item in memory is newer than its stored form."""
    in_memory = {item.position for item in held}
    stored = (item for item in candidates.items(store, key) if item.position not in in_memory)
    hits = [hit for item in held if (hit := _hit(key, item, pattern))]
    hits += islice((hit for item in stored if (hit := _hit(key, item, pattern))), limit)
    return sorted(hits, key=lambda hit: -hit.position)[:limit]


def _title_hits(record: SessionRecord, pattern: re.Pattern[str]) -> list[Hit]:
    holding = [title for title in (record.title, record.agent_title) if pattern.search(title)]
    return [Hit(record.key, 0, "title", record.created_at, one_line(t)) for t in holding[:1]]


def _hit(key: int, item: Item, pattern: re.Pattern[str]) -> Hit | None:
    for text in searched_texts(item):
        if found := pattern.search(text):
            excerpt = one_line(text[max(0, found.start() - 40) : found.end() + 80])
            return Hit(key, item.position, str(item.kind), item.at, excerpt)
    return None


HANDLERS = {commands.Search: search}
