"""Give freed memory back to the system, so that weeks of work leave the engine no larger."""

import asyncio
import ctypes
import gc
import time

_PERIOD = 5.0
_BUSY = 0.05  # CPU seconds; less work than this leaves nothing worth giving back
_M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def share_one_heap() -> None:
    """Call before any thread starts: glibc gives each a heap of its own, and trims those badly."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


async def keep_small() -> None:
    """Call once the loaded code is frozen, which makes a full collection take milliseconds."""
    tidied = 0.0
    while True:
        await asyncio.sleep(_PERIOD)
        if time.process_time() - tidied > _BUSY:
            # An agent or a connection that has ended is a cycle, and old by then. Left to itself,
            # Python gets to those only every few minutes.
            gc.collect()
            if _IS_GLIBC:  # which by itself returns only the top of its heap
                _libc.malloc_trim(0)
            tidied = time.process_time()
