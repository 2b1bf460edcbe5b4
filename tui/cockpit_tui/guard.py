"""The rule that a deciding key counts only when it stands alone. Times are in seconds."""

from collections.abc import Hashable, Iterator
from enum import Enum

from cockpit_tui.terminal.probes import Probe

SEEN_FOR = 0.3
# The least quiet round a press, however short the keyboard's repeat delay.
QUIET_BEFORE = 0.7
QUIET_AFTER = 0.2
_JITTER = 0.05  # by which a repeat may come late


class Refusal(Enum):
    UNSEEN = "this had only just appeared. Read it, then press {key} again"
    AMID_TYPING = "it came among other keys. Pause, then press {key} on its own"
    TAKEN_BACK = "what came next took it back. To decide, press {key} on its own"
    CHANGED = "what it was about has changed or gone"

    def message(self, key: str) -> str:
        return f"{key} did not count: {self.value.format(key=key)}."


class Sight:
    """Since when one thing, such as a request at one revision, has been on screen."""

    def __init__(self) -> None:
        self.subject: Hashable = None
        self.receipt: Probe | None = None  # answered once the terminal has drawn the subject
        self._since = 0.0

    def drawn(self, subject: Hashable, at: float) -> bool:
        """Returns whether it is new."""
        if new := subject != self.subject:
            self.subject, self._since, self.receipt = subject, at, None
        return new

    def reached_the_screen(self, at: float) -> None:
        self._since = at

    def since(self, subject: Hashable) -> float | None:
        return self._since if subject is not None and subject == self.subject else None


class Sights:
    """One for each kind of thing that a deciding key can be about."""

    def __init__(self) -> None:
        self.request, self.turn, self.dialog = Sight(), Sight(), Sight()

    def __iter__(self) -> Iterator[Sight]:
        return iter((self.request, self.turn, self.dialog))

    def lose(self) -> None:
        for sight in self:
            sight.drawn(None, 0)


class Guard:
    """Tell it of every key with `key`; then, for a deciding one, call `press`."""

    def __init__(self, repeat_delay: float) -> None:
        """Until its first repeat a held key looks like a press, so that delay is waited out."""
        self._first_repeat = repeat_delay + _JITTER
        self._last = self._before_last = float("-inf")
        self.due: float | None = None  # when the press that waits will count

    @property
    def quiet_before(self) -> float:
        return max(QUIET_BEFORE, self._first_repeat)

    @property
    def quiet_after(self) -> float:
        return max(QUIET_AFTER, self._first_repeat)

    def key(self, at: float, *, typing: bool) -> bool:
        """Note any key, click or paste. Returns whether it takes back the press that waits.

        Keys that only move about are not `typing`: they may come just before a press.
        """
        if typing:
            self._before_last, self._last = self._last, at
        takes_back = self.due is not None and at < self.due
        if takes_back:
            self.due = None
        return takes_back

    def press(self, at: float, shown_since: float | None) -> Refusal | None:
        """Judge the key just noted. Unless it is refused, it waits until `due`."""
        if at - self._before_last < self.quiet_before:
            return Refusal.AMID_TYPING
        if shown_since is None or at - shown_since < SEEN_FOR:
            return Refusal.UNSEEN
        self.due = at + self.quiet_after
        return None

    def drop(self) -> None:
        self.due = None

    def prolong(self, until: float) -> None:
        """Keys typed just after the press may still be on their way."""
        if self.due is not None:
            self.due = max(self.due, until)

    def counts(self, now: float) -> bool:
        """True, once, when the press that waits has stood alone for long enough."""
        if self.due is None or now < self.due:
            return False
        self.due = None
        return True
