"""Work that goes on with nobody watching: its terms, its place in the queue, and its digest."""

from typing import Literal

from msgspec import Struct

from cockpit_core.model.images import StoredImage

DUE = "due"  # the ticket of a prompt that was due
MOST_STARTS = 4  # of an agent that takes too long to start, for work that nobody watches


class Terms(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a session's work must pass, and what it may spend. None leaves one to the config."""

    check: str | None = None  # a shell line; "" is none
    review: tuple[str, ...] | None = None  # subagents
    rounds: int | None = None  # how many turns in all a prompt may take to pass them
    max_cost: float | None = None
    max_tokens: int | None = None

    def over(self, under: "Terms") -> "Terms":
        """These where they are set, and `under` elsewhere."""
        pairs = ((n, getattr(self, n), getattr(under, n)) for n in self.__struct_fields__)
        return Terms(**{name: lower if upper is None else upper for name, upper, lower in pairs})


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A session that came from a queue or a race. It holds a process only while it works."""

    queue: int  # the key of the first session that was queued with it
    parallel: int | None = None  # how many of that queue may work at once
    race: int | None = None  # the key of the first session that was given the same task
    worktree: bool = False  # it gets one when it first starts
    # These four are set when its queue feeds several hosts.
    source: str = ""  # names that queue on all of them
    hosts: tuple[str, ...] = ()  # those that may take it, while it waits where it was queued
    offered_to: str = ""  # the one that may have taken it already
    alias: str = ""  # on the host that took it: the id that it was queued under


class Waiting(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Why a session's next prompt has not been sent yet."""

    why: Literal["queue", "usage_limit", "handover", "next_turn"]
    place: float = 0  # the lowest starts first
    until: int = 0  # epoch milliseconds
    obstacle: str = ""  # a sentence, if more than its turn in the queue keeps it from starting


class Due(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A prompt that the engine sends as soon as it can, reviving the session if it must."""

    text: str
    origin: str = "rule"
    by: str
    waiting: Waiting = Waiting(why="next_turn")
    images: tuple[StoredImage, ...] = ()
    missed_starts: int = 0  # how often its agent has taken too long to start
