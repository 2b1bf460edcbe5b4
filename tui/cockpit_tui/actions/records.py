"""What is on record: the rules in force, the decisions made, and the spend."""

from rich.text import Text

from cockpit_core.model.commands import (
    Audit,
    GetSpending,
    RevokeRule,
    Rules,
    SaveRules,
    SuggestRules,
)
from cockpit_core.model.requests import Decision, RuleEntry
from cockpit_core.model.results import Spend
from cockpit_core.model.suggestions import Suggestion
from cockpit_core.model.text import exact_line, one_line, visible
from cockpit_core.views import figures, suggestions
from cockpit_core.views.names import full_name
from cockpit_tui.actions.base import Actions
from cockpit_tui.screens.choices import Alternative, ManyField
from cockpit_tui.screens.dialog import Confirm
from cockpit_tui.screens.fields import InvalidError
from cockpit_tui.screens.form import Form, Values
from cockpit_tui.screens.picker import Picker, Row, heading
from cockpit_tui.screens.reader import TextView
from cockpit_tui.screens.router import RouterScreen

_REFUSALS = ("reject", "deny", "decline")
_MOST_SHOWN = 100_000  # characters of one decision; `cockpit audit --json` has the rest


class Records(Actions):
    async def action_rules(self) -> None:
        cockpit = self.cockpit
        while rule := await cockpit.ask(self._rules(await cockpit.link.call(Rules()))):
            if rule.source == "config":
                cockpit.say("That rule is in the config. Edit config.toml to remove it.", "warning")
                return
            text = Text(_line(f"{rule.effect} {rule.text}", 2000), self.look.text)
            if await cockpit.ask(Confirm("Revoke this rule?", text, "revoke")):
                await cockpit.link.call(RevokeRule(rule))

    async def action_suggest(self) -> None:
        cockpit, look = self.cockpit, self.look
        trial = await cockpit.link.call(SuggestRules())
        intro = Text.assemble((suggestions.headline(trial), look.strong))
        for remark in suggestions.remarks(trial):
            intro.append(f"\n{remark}", look.muted)
        if not trial.suggestions:
            await cockpit.perform("read", "Suggested rules", TextView(intro))
            return

        def ticked(chosen: list[Suggestion]) -> tuple[Suggestion, ...]:
            if not chosen:
                raise InvalidError("Tick one with Space, or leave with Esc.")
            return tuple(chosen)

        async def submit(values: Values) -> None:
            await cockpit.link.call(SaveRules(values["rules"]))

        offered = [
            Alternative(
                each,
                exact_line(each.rule),
                f"{each.answers:,} approvals · {suggestions.holders(each)} · such as "
                f"{one_line(each.examples[0], 60)}",
            )
            for each in trial.suggestions
        ]
        fields = {"rules": ManyField("Rules to save", offered, read=ticked)}
        form = Form(
            "Suggested rules", fields, verb="save", intro=intro, submit=submit, classes="wide"
        )
        if values := await cockpit.ask(form):
            cockpit.say(f"Saved {figures.plural(len(values['rules']), 'rule')}.")

    async def action_audit(self) -> None:
        rows = [self._decision(each) for each in reversed(await self.cockpit.link.call(Audit()))]
        empty, decision = "Nothing matches." if rows else "Nothing has been decided yet.", None
        while decision := await self.cockpit.ask(
            Picker(
                "Audit, newest first",
                rows,
                verb="read",
                filtered=bool(rows),
                start=decision,
                empty=empty,
                classes="wide",
            )
        ):
            await self.cockpit.perform("read", "Decision", TextView(self._in_full(decision)))

    async def action_router(self) -> None:
        await self.cockpit.ask(RouterScreen(self.cockpit.link))

    async def action_spend(self) -> None:
        spending, look = await self.cockpit.link.call(GetSpending(figures.midnight())), self.look
        sessions = sorted(
            self.cockpit.mirror.sessions.values(),
            key=lambda each: (
                each.cost.amount if each.cost else 0,
                each.tokens or 0,
                each.active_at,
            ),
            reverse=True,
        )
        subagents = {each.subagent: Spend() for each in sessions} | spending.subagents
        rows: list[Row[str]] = [Row(None, Text(), Text(f"Tokens{'Cost':>16}", look.muted))]
        rows += [self._spend("Today", spending.today), heading("By subagent", look.secondary)]
        rows += [self._spend(f"  {name}", spend) for name, spend in sorted(subagents.items())]
        rows.append(heading("By session", look.secondary))
        for each in sessions:
            spend = Spend(each.tokens, (each.cost,) if each.cost else ())
            rows.append(self._spend(f"  {full_name(each)}", spend))
        await self.cockpit.ask(Picker("Spend, as the agents report it", rows, verb=""))

    def _rules(self, rules: list[RuleEntry]) -> Picker[RuleEntry]:
        look, rows = self.look, []
        titles = {"session": "For a session", "saved": "Saved", "config": "In the config"}
        for source, title in titles.items():
            group = dict.fromkeys(rule.shown for rule in rules if rule.source == source)
            if group:
                rows.append(heading(title, look.secondary))
            for rule in group:
                effect = look.success if rule.effect == "allow" else look.error
                text = Text.assemble((f"  {rule.effect:<6}", effect), (_line(rule.text), look.text))
                scope = self.cockpit.mirror.name_of(rule.session)
                scope = scope or suggestions.scope(rule, "every subagent")
                width = 48 if rule.project else 24
                rows.append(Row(rule, text, Text(one_line(scope, width), look.muted)))
        keys = f"{self.cockpit.keymap.key('allow')} or {self.cockpit.keymap.key('widen')}"
        return Picker(
            "Rules",
            rows,
            verb="revoke",
            empty=f"None yet. {keys} on an approval makes one.",
            classes="wide",
        )

    def _decision(self, decision: Decision) -> Row[Decision]:
        look = self.look
        style = look.error if decision.resolution in _REFUSALS else look.success
        today = figures.clock(decision.at, "%F") == figures.clock(self.cockpit.now(), "%F")
        text = Text.assemble(
            (figures.clock(decision.at, "%H:%M " if today else "%m-%d "), look.muted),
            (
                f"{decision.resolution:<10}",
                look.muted if "cancel" in decision.resolution else style,
            ),
            (_line(decision.shown.partition("\n")[0]), look.text),
        )
        who = f"{one_line(decision.subagent, 12)} · {one_line(decision.by or decision.decider, 16)}"
        return Row(decision, text, Text(who, look.muted), words=f"{who} {decision.decider}")

    def _in_full(self, decision: Decision) -> Text:
        facts = {
            "When": figures.clock(decision.at, "%Y-%m-%d %H:%M:%S"),
            "Session": self.cockpit.mirror.name_of(decision.session),
            "Decision": decision.resolution,
            "By": " · ".join(filter(None, dict.fromkeys((decision.decider, decision.by)))),
            "Option": decision.option_id,
            "Reason" if decision.type == "approval" else "Answer": decision.reason,
        }
        text = Text(style=self.look.text)
        for name, value in facts.items():
            if value:
                text.append(f"{name:<10}", self.look.muted).append(f"{visible(value[:4000])}\n")
        more = (
            "\n… `cockpit audit --json` has the rest." if len(decision.shown) > _MOST_SHOWN else ""
        )
        return text.append(f"\n{visible(decision.shown[:_MOST_SHOWN])}{more}")

    def _spend(self, name: str, spend: Spend) -> Row[str]:
        look = self.look
        tokens, cost = figures.totals(spend)
        aside = Text.assemble(
            (tokens or "unknown", look.text if tokens else look.muted),
            (f" {one_line(cost) or 'unknown':>15}", look.text if cost else look.muted),
        )
        return Row(name, Text(_line(name), look.text), aside)


def _line(text: str, limit: int = 300) -> str:
    return visible(text[:limit]).replace("\n", "\\n").expandtabs(1)
