"""Times, counts, money and paths in the few characters that a row has room for."""

import os
from datetime import datetime

from cockpit_core.model.results import Spend
from cockpit_core.model.sessions import Money


def duration(milliseconds: float) -> str:
    seconds = max(0, int(milliseconds // 1000))
    if seconds < 60:
        return f"{seconds}s"
    if seconds < 3600:
        return f"{seconds // 60}m {seconds % 60:02}s"
    return f"{seconds // 3600}h {seconds // 60 % 60:02}m"


def age(milliseconds: float) -> str:
    seconds = max(0, int(milliseconds // 1000))
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def clock(at: int, pattern: str = "%H:%M") -> str:
    """The local time of an epoch in milliseconds."""
    return datetime.fromtimestamp(at / 1000).strftime(pattern)


def count(number: int) -> str:
    for unit, size in (("M", 10**6), ("k", 10**3)):
        if number >= size * 0.99995:
            return f"{number / size:.1f}".removesuffix(".0") + unit
    return str(number)


def size(number: int) -> str:
    """Of bytes."""
    if number >= 1e9:
        return f"{number / 1e9:,.1f} GB"
    return f"{number / 1e6:,.1f} MB" if number >= 1e6 else f"{number / 1e3:.0f} kB"


def money(cost: Money) -> str:
    amount = f"{cost.amount:.4f}" if 0 < cost.amount < 0.01 else f"{cost.amount:,.2f}"
    return f"${amount}" if cost.currency == "USD" else f"{amount} {cost.currency}".strip()


def totals(spend: Spend) -> tuple[str, str]:
    """Tokens and cost, each "" where no agent has reported any."""
    tokens = "" if spend.tokens is None else count(spend.tokens)
    cost = " + ".join(map(money, spend.costs))
    return (
        f"at least {tokens}" if tokens and spend.tokens_at_least else tokens,
        f"at least {cost}" if cost and spend.cost_at_least else cost,
    )


def midnight() -> int:
    """When today began for whoever runs this process, in epoch milliseconds."""
    today = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    return int(today.timestamp() * 1000)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_path(path: str, cwd: str = "") -> str:
    """Relative to `cwd` when inside it, else with ~ for the home. `..` is never resolved."""
    inside = cwd.rstrip("/") + "/"
    if len(inside) > 1 and path.startswith(inside) and path != inside:
        return path[len(inside) :].lstrip("/")
    home = os.path.expanduser("~").rstrip("/")
    if home and (path == home or path.startswith(home + "/")):
        return "~" + path[len(home) :]
    return path
