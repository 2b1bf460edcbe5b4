"""Which paths fit a few typed letters, the best first."""

import heapq
import re
from collections.abc import Iterable


def best_paths(typed: str, paths: Iterable[str], most: int) -> list[str]:
    """A path fits if it has the letters in that order, in either case."""
    wanted = typed.lower()
    # Each letter takes its first place, so that no path makes the pattern backtrack.
    in_order = re.compile("".join(f"[^{re.escape(c)}]*+{re.escape(c)}" for c in wanted)).match

    def rank(path: str) -> tuple[int, int, int, str]:
        whole = path.lower()
        name = whole[whole.rfind("/", 0, -1) + 1 :]
        if name.startswith(wanted) or whole.startswith(wanted):
            return 0, 0, len(path), path
        if wanted in whole:
            return (1 if wanted in name else 2), 0, len(path), path
        if in_order(name):
            return 3, _pieces(wanted, name), len(path), path
        return 4, _pieces(wanted, whole), len(path), path

    return heapq.nsmallest(most, (path for path in paths if in_order(path.lower())), key=rank)


def _pieces(wanted: str, text: str) -> int:
    """Into about how many runs of letters `wanted` falls in a text that has them in order."""
    count = start = 0
    while wanted:
        size = 1
        while size < len(wanted) and text.find(wanted[: size + 1], start) >= 0:
            size += 1
        start, wanted, count = text.find(wanted[:size], start) + size, wanted[size:], count + 1
    return count
