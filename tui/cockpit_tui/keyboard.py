"""Route each key to a dialog, the composer or an action, strictly in order, past the guard.

Textual hands a key to the focused widget and lets it bubble, so that keys which arrive in a
bunch go where the focus was, not where the key before them put it.
"""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from textual import events

from cockpit_tui import guard
from cockpit_tui.guard import Guard, Refusal, Sight
from cockpit_tui.keymap import Action, label
from cockpit_tui.link import READ_ONLY
from cockpit_tui.screens.dialog import Dialog
from cockpit_tui.terminal.probes import Probe

if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp

_HOLD_AT_MOST = 5.0  # seconds that keys wait for a dialog which the engine is slow to fill
_STEPPING = ("down", "up", "next")


class Keyboard:
    def __init__(self, app: "CockpitApp", repeat_delay: float) -> None:
        self._app = app
        self._guard = Guard(repeat_delay)
        self._waiting: tuple[str, Callable[[], None]] | None = None
        self._all_in: Probe | None = None  # answered once the keys that follow a press are in
        self._at = 0.0  # when the key being handled arrived
        self._counted = ""  # the key that counted last, for as long as only its repeats follow
        self._free = asyncio.Event()
        self._free.set()
        self.request_sight, self.turn_sight, self.dialog_sight = Sight(), Sight(), Sight()

    def hold(self) -> None:
        """Keep later keys back until it is known where they belong."""
        self._free.clear()

    def release(self) -> None:
        self._free.set()

    async def key(self, event: events.Key) -> None:
        # Not `is_printable`, which leaves out an ideographic space and the joiner in an emoji.
        character = event.character or ""
        is_text = len(character) == 1 and character > " " and not "\x7f" <= character <= "\x9f"
        await self.press(character if is_text else event.key, event.time)

    async def press(self, key: str, at: float) -> None:
        app = self._app
        before = self._at
        await self._take_turn(at)
        if label(key) != self._counted or at - before >= self._guard.quiet_before:
            self._counted = ""
        dialog = app.screen if isinstance(app.screen, Dialog) else None
        action = app.keymap.find(key, writing=app.main.writing and not dialog)
        app.main.footer.move_on()
        steps = action is not None and action.name in _STEPPING and not dialog
        character = len(key) == 1 or key in ("space", "backspace")
        deciding = action is not None and action.guarded
        spoilt = ""
        if character or deciding or key == "enter":
            spoilt = self._note(typing=deciding or (character and not steps))
        outside = app.keymap.find(key)
        if outside and outside.name in ("suspend", "redraw") and not character:
            app.act(outside.name)
        elif dialog:
            await dialog.press(key)
        elif action:
            self._do(action, label(key))
        elif app.main.writing:
            await app.writing.edit(key)
        if spoilt:
            app.say(spoilt, "warning")
        if action and not dialog:
            app.main.update()
        else:
            app.main.footer.redraw()

    async def paste(self, event: events.Paste) -> None:
        await self._take_turn(event.time)
        spoilt = self._note(typing=True)
        if isinstance(self._app.screen, Dialog):
            await self._app.screen.paste(event.text)
        elif self._app.link.read_only:
            self._app.say(READ_ONLY, "warning")
        else:
            self._app.writing.paste(event.text)
        if spoilt:
            self._app.say(spoilt, "warning")

    async def click(self, name: str, at: float) -> None:
        """A click on a hint, which names a key in a dialog and an action elsewhere."""
        if isinstance(self._app.screen, Dialog):
            await self.press(name, at)
            return
        await self._take_turn(at)
        action, self._counted = self._app.keymap.actions[name], ""
        self._note(typing=action.guarded)
        self._do(action, self._app.keymap.key(name))
        self._app.main.update()

    def decide(self, key: str, shown_since: float | None, then: Callable[[], None]) -> None:
        """Call `then` if the key being handled turns out to stand alone."""
        if refusal := self._guard.press(self._at, shown_since):
            self._app.say(refusal.message(key), "warning")
        else:
            self._waiting, self._all_in = (key, then), None
            if (wait := self._guard.quiet_after) > guard.QUIET_AFTER:  # long enough to wonder
                self._app.say(f"{key} counts in {wait:.1f} s, unless it is held or more is typed…")
            left = (self._guard.due or 0) - time.monotonic()
            if (terminal := self._app.terminal) and (trip := terminal.probes.round_trip):
                # Timed to reach the terminal as the quiet after the press ends there.
                asyncio.get_running_loop().call_later(left - trip, self._ask_if_all_in)
            self._look_again(left)

    def frame_drawn(self, lag: float) -> None:
        main, at = self._app.main, time.monotonic() + lag
        on_top = self._app.screen is main
        for sight, subject in (
            (self.request_sight, main.request_in_sight() if on_top else None),
            (self.turn_sight, main.turn_in_sight() if on_top else None),
            (self.dialog_sight, None if on_top else self._app.screen),
        ):
            if sight.drawn(subject, at) and subject is not None and self._app.terminal:
                sight.receipt = self._app.terminal.probe()

    def expect_frame(self) -> None:
        """Something new must be drawn to count as seen, even if it looks like what was there."""
        main = self._app.main
        seen = self.request_sight.subject, self.turn_sight.subject
        if self._app.screen is main and seen != (main.request_in_sight(), main.turn_in_sight()):
            main.header.refresh()

    def lose_sight(self) -> None:
        for sight in (self.request_sight, self.turn_sight, self.dialog_sight):
            sight.drawn(None, 0)

    async def _take_turn(self, at: float) -> None:
        self._count(at)
        self._read_receipts()
        if not self._free.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._free.wait(), _HOLD_AT_MOST)
            self._free.set()
        self._app.main.lay_out_now()
        self._app.main.sessions.update_ages()
        self._at = at

    def _read_receipts(self) -> None:
        """A key that a stalled link held up was pressed before what has been drawn since."""
        if (terminal := self._app.terminal) and terminal.probes.round_trip is not None:
            for sight in (self.request_sight, self.turn_sight, self.dialog_sight):
                if sight.receipt:
                    sight.reached_the_screen(sight.receipt.answered_at or math.inf)

    def _ask_if_all_in(self) -> None:
        if self._guard.due is not None and self._app.terminal:
            self._all_in = self._app.terminal.probe()

    def _note(self, *, typing: bool) -> str:
        if self._guard.key(self._at, typing=typing) and self._waiting:
            return Refusal.AMID_TYPING.message(self._waiting[0])
        return ""

    def _do(self, action: Action, key: str) -> None:
        app = self._app
        if action.acts and app.link.read_only:
            app.say(READ_ONLY, "warning")
        elif not action.guarded:
            app.act(action.name)
        elif key == self._counted:  # a plain refusal would read as if nothing had been decided
            first = app.deciding.outcome.rstrip(".") or f"The first {key} counted"
            app.say(f"{first}. The next {key} did not count: pause first.", "warning")
        elif action.name == "cancel":
            if (session := app.main.session) and app.deciding.can_cancel(session):
                since = self.turn_sight.since(app.main.turn_in_sight())
                self.decide(key, since, lambda: app.act("cancel", session))
            else:
                app.say("There is no turn to cancel here.")
        elif request := app.main.inbox.request:
            since = self.request_sight.since(app.main.request_in_sight())
            self.decide(key, since, lambda: app.act(action.name, request))
        else:
            app.say("Nothing waits for a decision.")

    def _look_again(self, delay: float) -> None:
        # By way of the app's queue, so that it comes after every key that has arrived.
        asyncio.get_running_loop().call_later(delay + 0.002, self._app.call_later, self._on_time)

    def _on_time(self) -> None:
        if self._guard.due is None:
            return
        terminal = self._app.terminal
        if self._app.message_queue_size or (terminal and terminal.has_input):
            self._look_again(0.005)
        else:
            self._count(time.monotonic())
            if self._guard.due is not None:
                self._look_again(0.1 if terminal and terminal.behind else 0.005)

    def _count(self, now: float) -> None:
        if self._all_in and (self._all_in.answered_at or math.inf) > now:
            self._guard.prolong(math.nextafter(now, math.inf))
        if self._guard.counts(now) and self._waiting:
            self._counted, self._app.deciding.outcome = self._waiting[0], ""
            self._app.say("")
            self._waiting[1]()
