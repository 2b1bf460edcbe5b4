"""A synchronous wrapper over the engine's asyncio client."""

import asyncio
import fcntl
import json
import os
import socket
import subprocess
import sys
import termios
import threading
from contextlib import ExitStack, contextmanager

from cockpit_core.client.connection import Client
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.sessions import Role
from tests.support.waiting import PATIENCE

# A role is granted to the process that dials. This one has a terminal and hands over its link.
_DIAL_FROM_A_TERMINAL = """
import json, socket, sys
from cockpit_core.client import dial
link, welcome = dial.connect(sys.argv[1], dial.hello("operator"))
back = socket.socket(fileno=int(sys.argv[2]))
socket.send_fds(back, [json.dumps(welcome).encode()], [link.fileno()])
link.close()
back.recv(1)
"""


@contextmanager
def operator_link(home, env, cwd):
    """A socket to the engine with the operator's role, and the welcome: what `adopt` takes."""
    terminal, its_end = os.openpty()
    back, its_back = socket.socketpair()
    with its_back:
        process = subprocess.Popen(
            [sys.executable, "-c", _DIAL_FROM_A_TERMINAL, home, str(its_back.fileno())],
            stdin=its_end,
            env=env,
            cwd=cwd,
            pass_fds=[its_back.fileno()],
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
    os.close(its_end)
    try:
        back.settimeout(PATIENCE)
        welcome, (descriptor,), _, _ = socket.recv_fds(back, 65536, 1)
        yield socket.socket(fileno=descriptor), json.loads(welcome)
    finally:
        back.close()
        process.wait(PATIENCE)
        os.close(terminal)


async def adopt(link, welcome):
    reader, writer = await asyncio.open_unix_connection(sock=link, limit=8 * LINE_BYTES)
    return Client(reader, writer, welcome)


class EngineClient:
    """`changes` collects the feed once `Watch` has been sent."""

    def __init__(self, role, home, env, cwd):
        self.changes = []
        self._dialler = ExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        if role == Role.OPERATOR:
            connecting = adopt(*self._dialler.enter_context(operator_link(home, env, cwd)))
        else:
            connecting = Client.connect(role, home=str(home), start=False, env=env, cwd=str(cwd))
        self._client = self._submit(connecting).result(PATIENCE)
        self.role = self._client.role
        self.engine_pid = self._client.engine_pid
        self._following = self._submit(self._follow())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def call(self, command, timeout=PATIENCE):
        return self.start(command).result(timeout)

    def start(self, command):
        """A `concurrent.futures.Future`; cancelling it abandons the call."""
        return self._submit(self._client.call(command))

    def close(self):
        if self._loop.is_closed():
            return
        self._submit(self._client.close()).result(PATIENCE)
        self._following.result(PATIENCE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._dialler.close()

    def _submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def _follow(self):
        async for changes in self._client.changes():
            self.changes.append(changes)
