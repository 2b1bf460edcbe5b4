"""Find a text in the transcripts and titles, the most recently active session first."""

import re

from msgspec.structs import replace

from cockpit_core.engine.commands.queries import bounded
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.items import Item
from cockpit_core.model.results import Hit
from cockpit_core.model.text import one_line
from cockpit_core.store import queries
from cockpit_core.views.items import searched_texts


async def search(parts: Parts, peer: Peer, command: commands.Search) -> list[Hit]:
    if not command.text.strip():
        return []
    text, limit = command.text[:1000], bounded(command.limit)
    if command.session is not None:
        return await _hits_in(parts, parts.registry.find(peer, command.session), text, limit)
    order = sorted((-session.record.active_at, session.key) for session in parts.registry)
    found: dict[int, list[Hit]] = {}
    # Each session has one hit. What is left of the limit is shared among those that have more.
    share, wanting = 1, [key for _, key in order]
    while True:
        for key in wanting:
            if session := parts.registry.get(key):
                hits = _title_hits(session, text) + await _hits_in(parts, session, text, share + 1)
                found[key] = [replace(hit, more=len(hits) > share) for hit in hits[:share]]
        wanting = [key for key in wanting if any(hit.more for hit in found.get(key, ()))]
        spare = limit - sum(map(len, found.values()))
        if not wanting or spare < len(wanting):
            return [hit for hits in found.values() for hit in hits]
        share += spare // len(wanting)


async def _hits_in(parts: Parts, session: Session, text: str, limit: int) -> list[Hit]:
    """The newest first."""
    pattern = re.compile(re.escape(text), re.IGNORECASE)

    def match(item: Item) -> Hit | None:
        return _hit(session.key, item, pattern)

    held = [hit for item in session.transcript.held() if (hit := match(item))]
    stored = await parts.store.scan(queries.search, session.key, text, match, limit)
    found = {hit.position: hit for hit in (*stored, *held)}
    return [found[position] for position in sorted(found, reverse=True)[:limit]]


def _title_hits(session: Session, text: str) -> list[Hit]:
    record = session.record
    titles = (record.title, record.agent_title)
    holding = [title for title in titles if re.search(re.escape(text), title, re.IGNORECASE)]
    return [Hit(session.key, 0, "title", record.created_at, one_line(t)) for t in holding[:1]]


def _hit(key: int, item: Item, pattern: re.Pattern[str]) -> Hit | None:
    for text in searched_texts(item):
        if found := pattern.search(text):
            excerpt = one_line(text[max(0, found.start() - 40) : found.end() + 80])
            return Hit(key, item.position, str(item.kind), item.at, excerpt)
    return None


HANDLERS = {commands.Search: search}
