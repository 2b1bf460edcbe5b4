"""Find a text in the transcripts, the most recently active session first."""

import re
from collections.abc import Iterable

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
    if command.session is None:
        order = sorted((-session.record.active_at, session.key) for session in parts.registry)
        chosen: Iterable[Session] = filter(None, (parts.registry.get(key) for _, key in order))
    else:
        chosen = [parts.registry.find(peer, command.session)]
    pattern = re.compile(re.escape(command.text[:1000]), re.IGNORECASE)
    hits: list[Hit] = []
    for session in chosen:
        if (room := bounded(command.limit) - len(hits)) <= 0:
            break

        def match(item: Item, key: int = session.key) -> Hit | None:
            return _hit(key, item, pattern)

        held = [hit for item in session.transcript.held() if (hit := match(item))]
        stored = await parts.store.scan(queries.search, session.key, command.text, match, room)
        found = {hit.position: hit for hit in (*stored, *held)}
        hits += [found[position] for position in sorted(found, reverse=True)[:room]]
    return hits


def _hit(key: int, item: Item, pattern: re.Pattern[str]) -> Hit | None:
    for text in searched_texts(item):
        if found := pattern.search(text):
            excerpt = one_line(text[max(0, found.start() - 40) : found.end() + 80])
            return Hit(key, item.position, str(item.kind), item.at, excerpt)
    return None


HANDLERS = {commands.Search: search}
