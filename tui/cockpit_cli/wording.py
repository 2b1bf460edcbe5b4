"""Times, amounts and states in the few words that the command line and exports use."""

import time
from collections.abc import Iterable

from cockpit_cli.printing import Styled
from cockpit_core.model.results import Spend
from cockpit_core.model.sessions import Money, SessionSummary, State
from cockpit_core.model.storage import AuditSize
from cockpit_core.views import figures
from cockpit_core.views.rows import failure_word

UNKNOWN = "unknown"

count = figures.plural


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
    return f"{count(audit.decisions, 'decision')} ({figures.size(audit.bytes)})"


def state(session: SessionSummary) -> Styled:
    match session.state:
        case State.ASKING:
            return Styled("needs approval", "warning")
        case State.QUESTIONING:
            return Styled("needs an answer", "warning")
        case State.OPENING:
            return Styled("starting", "accent")
        case State.RUNNING:
            return Styled("cancelling" if session.cancelling else "working", "accent")
    if session.busy:
        return Styled(session.activity if session.due else "checking", "dim")
    if session.is_away:
        return Styled("in a terminal", "accent")
    if session.failed:
        return Styled(failure_word(session), "error")
    if session.state is State.CLOSED and not (
        session.unread and session.closed_reason == "finished"
    ):
        return Styled("closed", "dim")
    return Styled("done", "good") if session.unread else Styled("idle", "")


def handle(session: SessionSummary) -> str:
    """What to type to name a session, which has no id while its agent first starts."""
    return session.id or session.ref
