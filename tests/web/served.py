"""A running `cockpit web`, and a tab on it with no browser."""

import asyncio
import http.client
import re
import subprocess
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import aiohttp
import psutil
import pyte

from tests.support.lab import COCKPIT, alive, until
from tests.support.terminal import UNSUPPORTED, text_on
from tests.support.waiting import PATIENCE

URL = re.compile(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}")


class Served:
    def __init__(self, process):
        self.process = process
        self.said = "".join(process.stdout.readline() for _ in range(3))
        assert URL.search(self.said), self.said
        self.url = URL.search(self.said)[0]
        self.port, self.token = urlsplit(self.url).port, self.url.partition("=")[2]

    def get(self, path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def cockpits(self):
        return [each for each in psutil.Process(self.process.pid).children() if alive(each.pid)]


@contextmanager
def serving(lab, *arguments, env=None, command=(COCKPIT,)):
    with subprocess.Popen(
        [*command, "web", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=lab.environment(env),
        cwd=lab.project,
        start_new_session=True,
    ) as process:
        try:
            yield Served(process)
        finally:
            process.terminate()
        complaints = process.communicate(timeout=PATIENCE)[0]
        assert not complaints, complaints


class Loop:
    """An event loop in a thread, with an HTTP session, for tests that stay synchronous."""

    def __init__(self):
        async def session():
            return aiohttp.ClientSession()

        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.session = self.run(session())

    def start(self, work):
        async def awaited():
            return await work

        return asyncio.run_coroutine_threadsafe(awaited(), self._loop)

    def run(self, work):
        return self.start(work).result(PATIENCE)

    def close(self):
        self.run(self.session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Tab:
    def __init__(self, served, size="width=120&height=40"):
        self._screen = pyte.Screen(120, 40)
        self._stream = pyte.ByteStream(self._screen)
        self._drawing = threading.Lock()
        self._loop = Loop()
        address = f"ws://127.0.0.1:{served.port}/ws?{size}&token={served.token}"
        self._socket = self._loop.run(self._loop.session.ws_connect(address))
        self.farewell = self._loop.start(self._read())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.run(self._socket.close())
        self.farewell.result(PATIENCE)
        self._loop.close()

    def send(self, text):
        self._loop.run(self._socket.send_str(text))

    def type(self, keys):
        self._loop.run(self._socket.send_json(["stdin", keys]))

    def text(self):
        with self._drawing:
            return text_on(self._screen)

    def wait_for(self, text):
        try:
            until(lambda: text in self.text())
        except TimeoutError:
            raise TimeoutError(f"{text!r} is not in the tab:\n{self.text()}") from None

    async def _read(self):
        while (message := await self._socket.receive()).type is aiohttp.WSMsgType.BINARY:
            with self._drawing:
                self._stream.feed(UNSUPPORTED.sub(b"", message.data))
        return message.extra
