"""The top line, which sums up who needs you, and the notices that stay under it."""

import socket
from collections.abc import Callable

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from cockpit_core.model.text import one_line, plain
from cockpit_core.views import figures
from cockpit_core.views.settings import chosen_name, mode_words
from cockpit_tui.panes.canvas import clicking, hint, spread
from cockpit_tui.panes.footer import toned
from cockpit_tui.panes.selection import Pane, Selection
from cockpit_tui.sources import Sources


class Header(Pane):
    host = socket.gethostname().partition(".")[0]

    def draw(self, width: int) -> list[Text]:
        sources, look = self.sources, self.look
        left = self._counts()
        right = [hint(look, sources.keymap.key("help"), "help", "help")]
        for extra in (
            self._settings(width - left.cell_len - right[0].cell_len - 6),
            Text(one_line(self.host, 24), look.muted),
            self._spend(),
        ):
            used = left.cell_len + sum(piece.cell_len + 3 for piece in right)
            if extra and used + extra.cell_len + 3 <= width:
                right.insert(0, extra)
        return [spread(left, Text("   ").join(right), width)]

    def _settings(self, room: int) -> Text:
        """The selected session's. The model gives way first, since the mode says what it may do."""
        detail, look = self.selection().detail, self.look
        model, mode = (chosen_name(detail, "model"), mode_words(detail)) if detail else ("", "")
        left = room - cell_len(mode) - 3 if mode else room
        parts = [Text(model if left >= 6 else "", look.text), Text(mode, look.accent)]
        parts[0].truncate(max(left, 1), overflow="ellipsis")
        line = Text().append(" · ", look.muted).join(part for part in parts if part)
        line.stylize(clicking("settings"))
        return line

    def _counts(self) -> Text:
        mirror, look = self.sources.mirror, self.look
        if self.sources.link.trouble:
            return Text("no engine", look.error + Style(bold=True))
        if self.sources.link.silence:
            return Text("engine not answering", look.error + Style(bold=True))
        if not mirror.loaded:
            return Text("connecting…", look.muted)
        needing = len(mirror.requests)
        failed = sum(session.failed for session in mirror.done())
        urgent = look.warning + Style(bold=True) + clicking("next")
        counts = (
            (needing, "needs you" if needing == 1 else "need you", urgent),
            (len(mirror.working()), "working", look.primary),
            (len(mirror.waiting()), "waiting", look.muted),
            (failed, "failed", look.error + clicking("next")),
            (len(mirror.done()) - failed, "done", look.success + clicking("next")),
        )
        parts = [Text(f"{number} {words}", style) for number, words, style in counts if number]
        if away := [each for each in mirror.hosts if each.trouble]:
            words = "connecting" if all(each.is_connecting for each in away) else "out of date"
            tone = look.muted if words == "connecting" else look.warning
            parts.append(Text(f"{figures.plural(len(away), 'host')} {words}", tone))
        if not parts:
            words = "all quiet" if mirror.sessions else "no sessions yet"
            parts = [Text("Subagent Cockpit", look.strong), Text(words, look.muted)]
        return Text().append(" · ", look.muted).join(parts)

    def _spend(self) -> Text:
        tokens, cost = figures.totals(self.sources.mirror.spent_today)
        words = one_line(f"{cost or f'{tokens} tokens'} today") if cost or tokens else ""
        return Text(words, self.look.muted + clicking("spend"))


class Notices(Pane):
    """What stays true until it is put right, and what the start had to say until Esc."""

    def __init__(self, sources: Sources, selection: Callable[[], Selection]) -> None:
        super().__init__(sources, selection)
        self.passing: list[str] = []
        self._shown = 0  # how many of those there is room for

    def draw(self, width: int) -> list[Text]:
        sources, look = self.sources, self.look
        lasting = [*sources.mirror.problems, sources.drafts.problem]
        if sources.link.trouble:
            lasting.insert(0, f"{sources.link.trouble} Reconnecting; your drafts are kept.")
        elif sources.link.silence:
            lasting[:0] = [f"{sources.link.silence} What you see may be out of date."]
            lasting[1:1] = (
                f"Kept until the engine takes it: {one_line(text, 200)}"
                for text in sources.drafts.sending.values()
                if text
            )
        texts = [toned(look, text, "error") for text in dict.fromkeys(lasting) if text]
        passing = [
            Text(plain(text), look.accent)
            if text == sources.notice
            else toned(look, text, "warning")
            for text in self.passing
        ]
        most = max(1, self.app.size.height // 3)
        lines = self.wrapped(Text("\n").join(texts), width, most) if texts else []
        self._shown = 0
        for text in passing:
            more = self.wrapped(text, width, most)
            if self._shown and len(lines) + len(more) > most:
                break
            lines, self._shown = lines + more, self._shown + 1
        left = len(passing) - self._shown
        words = f"shows {left} more" if left else "hides"
        onward = hint(look, sources.keymap.key("back"), words, "back")
        if passing and lines[-1].cell_len + onward.cell_len + 2 <= width:
            lines[-1] = spread(lines[-1], onward, width)
        elif left:
            lines.append(onward)
        return lines

    def dismiss(self) -> None:
        del self.passing[: max(self._shown, 1)]
