"""Git holds up nothing but more git of the same kind in the same repository."""

import asyncio
import threading
from pathlib import Path

from cockpit_core.workspace.lanes import GitQueue


def test_slow_changes_take_turns_and_hold_up_nothing_else():
    release, started = threading.Event(), []

    def slow():
        started.append(True)
        release.wait()

    async def scene():
        queue = GitQueue()
        opens = [asyncio.create_task(queue.run(Path("a"), "change", slow)) for _ in range(100)]
        try:
            while not started:
                await asyncio.sleep(0)
            for repository, lane in (("a", "checkpoint"), ("a", "read"), ("b", "change")):
                assert await queue.run(Path(repository), lane, lambda: "ran") == "ran"
            assert await asyncio.to_thread(lambda: "ran") == "ran"
            opens[0].cancel()  # its git goes on, so the next must still wait
            await asyncio.wait(opens[:1])
            await queue.run(Path("b"), "read", int)
            assert len(started) == 1
        finally:
            release.set()
        await asyncio.wait(opens)
        assert len(started) == 100 and queue.is_idle(Path("a"))

    asyncio.run(scene())
