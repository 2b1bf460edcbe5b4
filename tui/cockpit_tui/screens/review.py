"""Review a session's diff by keys, as on a pull request."""

import asyncio
import uuid
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace
from textual.timer import Timer
from textual.widget import Widget

from cockpit_core.model import review
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.review import Comment, Lines
from cockpit_core.views import review as view
from cockpit_tui.link import Link
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.panes.editor import Editor
from cockpit_tui.panes.frame import Still
from cockpit_tui.panes.review import ReviewDiff, ReviewFiles, ReviewSummary
from cockpit_tui.reviewing import Reviewing
from cockpit_tui.screens.dialog import Dialog, Hints

KEYS = (
    ("j k", "Move by a line; PgDn, PgUp, g and G go further"),
    ("n p", "Go to the next or the previous file"),
    ("f", "Find a file"),
    ("v", "Begin or end a range of lines"),
    ("c", "Comment on the line or the range, or edit the comment there"),
    ("C", "Comment on the whole file"),
    ("S", "Send the comments to the agent, as one prompt"),
    ("Space", "Mark the file as viewed, and go to the next"),
    ("e", "Open $EDITOR at the line"),
    ("d D", "Discard the hunk or the range; discard the file's changes"),
    ("u", "Bring back the last discard"),
    ("t", "Show all changes, one turn, or what is new since your last look"),
    ("s", "Side by side or not, where there is room"),
    ("r", "Read the files again"),
    ("L", "Land the work"),
)
# These need another dialog or the terminal, so they end this one for a moment.
_EXITS = {"f": "find", "t": "scope", "e": "edit", "S": "send", "L": "land", "?": "help"}
_MOVES = {
    "j": 1,
    "down": 1,
    "k": -1,
    "up": -1,
    "G": 10**9,
    "end": 10**9,
    "g": -(10**9),
    "home": -(10**9),
}
_PAGES = {"pagedown": 1, "ctrl+d": 1, "pageup": -1, "ctrl+u": -1}
_FILES = {"n": 1, "]": 1, "right": 1, "tab": 1, "p": -1, "[": -1, "left": -1, "shift+tab": -1}
_ROOM_FOR_FILES = 100  # columns
_AUTOSAVE = 0.5  # seconds, so that a dropped link loses next to nothing of a comment


