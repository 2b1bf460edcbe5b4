"""Keep frames, and the changes that cause them, to what the terminal can take."""

import asyncio
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp

_BREATH = 0.003  # seconds between batches, in which keys get the loop to themselves
_DISTANT_BREATH = 0.15  # over a network, so that the frame a key causes finds the link free


class Pacing:
    def __init__(self, app: "CockpitApp") -> None:
        self._app = app
        self.dropped_a_frame = False  # Textual composed one while frames were held
        self._holding_frames = False

    async def breathe(self, *, urgent: bool) -> None:
        """Wait before the next batch of changes, which the engine merges meanwhile."""
        terminal = self._app.terminal
        distant = terminal is not None and terminal.distant and not urgent
        await asyncio.sleep(_DISTANT_BREATH if distant else _BREATH)
        await self._caught_up()

    def frame_drawn(self) -> None:
        """While the terminal is behind, let changes pile into the next one."""
        terminal = self._app.terminal
        if terminal and terminal.behind and not self._holding_frames:
            self._holding_frames = True
            self._app.spawn(self._hold_frames())

    async def _hold_frames(self) -> None:
        await asyncio.sleep(0.004)  # a terminal that keeps up has taken the frame by then
        if self._app.terminal and self._app.terminal.behind:
            self.dropped_a_frame = False
            with self._app.batch_update():
                await self._caught_up()
            if self.dropped_a_frame:
                self._app.screen.refresh()
            self._app.screen.check_idle()
        self._holding_frames = False

    async def _caught_up(self) -> None:
        while self._app.terminal and self._app.terminal.behind:
            await asyncio.sleep(0.01 if self._app.terminal.lag < 1 else 0.1)
