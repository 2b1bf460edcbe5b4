"""Learn how far the terminal has got, by asking where its cursor is.

sshd buffers megabytes, so a finished write says nothing. An answer says that all that came
before the question has been drawn, and that every key typed until then has arrived.
"""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass

QUESTION = "\x1b[6n"

_FIRST_ANSWER = 2.0  # seconds in which a terminal that has said nothing yet is expected to
_OVERDUE = 10.0  # seconds after which an answer may have been lost
_UNSURE_FOR = 3.0  # seconds after that in which answers may be paired with the wrong questions


@dataclass
class Probe:
    sent_at: float
    answered_at: float | None = None


class Probes:
    """Questions are asked on the app's thread, and answers heard on the driver's."""

    def __init__(self) -> None:
        self.round_trip: float | None = None  # the quickest seen; None until one is answered
        self._waiting: deque[Probe] = deque()
        self._unsure_until = 0.0

    def outstanding(self, now: float) -> bool:
        """Whether an answer is on its way, as even the first may be."""
        may_answer = self.round_trip is not None or self._age(0, now) < _FIRST_ANSWER
        return may_answer and bool(self._waiting)

    def mute(self, now: float) -> bool:
        """Whether this is a terminal that does not answer."""
        return self.round_trip is None and self._age(0, now) > _OVERDUE

    def overdue(self, now: float) -> bool:
        """Whether to ask again: the link is down, or an answer was lost."""
        return self.round_trip is not None and self._age(-1, now) > _OVERDUE

    def lag(self, now: float) -> float:
        """Seconds by which drawing is behind, beyond the link's own delay."""
        return 0.0 if self.round_trip is None else max(0.0, self._age(0, now) - self.round_trip)

    def ask(self, now: float) -> Probe:
        self._waiting.append(probe := Probe(now))
        return probe

    def hear(self, now: float) -> None:
        with suppress(IndexError):
            probe = self._waiting.popleft()
            probe.answered_at, taken = now, now - probe.sent_at
            if taken > _OVERDUE:  # start afresh, or one lost answer would be awaited for ever
                self._unsure_until = now + _UNSURE_FOR
                while True:
                    self._waiting.popleft().answered_at = now
            elif now > self._unsure_until:
                self.round_trip = min(taken, self.round_trip or taken)

    def forget(self) -> None:
        self._waiting.clear()

    def _age(self, index: int, now: float) -> float:
        try:
            return now - self._waiting[index].sent_at
        except IndexError:
            return 0.0
