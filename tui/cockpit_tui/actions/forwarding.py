"""Handing one session's work to another, and the answer back."""

from typing import TYPE_CHECKING

from cockpit_core.model.commands import Forward
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.creating import subagent_alternatives
from cockpit_tui.drafts import note_name
from cockpit_tui.mirror import full_name
from cockpit_tui.screens.choices import Alternative, ChoiceField
from cockpit_tui.screens.fields import TextField
from cockpit_tui.screens.form import Form

if TYPE_CHECKING:
    pass


class Forwarding(Actions):
    async def action_forward(self) -> None:
        app, source = self.app, self.session()
        subagents = await app.creating.read_subagents()
        others = [
            session
            for session in app.mirror.sessions.values()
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
        note = TextField("Note", app.drafts.read(note_name(source)), note="optional", lines=True)
        form = Form(
            f"Forward · {full_name(source)}",
            {
                "to": ChoiceField("To", targets, first),
                "what": ChoiceField("Send", what),
                "note": note,
            },
            verb="forward",
            on_change=lambda: app.drafts.write(note_name(source), note.editor.text),
        )
        if values := await app.ask(form):
            to = dict([values["to"]])
            app.spawn(
                self._forward(source, Forward(source.ref, values["what"], values["note"], **to))
            )

    def action_send_back(self) -> None:
        session = self.session()
        if not session.forwarded_from:
            key = self.app.keymap.key("forward")
            self.app.say(f"Nothing was forwarded to this session. {key} forwards to any other.")
        elif session.turn_id is not None:
            self.app.say("It has not answered yet. Send it back when the turn ends.", "warning")
        else:
            command = Forward(session.ref, to_session=session.forwarded_from)
            self.app.spawn(self._forward(session, command))

    async def _forward(self, source: SessionSummary, command: Forward) -> None:
        app = self.app
        app.say("Forwarding…")
        target = await app.link.call(command)
        app.drafts.write(note_name(source), "")
        app.mirror.sessions.setdefault(target.key, target)
        if self.main.selected == source.key and not self.main.writing:
            self.main.reveal(target.key)
            self.main.show_conversation()
        app.say(f"Forwarded the {command.what} to {full_name(target)}.")
