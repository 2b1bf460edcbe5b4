"""Become the keeper of a home. The engine passes the listening socket and the lock, both open."""

import socket
import sys

from cockpit_core.keeper.files import Files
from cockpit_core.keeper.keeper import Keeper

if __name__ == "__main__":
    home, door, lock = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    Keeper(home, Files(home, socket.socket(fileno=door), lock)).run()
