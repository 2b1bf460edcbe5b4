"""A session's context use, tokens and cost, from what its agent reports."""

from typing import NamedTuple

from msgspec.structs import replace

from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.events import Outbox, Spent, UsageHeard
from cockpit_core.model.loose import Json, as_dict, as_float, as_int, as_text
from cockpit_core.model.record import SessionRecord, TokenReports
from cockpit_core.model.sessions import Money, Usage
from cockpit_core.model.text import one_line


class TurnSpend(NamedTuple):
    tokens: int | None
    cost: Money | None


class Spend:
    """An agent reports its cost as a running total, of which `cost_counted` is in `cost`."""

    __slots__ = ("_context", "_outbox", "_record")

    def __init__(self, record: SessionRecord, context: Context, outbox: Outbox) -> None:
        self._record = record
        self._context = context
        self._outbox = outbox

    def hear(self, update: Json, *, counts: bool = True) -> bool:
        """Take a usage update. False for any other. One from replayed history is not counted."""
        record, name = self._record, update.get("sessionUpdate")
        if name == "token_usage":
            tokens = _tokens_in(as_dict(update.get("usage"))) if counts else None
            self._count_tokens(calls=max(tokens or 0, 0))
        if name != "usage_update":
            return name == "token_usage"
        if (total := _tokens_in(as_dict(update.get("cumulativeUsage")))) is not None and total >= 0:
            last = record.token_reports.total
            record.token_reports = replace(record.token_reports, total=total)
            if counts:  # a total that fell has started again
                self._count_tokens(gains=total - last if total >= last else total)
        before = record.usage.cost if record.usage else None
        used, size = as_int(update.get("used")), as_int(update.get("size"))
        reported = _money(as_dict(update.get("cost")))
        record.usage = Usage(used or 0, size or 0, reported or before)
        if reported and counts:
            self._count(reported)
        if counts and record.open_turn and not record.token_reports.in_turn:
            # Unless its adapter knows better: a turn has cost at least what is in the context.
            added = as_int(update.get("call_tokens"))
            least = max(record.turn_tokens, used or 0)
            record.turn_tokens = least if added is None else record.turn_tokens + added
            record.token_reports = replace(record.token_reports, by_call=added is not None)
            self._outbox.append(UsageHeard())
        return True

    @property
    def tokens(self) -> int:
        """What a budget counts: estimates too, where the agent has given no count."""
        record = self._record
        return (record.tokens or 0) + record.unreported_tokens + record.turn_tokens

    def count_turn(self, turn_id: int, usage: Json | None) -> TurnSpend:
        record, reports = self._record, self._record.token_reports
        tokens = reports.in_turn or _tokens_in(usage or {})
        if tokens is None and reports.by_call:  # it was cut short, so no response has its total
            tokens = record.turn_tokens or None
        ahead = (tokens or 0) - reports.in_turn
        record.token_reports = replace(reports, in_turn=0, by_call=False, ahead=ahead)
        cost, record.turn_cost = record.turn_cost, None
        if tokens is not None:
            record.tokens = (record.tokens or 0) + tokens
        else:
            record.unreported_tokens += record.turn_tokens
        estimate, record.turn_tokens = record.turn_tokens, 0
        paid = Money(0, cost.currency) if cost else None
        self._outbox.append(Spent(turn_id, tokens, paid, estimate))
        return TurnSpend(tokens, cost)

    def restart_total(self) -> None:
        """A new agent process reports its cost from zero."""
        if usage := self._record.usage:
            self._record.cost_counted, self._record.usage = 0, replace(usage, cost=None)

    def _count_tokens(self, *, calls: int = 0, gains: int = 0) -> None:
        record, before = self._record, self._record.token_reports
        now = replace(before, calls=before.calls + calls, gains=before.gains + gains)
        new = max(now.calls, now.gains) - max(before.calls, before.gains)
        if not record.open_turn:
            now, new = replace(now, ahead=max(now.ahead - new, 0)), max(new - now.ahead, 0)
        if new and record.open_turn:
            now = replace(now, in_turn=now.in_turn + new)
            record.turn_tokens = now.in_turn
            self._outbox.append(UsageHeard())
        elif new:
            record.tokens = (record.tokens or 0) + new
            self._outbox.append(Spent(-self._context.next_id("cost"), new, None))
        record.token_reports = now

    def inherit(self, source: SessionRecord, *, with_total: bool) -> None:
        """For a fork, which has that context and has spent nothing."""
        self._record.usage = source.usage and replace(source.usage, cost=None)
        self._record.cost_counted = source.cost_counted if with_total else 0
        self._record.token_reports = TokenReports(total=source.token_reports.total)

    def forget_context(self) -> None:
        self._record.cost_counted, self._record.usage = 0, None
        self._record.token_reports = TokenReports()

    def _count(self, total: Money) -> None:
        """At every report, since only the first after a restart shows that the total fell."""
        record = self._record
        same = record.cost is None or record.cost.currency == total.currency
        goes_on = same and total.amount >= record.cost_counted
        gain = Money(total.amount - record.cost_counted, total.currency) if goes_on else total
        record.cost, record.cost_counted = _added(record.cost, gain), total.amount
        if record.open_turn:
            record.turn_cost = _added(record.turn_cost, gain)
        if gain.amount:
            self._outbox.append(Spent(-self._context.next_id("cost"), None, gain))


def _added(before: Money | None, gain: Money) -> Money:
    amount = before.amount if before and before.currency == gain.currency else 0
    return Money(round(amount + gain.amount, 9), gain.currency)


def _tokens_in(usage: Json) -> int | None:
    """The total in one of ACP's usage objects."""
    parts = [as_int(usage.get(key)) for key in ("inputTokens", "outputTokens")]
    if (total := as_int(usage.get("totalTokens"))) is not None or parts == [None, None]:
        return total
    return sum(part or 0 for part in parts)


def _money(cost: Json) -> Money | None:
    amount = as_float(cost.get("amount"))
    currency = one_line(as_text(cost.get("currency")), 8) or "USD"
    return None if amount is None or amount < 0 else Money(amount, currency)
