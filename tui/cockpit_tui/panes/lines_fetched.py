"""The base of panes that ask the engine for what they show, and only while they are seen."""

import asyncio
from typing import ClassVar

from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import SessionSummary
from cockpit_tui.panes.lines_session import SessionView
from cockpit_tui.panes.lines_viewport import Line


class FetchedView(SessionView):
    rest: ClassVar[float]  # seconds between two fetches while the session keeps changing

    problem = ""
    loaded = False
    _due = True
    _fetching: asyncio.Task[None] | None = None

    async def fetch(self, summary: SessionSummary) -> None:
        raise NotImplementedError

    def want_fetch(self) -> None:
        self._due = True
        self.changed()

    def switched(self) -> None:
        self._stop_fetching()
        self.problem, self.loaded, self._due = "", False, True

    def updated(self) -> None:
        self._due = True

    def transcript_changed(self, awaited: bool) -> None:
        self.want_fetch()

    def on_show(self) -> None:
        self.want_fetch()

    def painted(self, frame: list[Line]) -> None:
        if self._due and self.summary and not self._fetching:
            self._due = False
            self._fetching = asyncio.create_task(self._fetch(self.summary))

    def on_unmount(self) -> None:
        self._stop_fetching()

    def _stop_fetching(self) -> None:
        if self._fetching:
            self._fetching.cancel()
        self._fetching = None

    async def _fetch(self, summary: SessionSummary) -> None:
        try:
            await self.fetch(summary)
            self.problem = ""
        except CockpitError as error:
            self.problem = error.message
        first, self.loaded = not self.loaded, True
        if first:
            self.paint()
        else:
            self.changed()
        await asyncio.sleep(self.rest)
        self._fetching = None
        if self._due:
            self.changed()
