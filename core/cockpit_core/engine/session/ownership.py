"""Whose a session is, and which of its results that owner has not been given."""

from msgspec import Struct

from cockpit_core.model.record import SessionRecord

OPERATOR = "operator"  # owns whatever no caller does; any other owner is the id of a caller
_MOST_UNDELIVERED = 100


class Claim(Struct, frozen=True):
    """What the record does not hold, since callers' ids end with the engine."""

    owner: str = ""
    last_owner: str = ""
    held: bool = False
    close_after_turn: bool = False
    watched_turn: int | None = None


class Ownership:
    __slots__ = ("_record", "_watched_turn", "close_after_turn", "held", "last_owner", "owner")

    def __init__(self, record: SessionRecord) -> None:
        self._record = record
        self.owner = ""  # none while it is closed, or finishes a turn for a caller that has left
        self.last_owner = ""  # who is owed the undelivered results
        self.held = False  # it stays open when its caller exits
        self.close_after_turn = False
        self._watched_turn: int | None = None  # the last owed turn, if the operator followed it

    @property
    def resting_owner(self) -> str:
        """A session that the engine closed (idle, forced or crashed) is still its owner's."""
        return "" if self._record.closed_reason in ("", "closed") else self.last_owner

    def give(self, owner: str, token: str | None = None) -> None:
        """`token` is that of the caller's relay, by which a later engine knows it again."""
        self.held = owner == OPERATOR or (self.held and self.last_owner == owner)
        self.owner = self.last_owner = owner
        self.close_after_turn = False
        if token is not None:
            self._record.caller = token

    def claim(self, owner: str) -> None:
        """Take over the results of a session whose caller has gone, perhaps with its engine."""
        self.last_owner = self.last_owner or owner

    def hold(self, held: bool) -> None:
        self.held = held or self.owner == OPERATOR

    def abandon(self, *, close_after_turn: bool) -> None:
        """Its caller has gone."""
        self.owner = self.last_owner = ""
        self.close_after_turn = close_after_turn

    def session_closed(self, reason: str) -> None:
        self.owner = ""
        self.held = self.held and reason != "closed"

    def set_unread(self, unread: bool) -> None:
        self._record.unread = unread

    def owe(self, turn_id: int, *, watched: bool) -> None:
        """`watched` is whether whoever prompted the turn followed it on a screen."""
        # What the operator read in the cockpit is not owed to a script once there is more.
        seen = self._watched_turn if self.owner == OPERATOR else None
        owed = [each for each in self._record.undelivered if each != seen]
        self._record.undelivered = [*owed, turn_id][-_MOST_UNDELIVERED:]
        self._watched_turn = turn_id if watched else None

    def owe_again(self, turn_id: int) -> None:
        self._record.undelivered = sorted({*self._record.undelivered, turn_id})

    def deliver(self, turn_id: int) -> None:
        self._record.undelivered = [each for each in self._record.undelivered if each != turn_id]

    def forget_results(self) -> None:
        self._record.undelivered = []

    def save(self) -> Claim:
        return Claim(
            self.owner, self.last_owner, self.held, self.close_after_turn, self._watched_turn
        )

    def restore(self, claim: Claim) -> None:
        self.owner, self.last_owner, self.held = claim.owner, claim.last_owner, claim.held
        self.close_after_turn, self._watched_turn = claim.close_after_turn, claim.watched_turn
