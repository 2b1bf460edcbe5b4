"""The palette, help, themes, and leaving."""

from rich.text import Text

from cockpit_core.model.text import one_line
from cockpit_core.views.names import full_name
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.deciding import can_cancel
from cockpit_tui.keymap import COMPOSER, MOVE, Action
from cockpit_tui.panes.session_rows import standing
from cockpit_tui.screens.dialog import Confirm
from cockpit_tui.screens.help import help_rows, keys_of
from cockpit_tui.screens.picker import Picker, Row
from cockpit_tui.terminal.lending import suspend_job


class General(Actions):
    async def action_palette(self) -> None:
        look = self.look
        actions = [
            action for action in self.cockpit.keymap.actions.values() if action.group != COMPOSER
        ]
        # What has no key can be reached only from here, so it comes first.
        actions.sort(key=lambda each: (bool(each.keys), each.group == MOVE, each.acts))
        rows: list[Row[Action | int]] = [
            Row(action, Text(action.title, look.text), keys_of(action, look, 1), words=action.name)
            for action in actions
            if action.name != "palette"
        ]
        for session in self.cockpit.mirror.sessions.values():
            text = Text(f"Go to {full_name(session, 60)}", look.text)
            rows.append(Row(session.key, text, Text(*standing(session, look)[:2])))
        chosen = await self.cockpit.ask(Picker("Commands", rows, verb="run", filtered=True))
        if isinstance(chosen, Action):
            await self._run(chosen)
        elif chosen in self.cockpit.mirror.sessions:
            self.main.reveal(chosen)

    async def action_help(self) -> None:
        rows = help_rows(self.cockpit.keymap, self.look, self.cockpit.app.size.width)
        await self.cockpit.ask(Picker("Keys", rows, verb="", classes="wide"))

    async def action_theme(self) -> None:
        cockpit, before = self.cockpit, self.cockpit.app.theme

        def preview(name: str) -> None:
            cockpit.app.theme = name

        # Unstyled, so that the rows take each theme's colours as it is tried on.
        rows = [
            Row(name, Text(f"{one_line(name, 40):<14} {cockpit.themes.describe(name)}"))
            for name in cockpit.themes.names
        ]
        name = await cockpit.ask(
            Picker("Theme", rows, start=before, on_move=preview, classes="clear wide")
        )
        cockpit.app.theme = name or before
        if name and (problem := cockpit.themes.remember(name)):
            cockpit.say(problem, "warning")

    def action_redraw(self) -> None:
        self.cockpit.redraw()

    def action_suspend(self) -> None:
        with self.cockpit.lend_terminal():
            resumed = suspend_job()
        if not resumed:
            key = self.cockpit.keymap.key("detach")
            self.cockpit.say(f"There is no shell to suspend to. {key} detaches.", "warning")

    def action_detach(self) -> None:
        self.cockpit.app.exit()

    async def _run(self, action: Action) -> None:
        """Prose that holds a colon ends up here, so a decision takes one more key, on its own."""
        cockpit, main = self.cockpit, self.main
        if not action.guarded:
            await cockpit.perform(action.name)
        elif action.name == "cancel":
            session = self.session()
            verb = "end its processes" if session.cancelling else "cancel the turn"
            if not can_cancel(session):
                cockpit.say("There is no turn to cancel here.")
            elif await cockpit.ask(
                Confirm(full_name(session), Text(f"{verb.capitalize()}?"), verb)
            ):
                await cockpit.perform("cancel", session)
        elif request := main.inbox.request:
            text = Text(f"{action.title}? The request is in the inbox below.", self.look.text)
            title = full_name(cockpit.mirror.sessions[request.session])
            if await cockpit.ask(Confirm(title, text, "go ahead", classes="clear top")):
                await cockpit.perform(action.name, request)
        else:
            cockpit.say("Nothing waits for a decision.")
