"""How far a session's project is trusted, as plain data that a session can keep."""

from dataclasses import dataclass
from typing import Literal

from msgspec import structs

from cockpit_core.config.settings import Subagent

# `trust = false` forbids, whatever an agent's own record says. A no in the inbox only declines.
Word = Literal["trusted", "forbidden", "declined"]


@dataclass(frozen=True)
class Standing:
    project: str = ""
    directories: tuple[str, ...] = ()  # the session's, and the same one in the main checkout
    word: Word | None = None
    trusted: bool = False
    to_ask: tuple[str, ...] = ()  # the project's programs, if nobody has decided on them yet
    deny: tuple[str, ...] = ()  # the project's own rules, which the agent will not enforce
    asks: bool = False

    def is_changed_by(self, word: Word | None) -> bool:
        """Whether an agent that was started under this standing must be started again."""
        if word == self.word:
            return False
        if self.trusted:
            return word == "forbidden" or self.word == "trusted"
        return word == "trusted"

    def restrict(self, subagent: Subagent) -> Subagent:
        """The subagent with the project's restrictions added to its own."""
        if self.asks and not subagent.must_ask:
            subagent = structs.replace(subagent, approvals="ask")
        if more := [rule for rule in self.deny if rule not in subagent.deny]:
            subagent = structs.replace(subagent, deny=(*subagent.deny, *more))
        return subagent