class ReviewScreen(Dialog[str]):
    """Its result is one of the words in `_EXITS`."""

    def __init__(self, title: str, state: Reviewing, link: Link, session: str, said: str) -> None:
        super().__init__(title, classes="full")
        self._state, self._link, self._session, self._said = state, link, session, said
        self._files, self._diff = ReviewFiles(state), ReviewDiff(state)
        self._editor = Editor(lines=True)
        self._editor.display = False
        self._writing: Comment | None = None
        self._autosave: Timer | None = None
        self._saving = asyncio.Lock()

    def parts(self) -> Iterable[Widget]:
        yield ReviewSummary(self._state)
        yield Still(self._files, self._diff, id="review")
        yield self._editor

    def on_mount(self) -> None:
        self.on_resize()
        self.say(self._said, "info")

    def on_resize(self) -> None:
        width = self.app.size.width
        self._files.display = width >= _ROOM_FOR_FILES and len(self._state.files) > 1
        self._files.styles.width = min(width // 4, 44)

    def hints(self) -> Hints:
        state = self._state
        if self._writing:
            return [("enter", "keep; an empty one is removed"), ("ctrl+j", "new line")]
        acts, many = bool(state.file), len(state.files) > 1
        offers = (
            (acts, "c", "comment"),
            (acts, "v", "range" if state.anchor is None else "end the range"),
            (bool(state.comments), "S", "send"),
            (many, "n", "next file"),
            (acts, "space", "viewed"),
            (acts, "d", "discard"),
            (acts and self.app.size.width >= _ROOM_FOR_FILES, "e", "edit"),
            (self.app.size.width >= _ROOM_FOR_FILES or not state.file, "t", "turns"),
            (acts and not state.comments, "L", "land"),
            (True, "?", "keys"),
            (self.app.size.width >= _ROOM_FOR_FILES or not acts, "escape", "back"),
        )
        return [(key, words) for offered, key, words in offers if offered]

    async def press(self, key: str) -> None:
        if key in ("escape", "ctrl+c") and (self._writing or self._state.anchor is not None):
            key = "enter" if self._writing else "v"
        await super().press(key)

    async def key(self, key: str) -> None:
        try:
            await (self._write(key) if self._writing else self._act(key))
            await self._complete_file()
        except CockpitError as error:
            self.say(error.message)
        self._redraw()

    async def paste(self, text: str) -> None:
        if self._writing:
            self._editor.type(text)
            self._save_soon()

    async def _act(self, key: str) -> None:
        state = self._state
        if key in _EXITS or key == "q":
            self.finish(_EXITS.get(key))
        elif key in _MOVES or key in _PAGES:
            state.move(_MOVES.get(key) or _PAGES[key] * max(1, self._diff.size.height - 4))
        elif key in _FILES:
            state.go_to_file(state.index + _FILES[key])
        elif key == "v":
            state.anchor = state.cursor if state.anchor is None else None
        elif key == "s":
            state.toggle_sides()
        elif key == "r":
            await self._reload()
        elif key == "u":
            paths = await self._link.call(review.UndoDiscard(self._session))
            await self._reload()
            self.say(f"Brought back the changes to {view.place(paths[-1], Lines())}.", "info")
        elif key in ("c", "C", "enter"):
            self._begin_comment(whole_file=key == "C")
        elif key in ("d", "D"):
            await self._discard(whole_file=key == "D")
        elif key == "space" and (file := state.file):
            await self._link.call(review.MarkViewed(self._session, file.version, not file.viewed))
            state.replace_file(replace(file, viewed=not file.viewed))
            if not file.viewed and state.index + 1 < len(state.files):
                state.go_to_file(state.index + 1)

    def _begin_comment(self, whole_file: bool) -> None:
        state = self._state
        if (diff := state.diff) is None:
            return
        lines = Lines() if whole_file else state.lines
        there = state.placed.get(-1 if lines == Lines() else state.cursor, [])
        known = there[-1] if there and state.anchor is None else None
        self._writing = known or replace(diff.comment_on(lines), id=uuid.uuid4().hex)
        self._editor.placeholder = f"Comment on {view.place(diff.change.path, lines)}".replace(
            "[", "\\["
        )
        self._editor.put(self._writing.text)
        self._editor.display = True
        self.set_focus(self._editor)

    async def _write(self, key: str) -> None:
        if key != "enter":
            await self._editor.key(key)
            self._save_soon()
            return
        self._state.comments = await self._save()
        self._writing, self._state.anchor, self._editor.display = None, None, False
        self.set_focus(None)

    def _save_soon(self) -> None:
        async def save() -> None:
            self._autosave = None
            with suppress(CockpitError):  # Enter reports it
                await self._save()

        self._autosave = self._autosave or self.set_timer(_AUTOSAVE, save)

    async def _save(self) -> tuple[Comment, ...]:
        async with self._saving:
            if self._writing is None:
                return self._state.comments
            comment = replace(self._writing, text=self._editor.text)
            return await self._link.call(review.PutComment(self._session, comment))

    async def _discard(self, whole_file: bool) -> None:
        state, lines = self._state, None
        if not ((file := state.file) and (diff := state.diff)):
            return
        span = diff.change_around(state.cursor) if state.anchor is None else state.span
        if span and not whole_file:
            lines = diff.lines(*span)
        paths, scope = view.paths_of(file.change), state.sheet.scope
        await self._link.call(review.Discard(self._session, scope, paths, file.version, lines))
        await self._reload()
        self.say(f"Discarded {view.place(paths[-1], lines or Lines())}. u brings it back.", "info")

    async def _reload(self) -> None:
        self._state.take(
            await self._link.call(review.GetReview(self._session, self._state.sheet.scope))
        )
        self.on_resize()

    async def _complete_file(self) -> None:
        """A long list of files has no room for every patch."""
        state = self._state
        if (
            (file := state.file)
            and file.change.omitted == "cut"
            and file.change.path not in state.whole
        ):
            state.whole.add(file.change.path)
            asking = review.GetReview(self._session, state.sheet.scope, view.paths_of(file.change))
            for found in (await self._link.call(asking)).files[:1]:
                state.replace_file(found)

    def _redraw(self) -> None:
        if not self.result.done():
            for pane in self.query(Canvas):
                pane.redraw()
