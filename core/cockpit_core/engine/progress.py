"""Read the updates that replace a value: the plan, context use, the title and slash commands."""

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_float, as_int, as_text, dig
from cockpit_core.model.sessions import Money, PlanEntry, SessionDetail, SlashCommand, Usage
from cockpit_core.model.text import one_line
from cockpit_core.store.records import SessionRecord


def apply(update: Json, record: SessionRecord, detail: SessionDetail) -> bool:
    """Returns whether the update was one of these."""
    match update.get("sessionUpdate"):
        case "plan" | "plan_update" | "plan_removed":
            detail.plan = tuple(
                PlanEntry(
                    as_text(entry.get("content")),
                    as_text(entry.get("priority")) or "medium",
                    as_text(entry.get("status")) or "pending",
                )
                for entry in as_dicts(update.get("entries") or dig(update, "plan", "entries"))
            )
        case "available_commands_update":
            detail.commands = tuple(
                SlashCommand(as_text(command.get("name")), as_text(command.get("description")))
                for command in as_dicts(update.get("availableCommands"))
            )
        case "usage_update":
            used, size = as_int(update.get("used")), as_int(update.get("size"))
            cost = _money(as_dict(update.get("cost"))) or (record.usage and record.usage.cost)
            record.usage = Usage(used or 0, size or 0, cost or None)
        case "session_info_update" if "title" in update:
            record.agent_title = one_line(as_text(update["title"]))
            detail.agent_title = as_text(update["title"])[:1000] or None
        case _:
            return False
    return True


def tokens_in(usage: Json | None) -> int | None:
    """A turn's total, from the usage in a prompt's response."""
    usage = usage or {}
    parts = [as_int(usage.get(key)) for key in ("inputTokens", "outputTokens")]
    if (total := as_int(usage.get("totalTokens"))) is not None or parts == [None, None]:
        return total
    return sum(part or 0 for part in parts)


def count_cost(record: SessionRecord) -> Money | None:
    """Add what the agent's running total has gained to the session's. Returns the gain."""
    reported = record.usage.cost if record.usage else None
    if reported is None:
        return None
    gain = reported.amount - record.cost_counted
    gain = reported.amount if gain < 0 else gain  # its total started again
    record.cost_counted = reported.amount
    record.cost = Money((record.cost.amount if record.cost else 0) + gain, reported.currency)
    return Money(gain, reported.currency)


def _money(cost: Json) -> Money | None:
    amount = as_float(cost.get("amount"))
    currency = one_line(as_text(cost.get("currency")), 8) or "USD"
    return None if amount is None or amount < 0 else Money(amount, currency)
