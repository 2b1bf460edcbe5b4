"""What the store holds when a session changes during a write."""

import asyncio
from contextlib import closing

import pytest

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.clock import Counters
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.session import events
from cockpit_core.model.items import Kind
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from tests.engine.core import open_session


@pytest.mark.parametrize("ends_during", range(3))
def test_a_reply_that_ends_during_a_write_is_stored_whole(tmp_path, ends_during):
    session, bus, words = open_session(), Bus(), ["but ", "3 tests ", "fail."]
    transcript = session.transcript
    item = transcript.add(Kind.MESSAGE, 1, {"content": [{"type": "text", "text": "Done, "}]})
    transcript.start_stream(item)

    class Interrupted(Store):
        ending = False

        async def write(self, batch):
            await super().write(batch)
            if self.ending:
                transcript.end_stream()
                bus.publish(session, events.Changed())

    async def stream(store):
        journal = Journal(bus, store, Counters({}), ConfigSource(tmp_path), KeeperLink("", 0))
        for number, word in enumerate(words[: ends_during + 1]):
            transcript.extend(transcript.stream, word)
            bus.publish(session, events.Streamed())
            store.ending = number == ends_during
            await journal.commit()
        await journal.commit()

    with closing(Interrupted(tmp_path)) as store:
        asyncio.run(stream(store))
        stored = store.look_up(queries.item, 1, item.id)
    assert stored.text == "Done, " + "".join(words[: ends_during + 1])
    assert list(transcript.held()) == []
