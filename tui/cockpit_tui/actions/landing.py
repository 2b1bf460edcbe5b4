"""What becomes of a session's files: land them, hear from their pull request, or undo a turn."""

from rich.text import Text

from cockpit_core.model import commands
from cockpit_core.model.changes import Merged
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.landing import LandingPlan
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import exact_line, plain
from cockpit_core.views import changes, landing
from cockpit_core.views.figures import plural
from cockpit_core.views.names import full_name
from cockpit_tui.actions.base import Actions
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.mirror import placed_name
from cockpit_tui.render.diffs import counts
from cockpit_tui.screens.choices import Alternative, ChoiceField
from cockpit_tui.screens.fields import InvalidError, TextField
from cockpit_tui.screens.form import Form
from cockpit_tui.screens.reader import LongConfirm, Reader, TextView

_NEED_NO_MESSAGE = ("resolve", "check")


class Landing(Actions):
    def __init__(self, cockpit: Cockpit) -> None:
        super().__init__(cockpit)
        self._how = "merge"  # as the last time
        self._messages: dict[int, str] = {}  # edited, and not landed yet

    async def action_merge(self, session: SessionSummary | None = None) -> None:
        session = session or self.session()
        plan = await self.cockpit.link.call(commands.PlanLanding(session.ref))
        if not (plan.file_count or plan.conflicts):
            await self._offer_to_clear(session, f"It has nothing that {plan.base} lacks.")
            return
        ways = [Alternative(*way) for way in landing.ways(plan, session.host)]
        usual = "pr" if plan.pull_request else self._how
        how = ChoiceField("", ways, None if ways[0].value in _NEED_NO_MESSAGE else usual)
        message = TextField(
            "Message", self._messages.get(session.key, plan.message), lines=True, read=_required
        )

        def changed() -> None:
            how.sends = how.value() in _NEED_NO_MESSAGE
            if message.is_edited:
                self._messages[session.key] = message.editor.text

        how.sends = how.value() in _NEED_NO_MESSAGE
        fields = {"how": how, "message": message}
        title, intro = f"Land · {placed_name(session, 40)}", self._summary(plan)
        form = Form(title, fields, verb="go ahead", intro=intro, on_change=changed, classes="wide")
        if not (values := await self.cockpit.ask(form)):
            return
        if values["how"] == "resolve":
            prompt = commands.Prompt(session.ref, landing.conflict_prompt(plan), wait=False)
            self.cockpit.send(prompt, "Asked it to resolve the conflict. Land it again afterwards.")
        elif values["how"] == "check":
            await self.cockpit.perform("check", session)
        else:
            self._how = values["how"]
            way, _, here = values["how"].partition(" ")
            is_usual = way == "merge" and values["message"] == plan.message.strip()
            command = commands.Merge(
                session.ref,
                how=way,
                message=None if is_usual else values["message"],
                force=plan.verdicts.status != "passed",
                tree=plan.tree,
                here=bool(here),
            )
            self.cockpit.say("Pushing…" if self._how == "pr" else "Merging…")
            self.cockpit.spawn(self._land(session, command))

    async def action_feedback(self) -> None:
        session, link = self.session(), self.cockpit.link
        self.cockpit.say("Reading the pull request…")
        found = await link.call(commands.ReadPullRequest(session.ref))
        pull = found.pull_request
        if not (text := landing.feedback_text(found)):
            mark = landing.pull_request_mark(pull)[0]
            self.cockpit.say(f"{mark}. No check fails, and no comment is new. {pull.url}")
            return
        title, shown = f"Send this to {full_name(session)}?", Text(plain(text), self.look.text)
        if await self.cockpit.ask(LongConfirm(title, shown, "send", self.cockpit.keymap)):
            again = f"{self.cockpit.keymap.key('merge')} pushes its fix."
            self.cockpit.send(commands.SendFeedback(session.ref, found), f"Sent. {again}")

    async def action_undo(self) -> None:
        session, look, link = self.session(), self.look, self.cockpit.link
        preview = await link.call(commands.Undo(session.ref, preview=True))
        lines = changes.undo_lines(preview)
        text = Text("\n").join(Text(x.text, look.warning if x.warns else look.text) for x in lines)
        if not preview.files:
            self.cockpit.say(changes.undo_outcome(preview))
            if lines:
                await self._show(f"Turn {preview.turn} cannot be undone", text)
            return
        title = f"{changes.undo_title(preview)} of {full_name(session)}?"
        verb = "bring back" if preview.redo else "undo"
        if await self.cockpit.ask(LongConfirm(title, text, verb, self.cockpit.keymap)):
            undone = await link.call(commands.Undo(session.ref, plan=preview.plan))
            again = f"{self.cockpit.keymap.key('undo')} takes that back."
            self.cockpit.say(f"{changes.undo_outcome(undone)} {again}")

    def _summary(self, plan: LandingPlan) -> Text:
        look, most = self.look, max(1, min(8, self.cockpit.app.size.height - 21))
        files = (f"{plural(plan.file_count, 'file')}  ", look.strong)
        lines = [Text.assemble(files, *counts(plan.added, plan.removed, look))]
        for each in plan.files[:most]:
            name = (f"  {exact_line(each.path)}  ", look.text)
            lines.append(Text.assemble(name, *counts(each.added, each.removed, look)))
        if plan.file_count > most:
            lines.append(Text(f"  and {plan.file_count - most:,} more", look.muted))
        lines += [Text(words, look.tones[tone]) for words, tone in landing.standing(plan)]
        return Text("\n").join([*lines, Text()])

    async def _land(self, session: SessionSummary, command: commands.Merge) -> None:
        try:
            merged = await self.cockpit.link.call(command)
        except CockpitError as error:
            if "\n" not in error.message or self._is_occupied:
                raise
            self.cockpit.say("")  # a hook's output needs more room than the footer has
            await self._show("It has not landed", Text(plain(error.message), self.look.text))
            return
        self._messages.pop(session.key, None)
        said = " ".join((landing.outcome(merged), *merged.notes))
        if merged.pull_request and (problem := merged.pull_request.problem):
            self.cockpit.say(f"{said} {problem}", "error")
        elif self._is_occupied:
            self.cockpit.say(said)
        else:
            await self._offer_to_clear(session, said, merged)

    @property
    def _is_occupied(self) -> bool:
        """The operator has gone on to something else while the hooks ran."""
        return self.cockpit.dialog is not None or self.main.writing

    async def _offer_to_clear(
        self, session: SessionSummary, said: str, merged: Merged | None = None
    ) -> None:
        look = self.look
        text = Text(plain(said), look.success)
        if merged and merged.output:
            text.append(f"\n\nThe hooks printed:\n{plain(merged.output)}", look.muted)
        text.append("\n\nThe transcript stays, and a prompt brings the worktree back.", look.text)
        title = f"Close {full_name(session)} and remove its worktree?"
        confirm = LongConfirm(title, text, "close and remove", self.cockpit.keymap)
        if await self.cockpit.ask(confirm):
            self.cockpit.send(
                commands.RemoveWorktree(session.ref), f"{said} The worktree is removed."
            )
        else:
            self.cockpit.say(said)

    async def _show(self, title: str, text: Text) -> None:
        await self.cockpit.ask(Reader(title, TextView(text), self.cockpit.keymap))


def _required(text: str) -> str:
    if not text.strip():
        raise InvalidError("write one.")
    return text.strip()
