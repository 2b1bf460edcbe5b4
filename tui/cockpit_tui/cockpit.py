"""What actions work with: the engine, the main screen, dialogs, the footer and the terminal."""

import asyncio
import inspect
import time
import weakref
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, TypeVar

from textual.app import App

from cockpit_core.model.commands import Command
from cockpit_core.model.errors import CockpitError
from cockpit_tui.guard import Sights
from cockpit_tui.panes.footer import Tone
from cockpit_tui.screens.dialog import Dialog
from cockpit_tui.screens.main import MainScreen
from cockpit_tui.sources import Sources
from cockpit_tui.terminal.attention import Attention
from cockpit_tui.terminal.driver import TerminalDriver, terminal_of
from cockpit_tui.terminal.lending import lent
from cockpit_tui.themes import Themes

T = TypeVar("T")

_HOLD_AT_MOST = 5.0  # seconds that keys wait for a dialog which the engine is slow to fill


class Cockpit:
    def __init__(
        self,
        app: App[None],
        sources: Sources,
        themes: Themes,
        attention: Attention,
        env: Mapping[str, str],
    ) -> None:
        self.app, self.sources = app, sources
        self.themes, self.attention, self.env = themes, attention, env
        self.link, self.mirror, self.keymap = sources.link, sources.mirror, sources.keymap
        self.drafts, self.transcripts, self.now = sources.drafts, sources.transcripts, sources.now
        self.sights = Sights()
        self.last_key_at = time.monotonic()
        self._actions: dict[str, Callable[..., Any]] = {}
        self._keys_free = asyncio.Event()  # clear while it is not known where the next key belongs
        self._keys_free.set()

    @cached_property
    def main(self) -> MainScreen:
        return MainScreen(self.sources, self.spawn)

    @property
    def dialog(self) -> Dialog[Any] | None:
        return self.app.screen if isinstance(self.app.screen, Dialog) else None

    @property
    def terminal(self) -> TerminalDriver | None:
        """None under another driver than ours."""
        return terminal_of(self.app)

    def add_actions(self, group: object) -> None:
        """Each method `action_NAME` of the group becomes the action NAME."""
        for method in dir(group):
            if method.startswith("action_"):
                self._actions[method.removeprefix("action_")] = getattr(group, method)

    def act(self, name: str, *arguments: object) -> None:
        """Carry out an action. While it is between dialogs, later keys wait for it."""
        try:
            outcome = self._actions[name](*arguments)
        except CockpitError as error:
            self.say(error.message, "error")
            return
        if inspect.iscoroutine(outcome):
            self._keys_free.clear()
            self.spawn(outcome, then=self._acted)

    async def perform(self, name: str, *arguments: object) -> None:
        """Carry out an action as part of another."""
        if inspect.iscoroutine(outcome := self._actions[name](*arguments)):
            await outcome
        self.main.update()

    def spawn(
        self, work: Coroutine[Any, Any, object], then: Callable[[], None] | None = None
    ) -> None:
        """Run in the background, and show a `CockpitError` in the footer."""

        async def reporting() -> None:
            try:
                await work
            except CockpitError as error:
                self.say(error.message, "error")
            finally:
                if then:
                    then()

        weakref.finalize(reporting, work.close)  # it never starts if the cockpit is closing
        self.app.run_worker(reporting, description="action")  # type: ignore[arg-type]

    def send(self, command: Command[Any], said: str = "") -> None:
        """Call the engine without keeping keys waiting."""

        async def call() -> None:
            await self.link.call(command)
            if said:
                self.say(said)

        self.spawn(call())

    async def ask(self, dialog: Dialog[T]) -> T | None:
        """Show a dialog until it has a result. None means that the operator left it."""
        if task := asyncio.current_task():
            task.add_done_callback(lambda _: self._keys_free.set())
        self.main.footer.say("", "info")
        await self.app.push_screen(dialog)
        self._keys_free.set()
        result = await dialog.result
        self._keys_free.clear()  # the action may go on to another dialog
        while dialog in self.app.screen_stack:
            self.app.pop_screen()
        return result

    async def ready_for_keys(self) -> None:
        """Wait until it is known where the next key belongs."""
        if self.dialog and self.dialog.result.done():  # and `ask` has yet to hear of it
            self._keys_free.clear()
        if not self._keys_free.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._keys_free.wait(), _HOLD_AT_MOST)
            self._keys_free.set()

    def say(self, message: str, tone: Tone = "info") -> None:
        if self.dialog and self.dialog.is_mounted:
            self.dialog.say(message, tone)
        self.main.footer.say(message, tone)

    def redraw(self) -> None:
        if self.terminal:
            self.terminal.frames.forget()
        self.sights.lose()
        self.attention.set_title(len(self.mirror.requests), again=True)
        self.app.screen.refresh(layout=True)

    def lend_terminal(self) -> AbstractContextManager[None]:
        return lent(self.terminal, self.redraw)

    def _acted(self) -> None:
        self._keys_free.set()
        if self.app.is_running:
            self.main.update()
