"""The bottom line: the keys that matter just now, or a message in their place."""

import time
from collections.abc import Callable
from typing import Literal

from rich.text import Text

from cockpit_core.model.sessions import State
from cockpit_core.model.text import plain
from cockpit_core.views.settings import stepped_option
from cockpit_tui.panes.canvas import flowed, hint, spread
from cockpit_tui.panes.selection import Pane, Selection
from cockpit_tui.render.look import Look
from cockpit_tui.sources import Sources

Tone = Literal["info", "warning", "error"]

_READING_TIME = 1.5  # seconds before a key clears a message; no timer does, to keep idle silent


def toned(look: Look, message: str, tone: Tone) -> Text:
    sign, style = {
        "info": ("", look.text),
        "warning": ("! ", look.warning),
        "error": ("✗ ", look.error),
    }[tone]
    return Text(sign + plain(message[:2000]), style)


class Footer(Pane):
    def __init__(self, sources: Sources, selection: Callable[[], Selection]) -> None:
        super().__init__(sources, selection)
        self.message = ""
        self.is_outcome = False  # the message says how a request ended
        self._tone: Tone = "info"
        self._said_at = 0.0

    def say(self, message: str, tone: Tone) -> None:
        self.message, self._tone, self._said_at = message, tone, time.monotonic()
        self.is_outcome = False
        self.redraw()

    def forget_outcome(self) -> None:
        """How one request ended must not stand under the next."""
        if self.is_outcome and time.monotonic() - self._said_at > _READING_TIME:
            self.say("", "info")

    def move_on(self) -> None:
        if self._tone == "info" or time.monotonic() - self._said_at > _READING_TIME:
            self.message = ""

    def expire(self) -> None:
        if self.sources.mirror.requests:
            self.forget_outcome()
        if self._tone == "info" and time.monotonic() - self._said_at > 4 * _READING_TIME:
            self.message = ""

    def draw(self, width: int) -> list[Text]:
        writing = self.selection().focus == "composer"
        hints = self._hints(self._while_writing() if writing else self._offers())
        if self.message:
            said = toned(self.look, self.message, self._tone)
            lines = self.wrapped(said, width, max(1, self.app.size.height // 4))
            room = width - said.cell_len - 4
            if len(lines) == 1 and hints and hints[0].cell_len <= room:
                return [spread(said, flowed(hints, room)[0], width)]
            return lines
        leaving = "quit" if self.sources.notice else "detach"  # the demo ends with its cockpit
        always = [] if writing else [("palette", "commands"), ("detach", leaving)]
        right = Text("  ").join(self._hints(always))
        left = flowed(hints, width - right.cell_len - (2 if right else 0))
        return [spread(left[0] if left else Text(), right, width)]

    def _hints(self, offers: list[tuple[str, str]]) -> list[Text]:
        keymap = self.sources.keymap
        return [
            hint(self.look, keymap.key(name), words, name)
            for name, words in offers
            if keymap.actions[name].keys
        ]

    def _while_writing(self) -> list[tuple[str, str]]:
        selection = self.selection()
        sending = "send"
        if selection.session and selection.session.turn_id is not None:
            sending = "steer the turn" if selection.detail and selection.detail.steers else "queue"
        detail, draft = selection.detail, selection.draft
        if draft == "command":
            sending = "run in its sandbox" if detail and detail.sandbox else "run in its directory"
        offers = (
            (True, "send", sending),
            (selection.completing, "complete", "complete"),
            (draft == "folded", "unfold", "unfold"),
            (True, "leave", "leave"),
            (bool(draft), "newline", "new line"),
            (bool(draft), "clear", "clear"),
            (not draft, "recall", "history"),
            (bool(detail and stepped_option(detail)), "mode", "mode"),
            (bool(detail and detail.takes_images), "paste_image", "image"),
            (True, "editor", "$EDITOR"),
        )
        return [(name, words) for offered, name, words in offers if offered]

    def _offers(self) -> list[tuple[str, str]]:
        """The most useful first, since a narrow terminal drops the last."""
        selection, mirror = self.selection(), self.sources.mirror
        session = selection.session
        if session is None:
            return [("create", "new session"), ("theme", "theme")]
        pull, files = session.pull_request, bool(session.work and session.work.files)
        running = session.busy or session.state is State.OPENING
        in_view = selection.focus != "sessions"
        callers = session.owner not in ("", "operator")
        elsewhere = any(request.session != session.key for request in mirror.requests.values())
        others = elsewhere or len(mirror.requests) > 1
        offers = (
            (selection.searched, "next_match", "next match"),
            (selection.searched, "previous_match", "previous"),
            (in_view or selection.searched or selection.filtered, "back", "back"),
            (others or bool(mirror.done()), "next", "next request" if others else "next done"),
            (selection.focus == "request", "down", "scroll"),
            (in_view and not selection.expanded, "expand", "expand"),
            (bool(session.forwarded_from) and not running, "send_back", "send back"),
            (True, "write", "write"),
            (running or bool(session.shell), "cancel", "force" if session.cancelling else "cancel"),
            (files and not session.cleared, "review", "review"),
            (session.unmerged and not (running or session.cleared), "merge", "land"),
            (bool(pull and (pull.failing or pull.new_comments)), "feedback", "feedback"),
            (bool(session.task and session.task.race), "compare", "compare"),
            (bool(session.due) and session.state is State.CLOSED, "first", "start first"),
            (bool(session.task), "digest", "digest"),
            (bool(session.queued), "unqueue", "unqueue"),
            (not in_view, "create", "new"),
            (in_view, "copy", "copy"),
            (bool(session.last_turn), "forward", "forward"),
            (True, "search", "search"),
            (not in_view and len(mirror.sessions) > 5, "regroup", "regroup"),
            (not in_view, "settings", "model"),
            (not in_view and callers, "hold", "release" if session.held else "hold"),
            (True, "next_pane", "next pane"),
        )
        return [(name, words) for offered, name, words in offers if offered]
