"""Serve the page for an engine: `python -m cockpit_web HOME PORT`, with the token on stdin."""

import asyncio
import os
import sys
from pathlib import Path

from cockpit_core.model.errors import CockpitError
from cockpit_web.listening import listen


async def main(home: Path, port: int) -> None:
    """Prints an empty line once it listens, or else why it cannot. It ends when stdin does."""
    from_engine = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(from_engine), sys.stdin
    )
    if not (token := (await from_engine.readline()).decode().strip()):
        return
    try:
        listener = listen(port)
    except CockpitError as error:
        print(f"{error.message} Free it, or change webui.port.")
        return
    print(flush=True)  # a browser's connection waits in the backlog while the rest loads
    from cockpit_web.server import Site

    site = Site(home, token, starts_engine=False)
    engine_gone = asyncio.create_task(from_engine.read())
    # It has nothing to save, and a thread may be waiting for the very engine that waits for us.
    engine_gone.add_done_callback(lambda _: os._exit(0))
    await site.serve(listener)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
