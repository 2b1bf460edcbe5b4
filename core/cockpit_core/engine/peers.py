"""A connected client, as the engine knows it."""

from collections import deque
from dataclasses import dataclass, field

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
    actions: deque[OperatorAction] = field(default_factory=lambda: deque(maxlen=100))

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
