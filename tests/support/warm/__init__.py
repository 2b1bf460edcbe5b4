"""Engines that start without importing, which would take a third of the time of all tests.

Clients and keepers start an engine as they always do. The new process finds `sitecustomize.py` on
its PYTHONPATH, and has a copy of `server.py` go on in its place: the same `main`, in a process of
its own. A lab whose PYTHONPATH is changed or removed gets cold starts, as users do.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_HERE = Path(__file__).parent
_ROOM = "_" * 4096  # for an engine's command line, and for its environment


@contextmanager
def warm_starts():
    """The variables that a lab needs for them."""
    with (
        tempfile.TemporaryDirectory(prefix="warm-", dir="/tmp") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door,
    ):
        shutil.copy(_HERE / "sitecustomize.py", folder)
        door.bind(f"{folder}/socket")
        door.listen()
        env = {"PYTHONPATH": folder}
        with subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", _HERE / "server.py", str(door.fileno()), _ROOM],
            stdin=subprocess.PIPE,  # it ends when this closes
            cwd="/",
            env=env | {"LANG": "C.UTF-8", "ROOM": _ROOM},
            pass_fds=[door.fileno()],
            start_new_session=True,
        ):
            door.close()
            yield env
