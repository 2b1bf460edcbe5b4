"""Hand an engine's start over to `server.py`. Python runs this as it starts, from PYTHONPATH."""

import os
import sys

ENGINE = ["-X", "utf8", "-m", "cockpit_core.daemon"]


def circumstances():
    """What a process inherits and a fork cannot take on. If one differs, the start is cold."""
    import resource

    limits = [resource.getrlimit(getattr(resource, n)) for n in dir(resource) if "RLIMIT_" in n]
    spaces = [os.readlink(f"/proc/self/ns/{name}") for name in ("mnt", "net", "pid", "user")]
    with open("/proc/self/status") as status:
        tracer = [line for line in status if line.startswith("TracerPid")]
    loading = sorted(pair for pair in os.environ.items() if pair[0].startswith(("PYTHON", "LD_")))
    return [sys.executable, os.getuid(), os.nice(0), limits, spaces, tracer, loading]


def hand_over(home):
    import _socket  # `socket` takes longer to import than all the rest of this
    import marshal

    link = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    link.connect(os.path.join(os.path.dirname(__file__), "socket"))
    os.umask(umask := os.umask(0))
    request = marshal.dumps((circumstances(), home, dict(os.environ), umask))
    output = (1).to_bytes(4, sys.byteorder)
    link.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, output)])
    if link.recv(1):
        os._exit(0)
    link.close()


if sys.orig_argv[1:-1] == ENGINE and os.getsid(0) == os.getpid():
    hand_over(sys.orig_argv[-1])
