"""Read the lines of a link, and tell of each piece, since a long line is a sign of life too."""

import asyncio
from collections.abc import AsyncIterator, Callable

from cockpit_core.model.limits import LINE_BYTES

_LONGEST = 2 * LINE_BYTES


async def read_lines(
    reader: asyncio.StreamReader, heard: Callable[[], None]
) -> AsyncIterator[bytes]:
    begun = bytearray()
    while piece := await reader.read(1 << 18):
        heard()
        *ends, rest = piece.split(b"\n")
        for end in ends:
            yield bytes(begun + end)
            begun.clear()
        begun += rest
        if len(begun) > _LONGEST:
            raise ValueError(f"a line of over {_LONGEST >> 20} MiB")
        await asyncio.sleep(0)  # one that floods holds up nobody else
