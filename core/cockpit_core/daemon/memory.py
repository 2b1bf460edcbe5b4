"""Give freed memory back to the system, so that weeks of work leave the engine no larger."""

import asyncio
import gc
import time

from cockpit_core.keeper import heap

_PERIOD = 5.0
_BUSY = 0.05  # CPU seconds; less work than this leaves nothing worth giving back


async def keep_small() -> None:
    """Call once the loaded code is frozen, which makes a full collection take milliseconds."""
    tidied = 0.0
    while True:
        await asyncio.sleep(_PERIOD)
        if time.process_time() - tidied > _BUSY:
            # An agent or a connection that has ended is a cycle, and old by then. Left to itself,
            # Python gets to those only every few minutes.
            gc.collect()
            heap.trim()
            tidied = time.process_time()
