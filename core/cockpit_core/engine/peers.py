"""The connected clients, as the engine knows them."""

import uuid
from collections import deque
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakValueDictionary

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.engine import carrier, clock
from cockpit_core.engine.session.ownership import OPERATOR
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Prompt
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import StoredImage
from cockpit_core.model.results import OperatorAction
from cockpit_core.model.sessions import Role

_SUBJECT = "caller:"

running_call = ContextVar("running_call", default="")  # the key of its receipt


@dataclass(eq=False)
class Peer:
    role: Role
    name: str
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = "/"
    note: str = ""  # why a client that asked to be the operator is not
    token: str = ""  # a relay's, the same for every engine that it reaches
    client: str = ""  # the same for any client; it names the receipts of its calls
    again: frozenset[str] | None = None  # the calls that it repeats, if it has reconnected
    session: int | None = None  # for an agent, the key of the session that launched it
    watching: bool = False  # it follows the feed
    acted_at: int = 0  # when a person last pressed a key there
    # A caller's MCP host. It is "" if there is none, or if another MCP host started it.
    host: Literal["", "at a terminal", "elsewhere"] = ""
    via: str = ""  # the machine that it is a client of, if it has come over a link
    warnings: list[str] = field(default_factory=list)  # for its next result
    gone: bool = False  # its connection has ended
    acts: tuple[type, ...] | None = None  # of a paired device: its only commands beside queries
    actions: deque[OperatorAction] = field(default_factory=lambda: deque(maxlen=100))
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def as_owner(self) -> str:
        """The owner of the sessions that it opens."""
        return self.id if self.role is Role.CALLER else OPERATOR

    def prompt(
        self, text: str, forwarded_from: str = "", images: tuple[StoredImage, ...] = ()
    ) -> Prompt:
        origin, call = str(self.role), running_call.get()
        return Prompt(
            text, origin, self.name, self.watching, forwarded_from, call=call, images=images
        )

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def take_warnings(self) -> tuple[str, ...]:
        taken, self.warnings = tuple(self.warnings), []
        return taken

    def must_be_operator(self, act: str) -> None:
        if self.role is not Role.OPERATOR:
            why = f", and {self.note}" if self.note else ""
            raise CockpitError(
                Code.FORBIDDEN,
                f"Only the operator can {act}{why}. Ask them to do it in `cockpit`.",
            )

    def must_be_own_page(self) -> None:
        """A page sees the keys that pass through it, so a main agent's own is given none."""
        if self.role is not Role.OBSERVER:
            raise CockpitError(Code.FORBIDDEN, "A device pairs and acts only through the web page.")
        if self.note:
            advice = "Start `cockpit web` yourself, or set webui.autostart."
            raise CockpitError(Code.FORBIDDEN, f"This page only reads, since {self.note}. {advice}")


class Callers:
    """The MCP clients, by the id under which they own sessions."""

    def __init__(self, keeper: KeeperLink) -> None:
        self.absent: dict[str, Peer] = {}  # stand-ins for the last engine's, until each is back
        self._keeper = keeper
        self._by_id: WeakValueDictionary[str, Peer] = WeakValueDictionary()

    def take_over(self, owners: Iterable[str]) -> None:
        notes = self._keeper.take_notes(_SUBJECT)
        for owner in {*owners, *notes} - {"", OPERATOR}:
            self.absent[owner] = self._by_id[owner] = peer = Peer(Role.CALLER, "caller", id=owner)
            if owner in notes:
                peer.actions += carrier.loads(notes[owner][""])

    def add(self, peer: Peer) -> None:
        if peer.role is Role.CALLER:
            self._by_id[peer.id] = peer
            if stand_in := self.absent.pop(peer.id, None):
                peer.actions += stand_in.actions

    def take_actions(self, caller: Peer) -> list[OperatorAction]:
        """What the operator has done to this caller's sessions since it was last told."""
        if taken := list(caller.actions):
            caller.actions.clear()
            self._keeper.note(_SUBJECT + caller.id, None)
            self._keeper.hurry()
        return taken

    def own(self) -> list[Peer]:
        """Those that are connected to this machine."""
        return [peer for peer in self._by_id.values() if peer.token and not (peer.gone or peer.via)]

    def name_of(self, owner: str) -> str:
        if owner in ("", OPERATOR):
            return owner
        return caller.name if (caller := self._by_id.get(owner)) else "caller"

    def tell(self, actor: Peer, session: Session, action: str, text: str = "") -> None:
        """Note what someone else did to a caller's session, for that caller's next result."""
        caller = self._by_id.get(session.ownership.last_owner)
        if caller and actor.role is not Role.CALLER:
            caller.actions.append(OperatorAction(session.id, action, clock.now(), text[:20_000]))
            self._keeper.note(_SUBJECT + caller.id, {"": carrier.dumps(caller.actions)})
