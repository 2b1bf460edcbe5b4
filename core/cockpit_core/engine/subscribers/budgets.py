"""Stop a turn that is past its session's budget, or the day's."""

from cockpit_core.engine.parts import Parts
from cockpit_core.engine.projects import reports_cost
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import Code, Failure


class Budgets:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        parts.bus.subscribe(events.Opened, self._on_opened)
        parts.bus.subscribe(events.TurnStarted, self._stop_if_past)
        parts.bus.subscribe(events.UsageHeard, self._on_usage)
        parts.bus.subscribe(events.Spent, self._on_usage)

    def _on_opened(self, session: Session, _: events.Opened) -> None:
        adapter = session.record.adapter
        if self._parts.config.current().daily_cost and not reports_cost(adapter):
            with self._parts.runners.change(session):
                session.details.warn(
                    f"`limits.daily_cost` cannot count this session, since {adapter} reports no "
                    "cost. `limits.daily_tokens` can."
                )

    def _on_usage(self, session: Session, event: events.Event) -> None:
        everyone = self._parts.allowances.today()
        for each in list(self._parts.registry.open.values()) if everyone else [session]:
            self._stop_if_past(each, event)

    def _stop_if_past(self, session: Session, _: events.Event) -> None:
        turn = session.turn
        if turn and not turn.failure and (why := self._parts.allowances.exceeded(session)):
            with self._parts.runners.change(session):
                message = f"Session {session.id} is over budget. {why}"
                session.stop_for(Failure(Code.BUDGET_EXCEEDED, message))
