"""Starting sessions, and handing one session's work to another."""

from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_core.model.commands import Forward, Open, Subagents
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_tui.actions.base import Actions
from cockpit_tui.drafts import FIRST_PROMPT, note_name
from cockpit_tui.mirror import full_name
from cockpit_tui.render.figures import short_path
from cockpit_tui.screens.fields import (
    Alternative,
    ChoiceField,
    DirectoryField,
    ManyField,
    TextField,
)
from cockpit_tui.screens.form import Form

if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp


class Creating(Actions):
    def __init__(self, app: "CockpitApp") -> None:
        super().__init__(app)
        self.subagents: dict[str, SubagentInfo] = {}
        self._expected: list[str] = []  # subagents whose new sessions are to be selected
        self._last: Open | None = None

    async def read_subagents(self) -> None:
        with suppress(CockpitError):  # a broken config is among the engine's problems
            await self._read_subagents()
        self.main.conversation.empty = self._first_words()
        self.main.update()

    def expects(self, session: SessionSummary) -> bool:
        if expected := session.subagent in self._expected and session.owner in ("", "operator"):
            self._expected.remove(session.subagent)
        return expected

    def directory(self) -> str:
        """Where the selected session works, else where the cockpit was started."""
        if session := self.main.session:
            return session.worktree.repository if session.worktree else session.cwd
        return self.app.link.cwd

    async def open(self, command: Open) -> None:
        self._expected.append(command.subagent)
        try:
            opened = await self.app.link.call(command)
        except CockpitError:
            with suppress(ValueError):
                self._expected.remove(command.subagent)
            raise
        if opened.warnings:
            self.app.say(" ".join(opened.warnings), "warning")

    async def action_create(self) -> None:
        app = self.app
        await self._read_subagents()
        if not self.subagents:
            message = f"No subagent is set up. Add one to {app.link.home / 'config.toml'}."
            raise CockpitError(Code.SUBAGENT_NOT_FOUND, message)
        subagent = ChoiceField("Subagent", self._alternatives(), self._last and self._last.subagent)
        prompt = TextField(
            "First prompt", app.drafts.read(FIRST_PROMPT), lines=True, note="optional"
        )
        prompt.sends = True
        worktree = ManyField(
            "Worktree",
            [Alternative(True, "Work on a branch of its own, to merge later")],
            read=bool,
        )
        chosen = ""

        def changed() -> None:
            nonlocal chosen
            if chosen != (chosen := subagent.value()):
                worktree.tick({0} if self.subagents[chosen].worktree else set())
            if prompt.active:
                app.drafts.write(FIRST_PROMPT, prompt.editor.text)

        changed()
        directory = DirectoryField("Directory", short_path(self.directory()), app.link.cwd)
        fields = {"subagent": subagent, "cwd": directory, "text": prompt, "worktree": worktree}
        if values := await app.ask(Form("New session", fields, verb="create", on_change=changed)):
            values["text"] = values["text"] or None
            self._last = Open(**values, wait=False)
            app.spawn(self._open_from_form(self._last))

    async def action_forward(self) -> None:
        app, source = self.app, self.session()
        await self._read_subagents()
        others = [
            session
            for session in app.mirror.sessions.values()
            if session.key != source.key
            and (session.state is not State.CLOSED or session.id == source.forwarded_from)
        ]
        targets = [
            Alternative(("subagent", each.value), f"new {each.name}", each.note)
            for each in self._alternatives()
            if self.subagents[each.value].installed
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

    async def _open_from_form(self, command: Open) -> None:
        self.app.drafts.write(FIRST_PROMPT, "")
        try:
            await self.open(command)
        except CockpitError as error:
            self.app.drafts.write(FIRST_PROMPT, command.text or "")
            kept = f" {self.app.keymap.key('create')} has kept your prompt." * bool(command.text)
            self.app.say(error.message + kept, "error")

    async def _read_subagents(self) -> None:
        self.subagents = {each.name: each for each in await self.app.link.call(Subagents())}

    def _alternatives(self) -> list[Alternative]:
        usable_first = sorted(
            self.subagents.values(), key=lambda each: bool(each.problem) or not each.installed
        )
        return [Alternative(each.name, each.name, _about(each)) for each in usable_first]

    def _first_words(self) -> str:
        if self.app.link.read_only:
            return "No sessions yet. They appear here as they start."
        start = f"Press {self.app.keymap.key('create')} to start a session."
        if not any(each.installed for each in self.subagents.values()):
            start = "No coding agent is installed: `cockpit doctor` says how to get one."
        return (
            f"{start}\n\n"
            "To let a main agent delegate to subagents, run `cockpit setup`.\n\n"
            "For a tour that needs no account, run `cockpit demo`."
        )


def _about(subagent: SubagentInfo) -> str:
    if subagent.problem:
        return subagent.problem.message
    if not subagent.installed:
        return "not installed"
    adapter = subagent.adapter * (subagent.adapter != subagent.name)
    return " · ".join(filter(None, (adapter, subagent.description)))
