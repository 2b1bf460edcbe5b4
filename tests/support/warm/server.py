"""Import the engine once, and fork one for each start that `sitecustomize.py` hands over."""

import gc
import importlib
import marshal
import os
import runpy
import select
import socket
import sys
import time
from pathlib import Path

from sitecustomize import ENGINE, circumstances


def main(door):
    ours = circumstances()
    gc.disable()
    importlib.import_module("cockpit_core.daemon.life")
    loading = importlib.import_module("cockpit_core.daemon.loading")
    loading.load_sessions()
    loading.load_mcp()
    gc.collect()
    gc.freeze()
    while sys.stdin not in select.select([door, sys.stdin], [], [])[0]:
        with door.accept()[0] as link:
            request, descriptors, _, _ = socket.recv_fds(link, 65536, 1)
            if not request:  # it was killed
                continue
            theirs, *start = marshal.loads(request)
            if theirs == ours:
                fork_engine(*descriptors, *start, unused=(door, link))
                link.send(b"y")
            os.close(*descriptors)


def fork_engine(output, home, env, umask, *, unused):
    """Like any engine, it is an orphan in a session whose leader has gone."""
    if leader := os.fork():
        os.waitpid(leader, 0)
        return
    os.setsid()
    for each in unused:
        each.close()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv[1:] = [home]
    show_as_started_with([*ENGINE, home], env)
    if os.fork():
        os._exit(0)
    runpy.run_module("cockpit_core.daemon", run_name="__main__")


def show_as_started_with(arguments, env):
    """Engines and labs find an engine by what /proc says of it. Filling keeps the old lengths."""
    fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    start, middle, _, end = map(int, fields[45:49])
    line = os.fsencode("\0".join(["", *arguments, ""]))
    variables = os.fsencode("".join(f"\0{name}={value}" for name, value in env.items()) + "\0")
    line = os.fsencode(f"{sys.executable}\0-X").ljust(middle - start - len(line), b"_") + line
    variables = b"_=".ljust(end - middle - len(variables), b"_") + variables
    assert len(line + variables) == end - start
    with open("/proc/self/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), line + variables, start)


main(socket.socket(fileno=int(sys.argv[1])))
