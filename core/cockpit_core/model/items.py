"""The entries of a transcript, and the raw protocol log beside it."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from cockpit_core.model.bodies import Body, body_of, words_of
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.loose import Json, as_text

Direction = Literal["in", "out"]  # "in" is from the agent


class Kind(StrEnum):
    PROMPT = "prompt"
    MESSAGE = "message"
    THOUGHT = "thought"
    USER_MESSAGE = "user_message"
    TOOL = "tool"
    PLAN = "plan"
    APPROVAL = "approval"
    QUESTION = "question"
    TURN = "turn"
    ERROR = "error"
    EVENT = "event"
    NOTICE = "notice"
    SUBAGENT = "subagent"
    COMPACTION = "compaction"
    SESSION_MESSAGE = "session_message"
    RAW = "raw"


class Item(Struct):
    """One entry. Read it through `body`, which is typed.

    `data` is the stored form, which MCP callers get too. It keeps ACP's own names and
    unknown fields, and adds ours:

    - prompt: `prompt` (blocks), `origin` (caller, operator, script or rule), `by` (a name),
      `steering` (sent into a running turn), `forwarded_from` (a session id), `ticket` (if it
      was queued), later `result`. An image's block has `name`, `size` and `sha256`, and no data.
    - message, thought, user_message: `content` (blocks); `continues` when it carries on the
      previous message with no break; `child_session` when a nested agent wrote it.
    - tool: see `ToolCall.of`. A call cut off with its turn has status `cancelled`. `job`
      names a command that the engine ran itself.
    - approval: `toolCall` (merged), `options`, `approval_id`; later `resolution`, `option_id`,
      `by`, `rule`, `reason`, and `risks` if it has any.
    - question: `message`, `requestedSchema`, `question_id`; later `action`, `result`, `by`.
    - turn: `outcome`, `origin`, `error`, `code`, `stopReason`, `reason`, `usage`, `context`,
      `duration_ms`, `tokens`, `cost` (`{amount, currency}` for this turn), later the fields
      of `TurnFiles`;
      `earlier_turns` when it only carried the reason for a rejection in those.
    - event: `event` is `config` (`configId`, `value`), `forward` (`to`, a session id),
      `merge`, `undo` or `discard` (`text`) or a vendor's own.
    - notice: `severity` (info, warning or error), `title`, `description`.
    """

    id: str
    kind: Kind
    at: int  # creation, in epoch milliseconds
    turn_id: int | None
    data: Json
    rev: int  # the engine's `seq` at its last change
    position: int  # 0, 1, 2... within its session, with no gaps

    @property
    def body(self) -> Body:
        return body_of(self.kind, self.data)

    @property
    def text(self) -> str:
        """The words of a prompt, message or thought."""
        return words_of(self.data.get("prompt" if self.kind is Kind.PROMPT else "content"))

    @property
    def continues(self) -> bool:
        """Whether it carries on the previous message with no break."""
        return self.data.get("continues") is True

    @property
    def is_job(self) -> bool:
        """Whether it is a project's command that the engine ran, outside any turn."""
        return self.kind is Kind.TOOL and "job" in self.data

    @property
    def is_open(self) -> bool:
        """Whether it is a call that has not finished, or a request that has not been decided."""
        if self.kind is Kind.TOOL:
            return as_text(self.data.get("status")) not in FINISHED
        ending = {Kind.APPROVAL: "resolution", Kind.QUESTION: "action"}.get(self.kind)
        return ending is not None and not self.data.get(ending)

    def append(self, text: str) -> None:
        """Extend the last block of a streaming message or thought, which is always text."""
        self.data["content"][-1]["text"] += text


class LogLine(Struct, frozen=True):
    """One line as it crossed the agent's stdio, with `env` and `headers` masked."""

    number: int
    at: int
    direction: Direction
    line: str
