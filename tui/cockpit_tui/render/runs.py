"""Cut a comparison into runs of lines that are small enough to lay out within a frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cockpit_core.views.comparison import Comparison, Pair, Side
from cockpit_tui.render.blocks import MOST_CHARACTERS

_PAIRS_IN_A_RUN = 40


class Run(NamedTuple):
    """As many pairs as are drawn at once. The later parts of a very long line have number 0."""

    pairs: list[Pair]
    skipped: int  # unchanged lines left out before it
    text: str


@dataclass(frozen=True)
class Runs:
    comparison: Comparison
    runs: list[Run]
    added: int
    removed: int
    digits: int  # of the highest line number

    @classmethod
    def of(cls, comparison: Comparison) -> "Runs":
        runs: list[Run] = []
        old_end = new_end = 1
        for hunk in comparison.hunks:
            skipped = max(hunk.old_line - old_end, 0)
            old_end = hunk.old_line + sum(len(stretch.old) for stretch in hunk.stretches)
            new_end = hunk.new_line + sum(len(stretch.new) for stretch in hunk.stretches)
            for pairs in _batches(hunk.pairs()):
                sides = (side for old, new, same in pairs for side in (old, not same and new))
                runs.append(Run(pairs, skipped, "\n".join(side.text for side in sides if side)))
                skipped = 0
        digits = len(str(max(old_end, new_end) - 1))
        return cls(comparison, runs, comparison.added, comparison.removed, digits)


def _batches(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    batch: list[Pair] = []
    size = 0
    for pair in pairs:
        longest = max(len(pair.old.text) if pair.old else 0, len(pair.new.text) if pair.new else 0)
        parts = [pair]
        if longest > MOST_CHARACTERS:
            starts = range(0, longest, MOST_CHARACTERS)
            parts = [Pair(_part(pair.old, at), _part(pair.new, at), pair.same) for at in starts]
        for part in parts:
            if len(batch) >= _PAIRS_IN_A_RUN or size >= MOST_CHARACTERS:
                yield batch
                batch, size = [], 0
            batch.append(part)
            size += longest
    if batch:
        yield batch


def _part(side: Side | None, start: int) -> Side | None:
    if side is None or (start and start >= len(side.text)):
        return None
    return Side(0 if start else side.number, side.text[start : start + MOST_CHARACTERS])
