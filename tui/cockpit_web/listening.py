"""The page's socket, which is on loopback and nowhere else."""

import errno
import os
import socket

from cockpit_core.model.errors import CockpitError, Code

LOOPBACK = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            fault = f"Port {port} is in use, perhaps by another `cockpit web`."
        else:
            fault = f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
        raise CockpitError(Code.INVALID_STATE, fault) from None


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((LOOPBACK, port)) == 0
