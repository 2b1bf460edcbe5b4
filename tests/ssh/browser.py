"""Real headless Chromium, driven over its DevTools port on loopback."""

import base64
import itertools
import os
import subprocess
from concurrent.futures import Future

from tests.ssh.programs import program
from tests.support.waiting import PATIENCE, until
from tests.web.served import Loop

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --remote-debugging-port=0 "
    "--window-size=1280,860"
)
_NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# The terminal draws on a canvas, and the page keeps no name for it: find it on the heap.
_KEEP_TERMINAL = """function () {
    const owns = (each, key) => Object.getOwnPropertyDescriptor(each, key)?.value;
    window.xterm = this.findLast(each => owns(each, "websocket_url") && owns(each, "element")
        && each.element.ownerDocument === document)?.terminal;
}"""
_SCREEN = """Array.from({length: xterm.rows}, (_, row) =>
    xterm.buffer.active.getLine(row).translateToString(true, 0, xterm.cols)).join("\\n")"""


class Browser:
    def __init__(self, lab):
        profile = lab.root / "chromium"
        flags = [*_FLAGS.split(), _NO_NAMES, *["--no-sandbox"] * (os.geteuid() == 0)]
        self._process = subprocess.Popen(
            [program("chromium"), *flags, f"--user-data-dir={profile}", "about:blank"],
            env=lab.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.events, self._calls, self._ids = [], {}, itertools.count(1)
        self._loop = Loop()
        written = profile / "DevToolsActivePort"
        port = until(lambda: written.exists() and written.read_text().split())[0]
        address = until(lambda: self._loop.run(self._page_address(port)))
        self._socket = self._loop.run(self._loop.session.ws_connect(address, max_msg_size=0))
        self._reading = self._loop.start(self._read())
        for domain in ("Network", "Log", "Runtime", "Page"):
            self.call(f"{domain}.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(PATIENCE)
        self._reading.result(PATIENCE)
        self._loop.close()

    def call(self, method, **params):
        number = next(self._ids)
        self._calls[number] = reply = Future()
        self._loop.run(self._socket.send_json({"id": number, "method": method, "params": params}))
        return reply.result(PATIENCE).get("result", {})

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return reply.get("result", {}).get("value")

    def open(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)

    def seen(self, method):
        return [each["params"] for each in list(self.events) if each["method"] == method]

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, text=key)

    def words(self):
        """What the page itself says, outside the terminal."""
        return self.evaluate("document.body?.innerText") or ""

    def text(self):
        """What the terminal in the page shows."""
        if self.evaluate("!window.xterm && document.body?.classList.contains('-first-byte')"):
            root = self.call("Runtime.evaluate", expression="Object.prototype")["result"]
            heap = self.call("Runtime.queryObjects", prototypeObjectId=root["objectId"])["objects"]
            self.call(
                "Runtime.callFunctionOn",
                objectId=heap["objectId"],
                functionDeclaration=_KEEP_TERMINAL,
            )
        return self.evaluate(_SCREEN) or ""

    def wait_for(self, text):
        try:
            until(lambda: text in self.text())
        except TimeoutError:
            raise TimeoutError(f"{text!r} is not shown:\n{self.words()}\n{self.text()}") from None

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    async def _page_address(self, port):
        async with self._loop.session.get(f"http://127.0.0.1:{port}/json") as response:
            pages = [each for each in await response.json() if each["type"] == "page"]
        return pages and pages[0]["webSocketDebuggerUrl"]

    async def _read(self):
        async for message in self._socket:
            if "id" in (received := message.json()):
                self._calls.pop(received["id"]).set_result(received)
            else:
                self.events.append(received)
