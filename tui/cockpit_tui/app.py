"""The Textual app: it builds the cockpit's parts and hands each event to one of them."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.filter import LineFilter
from textual.screen import Screen

from cockpit_tui.actions.groups import ActionGroups
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.countdown import Countdown
from cockpit_tui.drafts import Drafts
from cockpit_tui.feed import Feed
from cockpit_tui.keyboard import Keyboard
from cockpit_tui.link import Link
from cockpit_tui.mirror import Mirror
from cockpit_tui.panes.conversation import ConversationPane
from cockpit_tui.panes.messages import Act
from cockpit_tui.panes.tools import ToolsPane
from cockpit_tui.preferences import read_preferences
from cockpit_tui.sources import Sources
from cockpit_tui.terminal.attention import Attention
from cockpit_tui.terminal.driver import TerminalDriver, write_to_terminal
from cockpit_tui.terminal.pacing import Pacing
from cockpit_tui.themes import Themes
from cockpit_tui.transcript import Transcripts


class CockpitApp(App[None], inherit_bindings=False):
    CSS_PATH = "cockpit.tcss"
    TITLE = "Subagent Cockpit"
    ENABLE_COMMAND_PALETTE = False  # ours is fed by the keymap

    def __init__(
        self,
        link: Link,
        *,
        notice: str = "",
        env: Mapping[str, str] = os.environ,
        now: Callable[[], int] = lambda: int(time.time() * 1000),
    ) -> None:
        self.themes = Themes(link.home, env)
        super().__init__()
        self.themes.install(self)
        self.animation_level = "none"
        self.crash: BaseException | None = None
        self.on_vanish: Callable[[], None] = self.exit
        keymap, repeat_delay, notify, problems = read_preferences(link.home)
        self._first_notices = [*filter(None, [notice]), *problems, *self.themes.problems]
        mirror, drafts = Mirror(), Drafts(link.home)
        transcripts = Transcripts(link.call, now=now, name_of=mirror.name_of)
        sources = Sources(link, mirror, transcripts, drafts, keymap, now, notice)
        attention = Attention(notify, partial(write_to_terminal, self), env)
        self.cockpit = Cockpit(self, sources, self.themes, attention, env)
        self.actions = ActionGroups(self.cockpit)
        self.pacing = Pacing(self, self.cockpit.spawn)
        self.countdown = Countdown(self.cockpit, repeat_delay)
        self.keyboard = Keyboard(self.cockpit, self.actions, self.countdown)
        self.feed = Feed(self.cockpit, self.actions, self.pacing)

    def get_default_screen(self) -> Screen[None]:
        main = self.cockpit.main
        main.notices.passing = self._first_notices
        main.after_update = self.countdown.screen_updated
        return main

    def get_driver_class(self) -> type[Driver]:
        return super().get_driver_class() if os.environ.get("TEXTUAL_DRIVER") else TerminalDriver

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self.themes.filters]

    def on_mount(self) -> None:
        self.cockpit.spawn(self.feed.follow())
        self.cockpit.spawn(self.feed.tick())
        self.watch(self, "theme", lambda: self.cockpit.main.update(), init=False)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            await self.keyboard.key(event)
        elif isinstance(event, events.Paste):
            await self.keyboard.paste(event)
        else:
            if isinstance(event, events.MouseDown) and not event.is_forwarded:
                self.keyboard.mouse_down(event.time)
            await super().on_event(event)

    async def on_click(self, event: events.Click) -> None:
        # A dialog may show the screen behind it, whose hints are not its own.
        if (name := event.style.meta.get("action")) and event.widget is not self.screen:
            await self.keyboard.click(name, event.time)

    def on_app_focus(self) -> None:
        self.cockpit.main.sessions.update_ages()
        self.cockpit.act("greet")

    def on_act(self, event: Act) -> None:
        self.cockpit.act(event.name, *event.arguments)

    def on_tools_pane_opened(self, event: ToolsPane.Opened) -> None:
        self.cockpit.act("open_call", event.session, event.position)

    def on_conversation_pane_link_followed(self, event: ConversationPane.LinkFollowed) -> None:
        self.cockpit.act("follow_link", event.session_id)

    def post_display_hook(self) -> None:
        if self._batch_count:
            self.pacing.dropped_a_frame = True
        elif self.screen_stack:
            self.countdown.frame_drawn()
            self.pacing.frame_drawn()

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or error
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback with every local variable; `crash` is reported."""
