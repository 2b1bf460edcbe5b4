"""Offering what the word at the cursor may become, and taking an offer."""

import asyncio
from contextlib import suppress

from cockpit_core.client import files
from cockpit_core.model.composing import FindFiles
from cockpit_core.model.errors import CockpitError
from cockpit_tui import completion
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.creating import Creating
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.image_paths import is_whole


class Completing(Actions):
    def __init__(self, cockpit: Cockpit, creating: Creating) -> None:
        super().__init__(cockpit)
        self._creating = creating
        self._current = asyncio.Event()  # clear while the engine is being asked
        self._current.set()

    async def action_complete(self) -> None:
        if await self.has_offers():
            completions = self.main.completions
            self.main.composer.replace_word(completions.offers[completions.index].text)
            self.main.composer.keep()
            self.offer()
        else:
            await self.cockpit.perform("leave")

    async def has_offers(self) -> bool:
        """Those for the word as it stands, however quickly it was typed."""
        await self._current.wait()
        return bool(self.main.completions.offers)

    def offer(self) -> None:
        if self._question() is None:
            word, _ = self.main.composer.word()
            typed = completion.typed_path(word)
            self._show(files.paths(typed, self.cockpit.link.cwd) if word[:1] == "@" else [])
        elif self._current.is_set():
            self._current.clear()
            self.cockpit.spawn(self._ask(), then=self._current.set)

    def _question(self) -> FindFiles | None:
        word, session = self.main.composer.word()[0], self.main.session
        typed = completion.typed_path(word)
        if self.main.writing and session and word[:1] == "@" and not is_whole(typed):
            return FindFiles(session.ref, typed)
        return None

    async def _ask(self) -> None:
        """One question at a time, so that a slow link is asked only about the latest word."""
        while question := self._question():
            found = []
            with suppress(CockpitError):
                found = await self.cockpit.link.call(question)
            if question == self._question():
                self._show(found)
                self.main.footer.redraw()
                return

    def _show(self, paths: list[str]) -> None:
        main, (word, first) = self.main, self.main.composer.word()
        commands = main.detail.commands if main.detail else ()
        openers = completion.openers(
            word if first else "", commands, self._creating.subagents.values()
        )
        main.completions.offer(openers + completion.mentions(word, paths))
