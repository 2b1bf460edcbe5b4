"""Work that nobody watches: its digest, its races, its queue, checks and budgets."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from cockpit_core.config import values
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import DigestEntry
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.tasks import Terms
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views import checks
from cockpit_core.views.figures import plural
from cockpit_core.views.names import full_name, short_name
from cockpit_core.views.tasks import line_of
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.creating import Creating, subagent_alternatives
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.screens.choices import ChoiceField
from cockpit_tui.screens.dialog import Confirm
from cockpit_tui.screens.fields import InvalidError, TextField
from cockpit_tui.screens.form import Form
from cockpit_tui.screens.picker import Picker, Row, heading

AWAY = 300.0  # seconds without a key, after which the operator is taken to have left


class Tasks(Actions):
    def __init__(self, cockpit: Cockpit, creating: Creating) -> None:
        super().__init__(cockpit)
        self._creating = creating
        self._digested: set[tuple[int, int]] = set()  # sessions and turns that a digest has shown

    def action_greet(self, arriving: bool = False) -> None:
        """Show the digest to an operator who returns to work that has finished meanwhile."""
        cockpit = self.cockpit
        away = arriving or time.monotonic() - cockpit.last_key_at > AWAY
        if not away or cockpit.dialog or self.main.writing:
            return
        done = [each for each in cockpit.mirror.done() if _news(each) not in self._digested]
        missed = [each for each in done if cockpit.now() - each.active_at > AWAY * 1000]
        if len(missed) > 1 or any(each.task or each.verdicts for each in done):
            cockpit.act("digest")

    async def action_digest(self) -> None:
        self._digested = set(map(_news, self.cockpit.mirror.done()))
        found, look = await self.cockpit.link.call(commands.GetDigest()), self.look
        rows: list[Row[int]] = []
        sections = [line_of(each).section for each in found.entries]
        for index, lines in enumerate(self._table(found.entries, race=False)):
            if (name := sections[index]) not in sections[:index][-1:]:
                rows.append(heading(f"{name} · {sections.count(name)}", look.secondary))
            rows += lines
        intro = None
        if found.uncounted:
            words = f"limits.daily_cost cannot count {plural(len(found.uncounted), 'session')}"
            intro = Text(f"{words}, whose agents report no cost.", look.warning)
        empty = "Nothing has worked in the last day, and nothing is unread or unmerged."
        exits = {"v": "review", "L": "land"}
        picker = Picker(
            "Digest", rows, verb="go", intro=intro, empty=empty, exits=exits, classes="broad"
        )
        if session := self.cockpit.mirror.sessions.get(await self.cockpit.ask(picker) or 0):
            self.main.reveal(session.key)
            if action := {"v": "review", "L": "merge"}.get(picker.exit_key):
                await self.cockpit.perform(action, session)

    async def action_compare(self) -> None:
        session: SessionSummary | None = self.session()
        exits = {"K": "keep it, and delete the others"}
        while session:
            found = await self.cockpit.link.call(commands.GetDigest(race=session.ref))
            rows = [row for lines in self._table(found.entries, race=True) for row in lines]
            title = f"Race · {short_name(session)}"
            picker = Picker(
                title, rows, verb="read its diff", start=session.key, exits=exits, classes="broad"
            )
            if not (
                session := self.cockpit.mirror.sessions.get(await self.cockpit.ask(picker) or 0)
            ):
                return
            self.main.reveal(session.key)
            if not picker.exit_key:
                await self.cockpit.perform("review", session)
            elif await self.action_keep():
                return

    async def action_keep(self) -> bool:
        session = self.session()
        others = await self.cockpit.link.call(commands.Keep(session.ref, preview=True))
        if not others:
            raise CockpitError(Code.INVALID_STATE, "It is the only one left of its race.")
        names = ", ".join(one_line(each.subagent) for each in others)
        text = Text(
            f"The sessions of {names} are deleted, and their work with them.", self.look.text
        )
        if kept := await self.cockpit.ask(Confirm(f"Keep {full_name(session)}?", text, "keep")):
            said = f"Kept {full_name(session)}. {self.cockpit.keymap.key('merge')} lands it."
            self.cockpit.send(commands.Keep(session.ref), said)
        return bool(kept)

    async def action_check(self, session: SessionSummary | None = None) -> None:
        session, link = session or self.session(), self.cockpit.link

        async def check() -> None:
            found = await link.call(commands.RunCheck(session.ref))
            said = " ".join(line.text for line in checks.lines(found))
            self.cockpit.say(
                f"{full_name(session)}: {said}", "info" if found.status == "passed" else "error"
            )

        self.cockpit.say("Checking…")
        self.cockpit.spawn(check())

    async def action_terms(self) -> None:
        session = self.session()
        now = {
            "check": session.check.command if session.check else "",
            "review": ", ".join(each.subagent for each in session.reviews),
            "max_cost": f"{session.max_cost:g}" if session.max_cost else "",
            "max_tokens": str(session.max_tokens or ""),
        }
        fields = {
            "check": TextField("Check", now["check"], note="a command that must pass"),
            "review": TextField(
                "Reviewers", now["review"], read=lambda text: values.names(text or ())
            ),
            "max_cost": TextField(
                "Most cost", now["max_cost"], read=partial(_optional, values.money)
            ),
            "max_tokens": TextField(
                "Most tokens", now["max_tokens"], read=partial(_optional, values.tokens)
            ),
        }

        async def submit(given: dict[str, Any]) -> None:
            edited = {name: given[name] for name in fields if fields[name].is_edited}
            await self.cockpit.link.call(commands.SetTerms(session.ref, Terms(**edited)))

        title = f"Check and budget · {full_name(session)}"
        if await self.cockpit.ask(Form(title, fields, verb="set", submit=submit)):
            self.cockpit.say("Set. It holds from the next turn or check.")

    async def action_handover(self) -> None:
        session = self.session()
        offered = subagent_alternatives(await self._creating.read_subagents())
        field = ChoiceField(
            "", [each for each in offered if each.value != session.subagent] or offered
        )
        words = "It is given the task and a summary, and works on in the same directory.\n"
        intro, title = Text(words, self.look.text), f"Hand {full_name(session)} over to"
        if given := await self.cockpit.ask(
            Form(title, {"to": field}, verb="hand over", intro=intro)
        ):
            said = f"{exact_line(given['to'])} takes over."
            self.cockpit.send(commands.HandOver(session.ref, given["to"]), said)

    def action_earlier(self) -> None:
        self._move("earlier")

    def action_later(self) -> None:
        self._move("later")

    def action_first(self) -> None:
        self._move("first")

    def _move(self, to: Literal["first", "earlier", "later"]) -> None:
        self.cockpit.send(commands.Reorder(self.session().ref, to))

    def _table(self, entries: tuple[DigestEntry, ...], race: bool) -> list[list[Row[int]]]:
        """The rows of each entry: its facts in columns, and then its last sentence."""
        look, width = self.look, min(self.cockpit.app.size.width, 160) - 8
        lines = list(map(line_of, entries))
        table = [
            [
                (one_line(each.session.subagent if race else line.project, 16), look.secondary),
                (line.outcome, look.tones[line.tone]),
                (
                    line.check,
                    look.tones[checks.TONES[each.session.verdicts.status]],
                ),
                (line.diffstat, look.text),
                (line.cost, look.muted),
                (line.time if race or width >= 100 else "", look.muted),
            ]
            for each, line in zip(entries, lines, strict=True)
        ]
        widths = [
            max(cell_len(words) for words, _ in column) for column in zip(*table, strict=True)
        ]
        found = []
        for entry, line, cells in zip(entries, lines, table, strict=True):
            columns = (
                Text(set_cell_size(w, size), style)
                for (w, style), size in zip(cells, widths, strict=True)
                if size
            )
            facts, name = Text("  ").join(columns), Text(short_name(entry.session), look.strong)
            if entry.session.task and entry.session.task.race:
                name.append(f" · {one_line(entry.session.subagent)}", look.muted)
            row = Row(entry.session.key, facts) if race else Row(entry.session.key, name, facts)
            said = [line.sentence]
            found.append(
                [row, *(Row[int](None, Text(f"  {each}", look.muted)) for each in said if each)]
            )
        return found


def _news(session: SessionSummary) -> tuple[int, int]:
    return session.key, session.last_turn.id if session.last_turn else 0


def _optional(read: Callable[[object], Any], text: str) -> Any:
    try:
        return read(int(text) if text.strip().isdecimal() else text) if text.strip() else None
    except ValueError as error:
        raise InvalidError(str(error)) from None
