"""Times, amounts and states in the few words that the command line and exports use."""

import time
from collections.abc import Iterable

from cockpit_cli.printing import Styled
from cockpit_core.model.results import Spend
from cockpit_core.model.sessions import Money, SessionSummary
from cockpit_core.model.storage import AuditSize
from cockpit_core.views import figures
from cockpit_core.views.rows import standing_of, state_word

UNKNOWN = "unknown"


def duration(seconds: float) -> str:
    return figures.age(seconds * 1000)


def age(at: int) -> str:
    """How long ago a time in epoch milliseconds was."""
    return figures.age(time.time() * 1000 - at)


def date(at: int) -> str:
    return figures.clock(at, "%Y-%m-%d %H:%M")


def tokens(number: int | None) -> str:
    return UNKNOWN if number is None else figures.count(number)


def cost(amounts: Iterable[Money | None]) -> str:
    return " + ".join(figures.money(amount) for amount in amounts if amount) or UNKNOWN


def spend(total: Spend) -> str:
    counted, paid = figures.totals(total)
    return f"{counted + ' tokens' if counted else 'tokens unknown'}, {paid or 'cost unknown'}"


def decisions(audit: AuditSize) -> str:
    return f"{figures.plural(audit.decisions, 'decision')} ({figures.size(audit.bytes)})"


def state(session: SessionSummary) -> Styled:
    return Styled(state_word(session), standing_of(session).tone)


def handle(session: SessionSummary) -> str:
    """What to type to name a session, which has no id while its agent first starts."""
    return session.id or session.ref
