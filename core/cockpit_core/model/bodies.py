"""The typed body of each kind of item, read from stored data in which any field may be odd."""

from msgspec import Struct

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.forms import Field, fields_of, written
from cockpit_core.model.images import StoredImage
from cockpit_core.model.loose import (
    Json,
    as_dict,
    as_dicts,
    as_float,
    as_int,
    as_list,
    as_text,
    dig,
)
from cockpit_core.model.requests import Option
from cockpit_core.model.sessions import Money, PlanEntry

_GIST_FIELDS = ("text", "title", "name", "line", "method", "status", "state", "sessionUpdate")


class Attachment(Struct, frozen=True):
    type: str
    source: str  # its address, or else its media type
    image: StoredImage | None = None  # if the engine has it


class Prompt(Struct, frozen=True):
    text: str
    attachments: tuple[Attachment, ...]
    origin: str  # caller, operator, script or rule; "" when the agent reported it
    by: str
    steering: bool  # it was sent into a running turn
    forwarded_from: str  # a session's id
    ticket: str  # if it was queued

    @property
    def images(self) -> tuple[StoredImage, ...]:
        return tuple(each.image for each in self.attachments if each.image)


class Message(Struct, frozen=True):
    """A reply or a thought."""

    text: str
    attachments: tuple[Attachment, ...]
    nested: bool  # a nested agent wrote it


class Verdict(Struct, frozen=True):
    resolution: str  # as in the audit; "" while the request waits
    by: str
    rule: str


class AskedApproval(Struct, frozen=True):
    call: ToolCall
    verdict: Verdict
    options: tuple[Option, ...]
    option_id: str
    reason: str
    risks: tuple[str, ...]


class AskedQuestion(Struct, frozen=True):
    message: str
    verdict: Verdict
    fields: tuple[Field, ...]
    answers: Json


class Plan(Struct, frozen=True):
    steps: tuple[PlanEntry, ...]
    removed: bool
    prose: str = ""  # Markdown, in place of steps


class TurnEnd(Struct, frozen=True):
    outcome: str
    reason: str  # why the engine ended it
    stop_reason: str  # why the agent did
    error: str
    code: str
    duration_ms: int | None
    tokens: int | None
    cost: Money | None
    changed_files: tuple[str, ...]
    changed_count: int | None = None  # more than are listed, if the list is cut
    changes_note: str = ""
    number: int | None = None  # within the session, if it has checkpoints
    rejected: bool = False  # it ended on a rejection, whose reason the next turn carries
    goes_on: bool = False  # its result waits for a check or a further turn
    result_turn: int | None = None  # the turn whose result then stood for it


class ProtocolError(Struct, frozen=True):
    method: str
    message: str
    ends_turn: bool  # it answered the prompt, so the turn's own item tells of it too


class Notice(Struct, frozen=True):
    severity: str  # info, warning or error
    title: str
    description: str
    code: str
    details: str  # for a reader who unfolds it


class SettingChange(Struct, frozen=True):
    setting: str
    value: str


class Forward(Struct, frozen=True):
    to: str  # a session's id


class Other(Struct, frozen=True):
    """An event or a message of which we know only a name and a few words."""

    name: str
    text: str
    asks_to_stop: bool  # it is our request to end the turn


Body = (
    Prompt
    | Message
    | ToolCall
    | AskedApproval
    | AskedQuestion
    | Plan
    | TurnEnd
    | ProtocolError
    | Notice
    | SettingChange
    | Forward
    | Other
)


