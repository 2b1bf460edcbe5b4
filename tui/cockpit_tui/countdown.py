"""Hold a deciding key's press until it has stood alone, then carry it out or say why not."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from cockpit_tui.cockpit import Cockpit
from cockpit_tui.guard import Guard, Refusal
from cockpit_tui.terminal.probes import Probe


class Press(NamedTuple):
    key: str
    intention: str  # completes "About to …"
    subject: Callable[[], object]  # what that is now; the press lapses if it changes
    carry_out: Callable[[], None]


class Countdown:
    def __init__(self, cockpit: Cockpit, repeat_delay: float) -> None:
        self._cockpit = cockpit
        self.guard = Guard(repeat_delay)
        self._waiting: Press | None = None
        self._subject: object = None  # as it was at the press
        self._announcement = ""
        self._all_in: Probe | None = None  # answered once the keys that follow a press are in

    def start(self, press: Press, at: float, shown_since: float | None) -> None:
        """Call `note` for the key first."""
        cockpit = self._cockpit
        if refusal := self.guard.press(at, shown_since):
            cockpit.say(refusal.message(press.key), "warning")
            return
        self._waiting, self._subject, self._all_in = press, press.subject(), None
        self._announcement = f"About to {press.intention} · any key takes it back"
        cockpit.say(self._announcement)
        left = (self.guard.due or 0) - time.monotonic()
        if (terminal := cockpit.terminal) and (trip := terminal.probes.round_trip):
            # Timed to reach the terminal as the quiet after the press ends there.
            asyncio.get_running_loop().call_later(left - trip, self._ask_if_all_in)
        self._look_again(left)

    def note(self, at: float, *, typing: bool) -> str:
        """Note any key, click or paste. If it takes a press back, returns what to say."""
        if self.guard.key(at, typing=typing) and self._waiting:
            return Refusal.TAKEN_BACK.message(self._waiting.key)
        return ""

    def advance(self, now: float) -> None:
        """Carry out the press that waits, if its time had come by `now`."""
        self._drop_if_changed()
        if self._all_in and (self._all_in.answered_at or math.inf) > now:
            self.guard.prolong(math.nextafter(now, math.inf))
        if self.guard.counts(now) and self._waiting:
            self._cockpit.say("")
            self._waiting.carry_out()

    def frame_drawn(self) -> None:
        cockpit = self._cockpit
        main, sights, terminal = cockpit.main, cockpit.sights, cockpit.terminal
        at = time.monotonic() + (terminal.lag if terminal else 0.0)
        on_top = cockpit.app.screen is main
        for sight, subject in (
            (sights.request, main.request_in_sight() if on_top else None),
            (sights.turn, main.turn_in_sight() if on_top else None),
            (sights.dialog, None if on_top else cockpit.app.screen),
        ):
            if sight.drawn(subject, at) and subject is not None and terminal:
                sight.receipt = terminal.probe()

    def screen_updated(self) -> None:
        self._drop_if_changed()
        # Something new must be drawn to count as seen, even if it looks like what was there.
        main, sights = self._cockpit.main, self._cockpit.sights
        seen = sights.request.subject, sights.turn.subject
        if main.is_active and seen != (main.request_in_sight(), main.turn_in_sight()):
            main.header.refresh()

    def read_receipts(self) -> None:
        """A key that a stalled link held up was pressed before what has been drawn since."""
        if (terminal := self._cockpit.terminal) and terminal.probes.round_trip is not None:
            for sight in self._cockpit.sights:
                if sight.receipt:
                    sight.reached_the_screen(sight.receipt.answered_at or math.inf)

    def _drop_if_changed(self) -> None:
        press = self._waiting
        if press is None or self.guard.due is None or press.subject() == self._subject:
            return
        self.guard.drop()
        # The feed may just have said who answered first.
        news = self._cockpit.main.footer.message.removeprefix(self._announcement)
        self._cockpit.say(f"{Refusal.CHANGED.message(press.key)} {news}".strip(), "warning")

    def _ask_if_all_in(self) -> None:
        if self.guard.due is not None and self._cockpit.terminal:
            self._all_in = self._cockpit.terminal.probe()

    def _look_again(self, delay: float) -> None:
        # By way of the app's queue, so that it comes after every key that has arrived.
        app = self._cockpit.app
        asyncio.get_running_loop().call_later(delay + 0.002, app.call_later, self._on_time)

    def _on_time(self) -> None:
        if self.guard.due is None:
            return
        terminal = self._cockpit.terminal
        if self._cockpit.app.message_queue_size or (terminal and terminal.has_input):
            self._look_again(0.005)
        else:
            self.advance(time.monotonic())
            if self.guard.due is not None:
                self._look_again(0.1 if terminal and terminal.behind else 0.005)
