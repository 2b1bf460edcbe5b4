"""Handing one session's work to another, and the answer back."""

from cockpit_core.model.commands import Forward
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.views.names import full_name
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.creating import Creating, subagent_alternatives
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.drafts import note_name
from cockpit_tui.screens.choices import Alternative, ChoiceField
from cockpit_tui.screens.fields import TextField
from cockpit_tui.screens.form import Form


class Forwarding(Actions):
    def __init__(self, cockpit: Cockpit, creating: Creating) -> None:
        super().__init__(cockpit)
        self._creating = creating

    async def action_forward(self) -> None:
        cockpit, source = self.cockpit, self.session()
        subagents = await self._creating.read_subagents()
        others = [
            session
            for session in cockpit.mirror.sessions.values()
            if session.key != source.key
            and (session.state is not State.CLOSED or session.id == source.forwarded_from)
        ]
        targets = [
            Alternative(("subagent", each.value), f"new {each.name}", each.note)
            for each in subagent_alternatives(subagents)
            if subagents[each.value].installed
        ]
        targets += [Alternative(("to_session", each.ref), full_name(each)) for each in others]
        if not targets:
            raise CockpitError(Code.SUBAGENT_NOT_FOUND, "There is nobody to forward to.")
        own = ("subagent", source.subagent)
        what = [Alternative("reply", "The last reply"), Alternative("diff", "The diff so far")]
        first = next((target.value for target in targets if target.value != own), None)
        note = TextField(
            "Note", cockpit.drafts.read(note_name(source)), note="optional", lines=True
        )
        form = Form(
            f"Forward · {full_name(source)}",
            {
                "to": ChoiceField("To", targets, first),
                "what": ChoiceField("Send", what),
                "note": note,
            },
            verb="forward",
            on_change=lambda: cockpit.drafts.write(note_name(source), note.editor.text),
        )
        if values := await cockpit.ask(form):
            to = dict([values["to"]])
            cockpit.spawn(
                self._forward(source, Forward(source.ref, values["what"], values["note"], **to))
            )

    def action_send_back(self) -> None:
        session = self.session()
        if not session.forwarded_from:
            key = self.cockpit.keymap.key("forward")
            self.cockpit.say(f"Nothing was forwarded to this session. {key} forwards to any other.")
        elif session.turn_id is not None:
            self.cockpit.say("It has not answered yet. Send it back when the turn ends.", "warning")
        else:
            command = Forward(session.ref, to_session=session.forwarded_from)
            self.cockpit.spawn(self._forward(session, command))

    async def _forward(self, source: SessionSummary, command: Forward) -> None:
        cockpit = self.cockpit
        cockpit.say("Forwarding…")
        target = await cockpit.link.call(command)
        cockpit.drafts.write(note_name(source), "")
        cockpit.mirror.sessions.setdefault(target.key, target)
        if self.main.selected == source.key and not self.main.writing:
            self.main.reveal(target.key)
            self.main.show_conversation()
        cockpit.say(f"Forwarded the {command.what} to {full_name(target)}.")
