"""Bringing an earlier prompt back into the composer, by arrow or by search."""

import asyncio
import heapq
from contextlib import suppress
from typing import NamedTuple

from rich.text import Text

from cockpit_core.model import bodies
from cockpit_core.model.commands import History
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.images import StoredImage, mention
from cockpit_core.model.items import Kind
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_tui.actions.attaching import Attaching
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.completing import Completing
from cockpit_tui.attachments import TAG
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.screens.picker import Picker, Row

_RECALLED = 100  # of each session
_SEARCHED_SESSIONS = 100
_SEARCHED_CHARACTERS = 2000  # of each prompt


class Earlier(NamedTuple):
    text: str
    at: int
    session: str  # its `ref`
    images: tuple[StoredImage, ...] = ()
    is_draft: bool = False  # as it stood in the composer, and not as the engine has it


class Recalling(Actions):
    def __init__(self, cockpit: Cockpit, completing: Completing, attaching: Attaching) -> None:
        super().__init__(cockpit)
        self._completing, self._attaching = completing, attaching
        self._written: list[Earlier] = []  # what has left the composer, perhaps for no transcript
        self._history: list[Earlier] = []  # while recalling: the draft, then the newest first
        self._back = 0

    def remember(self, draft: str) -> None:
        self._written = [*self._written[-_RECALLED:], self._entry(draft)]

    @property
    def tags(self) -> str:
        """Those of cleared drafts, which may yet come back."""
        return "".join(tag[0] for each in self._written for tag in TAG.finditer(each.text))

    def stop(self) -> None:
        """A draft that a recalled prompt has replaced can itself be recalled."""
        if self._history and self._back and self._history[0].text.strip():
            self._written = [*self._written[-_RECALLED:], self._history[0]]
        self._history = []

    async def action_older(self) -> None:
        composer = self.main.composer
        if not self._history and await self._completing.has_offers():
            self.main.completions.move(-1)
        elif not self._history and not composer.navigator.is_first_wrapped_line(
            composer.cursor_location
        ):
            await composer.key("up")
        else:
            if not self._history:
                draft = self._entry(composer.text)
                self._history, self._back = [draft, *await self._earlier(others=1)], 0
            await self._recall(1)

    async def action_newer(self) -> None:
        if self._history:
            await self._recall(-1)
        elif await self._completing.has_offers():
            self.main.completions.move(1)
        else:
            await self.main.composer.key("down")

    async def action_recall(self) -> None:
        look, composer = self.look, self.main.composer
        rows = [
            Row(
                each,
                Text(one_line(each.text, 300), look.text),
                Text(figures.age(self.cockpit.now() - each.at), look.muted),
                words=each.text[:_SEARCHED_CHARACTERS],
            )
            for each in await self._earlier(others=_SEARCHED_SESSIONS)
        ]
        empty = "Nothing matches." if rows else "No prompt has been sent yet."
        picker = Picker(
            "Earlier prompts", rows, verb="take", filtered=True, empty=empty, classes="wide"
        )
        picker.most = 18
        if chosen := await self.cockpit.ask(picker):
            if composer.text.strip() and not self._history:
                self.remember(composer.text)
            composer.rewrite(await self._as_draft(chosen))
            composer.keep()
            self.main.completions.offer([])
            self.stop()

    def _entry(self, draft: str) -> Earlier:
        ref = self.main.session.ref if self.main.session else ""
        return Earlier(draft, self.cockpit.now(), ref, is_draft=True)

    async def _earlier(self, *, others: int) -> list[Earlier]:
        """This session's, then your own to the sessions prompted last. The newest come first."""
        own = self.main.session
        rest = (each for each in self.cockpit.mirror.sessions.values() if each is not own)
        sessions = [*filter(None, [own]), *heapq.nlargest(others, rest, key=lambda s: s.last_at)]
        asked = (self._prompts(session, anyones=session is own) for session in sessions)
        found = [each for some in await asyncio.gather(*asked) for each in some] + self._written
        found.sort(key=lambda each: (own is not None and each.session == own.ref, each.at))
        newest: dict[object, Earlier] = {}
        for each in reversed(found):
            tagged = (image for image in each.images if mention(image.name) in each.text)
            newest.setdefault((each.text, *tagged), each)
        return list(newest.values())

    async def _prompts(self, session: SessionSummary, *, anyones: bool) -> list[Earlier]:
        query = History(session.ref, kinds=(Kind.PROMPT,), limit=_RECALLED, newest=True)
        origins = ("operator", "script", *(("caller", "") if anyones else ()))
        with suppress(CockpitError):
            return [
                Earlier(body.text, item.at, session.ref, body.images)
                for item in (await self.cockpit.link.call(query)).items
                if isinstance(body := item.body, bodies.Prompt) and body.origin in origins
            ]
        return []

    async def _recall(self, by: int) -> None:
        # The draft on disk stays as it is until a recalled prompt is edited or sent.
        self._back = max(0, min(self._back + by, len(self._history) - 1))
        self.main.composer.put(await self._as_draft(self._history[self._back]))
        if self._back == 0:
            self.stop()

    async def _as_draft(self, earlier: Earlier) -> str:
        if earlier.is_draft:
            return earlier.text
        return await self._attaching.as_draft(earlier.text, earlier.session, earlier.images)
