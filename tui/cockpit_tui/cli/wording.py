"""Times, amounts and states in the few words that the command line and exports use."""

import time
from collections.abc import Iterable

from cockpit_core.model.sessions import Money

UNKNOWN = "?"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"


def age(at: int) -> str:
    """How long ago a time in epoch milliseconds was."""
    return duration(time.time() - at / 1000)


def date(at: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at / 1000))


def tokens(number: int | None) -> str:
    if number is None:
        return UNKNOWN
    if number >= 999_950:
        return f"{number / 1e6:.1f}M"
    return f"{number / 1e3:.1f}k" if number >= 1000 else str(number)


def cost(amounts: Iterable[Money | None]) -> str:
    return " + ".join(_money(amount) for amount in amounts if amount) or UNKNOWN


def size(number: int) -> str:
    return f"{number / 1e6:,.1f} MB" if number >= 1e6 else f"{number / 1e3:.0f} kB"


def _money(money: Money) -> str:
    digits = 4 if 0 < money.amount < 0.01 else 2  # a small cost is not shown as free
    amount = f"{money.amount:,.{digits}f}"
    return f"${amount}" if money.currency == "USD" else f"{amount} {money.currency}"
