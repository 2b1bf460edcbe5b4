"""A session's context use, tokens and cost, from what its agent reports."""

from msgspec.structs import replace

from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.events import Outbox, Spent
from cockpit_core.model.loose import Json, as_dict, as_float, as_int, as_text
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import Money, Usage
from cockpit_core.model.text import one_line


class Spend:
    """An agent reports its cost as a running total, of which `cost_counted` is in `cost`."""

    __slots__ = ("_context", "_outbox", "_record")

    def __init__(self, record: SessionRecord, context: Context, outbox: Outbox) -> None:
        self._record = record
        self._context = context
        self._outbox = outbox

    @property
    def cost(self) -> Money | None:
        """With what the agent has reported since the last turn's end."""
        record, gain = self._record, self.uncounted
        if gain is None:
            return record.cost
        return Money((record.cost.amount if record.cost else 0) + gain.amount, gain.currency)

    @property
    def uncounted(self) -> Money | None:
        record = self._record
        if (reported := record.usage.cost if record.usage else None) is None:
            return None
        gain = reported.amount - record.cost_counted
        return reported if gain < 0 else Money(gain, reported.currency)  # its total started again

    def hear(self, update: Json) -> bool:
        """Take a usage update. False for any other."""
        if update.get("sessionUpdate") != "usage_update":
            return False
        before = self._record.usage
        used, size = as_int(update.get("used")), as_int(update.get("size"))
        cost = _money(as_dict(update.get("cost"))) or (before.cost if before else None)
        self._record.usage = Usage(used or 0, size or 0, cost)
        return True

    def count_turn(self, turn_id: int, usage: Json | None) -> Spent:
        spent = Spent(turn_id, _tokens_in(usage or {}), self._count())
        if spent.tokens is not None:
            self._record.tokens = (self._record.tokens or 0) + spent.tokens
        self._outbox.append(spent)
        return spent

    def count_rest(self) -> None:
        """Cost that the agent reported after its last turn had ended."""
        if (cost := self._count()) and cost.amount:
            self._outbox.append(Spent(self._context.next_id("turn"), None, cost))

    def restart_total(self) -> None:
        """A new agent process reports its cost from zero."""
        if usage := self._record.usage:
            self._record.cost_counted, self._record.usage = 0, replace(usage, cost=None)

    def _count(self) -> Money | None:
        record, gain = self._record, self.uncounted
        if record.usage and record.usage.cost:
            record.cost, record.cost_counted = self.cost, record.usage.cost.amount
        return gain


def _tokens_in(usage: Json) -> int | None:
    """A turn's total, from the usage in a prompt's response."""
    parts = [as_int(usage.get(key)) for key in ("inputTokens", "outputTokens")]
    if (total := as_int(usage.get("totalTokens"))) is not None or parts == [None, None]:
        return total
    return sum(part or 0 for part in parts)


def _money(cost: Json) -> Money | None:
    amount = as_float(cost.get("amount"))
    currency = one_line(as_text(cost.get("currency")), 8) or "USD"
    return None if amount is None or amount < 0 else Money(amount, currency)
