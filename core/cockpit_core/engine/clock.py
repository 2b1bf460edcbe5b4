"""Wall time, and the numbers that are never used twice."""

import time
from datetime import UTC, datetime

from cockpit_core.store.records import IDS

# Each commit reserves this many ahead, which covers the ids handed out before the next one.
_RESERVE = 1000


def now() -> int:
    return time.time_ns() // 1_000_000


def iso(milliseconds: int) -> str:
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Counters:
    def __init__(self, stored: dict[str, int]) -> None:
        self.seq = stored.get("seq", 0)
        self._ids = {name: stored.get(name, 0) for name in IDS}

    def next_rev(self) -> int:
        self.seq += 1
        return self.seq

    def take(self, name: str) -> int:
        self._ids[name] += 1
        return self._ids[name]

    def to_store(self, *, final: bool) -> dict[str, int]:
        ahead = 0 if final else _RESERVE
        return {"seq": self.seq} | {name: value + ahead for name, value in self._ids.items()}
