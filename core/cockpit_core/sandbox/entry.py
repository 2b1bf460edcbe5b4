"""The first program inside a sandbox: entry.py SOCKET ADDRESSES PROGRAM ARGUMENT...

It runs as a script, on the standard library alone, and becomes the program. With a proxy, it first
listens on each address and hands those sockets out through the descriptor SOCKET.
"""

import ctypes
import os
import sys

_CREATE_RULESET, _RESTRICT_SELF = 444, 446  # Landlock's system calls
_SCOPE_ABSTRACT_SOCKETS = 1
_SIGPIPE, _SIGXFSZ = 13, 25  # which Python ignores, and the program would too


def close_abstract_sockets(libc: ctypes.CDLL) -> None:
    """Such as the desktop's. They have no file to hide, and Linux can do this from 6.12."""
    ruleset = (ctypes.c_uint64 * 3)(0, 0, _SCOPE_ABSTRACT_SOCKETS)
    size = ctypes.c_size_t(ctypes.sizeof(ruleset))
    if (descriptor := libc.syscall(_CREATE_RULESET, ruleset, size, 0)) >= 0:
        libc.syscall(_RESTRICT_SELF, descriptor, 0)
        os.close(descriptor)


def hand_out_listeners(descriptor: int, addresses: list[str]) -> None:
    import socket

    with socket.socket(fileno=descriptor) as proxy:
        for address in addresses:
            host, _, port = address.rpartition(":")
            with socket.create_server((host, int(port)), backlog=512) as listener:
                socket.send_fds(proxy, [b"."], [listener.fileno()])


def main(descriptor: str, addresses: str, *argv: str) -> None:
    libc = ctypes.CDLL(None)
    if addresses:
        hand_out_listeners(int(descriptor), addresses.split(","))
    close_abstract_sockets(libc)
    for number in (_SIGPIPE, _SIGXFSZ):
        libc.signal(number, None)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(*sys.argv[1:])
