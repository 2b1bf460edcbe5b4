"""Answering requests and cancelling turns. Each action is given what was on screen at its key."""

from rich.text import Text

from cockpit_core.model.commands import (
    Allow,
    Answer,
    Approve,
    Cancel,
    DecideTogether,
    DraftRule,
    Reject,
)
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.requests import Action, Approval, Option, Question, Request
from cockpit_core.model.sessions import Role, SessionSummary, State
from cockpit_core.model.text import one_line, plain, visible
from cockpit_core.views.figures import plural
from cockpit_core.views.names import full_name
from cockpit_core.views.requests import identical
from cockpit_tui import keymap
from cockpit_tui.actions.base import Actions
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.mirror import placed_name
from cockpit_tui.screens.choices import Alternative, ChoiceField, ManyField
from cockpit_tui.screens.dialog import Confirm
from cockpit_tui.screens.fields import InvalidError, TextField
from cockpit_tui.screens.form import Form, Values
from cockpit_tui.screens.picker import Picker, Row
from cockpit_tui.screens.question import fields_of

_QUESTION_EXITS: dict[str, Action] = {"ctrl+r": "decline", "ctrl+x": "cancel"}
_INTENTIONS = {  # where the action's title would mislead
    "widen": "ask for a pattern that always allows",
    "together": "list the requests identical to",
    "reject": "reject",
    "reject_with_reason": "ask why you reject",
    "choices": "list the choices for",
}


