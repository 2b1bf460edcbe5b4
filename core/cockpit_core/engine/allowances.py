"""Count what is spent today, and say which budget a session is past."""

from contextlib import suppress

from cockpit_core.config.source import ConfigSource
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.projects import Projects
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Money
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.views import figures


class Allowances:
    """The day is the engine's own, from its local midnight."""

    def __init__(
        self, bus: Bus, store: Store, config: ConfigSource, registry: Registry, projects: Projects
    ) -> None:
        self._config = config
        self._registry = registry
        self._projects = projects
        self._midnight = figures.midnight()
        self._cost, self._tokens = 0.0, 0
        with suppress(CockpitError):  # a damaged store takes no prompt
            self._cost, self._tokens = store.look_up(queries.spent_since, self._midnight)
        bus.subscribe(events.Spent, self._on_spent)

    def today(self) -> str:
        """A sentence on the daily budget that is used up, or ""."""
        self._turn_the_day()
        try:
            config = self._config.current()
        except CockpitError:
            return ""
        if config.daily_cost and self._cost >= config.daily_cost:
            spent, most = (_dollars(each) for each in (self._cost, config.daily_cost))
            return f"Today's {spent} has reached `limits.daily_cost` ({most})."
        if config.daily_tokens:
            running = sum(each.record.turn_tokens for each in self._registry.open.values())
            if (tokens := self._tokens + running) >= config.daily_tokens:
                most = f"{config.daily_tokens:,}"
                return f"Today's {tokens:,} tokens have reached `limits.daily_tokens` ({most})."
        return ""

    def exceeded(self, session: Session) -> str:
        """What the session is past, and how to go on; or ""."""
        terms, cost = self._projects.terms(session.record), session.record.cost
        raising = f"Its work is kept. To go on, `cockpit set {session.id}"
        if terms.max_cost and cost and cost.amount >= terms.max_cost:
            most = figures.money(Money(terms.max_cost, cost.currency))
            spent = f"It has spent {figures.money(cost)} of its {most}."
            return f"{spent} {raising} max_cost=AMOUNT` and prompt it."
        if terms.max_tokens and session.spend.tokens >= terms.max_tokens:
            spent = f"It has used {session.spend.tokens:,} of its {terms.max_tokens:,} tokens."
            return f"{spent} {raising} max_tokens=N` and prompt it."
        if today := self.today():
            return f"{today} The work is kept. Raise that in config.toml, and prompt the session."
        return ""

    def _on_spent(self, _: Session, spent: events.Spent) -> None:
        self._turn_the_day()
        self._cost += spent.cost.amount if spent.cost else 0
        self._tokens += spent.estimate if spent.tokens is None else spent.tokens

    def _turn_the_day(self) -> None:
        if self._midnight != (midnight := figures.midnight()):
            self._midnight, self._cost, self._tokens = midnight, 0.0, 0


def _dollars(amount: float) -> str:
    return figures.money(Money(amount, "USD"))
