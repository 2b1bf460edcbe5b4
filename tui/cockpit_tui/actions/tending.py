"""Looking after a session: its settings, name and owner, and its end."""

from rich.text import Text

from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import ConfigOption, SessionSummary, State
from cockpit_core.model.text import one_line, plain
from cockpit_core.views.names import full_name
from cockpit_tui.actions.base import Actions
from cockpit_tui.screens.dialog import Confirm
from cockpit_tui.screens.fields import TextField
from cockpit_tui.screens.form import Form
from cockpit_tui.screens.picker import Picker, Row, heading

_FIRST: dict[str | None, int] = {"model": 0, "thought_level": 1, "mode": 2}


class Tending(Actions):
    async def action_settings(self) -> None:
        session = self.session()
        detail = (await self.cockpit.link.call(commands.GetStatus(session.ref))).detail
        rows: list[Row[tuple[str, str]]] = []
        for option in sorted(detail.options, key=lambda each: _FIRST.get(each.category, 3)):
            pinned = " (pinned: only you can change it)" if option.id in detail.pinned else ""
            rows.append(heading(one_line(option.name) + pinned, self.look.secondary))
            rows += self._values(option)
        picker = Picker(
            f"Settings · {full_name(session)}",
            rows,
            verb="set",
            filtered=len(rows) > 16,
            start=next((row.value for row in rows if row.aside), None),
            empty="Nothing matches." if rows else "This agent offers no settings just now.",
        )
        picker.most = len(rows)
        if chosen := await self.cockpit.ask(picker):
            said = f"Set {one_line(chosen[0])} to {one_line(chosen[1])}."
            self.cockpit.send(commands.SetConfig(session.ref, *chosen), said)

    def action_hold(self) -> None:
        session = self.session()
        if session.owner == "operator":
            self.cockpit.say("This session is your own, so it is always held.")
            return
        said = "Held: it stays open when its caller exits."
        if session.held:
            said = "Released: it no longer outlives a caller."
        self.cockpit.send(commands.Hold(session.ref, not session.held), said)

    def action_take_approvals(self) -> None:
        session = self.session()
        taken = session.approver != "operator"
        said = "Only you approve in this session now." if taken else "Its caller may approve again."
        self.cockpit.send(commands.TakeApprovals(session.ref, taken), said)

    async def action_rename(self) -> None:
        session = self.session()
        fields = {"title": TextField("", session.title)}
        title = f"Rename {full_name(session)}"
        if values := await self.cockpit.ask(Form(title, fields, verb="rename", classes="line")):
            self.cockpit.send(commands.Rename(session.ref, values["title"]))

    def action_revive(self) -> None:
        session = self.session()
        if session.state is State.CLOSED:
            self.cockpit.send(commands.Revive(session.ref), f"Revived {full_name(session)}.")
        else:
            self.cockpit.say("It is open already.")

    async def action_close(self) -> None:
        session = self.session()
        if session.state is State.CLOSED:
            self.cockpit.say("It is closed already.")
            return
        words = "Its turn is cut short and its agent ends. Writing to it brings it back."
        if session.turn_id is None or await self._confirm("Close", session, words):
            self.cockpit.send(commands.Close(session.ref), f"Closed {full_name(session)}.")

    async def action_delete(self) -> None:
        session = self.session()
        words = "Its agent ends and its transcript is gone for good."
        if not await self._confirm("Delete", session, words):
            return
        self.cockpit.say("Deleting…")
        try:
            await self.cockpit.link.call(commands.Delete(session.ref))
        except CockpitError as error:
            if error.code in (Code.SESSION_NOT_FOUND, Code.FORBIDDEN, Code.INTERNAL_ERROR):
                raise
            self.cockpit.say("")
            words = f"{error.message}\n\nForce deletes it anyway. Unmerged work is lost."
            if not await self._confirm("Force-delete", session, words):
                return
            await self.cockpit.link.call(commands.Delete(session.ref, force=True))
        self.cockpit.say(f"Deleted {full_name(session)}.")

    async def _confirm(self, verb: str, session: SessionSummary, words: str) -> bool:
        text = Text(plain(words), self.look.text)
        return bool(
            await self.cockpit.ask(Confirm(f"{verb} {full_name(session)}?", text, verb.lower()))
        )

    def _values(self, option: ConfigOption) -> list[Row[tuple[str, str]]]:
        look, current = self.look, option.current_value
        choices = [(choice.value, choice.name) for choice in option.options]
        if option.type == "boolean":
            choices, current = [("true", "On"), ("false", "Off")], str(current).lower()
        return [
            Row(
                (option.id, value),
                Text(
                    f"  {one_line(name or value)}", look.strong if value == current else look.text
                ),
                Text("✓ current", look.success) if value == current else None,
                words=one_line(f"{option.name} {value}"),
            )
            for value, name in choices
        ]
