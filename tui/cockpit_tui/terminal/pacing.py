"""Keep frames, and the changes that cause them, to what the terminal can take."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from textual.app import App

from cockpit_tui.terminal.driver import terminal_of

_BREATH = 0.003  # seconds between batches, in which keys get the loop to themselves
_DISTANT_BREATH = 0.15  # over a network, so that the frame a key causes finds the link free
_HOPS = 8  # turns of the loop, in which each widget's changes reach the screen


class Pacing:
    def __init__(self, app: App[Any], spawn: Callable[[Coroutine[Any, Any, None]], None]) -> None:
        self._app, self._spawn = app, spawn
        self.dropped_a_frame = False  # Textual composed one while frames were held
        self._holding_frames = False

    async def breathe(self, *, urgent: bool) -> None:
        """Wait before the next batch of changes, which the engine merges meanwhile."""
        terminal = terminal_of(self._app)
        distant = terminal is not None and terminal.distant and not urgent
        await asyncio.sleep(_DISTANT_BREATH if distant else _BREATH)
        await self._caught_up()

    def frame_drawn(self) -> None:
        """While the terminal is behind, let changes pile into the next one."""
        terminal = terminal_of(self._app)
        if terminal and terminal.behind and not self._holding_frames:
            self._holding_frames = True
            self._spawn(self._hold_frames())

    async def draw_now(self) -> None:
        """Textual's own timer would keep a new request back for up to a sixtieth of a second."""
        for _ in range(_HOPS):
            await asyncio.sleep(0)
        if self._app.screen_stack:
            self._app.screen._on_timer_update()

    async def _hold_frames(self) -> None:
        await asyncio.sleep(0.004)  # a terminal that keeps up has taken the frame by then
        if (terminal := terminal_of(self._app)) and terminal.behind:
            self.dropped_a_frame = False
            with self._app.batch_update():
                await self._caught_up()
            if self.dropped_a_frame:
                self._app.screen.refresh()
            self._app.screen.check_idle()
        self._holding_frames = False

    async def _caught_up(self) -> None:
        while (terminal := terminal_of(self._app)) and terminal.behind:
            await asyncio.sleep(0.01 if terminal.lag < 1 else 0.1)
