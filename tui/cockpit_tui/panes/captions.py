"""The words round the conversation: its tabs, whose session it is, and what guards it."""

import textwrap
from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_core.views.names import full_name
from cockpit_core.views.rows import row_of
from cockpit_tui.keymap import Keymap
from cockpit_tui.panes.canvas import clicking, spread
from cockpit_tui.panes.selection import Pane
from cockpit_tui.panes.session_rows import context_use, painted_marks
from cockpit_tui.render.look import Look

# Each tab's name in full, shorter and shortest.
_TABS = {
    "conversation": ("Conversation", "Conversation", "Chat"),
    "tools": ("Tool calls", "Tools", "Tools"),
    "plan": ("Plan", "Plan", "Plan"),
    "changes": ("Changes", "Changes", "Changes"),
    "log": ("Protocol log", "Log", "Log"),
    "details": ("Details", "Details", "Details"),
}
TABS = tuple(_TABS)
# Which of those names, and what stands between them; None names only the active tab.
_FITS = ((0, " ─ "), (1, "  "), (2, "  "), (2, " "), (None, " "))


def tabs(
    look: Look, keymap: Keymap, names: Sequence[str], active: str, width: int, progress: str
) -> Text:
    """The active tab is marked by more than colour."""
    lit = look.strong + Style(underline=len(names) > 1)
    for size, gap in _FITS:
        pieces = []
        for name in names:
            words = _TABS[name][size or 0] if size is not None or name == active else ""
            if name == "plan" and progress and size in (0, 1):
                words += f" {progress}"
            key = keymap.key(name) if keymap.actions[name].keys else ""
            piece = Text.assemble((key, look.primary), " " if key and words else "")
            piece.append(words, lit if name == active else look.muted)
            piece.stylize(clicking(name))
            pieces.append(piece)
        line = Text().append(gap, look.faint).join(pieces)
        if line.cell_len <= width:
            break
    return line


def guard_words(session: SessionSummary) -> str:
    guard = session.guard and f"guard: {session.guard}"
    parts = ["only you approve" if session.approver == "operator" else "", guard]
    return one_line(" · ".join(part for part in parts if part), 400)


def guard_line(look: Look, session: SessionSummary | None, width: int) -> Text:
    """For a terminal that has no room for the side panes. The details pane has all of it."""
    words = guard_words(session) if session else ""
    return Text(textwrap.shorten(words, max(width - 2, 8), placeholder="…"), look.muted)


class SessionLine(Pane):
    def draw(self, width: int) -> list[Text]:
        session, look = self.selection().session, self.look
        if session is None:
            return []
        row = row_of(session)
        name, place = Text(full_name(session, 120), look.strong), Text(row.place, look.secondary)
        place.truncate(max(width - name.cell_len - 2, width // 2), overflow="ellipsis")
        cost = figures.money(session.cost) if session.cost else ""
        # The least needed last.
        facts = [Text(words, look.muted) for words in (context_use(session), cost, session.adapter)]
        right = Text().append(place)
        for fact in filter(None, (*painted_marks(session, look), *facts)):
            if right.cell_len + fact.cell_len + 5 + name.cell_len <= width:
                right.append(" · ", look.muted).append(fact)
        return [spread(name, right, width)]
