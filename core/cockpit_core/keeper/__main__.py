"""Become the keeper of a home. The engine passes the listening socket and the lock, both open."""

import os
import socket
import sys
from contextlib import suppress

from cockpit_core.keeper.keeper import Keeper

if __name__ == "__main__":
    home, door, lock = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    with suppress(OSError):
        os.pwrite(lock, b"%-10d\n" % os.getpid(), 0)
    Keeper(home, socket.socket(fileno=door), lock).run()
