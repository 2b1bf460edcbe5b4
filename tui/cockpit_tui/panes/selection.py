"""Where the operator is on the main screen, and the base of the panes that depend on it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import SessionDetail, SessionSummary
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.sources import Sources

Focus = Literal["sessions", "view", "request", "composer"]


class Selection(NamedTuple):
    session: SessionSummary | None
    detail: SessionDetail | None
    request: Request | None  # the one in the inbox
    focus: Focus
    expanded: bool  # the inbox has the whole screen
    searched: bool
    filtered: bool
    completing: bool
    draft: Literal["", "text", "folded", "command"] = ""


class Pane(Canvas):
    """A small pane of the main screen. It only reads; to change anything, it posts a message."""

    def __init__(self, sources: Sources, selection: Callable[[], Selection]) -> None:
        super().__init__()
        self.sources, self.selection = sources, selection
