"""What becomes of a session's files: merge them, or undo a turn."""

from rich.text import Text

from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import plain
from cockpit_core.views import changes as view
from cockpit_core.views.figures import plural
from cockpit_tui.actions.base import Actions
from cockpit_tui.mirror import full_name
from cockpit_tui.screens.dialog import Confirm
from cockpit_tui.screens.reader import LongConfirm, Reader, TextView


class Landing(Actions):
    async def action_merge(self) -> None:
        session = self.session()
        if (worktree := session.worktree) is None:
            message = "It has no worktree: its changes are in its directory already."
            raise CockpitError(Code.INVALID_STATE, message)
        words = (
            f"Its work on {worktree.branch}, uncommitted files included, goes into "
            f"{worktree.base_branch}. On a conflict nothing changes."
        )
        text = Text(plain(words), self.look.text)
        if await self.cockpit.ask(Confirm(f"Merge {full_name(session)}?", text, "merge")):
            self.cockpit.say("Merging…")
            self.cockpit.spawn(self._merge(session))

    async def action_undo(self) -> None:
        session, look, link = self.session(), self.look, self.cockpit.link
        preview = await link.call(commands.Undo(session.ref, preview=True))
        lines = view.undo_lines(preview)
        text = Text("\n").join(Text(x.text, look.warning if x.warns else look.text) for x in lines)
        if not preview.files:
            self.cockpit.say(view.undo_outcome(preview))
            if lines:
                await self._show(f"Turn {preview.turn} cannot be undone", text)
            return
        title = f"{view.undo_title(preview)} of {full_name(session)}?"
        verb = "bring back" if preview.redo else "undo"
        if await self.cockpit.ask(LongConfirm(title, text, verb, self.cockpit.keymap)):
            undone = await link.call(commands.Undo(session.ref, plan=preview.plan))
            again = f"{self.cockpit.keymap.key('undo')} takes that back."
            self.cockpit.say(f"{view.undo_outcome(undone)} {again}")

    async def _merge(self, session: SessionSummary) -> None:
        try:
            merged = await self.cockpit.link.call(commands.Merge(session.ref))
        except CockpitError as error:
            if "\n" not in error.message:
                raise
            self.cockpit.say("")  # a hook's output needs more room than the footer has
            await self._show("The merge failed", Text(plain(error.message), self.look.text))
            return
        if merged.commit is None:
            self.cockpit.say("There was nothing to merge.")
        else:
            files = plural(len(merged.files), "file")
            self.cockpit.say(f"Merged {files} into {merged.branch} as {merged.commit[:8]}.")
        if merged.output:
            await self._show("What the hooks printed", Text(plain(merged.output), self.look.text))

    async def _show(self, title: str, text: Text) -> None:
        await self.cockpit.ask(Reader(title, TextView(text), self.cockpit.keymap))
