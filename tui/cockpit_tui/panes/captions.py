"""The words round the conversation: its tabs, whose session it is, and what guards it."""

import textwrap
from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_tui.keymap import Keymap
from cockpit_tui.mirror import full_name
from cockpit_tui.panes.canvas import clicking, spread
from cockpit_tui.panes.selection import Pane
from cockpit_tui.panes.session_rows import context_use
from cockpit_tui.render import glyphs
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


def guard_line(look: Look, session: SessionSummary | None, width: int) -> Text:
    if session is None:
        return Text()
    guard = session.guard and f"guard: {session.guard}"
    parts = ["only you approve" if session.approver == "operator" else "", guard]
    words = one_line(" · ".join(part for part in parts if part), 400)
    # The details pane has all of it.
    return Text(textwrap.shorten(words, max(min(width - 2, 76), 8), placeholder="…"), look.muted)


class SessionLine(Pane):
    def draw(self, width: int) -> list[Text]:
        session, look = self.selection().session, self.look
        if session is None:
            return []
        context = context_use(session)
        facts = (  # the least needed last
            (f"{glyphs.CONFLICT} conflict" if session.conflicts else "", look.error),
            (
                f"{glyphs.HELD} held" if session.held and session.owner != "operator" else "",
                look.secondary,
            ),
            (session.adapter, look.muted),
            (context and f"{context} context", look.muted),
            (figures.money(session.cost) if session.cost else "", look.muted),
            ("worktree" if session.worktree else "", look.muted),
        )
        name, right = Text(full_name(session, 120), look.strong), Text()
        for words, style in facts:
            if words and right.cell_len + len(words) + 4 + min(name.cell_len, 24) <= width:
                right.append(" · " if right else "", look.muted).append(one_line(words), style)
        return [spread(name, right, width)]
