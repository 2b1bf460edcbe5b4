"""The bottom line: the keys that matter just now, or a message in their place."""

import time
from typing import Literal

from rich.text import Text

from cockpit_core.model.sessions import State
from cockpit_core.model.text import plain
from cockpit_tui.panes.canvas import Canvas, flowed, hint, spread
from cockpit_tui.render.look import Look

Tone = Literal["info", "warning", "error"]

_READING_TIME = 1.5  # seconds before a key clears a message; no timer does, to keep idle silent


def toned(look: Look, message: str, tone: Tone) -> Text:
    sign, style = {
        "info": ("", look.text),
        "warning": ("! ", look.warning),
        "error": ("✗ ", look.error),
    }[tone]
    return Text(sign + plain(message[:2000]), style)


class Footer(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.message = ""
        self._tone: Tone = "info"
        self._said_at = 0.0

    def say(self, message: str, tone: Tone) -> None:
        self.message, self._tone, self._said_at = message, tone, time.monotonic()
        self.redraw()

    def move_on(self) -> None:
        if self._tone == "info" or time.monotonic() - self._said_at > _READING_TIME:
            self.message = ""

    def expire(self) -> None:
        if self._tone == "info" and time.monotonic() - self._said_at > 4 * _READING_TIME:
            self.message = ""

    def draw(self, width: int) -> list[Text]:
        writing = self.cockpit.main.writing
        hints = self._hints(self._while_writing() if writing else self._offers())
        if self.message:
            said = toned(self.look, self.message, self._tone)
            lines = self.wrapped(said, width, max(1, self.app.size.height // 4))
            room = width - said.cell_len - 4
            if len(lines) == 1 and hints and hints[0].cell_len <= room:
                return [spread(said, flowed(hints, room)[0], width)]
            return lines
        leaving = "quit" if self.cockpit.notice else "detach"  # the demo ends with its cockpit
        always = [] if writing else [("palette", "commands"), ("detach", leaving)]
        right = Text("  ").join(self._hints(always))
        left = flowed(hints, width - right.cell_len - 2 * bool(right))
        return [spread(left[0] if left else Text(), right, width)]

    def _hints(self, offers: list[tuple[str, str]]) -> list[Text]:
        keymap, read_only = self.cockpit.keymap, self.cockpit.link.read_only
        return [
            hint(self.look, keymap.key(name), words, name)
            for name, words in offers
            if keymap.actions[name].keys and not (read_only and keymap.actions[name].acts)
        ]

    def _while_writing(self) -> list[tuple[str, str]]:
        main = self.cockpit.main
        sending = "send"
        if main.session and main.session.turn_id is not None:
            sending = "steer the turn" if main.detail and main.detail.steers else "queue"
        completing = [("complete", "complete")] * bool(main.completions.offers)
        rest = [("leave", "leave"), ("newline", "new line"), ("editor", "$EDITOR")]
        return [("send", sending), *completing, *rest, ("older", "history")]

    def _offers(self) -> list[tuple[str, str]]:
        """The most useful first, since a narrow terminal drops the last."""
        main, mirror = self.cockpit.main, self.cockpit.mirror
        session, pane = main.session, main.pane
        if session is None:
            return [("create", "new session"), ("theme", "theme")]
        running = session.turn_id is not None or session.state is State.OPENING
        in_view = pane is not main.sessions
        callers = session.owner not in ("", "operator")
        elsewhere = any(request.session != session.key for request in mirror.requests.values())
        others = elsewhere or len(mirror.requests) > 1
        offers = (
            (bool(main.searched), "next_match", "next match"),
            (bool(main.searched), "previous_match", "previous"),
            (in_view or bool(main.searched or main.sessions.filter), "back", "back"),
            (others or bool(mirror.done()), "next", "next request" if others else "next done"),
            (pane is main.inbox.body, "down", "scroll"),
            (in_view and not main.expanded, "expand", "expand"),
            (bool(session.forwarded_from) and not running, "send_back", "send back"),
            (True, "write", "write"),
            (running, "cancel", "force" if session.cancelling else "cancel"),
            (bool(session.queued), "unqueue", "unqueue"),
            (not in_view, "create", "new"),
            (in_view, "copy", "copy"),
            (bool(session.last_turn), "forward", "forward"),
            (True, "search", "search"),
            (not in_view, "settings", "model"),
            (not in_view and callers, "hold", "release" if session.held else "hold"),
            (True, "next_pane", "next pane"),
        )
        return [(name, words) for offered, name, words in offers if offered]
