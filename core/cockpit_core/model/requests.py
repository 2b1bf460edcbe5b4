"""Approvals and questions that wait for someone, and the record of who decided them."""

from typing import Literal

from msgspec import Struct

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.loose import Json


class Option(Struct, frozen=True):
    option_id: str
    name: str
    kind: str  # allow_once, allow_always, reject_once or reject_always

    @property
    def lasting(self) -> bool:
        """Whether the agent may remember this choice. An unknown kind counts as lasting."""
        return self.kind not in ("allow_once", "reject_once")


class _Request(Struct, frozen=True, kw_only=True, tag_field="type"):
    id: str  # ap_<n> or qu_<n>, never reused
    session: int  # the session's key
    turn_id: int | None
    at: int
    revision: int = 1  # rises when what is shown changes


class Approval(_Request, frozen=True, kw_only=True, tag="approval"):
    call: ToolCall  # merged with the earlier updates of the same call
    cwd: str
    options: tuple[Option, ...]
    plain_option: str | None  # what `approve` picks; None when a person must choose
    covers: str  # exactly what `allow` would let through from now on
    pattern: str  # a wider rule to offer for editing, such as "shell(git diff *)", or ""
    operator_only: bool = False
    conflicts: tuple[str, ...] = ()  # its paths that another live session has edited
    risks: tuple[str, ...] = ()  # why it is risky, as plain sentences; only the operator approves
    likeness: str = ""  # equal in requests that mean the same; "" if it is only decided alone


class Question(_Request, frozen=True, kw_only=True, tag="question"):
    tool_call_id: str | None
    message: str
    schema: Json
    project: str = ""  # set if it asks the operator to trust that project; no turn waits for it


Request = Approval | Question
Action = Literal["accept", "decline", "cancel"]


class Asked(Struct, frozen=True):
    """As much of an approval as it takes to try a rule on it, long after its session has gone."""

    call: ToolCall  # without contents, output or the agent's words
    cwd: str  # the session's directory
    project: str
    by_hand: bool = False  # it was risky or had no plain yes, so no suggested rule would answer it


class Decision(Struct, frozen=True, kw_only=True):
    """One row of the audit."""

    at: int
    request: str  # its id; "" when a rule decided before anyone was asked
    type: Literal["approval", "question"]
    session: str
    subagent: str
    shown: str  # the command and directory, the diff, or the question
    resolution: str  # approve, allow, reject, auto, deny, cancelled; accept, decline, cancel
    decider: str  # operator, caller, script, rule, or engine for a cancel or a close
    by: str  # the decider's name, or the rule's text
    option_id: str | None = None
    reason: str = ""  # a rejection's reason, or a question's answer as JSON
    asked: Asked | None = None  # of an approval that no rule decided


class RuleEntry(Struct, frozen=True):
    effect: Literal["allow", "deny"]
    text: str
    source: Literal["config", "saved", "session"]  # only the last two can be revoked
    subagent: str = ""  # "" for a rule that holds for every subagent
    session: str = ""
    common: bool = False  # in the config, and listed for each of the other subagents too
    project: str = ""  # a saved allow may hold in this one alone
    cautious: bool = False  # it passes nothing risky, and nothing that names a path elsewhere
    host: str = ""  # the machine on which it holds, if not this one

    @property
    def shown(self) -> "RuleEntry":
        """Equal for all the entries of a common rule, which a person should see once."""
        if not self.common:
            return self
        return RuleEntry(self.effect, self.text, self.source, host=self.host)
