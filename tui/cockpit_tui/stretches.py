"""A set of positions, kept as sorted half-open ranges."""

from bisect import bisect_left, bisect_right


class Stretches:
    def __init__(self) -> None:
        self._edges: list[int] = []

    def __contains__(self, position: int) -> bool:
        return bisect_right(self._edges, position) % 2 == 1

    def mark(self, start: int, stop: int, inside: bool = True) -> None:
        if start < stop:
            low, high = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            edges = ((start, low), (stop, high))
            self._edges[low:high] = [edge for edge, index in edges if index % 2 != inside]

    def beyond(self, position: int, direction: int) -> int:
        """The first position outside the set, from `position` on in that direction."""
        index = bisect_right(self._edges, position)
        if index % 2 == 0:
            return position
        return self._edges[index] if direction > 0 else self._edges[index - 1] - 1
