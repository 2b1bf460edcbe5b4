"""Note what each call has done, so that a client can send it again to the next engine.

A receipt goes to the keeper with the same commit as the change that it stands for.
"""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.engine import carrier
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.peers import Peer, running_call
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.policy.grants import Grant

logger = logging.getLogger(__name__)

_AFTER_REPLY_SECONDS = 30.0  # by then the client has its reply
_INHERITED_SECONDS = 120.0  # for the clients of earlier engines to come back
_CALL, _CALLS = "call:", "calls"


@dataclass
class Receipt:
    session: int | None = None
    created: bool = False  # the call made that session
    turn: int | None = None  # that it started, steered or let go on
    grant: Grant | None = None  # the rule that it has still to keep
    in_doubt: bool = False  # it began something that no commit covers
    answered: bool = False
    result: object = None


def key_of(peer: Peer, call: str) -> str:
    return f"{peer.client or peer.id}:{call}"


class Receipts:
    def __init__(self, bus: Bus, keeper: KeeperLink) -> None:
        self.since = time.time_ns()  # names this engine
        self.remembers_since = self.since  # the first engine whose receipts are all here
        self._keeper = keeper
        self._running: dict[str, Receipt] = {}
        self._inherited: dict[str, bytes] = {}
        self._unanswered: dict[str, list[str]] = {}  # by call, the steps that have ended
        self._unrepeatable = 0
        bus.subscribe(events.TurnStarted, self._on_turn_started)

    def take_over(self) -> None:
        """Call whenever a keeper has been attached."""
        if about := self._keeper.take_notes(_CALLS).get(""):
            self.remembers_since = int(about["since"])
        self._inherited = {k: v["receipt"] for k, v in self._keeper.take_notes(_CALL).items()}
        self._note_since()
        for key in self._running:
            self._write(key)
        asyncio.get_running_loop().call_later(_INHERITED_SECONDS, self._forget_inherited)

    @property
    def any_in_doubt(self) -> bool:
        cut_off = (each.in_doubt and not each.answered for each in self._running.values())
        return bool(self._unrepeatable) or any(cut_off)

    @contextmanager
    def unrepeatable(self) -> Iterator[None]:
        """For work that has no receipt, so that a restart waits for it."""
        self._unrepeatable += 1
        try:
            yield
        finally:
            self._unrepeatable -= 1

    def client_came(self, token: str, again: Collection[str]) -> None:
        """It has had the reply to each of its other calls."""
        for key in list(self._inherited):
            owner, _, call = key.rpartition("#")[0].partition(":")
            if owner == token and call not in again:
                del self._inherited[key]
                self._keeper.note(_CALL + key, None)

    def has(self, key: str) -> bool:
        """Whether an earlier engine began this call."""
        return key in self._inherited

    def begin(self, key: str) -> Receipt:
        """The last engine's receipt for this call, or a blank one."""
        receipt = Receipt()
        if data := self._inherited.pop(key, None):
            try:
                receipt = carrier.loads(data)
            except Exception:
                logger.exception("The receipt of a call cannot be read")
                receipt = Receipt(in_doubt=True)
        self._running[key] = receipt
        return receipt

    def note(self, key: str = "", **fields: object) -> None:
        """By default for the call that is running."""
        if receipt := self._running.get(key := key or running_call.get()):
            vars(receipt).update(fields)
            self._write(key)

    def end(self, key: str) -> None:
        if self._running.pop(key, Receipt()) == Receipt():
            return
        if (steps := self._unanswered.get(key.rpartition("#")[0])) is None:
            self._drop_later(key)
        else:
            steps.append(key)

    @contextmanager
    def until_answered(self, peer: Peer, call: str) -> Iterator[None]:
        """For a call that goes on after one of its steps, as one that asks the person does."""
        steps: list[str] = []
        self._unanswered[name := key_of(peer, call)] = steps
        try:
            yield
        finally:
            self._unanswered.pop(name, None)
            for key in steps:
                self._drop_later(key)

    def _drop_later(self, key: str) -> None:
        later = asyncio.get_running_loop().call_later
        later(_AFTER_REPLY_SECONDS, self._keeper.note, _CALL + key, None)

    def _on_turn_started(self, session: Session, event: events.TurnStarted) -> None:
        if not (event.call and self._keeper.is_attached):
            return
        if receipt := self._running.get(event.call):
            if receipt.turn is None:
                self.note(event.call, session=session.key, turn=event.turn_id)
        elif event.call in self._inherited:  # its prompt was queued, and its client is not back yet
            self.begin(event.call)
            self.note(event.call, turn=event.turn_id)
            self._inherited[event.call] = carrier.dumps(self._running.pop(event.call))

    def _write(self, key: str) -> None:
        if self._keeper.is_attached:
            self._keeper.note(_CALL + key, {"receipt": carrier.dumps(self._running[key])})

    def _forget_inherited(self) -> None:
        for key in self._inherited:
            self._keeper.note(_CALL + key, None)
        self._inherited.clear()
        self.remembers_since = self.since
        self._note_since()

    def _note_since(self) -> None:
        self._keeper.note(_CALLS, {"since": b"%d" % self.remembers_since})
