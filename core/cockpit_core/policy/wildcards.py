"""Match text and sequences against patterns with `*`, in time that no input can blow up."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Glob:
    """Literal parts with a `*` between each two."""

    parts: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Glob":
        return cls(tuple(text.split("*")))

    @property
    def literal(self) -> str | None:
        return self.parts[0] if len(self.parts) == 1 else None

    def lower(self) -> "Glob":
        return Glob(tuple(part.lower() for part in self.parts))

    def matches(self, text: str) -> bool:
        parts = self.parts
        if len(parts) == 1:
            return text == parts[0]
        start, stop = len(parts[0]), len(text) - len(parts[-1])
        if start > stop or not text.startswith(parts[0]) or not text.endswith(parts[-1]):
            return False
        for part in parts[1:-1]:
            found = text.find(part, start, stop)
            if found < 0:
                return False
            start = found + len(part)
        return True


# None stands for any number of items: a lone `*` among words, `**` among folders.
Pattern = tuple[Glob | None, ...]


def advance(pattern: Pattern, places: set[int]) -> set[int]:
    """`places` in the pattern, and those reached by letting a run of any length be empty."""
    reached = set(places)
    for place, glob in enumerate(pattern):
        if glob is None and place in reached:
            reached.add(place + 1)
    return reached


def step(pattern: Pattern, places: set[int], item: str | None) -> set[int]:
    """The places after `item`. An item that is None fits only a run of any length."""
    after = set()
    for place in places:
        if place < len(pattern):
            glob = pattern[place]
            if glob is None:
                after.add(place)
            elif item is not None and glob.matches(item):
                after.add(place + 1)
    return advance(pattern, after)


def matches(pattern: Pattern, items: Sequence[str | None]) -> bool:
    places = advance(pattern, {0})
    for item in items:
        places = step(pattern, places, item)
        if not places:
            return False
    return len(pattern) in places
