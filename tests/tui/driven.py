"""The whole cockpit in this process, on a lab's real engine, driven by keys from plain tests."""

import asyncio
import gc
import inspect
import itertools
import re
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack

from textual import events
from textual.geometry import Size
from textual.strip import Strip

from cockpit_core.model.sessions import Role
from cockpit_tui import guard
from cockpit_tui.app import CockpitApp
from cockpit_tui.launch import YOUNG_OBJECTS
from cockpit_tui.link import Link
from cockpit_tui.terminal.keys import KeyReader
from tests.support.engine_client import adopt, operator_link
from tests.support.waiting import PATIENCE


class LabLink(Link):
    """A test has no terminal of its own, so the operator's connection is dialled from one."""

    async def _connect(self, *, start):
        if self._asked_role is not Role.OPERATOR:
            return await super()._connect(start=False)
        dialled = operator_link(self.home, self._env, self.cwd)
        return await adopt(*await asyncio.to_thread(self.closing.enter_context, dialled))


class WatchedApp(CockpitApp):
    _BASE_PATH = inspect.getfile(CockpitApp)  # where the style sheet is found

    def __init__(self, link, **options):
        super().__init__(link, **options)
        self.drew = threading.Event()
        self.written = []
        self.cockpit.attention._write = self.written.append

    def post_display_hook(self):
        super().post_display_hook()
        self.drew.set()


class Cockpit:
    def __init__(
        self, lab, size=(120, 40), *, role=Role.OPERATOR, env=None, link=LabLink, now=None
    ):
        lab.start_engine()
        self._closing = ExitStack()
        self._closing.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(YOUNG_OBJECTS)
        environment = lab.environment(env)
        made = link(lab.home, role, environment, str(lab.project))
        made.closing = self._closing
        self.app = WatchedApp(made, env=environment, **({"now": now} if now else {}))
        self._pressed_at = 0.0
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self.app.run_async(headless=True, size=size)), daemon=True
        )
        self._thread.start()
        assert self.app.drew.wait(PATIENCE)
        self.until(lambda: self.app.cockpit.mirror.loaded)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._thread.is_alive() and self.app.is_running:
            self.app.call_from_thread(self.app.exit)
        self._thread.join(PATIENCE)
        self._closing.close()
        if self.app.crash:
            raise getattr(self.app.crash, "error", self.app.crash)

    @property
    def main(self):
        return self.app.cockpit.main

    def press(self, *keys):
        """All in one bunch, as a slow link delivers them."""
        self._post(events.Key(key, key if len(key) == 1 else None) for key in keys)

    def press_at(self, key, times):
        """As if it had arrived at each of these past times, so that no load can stretch a gap."""
        self._post([events.Key(key, key) for _ in times], times)

    def focus_window(self):
        self._post([events.AppFocus()])

    def type(self, text):
        self._post(KeyReader().feed(text, time.monotonic()))

    def paste(self, text):
        self._post([events.Paste(text)])

    def decide(self, key):
        self.pause_before(key)
        self.press(key)
        self.until(lambda: self.app.countdown.guard.due is None)

    def pause_before(self, key):
        """Until the key would stand alone, and what it is about has been seen for long enough."""
        sights, main = self.app.cockpit.sights, self.main

        def shown_since():
            if self.app.screen is not main:
                return sights.dialog.since(self.app.screen)
            if self.app.cockpit.keymap.find(key).name == "cancel":
                return sights.turn.since(main.turn_in_sight())
            return sights.request.since(main.request_in_sight())

        quiet = self._pressed_at + self.app.countdown.guard.quiet_before
        ready = max(self.until(shown_since) + guard.SEEN_FOR, quiet)
        time.sleep(max(0, ready - time.monotonic()) + 0.01)

    def command(self, words):
        self.type(f":{words}\r")

    def click(self, text):
        self._point(text, events.MouseDown, events.MouseUp)

    def wheel_down(self, text):
        self._point(text, events.MouseScrollDown)

    def _point(self, text, *kinds):
        """At the last place where the text is."""
        rows = self.sees(text).split("\n")
        y = max(index for index, row in enumerate(rows) if text in row)
        at = (rows[y].index(text), y, 0, 0, 1, False, False, False)
        self._post(kind(None, *at) for kind in kinds)

    def resize(self, columns, rows):
        size = Size(columns, rows)
        self._post([events.Resize(size, size)])
        self.until(lambda: self.app.screen.outer_size == size)

    def strips(self):
        def render():
            screens = self.app._background_screens
            whole = self.app.screen._compositor.render_update(full=True, screen_stack=screens)
            return [Strip.join(line) for line in whole.strips]

        return self.app.call_from_thread(render)

    def still(self):
        """The screen, once no widget has a message or a repaint to come."""

        def at_rest():
            screens = self.app.screen_stack
            nodes = [node for screen in screens for node in screen.walk_children(with_self=True)]
            top = screens[-1]
            due = top._dirty_widgets or top._layout_required or top._callbacks
            return not due and not any(node.message_queue_size for node in nodes)

        before = None
        while self.until(at_rest) and (strips := self.strips()) != before:
            before = strips
            self.app.drew.clear()
            self.app.drew.wait(0.05)
        return strips

    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.strips())

    def sees(self, *wanted, without=None):
        """Wait for a frame with all these strings or patterns, and return it."""

        def holds(text):
            found = (
                each.search(text) if isinstance(each, re.Pattern) else each in text
                for each in wanted
            )
            return all(found) and not (without and without in text)

        deadline = time.monotonic() + PATIENCE
        while self.app.drew.clear() or not holds(text := self.text()):
            assert time.monotonic() < deadline, f"{wanted}, without {without!r}:\n{text}"
            self.app.drew.wait(1)
        return text

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := self.app.call_from_thread(condition)):
            assert time.monotonic() < deadline, f"The condition never held:\n{self.text()}"
            time.sleep(0.01)
        return value

    def _post(self, messages, times=None):
        """Returns once the cockpit has handled them."""
        messages, handled = list(messages), Future()
        for message, at in zip(messages, times or itertools.repeat(time.monotonic()), strict=False):
            message.time = at

        def post():
            for message in messages:
                self.app.post_message(message)
            if not self.app.call_later(handled.set_result, None):
                handled.set_result(None)

        self.app.call_from_thread(post)
        handled.result(PATIENCE)
        self._pressed_at = time.monotonic()
