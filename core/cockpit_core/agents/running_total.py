"""A turn's own tokens, for an agent that answers each prompt with its total so far."""

from cockpit_core.model.loose import Json, as_int


def turns_share(usage: Json | None, totals: dict[str, int]) -> Json | None:
    """`totals` holds those of the last answer, and is brought up to date."""
    now = {key: count for key, value in (usage or {}).items() if (count := as_int(value))}
    if any(count < totals.get(key, 0) for key, count in now.items()):
        totals.clear()  # it has begun again
    added = {key: count - totals.get(key, 0) for key, count in now.items()}
    totals |= now
    return added or None