class Deciding(Actions):
    def __init__(self, cockpit: Cockpit) -> None:
        super().__init__(cockpit)
        self.decided: set[str] = set()  # requests that this cockpit has answered
        self.outcome = ""  # what the latest deciding key did
        self._unsent: dict[tuple[str, int, str], Values] = {}  # never on disk: some are secrets

    def action_cancel(self, session: SessionSummary) -> None:
        now = self.cockpit.mirror.sessions.get(session.key)
        if now is None or now.turn_id != session.turn_id:
            self.cockpit.say("That turn has ended already.")
        elif session.cancelling:
            self.cockpit.send(Cancel(session.ref, force=True), "Ended the agent's processes.")
        else:
            self.cockpit.send(Cancel(session.ref))

    async def action_approve(self, request: Request) -> None:
        if isinstance(request, Question) or request.plain_option is None:
            await self.action_choices(request)
        else:
            command = Approve(*_address(request), revision=request.revision, wait=False)
            await self._decide(command, f"Approved once: {_label(request)}")

    async def action_allow(self, request: Request) -> None:
        if isinstance(request, Question) or request.plain_option is None:
            await self.action_choices(request)
        else:
            command = Allow(*_address(request), revision=request.revision, wait=False)
            await self._decide(command, f"Allowed for this session: {_label(request)}")

    async def action_reject(self, request: Request) -> None:
        if isinstance(request, Question):
            await self._answer(request, "decline")
        else:
            command = Reject(*_address(request), revision=request.revision, wait=False)
            await self._decide(command, f"Rejected: {_label(request)}")

    async def action_reject_with_reason(self, request: Request) -> None:
        if isinstance(request, Question):
            await self.action_choices(request)
            return

        async def submit(values: Values) -> None:
            reason = values["reason"]
            command = Reject(*_address(request), reason, request.revision, wait=False)
            await self._decide(command, "Rejected, and the agent is told why.")

        fields = {"reason": TextField("Why, or what to do instead", lines=True)}
        title, intro = self._title("Reject", request), self._intro(request)
        kept = self._kept(request, "reason")
        await self.cockpit.ask(
            Form(title, fields, verb="reject", intro=intro, submit=submit, kept=kept)
        )

    async def action_widen(self, request: Request) -> None:
        if isinstance(request, Question) or request.plain_option is None:
            await self.action_choices(request)
            return

        risks: list[str] = []

        async def allow(values: Values) -> None:
            pattern, save = values["pattern"], values["scope"] != "session"
            here = values["scope"] == "project"
            command = Allow(
                *_address(request), pattern, save, request.revision, wait=False, project=here
            )
            await self._decide(command, f"Allowed {pattern}{', and saved it' if save else ''}.")

        async def submit(values: Values) -> None:
            draft = DraftRule(*_address(request), values["pattern"], values["scope"] != "session")
            risks.extend((await self.cockpit.link.call(draft)).risks)
            if not risks:
                await allow(values)

        scopes = [
            Alternative("project", "Always, in this project", "saved for this subagent"),
            Alternative("everywhere", "Always, in every project", "saved for this subagent"),
            Alternative("session", "Only this session"),
        ]
        may_save = self.cockpit.link.role is Role.OPERATOR
        note = "such as shell(git diff *) or edit(src/**)"
        fields = {
            "pattern": TextField("Pattern", request.pattern, note=note, read=_pattern),
            "scope": ChoiceField("For how long", scopes, "project" if may_save else "session"),
        }
        title, intro = self._title("Always allow", request), self._intro(request)
        kept = self._kept(request, "pattern")
        form = Form(title, fields, verb="allow", intro=intro, submit=submit, kept=kept)
        if (values := await self.cockpit.ask(form)) and risks:
            warning = Text("\n\n".join(map(visible, risks)), self.look.warning)
            if await self.cockpit.ask(Confirm("Allow risky requests too?", warning, "allow them")):
                await allow(values)

    async def action_together(self, request: Request) -> None:
        """One that arrives while the list is open is not in it, and so is left waiting."""
        cockpit = self.cockpit
        alike = identical(request, cockpit.mirror.requests.values())
        if not (alike and isinstance(request, Approval)):
            cockpit.say("No other waiting request is identical to this one.")
            return
        sessions = cockpit.mirror.sessions
        others = [Alternative(each.id, placed_name(sessions[each.session])) for each in alike]
        field = ManyField("With the same request of", others, [each.id for each in alike])
        title, intro = self._title("Decide together", request), self._intro(request)
        exits = {"ctrl+r": "reject them"}
        form = Form(title, {"others": field}, verb="approve them", intro=intro, exits=exits)
        if await cockpit.ask(form) is None:
            return
        ticked, approve = tuple(field.value()), not form.exit_key
        self.decided.update((request.id, *ticked))
        left = {request.id, *ticked}
        try:
            command = DecideTogether(request.id, ticked, approve, revision=request.revision)
            result = await cockpit.link.call(command)
            left = set(result.left)
        finally:
            self.decided -= left
        verb, number = "Approved" if approve else "Rejected", len(result.decided)
        self.outcome = f"{verb} {plural(number, 'request')}: {_label(request)}"
        rest = "".join(f" · Not {each}: {why}" for each, why in result.left.items())
        cockpit.say(self.outcome + rest, "warning" if rest else "info")
        self.main.footer.is_outcome = True

    async def action_choices(self, request: Request) -> None:
        if isinstance(request, Question):
            await self._fill_in(request)
            return
        picker = Picker(
            self._title("Choices", request),
            [row for option in request.options for row in self._rows(option)],
            intro=self._intro(request),
            start=next((option for option in request.options if not option.lasting), None),
            empty="The agent offers none.",
            classes="wide",
        )
        if option := await self.cockpit.ask(picker):
            command = Approve(*_address(request), option.option_id, request.revision, wait=False)
            await self._decide(command, f"Chose {one_line(option.name, 60)}.")

    async def _fill_in(self, question: Question) -> None:
        async def submit(values: Values) -> None:
            content = {name: value for name, value in values.items() if value is not None}
            await self._answer(question, "accept", content)

        form = Form(
            self._title("Question", question),
            fields_of(question.schema),
            verb="answer",
            intro=Text(plain(question.message[:4000]), self.look.text),
            exits=_QUESTION_EXITS,
            submit=submit,
            kept=self._kept(question, "answer"),
        )
        await self.cockpit.ask(form)
        if form.exit_key:
            await self._answer(question, _QUESTION_EXITS[form.exit_key])

    async def _answer(
        self, question: Question, action: Action, content: Values | None = None
    ) -> None:
        said = {"accept": "Answered.", "decline": "Declined.", "cancel": "Cancelled the question."}
        command = Answer(*_address(question), action, content, question.revision, wait=False)
        await self._decide(command, said[action])

    async def _decide(self, command: Approve | Allow | Reject | Answer, said: str) -> None:
        self.decided.add(command.request)
        try:
            result = await self.cockpit.link.call(command)
        except CockpitError:
            self.decided.discard(command.request)
            raise
        if result.settled_by:
            self.decided.discard(command.request)
            self.cockpit.say(f"Too late: {result.settled_by} had answered already.", "warning")
        else:
            self.outcome = said
            self.cockpit.say(said)
            self.main.footer.is_outcome = True

    def _kept(self, request: Request, form: str) -> Values:
        """What was left in that form of a request, for as long as the request waits unchanged."""
        waiting = self.cockpit.mirror.requests
        self._unsent = {key: left for key, left in self._unsent.items() if key[0] in waiting}
        return self._unsent.setdefault((request.id, request.revision, form), {})

    def _title(self, word: str, request: Request) -> str:
        session = self.cockpit.mirror.sessions.get(request.session)
        return f"{word} · {full_name(session)}" if session else word

    def _intro(self, approval: Approval) -> Text:
        label = visible(approval.call.label[:200]).replace("\n", "\\n")
        return Text(label + ("…" if len(approval.call.label) > 200 else ""), self.look.accent)

    def _rows(self, option: Option) -> list[Row[Option]]:
        """Wrapped, never cut: the end of a name often says what is granted."""
        look = self.look
        effect = "rejects" if option.kind.startswith("reject") else "allows"
        aside = Text(f"{effect} once", look.muted)
        if option.lasting:
            aside = Text(f"! lasting: {effect} from now on", look.warning)
        name = Text(visible(option.name[:4000] or option.option_id), look.text)
        width = max(min(self.cockpit.app.size.width, 96) - 8 - aside.cell_len, 8)
        first, *rest = name.wrap(self.cockpit.app.console, width, overflow="fold", tab_size=4)
        return [Row(option, first, aside), *(Row(None, line) for line in rest)]


def can_cancel(session: SessionSummary) -> bool:
    return bool(session.busy or session.shell) or session.state not in (State.IDLE, State.CLOSED)


def cancel_intention(session: SessionSummary) -> str:
    verb = "end the processes" if session.cancelling else "cancel the turn"
    if session.shell:
        verb = f"stop your command and {verb}" if session.busy else "stop the command"
    return f"{verb} of {full_name(session)}"


def intention(action: keymap.Action, request: Request) -> str:
    """What a deciding key is about to do to a request."""
    if isinstance(request, Question) and action.name == "together":
        return "look for identical requests"
    if isinstance(request, Question):
        return "decline the question" if action.name == "reject" else "open the question"
    name = action.name
    if request.plain_option is None and name in ("approve", "allow", "widen"):
        name = "choices"
    return f"{_INTENTIONS.get(name) or action.title.lower()}: {_label(request)}"


def _address(request: Request) -> tuple[str, str]:
    return f"#{request.session}", request.id


def _label(approval: Approval) -> str:
    return one_line(approval.call.label, 50)


def _pattern(text: str) -> str:
    if not text.strip():
        raise InvalidError("Write a pattern, such as shell(git diff *).")
    return text.strip()
