"""The cockpit: it composes the panes and routes actions to those who carry them out."""

import asyncio
import inspect
import os
import time
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import Any, TypeVar

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.filter import LineFilter
from textual.screen import Screen

from cockpit_core.model.commands import Command
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.results import Spend
from cockpit_tui.actions.copying import Copying
from cockpit_tui.actions.creating import Creating
from cockpit_tui.actions.deciding import Deciding
from cockpit_tui.actions.finding import Finding
from cockpit_tui.actions.forwarding import Forwarding
from cockpit_tui.actions.general import General
from cockpit_tui.actions.moving import Moving
from cockpit_tui.actions.records import Records
from cockpit_tui.actions.tending import Tending
from cockpit_tui.actions.writing import Writing
from cockpit_tui.drafts import Drafts
from cockpit_tui.feed import Feed
from cockpit_tui.keyboard import Keyboard
from cockpit_tui.launch import run_cockpit
from cockpit_tui.link import Link
from cockpit_tui.mirror import Mirror
from cockpit_tui.panes.conversation import ConversationPane
from cockpit_tui.panes.footer import Tone
from cockpit_tui.panes.tools import ToolsPane
from cockpit_tui.preferences import read_preferences
from cockpit_tui.screens.dialog import Dialog
from cockpit_tui.screens.main import MainScreen
from cockpit_tui.terminal.attention import Attention
from cockpit_tui.terminal.driver import TerminalDriver
from cockpit_tui.terminal.pacing import Pacing
from cockpit_tui.themes import Themes
from cockpit_tui.transcript import Transcripts

__all__ = ["CockpitApp", "run_cockpit"]

T = TypeVar("T")


class CockpitApp(App[None], inherit_bindings=False):
    CSS_PATH = "cockpit.tcss"
    TITLE = "Subagent Cockpit"
    ENABLE_COMMAND_PALETTE = False  # ours is fed by the keymap

    main: MainScreen

    def __init__(
        self, link: Link, *, notice: str = "", env: Mapping[str, str] = os.environ
    ) -> None:
        self.themes = Themes(link.home, env)
        super().__init__()
        self.themes.install(self)
        self.animation_level = "none"
        self.link, self.notice, self.env = link, notice, env
        self.crash: BaseException | None = None
        self.on_vanish: Callable[[], None] = self.exit
        self.mirror, self.spent_today = Mirror(), Spend()
        self.drafts = Drafts(link.home, read_only=link.read_only)
        self.transcripts = Transcripts(link.call, now=self.now, name_of=self.mirror.name_of)
        self.keymap, repeat_delay, notify, self._problems = read_preferences(link.home)
        self.attention = Attention(notify, self.write, env)
        self.keyboard, self.feed, self.pacing = (
            Keyboard(self, repeat_delay),
            Feed(self),
            Pacing(self),
        )
        self.deciding, self.writing, self.creating = Deciding(self), Writing(self), Creating(self)
        kinds = (Moving, Tending, Forwarding, Finding, Copying, Records, General)
        others = [kind(self) for kind in kinds]
        self.performers: dict[str, Callable[..., Any]] = {
            name.removeprefix("action_"): getattr(performer, name)
            for performer in (self.deciding, self.writing, self.creating, *others)
            for name in dir(performer)
            if name.startswith("action_")
        }

    @property
    def terminal(self) -> TerminalDriver | None:
        """None in a browser."""
        return self._driver if isinstance(self._driver, TerminalDriver) else None

    def now(self) -> int:
        return int(time.time() * 1000)

    def act(self, name: str, *arguments: object) -> None:
        """Carry out an action. While it is between dialogs, later keys wait for it."""
        try:
            outcome = self.performers[name](*arguments)
        except CockpitError as error:
            self.say(error.message, "error")
            return
        if inspect.iscoroutine(outcome):
            self.keyboard.hold()
            self.spawn(outcome, then=self._acted)

    async def perform(self, name: str, *arguments: object) -> None:
        """Carry out an action as part of another."""
        if inspect.iscoroutine(outcome := self.performers[name](*arguments)):
            await outcome
        self.main.update()

    def spawn(
        self, work: Coroutine[Any, Any, object], then: Callable[[], None] | None = None
    ) -> None:
        async def reporting() -> None:
            try:
                await work
            except CockpitError as error:
                self.say(error.message, "error")
            finally:
                if then:
                    then()

        weakref.finalize(reporting, work.close)  # it never starts if the cockpit is closing
        self.run_worker(reporting, description="action")  # type: ignore[arg-type]

    def send(self, command: Command[Any], said: str = "", *, quietly: bool = False) -> None:
        """Call the engine without keeping keys waiting."""

        async def call() -> None:
            try:
                await self.link.call(command)
            except CockpitError:
                if not quietly:
                    raise
            if said:
                self.say(said)

        self.spawn(call())

    async def ask(self, dialog: Dialog[T]) -> T | None:
        if task := asyncio.current_task():
            task.add_done_callback(lambda _: self.keyboard.release())
        self.main.footer.say("", "info")
        await self.push_screen(dialog)
        self.keyboard.release()
        result = await dialog.result
        while dialog in self.screen_stack:
            self.pop_screen()
        return result

    def say(self, message: str, tone: Tone = "info") -> None:
        if isinstance(self.screen, Dialog) and self.screen.is_mounted:
            self.screen.say(message, tone)
        self.main.footer.say(message, tone)

    def write(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    def redraw(self) -> None:
        if self.terminal:
            self.terminal.frames.forget()
        self.keyboard.lose_sight()
        self.attention.entitle(len(self.mirror.requests), again=True)
        self.screen.refresh(layout=True)

    def get_default_screen(self) -> Screen[None]:
        self.main = MainScreen(self)
        self.main.notices.passing = [*filter(None, [self.notice]), *self._problems]
        self.main.notices.passing += self.themes.problems
        return self.main

    def get_driver_class(self) -> type[Driver]:
        return super().get_driver_class() if os.environ.get("TEXTUAL_DRIVER") else TerminalDriver

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self.themes.filters]

    def on_mount(self) -> None:
        self.spawn(self.feed.follow())
        self.spawn(self.feed.tick())
        self.watch(self, "theme", lambda: self.main.update(), init=False)

    async def on_event(self, event: events.Event) -> None:
        handled: Awaitable[None]
        if isinstance(event, events.Key):
            handled = self.keyboard.key(event)
        elif isinstance(event, events.Paste):
            handled = self.keyboard.paste(event)
        else:
            handled = super().on_event(event)
        await handled

    async def on_click(self, event: events.Click) -> None:
        # A dialog may show the screen behind it, whose hints are not its own.
        if (name := event.style.meta.get("action")) and event.widget is not self.screen:
            await self.keyboard.click(name, event.time)

    def on_app_focus(self) -> None:
        self.main.sessions.update_ages()

    def on_tools_pane_opened(self, event: ToolsPane.Opened) -> None:
        self.act("open_call", event.session, event.position)

    def on_conversation_pane_link_followed(self, event: ConversationPane.LinkFollowed) -> None:
        self.act("follow_link", event.session_id)

    def post_display_hook(self) -> None:
        if self._batch_count:
            self.pacing.dropped_a_frame = True
        elif self.screen_stack:
            self.keyboard.frame_drawn(self.terminal.lag if self.terminal else 0.0)
            self.pacing.frame_drawn()

    def _acted(self) -> None:
        self.keyboard.release()
        if self.is_running:
            self.main.update()

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or error
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback with every local variable; `crash` is reported."""
