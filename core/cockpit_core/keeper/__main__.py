"""Become the keeper of a home. The engine passes the listening socket and the lock, both open."""

import socket
import sys

from cockpit_core.client.own_files import sign
from cockpit_core.keeper.keeper import Keeper

if __name__ == "__main__":
    home, door, lock = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    sign(lock)
    Keeper(home, socket.socket(fileno=door), lock).run()
