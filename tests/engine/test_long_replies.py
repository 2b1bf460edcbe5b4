"""A long reply is read in pages, each of which goes on from the last."""

import asyncio
from types import SimpleNamespace

from cockpit_core.agents.port import Ending
from cockpit_core.engine.history import History
from cockpit_core.engine.session import messages
from tests.engine.core import open_session


def test_pages_in_any_order_fit_together_and_the_next_one_reads_nothing_earlier():
    session, texts = open_session(), [f"message {number:02}" for number in range(20)]
    for text in texts:
        chunk = {"sessionUpdate": "agent_message_chunk", "content": text, "messageId": text}
        messages.update(session, chunk)
    session.end_turn(Ending("end_turn"))
    whole, starts = "\n\n".join(texts), []

    class Watched(History):
        async def items(self, session, wanted):
            starts.append(wanted.start)
            return await super().items(session, wanted)

    runner = SimpleNamespace(finished=lambda: asyncio.sleep(0))
    history = Watched(None, SimpleNamespace(of=lambda _: runner))
    in_order = range(0, len(whole), 25)
    for offset in (*in_order, 100, 11, 12, 37, 200, 999):
        page = asyncio.run(history.result(session, None, offset, 25))
        assert page.output == whole[offset : offset + 25]
        assert page.next_offset == (offset + 25 if offset + 25 < len(whole) else None)
    assert starts[: len(in_order)] == sorted(set(starts[: len(in_order)]))
