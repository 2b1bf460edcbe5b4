"""The connected clients, as the engine knows them."""

import uuid
from collections import deque
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from cockpit_core.engine import clock
from cockpit_core.engine.session.ownership import OPERATOR
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Prompt
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import OperatorAction
from cockpit_core.model.sessions import Role


@dataclass(eq=False)
class Peer:
    role: Role
    name: str
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = "/"
    note: str = ""  # why a client that asked to be the operator is not
    token: str = ""  # a relay's, the same for every engine that it reaches
    session: int | None = None  # for an agent, the key of the session that launched it
    watching: bool = False  # it follows the feed
    actions: deque[OperatorAction] = field(default_factory=lambda: deque(maxlen=100))
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def as_owner(self) -> str:
        """The owner of the sessions that it opens."""
        return self.id if self.role is Role.CALLER else OPERATOR

    def prompt(self, text: str, forwarded_from: str = "") -> Prompt:
        return Prompt(text, str(self.role), self.name, self.watching, forwarded_from)

    def take_actions(self) -> list[OperatorAction]:
        """What the operator has done to this caller's sessions since it was last told."""
        taken = list(self.actions)
        self.actions.clear()
        return taken

    def must_be_operator(self, act: str) -> None:
        if self.role is not Role.OPERATOR:
            why = f", and {self.note}" if self.note else ""
            raise CockpitError(
                Code.FORBIDDEN,
                f"Only the operator can {act}{why}. Ask them to do it in `cockpit`.",
            )


class Callers:
    """The MCP clients, by the id under which they own sessions."""

    def __init__(self) -> None:
        self._by_id: WeakValueDictionary[str, Peer] = WeakValueDictionary()

    def add(self, peer: Peer) -> None:
        if peer.role is Role.CALLER:
            self._by_id[peer.id] = peer

    def name_of(self, owner: str) -> str:
        if owner in ("", OPERATOR):
            return owner
        return caller.name if (caller := self._by_id.get(owner)) else "caller"

    def tell(self, actor: Peer, session: Session, action: str, text: str = "") -> None:
        """Note what someone else did to a caller's session, for that caller's next result."""
        caller = self._by_id.get(session.ownership.last_owner)
        if caller and actor.role is not Role.CALLER:
            caller.actions.append(OperatorAction(session.id, action, clock.now(), text[:20_000]))
