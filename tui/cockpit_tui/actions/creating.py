"""Starting sessions."""

from contextlib import suppress

from cockpit_core.model.commands import Open, Subagents
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.views.figures import short_path
from cockpit_tui.actions.base import Actions
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.drafts import FIRST_PROMPT
from cockpit_tui.screens.choices import Alternative, ChoiceField, ManyField
from cockpit_tui.screens.fields import DirectoryField, TextField
from cockpit_tui.screens.form import Form


class Creating(Actions):
    def __init__(self, cockpit: Cockpit) -> None:
        super().__init__(cockpit)
        self.subagents: dict[str, SubagentInfo] = {}
        self._expected: list[str] = []  # subagents whose new sessions are to be selected
        self._last: Open | None = None

    async def read_subagents(self) -> dict[str, SubagentInfo]:
        self.subagents = {each.name: each for each in await self.cockpit.link.call(Subagents())}
        return self.subagents

    async def invite(self) -> None:
        """Say in the empty conversation what to do first."""
        with suppress(CockpitError):  # a broken config is among the engine's problems
            await self.read_subagents()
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
        return self.cockpit.link.cwd

    async def open(self, command: Open) -> None:
        self._expected.append(command.subagent)
        try:
            opened = await self.cockpit.link.call(command)
        except CockpitError:
            with suppress(ValueError):
                self._expected.remove(command.subagent)
            raise
        if opened.warnings:
            self.cockpit.say(" ".join(opened.warnings), "warning")

    async def action_create(self) -> None:
        cockpit = self.cockpit
        if not await self.read_subagents():
            message = f"No subagent is set up. Add one to {cockpit.link.home / 'config.toml'}."
            raise CockpitError(Code.SUBAGENT_NOT_FOUND, message)
        offered = subagent_alternatives(self.subagents)
        subagent = ChoiceField("Subagent", offered, self._last and self._last.subagent)
        prompt = TextField(
            "First prompt", cockpit.drafts.read(FIRST_PROMPT), lines=True, note="optional"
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
                cockpit.drafts.write(FIRST_PROMPT, prompt.editor.text)

        changed()
        directory = DirectoryField("Directory", short_path(self.directory()), cockpit.link.cwd)
        fields = {"subagent": subagent, "cwd": directory, "text": prompt, "worktree": worktree}
        if values := await cockpit.ask(
            Form("New session", fields, verb="create", on_change=changed)
        ):
            values["text"] = values["text"] or None
            self._last = Open(**values, wait=False)
            cockpit.spawn(self._open_from_form(self._last))

    async def _open_from_form(self, command: Open) -> None:
        self.cockpit.drafts.write(FIRST_PROMPT, "")
        try:
            await self.open(command)
        except CockpitError as error:
            self.cockpit.drafts.write(FIRST_PROMPT, command.text or "")
            kept = (
                f" {self.cockpit.keymap.key('create')} has kept your prompt."
                if command.text
                else ""
            )
            self.cockpit.say(error.message + kept, "error")

    def _first_words(self) -> str:
        if self.cockpit.link.read_only:
            return "No sessions yet. They appear here as they start."
        start = f"Press {self.cockpit.keymap.key('create')} to start a session."
        if not any(each.installed for each in self.subagents.values()):
            start = "No coding agent is installed: `cockpit doctor` says how to get one."
        return (
            f"{start}\n\n"
            "To let a main agent delegate to subagents, run `cockpit setup`.\n\n"
            "For a tour that needs no account, run `cockpit demo`."
        )


def subagent_alternatives(subagents: dict[str, SubagentInfo]) -> list[Alternative]:
    usable_first = sorted(
        subagents.values(), key=lambda each: bool(each.problem) or not each.installed
    )
    return [Alternative(each.name, each.name, _about(each)) for each in usable_first]


def _about(subagent: SubagentInfo) -> str:
    if subagent.problem:
        return subagent.problem.message
    if not subagent.installed:
        return "not installed"
    adapter = subagent.adapter if subagent.adapter != subagent.name else ""
    return " · ".join(filter(None, (adapter, subagent.description)))
