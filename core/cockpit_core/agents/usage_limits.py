"""Recognise a vendor's words for a usage limit, and read from them when it ends."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cockpit_core.agents.port import UsageLimit

# Codex 0.177: "You've hit your usage limit. ... try again at Jan 3rd, 2027 9:05 AM."
# Claude Code 2.1: "You've hit your session limit · resets 3:20am (Europe/Rome)".
_REACHED = re.compile(
    r"(hit|reached) your [\w -]{0,24}limit|usage[ _]limit|(hour|daily|weekly|session) limit reached"
    r"|out of (extra )?usage",
    re.IGNORECASE,
)
_THROTTLED = re.compile(r"\b429\b|rate[ _-]?limit|too many requests", re.IGNORECASE)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CUE = r"(?:again|resets?)"
_AT = re.compile(
    rf"{_CUE}(?: at| on)? "
    rf"(?:({'|'.join(_MONTHS)})[a-z]* (\d\d?)[a-z]*,? (?:(\d{{4}}),? )?(?:at )?)?"
    r"(\d\d?)(?::(\d\d))?\s?([ap])m(?: \(([\w/+-]+)\))?",
    re.IGNORECASE,
)
_IN = re.compile(rf"{_CUE} (?:in|after) ~?((?:\d{{1,7}} ?[dhms][a-z]*,? ?)+)", re.IGNORECASE)
_EPOCH = re.compile(r"(?:\||resets_?at\W+)(\d{10})\b", re.IGNORECASE)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def limit_in(words: str, zone: str, now: float) -> UsageLimit | None:
    """`zone` is the agent's TZ, in which it names a time unless it names a zone too."""
    reached = _REACHED.search(words)
    if not (reached or _THROTTLED.search(words)):
        return None
    ends = None
    with suppress(ValueError, OverflowError):  # such as a 31st of February
        ends = _end(words, zone, now)
    return UsageLimit(None if ends is None else round(ends * 1000), brief=not reached)


def _end(words: str, zone: str, now: float) -> float | None:
    if found := _EPOCH.search(words):
        return float(found[1])
    if found := _IN.search(words):
        spans = re.findall(r"(\d+) ?([dhms])", found[1].lower())
        return now + sum(int(number) * _SECONDS[unit] for number, unit in spans)
    if not (found := _AT.search(words)):
        return None
    month, day, year, hour, minute, half, named_zone = found.groups()
    today = datetime.fromtimestamp(now, _zone(named_zone or zone))
    hours = int(hour) % 12 + (12 if half.lower() == "p" else 0)
    end = today.replace(hour=hours, minute=int(minute or 0), second=0, microsecond=0)
    # The time is rounded down, so one that has only just passed is not tomorrow's.
    earliest = today - timedelta(hours=1)
    if not month:
        return (end if end > earliest else end + timedelta(days=1)).timestamp()
    end = end.replace(int(year or today.year), _MONTHS.index(month.lower()) + 1, int(day))
    return (end if year or end > earliest else end.replace(end.year + 1)).timestamp()


def _zone(name: str) -> tzinfo | None:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name.removeprefix(":"))
    return None
