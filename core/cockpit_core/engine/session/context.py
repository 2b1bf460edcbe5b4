"""What a session is given in place of a clock and a store."""

from collections.abc import Callable
from dataclasses import dataclass

from cockpit_core.model.items import Item
from cockpit_core.model.sessions import SessionDetail


@dataclass(frozen=True, slots=True)
class Context:
    now: Callable[[], int]  # epoch milliseconds, for what is stored and shown
    monotonic: Callable[[], float]  # seconds, for how long something has taken
    next_id: Callable[[str], int]  # of a turn, an approval or a question; never used twice
    next_rev: Callable[[], int]
    stored_item: Callable[[int, str], Item | None]  # by the session's key and the item's id
    stored_detail: Callable[[int], SessionDetail]
