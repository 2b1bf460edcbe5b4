"""The socket through which a sandboxed agent reaches its routed tools, and nothing else.

It has a folder of its own, which a sandbox mounts, so that it finds the next engine's socket too.
"""

import asyncio
import os
import socket
from contextlib import suppress
from functools import partial
from pathlib import Path

from cockpit_core.client.home import door_folder, socket_path
from cockpit_core.client.own_files import OwnFiles
from cockpit_core.daemon.door import Door
from cockpit_core.daemon.hello import Server


async def keep_open(home: str, server: Server, files: OwnFiles) -> None:
    """Listen, and listen again whenever the socket has been removed."""
    door, folder, listens = (
        Door(partial(server.accept, is_sandboxed=True)),
        door_folder(home),
        False,
    )
    try:
        while True:
            is_there = listens and Path(folder, "engine.sock").exists()
            # Not in a home that is being removed, or has been replaced by another.
            if not is_there and files.is_at_home and files.is_in_place:
                with suppress(OSError):
                    door.open(_listener(folder))
                    listens = True
            await asyncio.sleep(1)
    finally:
        door.close()


def _listener(folder: str) -> socket.socket:
    Path(folder).mkdir(0o700, exist_ok=True)
    if Path(path := socket_path(folder, create=True)).is_socket():
        os.unlink(path)
    return socket.create_server(path, family=socket.AF_UNIX, backlog=512)