def body_of(kind: str, data: Json) -> Body:
    def text(name: str) -> str:
        return as_text(data.get(name))

    match kind:
        case "prompt" | "user_message":
            blocks = data.get("prompt" if kind == "prompt" else "content")
            sender = text("origin"), text("by"), bool(data.get("steering"))
            handling = text("forwarded_from"), text("ticket")
            return Prompt(words_of(blocks), _attachments(blocks), *sender, *handling)
        case "message" | "thought":
            blocks = data.get("content")
            return Message(words_of(blocks), _attachments(blocks), "child_session" in data)
        case "tool":
            return ToolCall.of(data)
        case "approval":
            return _approval(data)
        case "question":
            verdict = Verdict(text("action"), text("by"), text("rule"))
            fields = tuple(fields_of(as_dict(data.get("requestedSchema"))))
            answers = as_dict(dig(data, "result", "content"))
            return AskedQuestion(text("message"), verdict, fields, answers)
        case "plan":
            return _plan(data)
        case "turn":
            return _turn_end(data)
        case "error":
            message = as_text(dig(data, "error", "message")) or written(data.get("error") or data)
            ends_turn = (text("method"), text("direction")) == ("session/prompt", "in")
            return ProtocolError(text("method"), message, ends_turn)
        case "notice":
            return Notice(*map(text, ("severity", "title", "description", "code", "details")))
        case "compaction" if text("status"):
            said = text("error") or words_of(data.get("summary"))
            return Other(kind, ": ".join(filter(None, (text("status"), said))), False)
        case "event" if text("event") == "config":
            return SettingChange(written(data.get("configId")), written(data.get("value")))
        case "event" if text("event") == "forward":
            return Forward(text("to"))
    gist = words_of(data.get("content")) or next(filter(None, map(text, _GIST_FIELDS)), "")
    stops = (text("method"), text("direction")) == ("session/cancel", "out")
    return Other(text("event") or kind, gist or written(data), stops)


def words_of(blocks: object) -> str:
    return "".join(as_text(block.get("text")) for block in as_dicts(blocks))


def _attachments(blocks: object) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(
            as_text(block.get("type")),
            as_text(block.get("uri") or dig(block, "resource", "uri") or block.get("mimeType")),
            StoredImage.in_block(block),
        )
        for block in as_dicts(blocks)
        if block.get("type") != "text" and not as_text(block.get("text"))
    )


def _approval(data: Json) -> AskedApproval:
    options = (
        Option(*(as_text(option.get(name)) for name in ("optionId", "name", "kind")))
        for option in as_dicts(data.get("options"))
    )
    return AskedApproval(
        ToolCall.of(as_dict(data.get("toolCall"))),
        Verdict(*(as_text(data.get(name)) for name in ("resolution", "by", "rule"))),
        tuple(options),
        as_text(data.get("option_id")),
        as_text(data.get("reason")),
        _texts(data.get("risks")),
    )


def _plan(data: Json) -> Plan:
    steps = (
        PlanEntry(*(as_text(entry.get(name)) for name in ("content", "priority", "status")))
        for entry in as_dicts(data.get("entries")) or as_dicts(dig(data, "plan", "entries"))
    )
    return Plan(tuple(steps), bool(data.get("removed")), as_text(dig(data, "plan", "content")))


def _turn_end(data: Json) -> TurnEnd:
    amount = as_float(dig(data, "cost", "amount"))
    return TurnEnd(
        outcome=as_text(data.get("outcome")),
        reason=as_text(data.get("reason")),
        stop_reason=as_text(data.get("stopReason")),
        error=as_text(data.get("error")),
        code=as_text(data.get("code")),
        duration_ms=as_int(data.get("duration_ms")),
        tokens=as_int(data.get("tokens")),
        cost=None if amount is None else Money(amount, as_text(dig(data, "cost", "currency"))),
        changed_files=_texts(data.get("changed_files")),
        changed_count=as_int(data.get("changed_count")),
        changes_note=as_text(data.get("changes_note")),
        number=as_int(data.get("turn")),
        rejected=data.get("rejected") is True,
        goes_on=data.get("goes_on") is True,
        result_turn=as_int(data.get("result_turn")),
    )


def _texts(value: object) -> tuple[str, ...]:
    """The engine may hold as a tuple what the store gives back as a list."""
    return tuple(map(as_text, value if isinstance(value, tuple) else as_list(value)))
