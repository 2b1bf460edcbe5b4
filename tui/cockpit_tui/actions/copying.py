"""Copying source text: to a clipboard, to the plain terminal, or to a file."""

import os
import sys
import tempfile
from contextlib import suppress

from rich.text import Text

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.text import plain
from cockpit_core.views import figures
from cockpit_tui.actions.base import Actions
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.render.blocks import Copy
from cockpit_tui.screens.picker import Picker, Row
from cockpit_tui.terminal import clipboard
from cockpit_tui.terminal.driver import write_to_terminal


class Copying(Actions):
    async def action_copy(self, view: LinesView | None = None, whole: bool = False) -> None:
        await self._to_clipboard(self._copyable(view, whole=whole))

    async def action_copy_as(self) -> None:
        copy = self._copyable(None, whole=True)
        ways = {"clipboard": "Copy it to the clipboard"}
        if self.cockpit.terminal:
            ways["print"] = "Print it plainly, to select with the mouse"
        ways["file"] = "Save it to a file"
        rows = [Row(way, Text(words, self.look.text)) for way, words in ways.items()]
        size = figures.plural(len(copy.text.splitlines()), "line")
        match await self.cockpit.ask(Picker(f"Copy the whole {copy.what}: {size}", rows)):
            case "clipboard":
                await self._to_clipboard(copy)
            case "print":
                self._print(copy.text)
            case "file":
                self._save(copy)

    def _copyable(self, view: LinesView | None, *, whole: bool) -> Copy:
        main, request = self.main, self.main.inbox.request
        if view is None and main.pane is main.sessions and request:
            view = main.inbox.body if request.session == main.selected else None
        if copy := (view or main.view).copyable(whole=whole):
            return copy
        raise CockpitError(Code.ITEM_NOT_FOUND, "There is nothing to copy here.")

    async def _to_clipboard(self, copy: Copy) -> None:
        cockpit = self.cockpit
        places = []
        if sequence := clipboard.osc52(copy.text, cockpit.env):
            write_to_terminal(cockpit.app, sequence)
            places.append("the terminal")
        places += await clipboard.copy_by_programs(copy.text, cockpit.env)
        other = f"{cockpit.keymap.key('copy_as')} has other ways."
        if places:
            cockpit.say(
                f"Copied the {copy.what} to {' and '.join(places)}. If it is not there, {other}"
            )
        else:
            cockpit.say(f"This terminal has no clipboard. {other}", "warning")

    def _print(self, text: str) -> None:
        with self.cockpit.lend_terminal(), suppress(OSError):
            page = f"\n{plain(text)}\n\n-- Select the text above, then press Enter. --"
            os.write(1, page.encode(sys.getfilesystemencoding(), "replace"))
            os.read(0, 4096)

    def _save(self, copy: Copy) -> None:
        folder = self.cockpit.link.home / "copies"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(
                dir=folder, prefix="", suffix=".txt", delete=False
            ) as file:
                file.write(copy.text.encode(errors="replace"))
        except OSError as error:
            self.cockpit.say(f"Cannot save in {folder}: {error.strerror}.", "error")
        else:
            self.cockpit.say(f"Saved the {copy.what} as {figures.short_path(file.name)}")
