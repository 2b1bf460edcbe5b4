"""What an item of a transcript says, for the cockpit, the command line, exports and search."""

import json
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from cockpit_core.model import bodies
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.forms import Field, written
from cockpit_core.model.images import StoredImage
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.sessions import PlanEntry
from cockpit_core.model.text import one_line
from cockpit_core.views import calls, figures
from cockpit_core.views.calls import CallPart, Edit, Input, Text
from cockpit_core.views.requests import asked_call, risk_parts

Shape = Literal[
    "prompt", "message", "thought", "call", "decision", "plan", "turn", "alert", "event"
]
Tone = Literal["good", "warning", "error", "accent", "dim"]
Mark = tuple[str, Tone]  # a sign of one cell, and its colour

DECIDED = {
    "approve": "approved",
    "allow": "allowed",
    "auto": "allowed",
    "reject": "rejected",
    "deny": "denied",
    "accept": "answered",
    "decline": "declined",
    "cancel": "cancelled",
    "cancelled": "cancelled",
}

_DONE: Mark = ("✓", "good")
_FAILED: Mark = ("✗", "error")
_CANCELLED: Mark = ("⊘", "dim")
_RUNNING: Mark = ("●", "accent")
_CALL_MARKS = {
    "completed": _DONE,
    "failed": _FAILED,
    "cancelled": _CANCELLED,
    "in_progress": _RUNNING,
}
_DECISION_MARKS = {"approved": _DONE, "allowed": _DONE, "answered": _DONE, "cancelled": _CANCELLED}
_ALERT_MARKS: dict[str, Mark] = {"error": _FAILED, "warning": ("!", "warning")}
_LINE = 1000  # characters
_MOST_ATTACHMENTS = 100


class Answer(Struct, frozen=True):
    """One field of an answered form, in the words that the form used."""

    label: str
    words: str | None  # None for a secret, which a face masks
    is_free_text: bool = False


class Entry(Struct, frozen=True):
    """`heading`, `facts`, `subject` and `attachments` are safe lines. The rest is as it came."""

    shape: Shape
    heading: str = ""  # a few words on what it is, or who wrote it
    mark: Mark = ("·", "dim")
    facts: tuple[str, ...] = ()  # that follow the heading
    subject: str = ""  # one line of the agent's, such as a command
    text: str = ""  # prose; that of a message or a thought is Markdown
    attachments: tuple[str, ...] = ()
    images: tuple[StoredImage, ...] = ()  # those among them that `GetImage` gives
    call: ToolCall | None = None
    steps: tuple[PlanEntry, ...] = ()
    answers: tuple[Answer, ...] = ()
    link: tuple[str, str] | None = None  # a few words, and the id of the session that they name
    routine: bool = False  # a matter of the protocol, which printed transcripts leave out


def entry_of(item: Item, cwd: str) -> Entry:
    match body := item.body:
        case bodies.Prompt():
            return _prompt(body)
        case bodies.Message() if item.kind is Kind.THOUGHT:
            return Entry("thought", "thought", text=body.text)
        case bodies.Message():
            heading = "nested agent" if body.nested else ""
            return Entry("message", heading, text=body.text, attachments=_attachments(body))
        case ToolCall():
            return call_entry(body, cwd)
        case bodies.AskedApproval():
            return _approval(body, cwd)
        case bodies.AskedQuestion():
            return _question(body)
        case bodies.Plan():
            return _plan(body)
        case bodies.TurnEnd():
            return _turn(body)
        case bodies.ProtocolError(ends_turn=True):
            return Entry("event", "raw", subject="the error as the agent sent it", routine=True)
        case bodies.ProtocolError():
            return alert("error", body.method or "Error", body.message)
        case bodies.Notice() if body.code and not body.description:
            return alert(body.severity, body.code, body.title)
        case bodies.Notice():
            return alert(body.severity, body.title or "Notice", body.description)
        case bodies.SettingChange():
            change = one_line(f"{body.setting} → {body.value}", _LINE)
            return Entry("event", "set", ("→", "accent"), subject=change)
        case bodies.Forward():
            return Entry("event", mark=("→", "accent"), link=("forwarded to", body.to))
        case bodies.Other(asks_to_stop=True):
            words = "the agent was asked to end its turn"
            return Entry("event", "stop", subject=words, routine=True)
    heading = one_line(body.name.replace("_", " "), 20)
    routine = body.name not in ("merge", "undo", "discard", Kind.COMPACTION)
    return Entry("event", heading, subject=one_line(body.text, _LINE), routine=routine)


def details_of(item: Item, cwd: str) -> list[CallPart]:
    """What a reader finds on unfolding an item, beyond its entry."""
    match body := item.body:
        case ToolCall():
            printed = calls.output(body)
            return calls.acts(body, cwd) + ([Text("output", printed)] if printed else [])
        case bodies.AskedApproval():
            return [*risk_parts(body.risks), *asked_call(body.call.as_asked(), cwd)]
        case bodies.AskedQuestion():
            return [Text("message", body.message)]
        case bodies.Notice() if body.details:
            return [Text("message", body.details)]
    return []


def searched_texts(item: Item) -> Iterator[str]:
    """The words of people and agents in an item, uncut. No secret answer is among them.

    For a call or a message, the search's `Sieve` counts on each word being in the stored data.
    """
    match body := item.body:
        case ToolCall():
            yield body.title
        case bodies.AskedApproval():
            yield body.reason  # its call is an item of its own
            return
        case bodies.Notice():
            yield from (body.title, body.description, body.details)
            return
        case bodies.Other() if item.kind is not Kind.RAW:
            yield body.text
    entry = entry_of(item, "")
    yield entry.text
    yield from (answer.words or "" for answer in entry.answers)
    yield from (step.content for step in entry.steps)
    yield from entry.call.paths if entry.call else ()
    for part in details_of(item, ""):
        match part:
            case Text():
                yield part.text
            case Edit():
                yield from (part.diff.new, part.diff.old or "")
            case Input():
                yield from _strings(part.value)


def stored_json(item: Item) -> str:
    """An item's data as it is stored, for a reader who wants all of it."""
    return json.dumps(item.data, indent=2, ensure_ascii=False)


def call_entry(call: ToolCall, cwd: str) -> Entry:
    mark = _CALL_MARKS.get(call.status, ("○", "warning"))
    return Entry("call", calls.verb(call), mark, subject=calls.subject(call, cwd), call=call)


def alert(severity: str, title: str, text: str) -> Entry:
    mark = _ALERT_MARKS.get(severity, ("i", "accent"))
    return Entry("alert", one_line(title, _LINE), mark, text=text)


def step_mark(status: str) -> Mark:
    return {"completed": _DONE, "in_progress": _RUNNING}.get(status, ("○", "dim"))


def _attachments(body: bodies.Prompt | bodies.Message) -> tuple[str, ...]:
    listed = body.attachments[:_MOST_ATTACHMENTS]
    words = [one_line(f"[{each.type or 'attachment'}] {_source(each)}", 300) for each in listed]
    if more := len(body.attachments) - len(listed):
        words.append(figures.plural(more, "more attachment"))
    return tuple(words)


def _source(attachment: bodies.Attachment) -> str:
    image = attachment.image
    return f"{image.name}, {figures.size(max(image.size, 1000))}" if image else attachment.source


def _prompt(prompt: bodies.Prompt) -> Entry:
    facts = (
        [prompt.origin]
        if prompt.by and prompt.origin not in ("", prompt.by.split(" from ")[0])
        else []
    )
    if prompt.origin == "rule":  # the engine's own prompts, such as the reason for a rejection
        facts = ["passed on by the cockpit"]
    if prompt.steering:
        facts.append("steering")
    return Entry(
        "prompt",
        one_line(prompt.by or prompt.origin or "user", 40),
        ("❯", "accent" if prompt.origin == "operator" else "dim"),
        tuple(one_line(fact, 30) for fact in facts),
        text=prompt.text,
        attachments=_attachments(prompt),
        images=prompt.images[:_MOST_ATTACHMENTS],
        link=("forwarded from", prompt.forwarded_from) if prompt.forwarded_from else None,
    )


def _decided(verdict: bodies.Verdict) -> tuple[str, Mark]:
    verb = DECIDED.get(verdict.resolution, one_line(verdict.resolution, 20))
    by_rule = verdict.rule and verdict.resolution in ("auto", "deny")
    who = f"rule {verdict.rule}" if by_rule else verdict.by
    return one_line(f"{verb} by {who}" if who else verb, 120), _DECISION_MARKS.get(verb, _FAILED)


def _approval(approval: bodies.AskedApproval, cwd: str) -> Entry:
    waiting: tuple[str, Mark] = ("needs approval", ("!", "warning"))
    heading, mark = _decided(approval.verdict) if approval.verdict.resolution else waiting
    return Entry(
        "decision",
        heading,
        mark,
        ("risky",) if approval.risks else (),
        calls.subject(approval.call, cwd),
        "\n".join(filter(None, [_chosen(approval), approval.reason])),
        call=approval.call,
    )


def _chosen(approval: bodies.AskedApproval) -> str:
    """The agent's option, unless it was the only plain yes or no."""
    kinds = [option.kind for option in approval.options]
    for option in approval.options:
        is_plain = not option.lasting and kinds.count(option.kind) == 1
        if approval.option_id and option.option_id == approval.option_id and not is_plain:
            return f"chose {one_line(option.name or option.option_id, 300)}"
    return ""


def _question(question: bodies.AskedQuestion) -> Entry:
    waiting: tuple[str, Mark] = ("needs an answer", ("?", "warning"))
    heading, mark = _decided(question.verdict) if question.verdict.resolution else waiting
    fields = {field.name: field for field in question.fields}
    answers = (_answer(name, value, fields.get(name)) for name, value in question.answers.items())
    subject = one_line(question.message, _LINE)
    return Entry("decision", heading, mark, subject=subject, answers=tuple(answers))


def _answer(name: str, value: object, field: Field | None) -> Answer:
    choices = field.choices if field else ()

    def said(one: object) -> str:
        if isinstance(one, bool):
            return "yes" if one else "no"
        return next((choice.title for choice in choices if choice.value == one), written(one))

    title = field.title if field and field.title else name
    label = title if title.endswith(("?", ":")) else f"{title}:"
    if field and field.secret:
        return Answer(label, None)
    values = value if isinstance(value, list) else [value]
    return Answer(label, ", ".join(map(said, values)), isinstance(value, str) and not choices)


def _plan(plan: bodies.Plan) -> Entry:
    if plan.prose and not plan.removed:
        return Entry("message", "plan", text=plan.prose)
    steps = () if plan.removed else plan.steps
    done = sum(step.status == "completed" for step in steps)
    ahead = (s for status in ("in_progress", "pending") for s in steps if s.status == status)
    words = [f"{done}/{len(steps)}", next((step.content for step in ahead), "")]
    subject = "removed" if plan.removed else one_line(" · ".join(filter(None, words)), _LINE)
    return Entry("plan", "plan", subject=subject, steps=steps, routine=not steps)


def _turn(end: bodies.TurnEnd) -> Entry:
    facts = [end.reason] if end.reason != end.outcome else []
    if end.stop_reason not in ("", "end_turn", "cancelled"):
        facts.append(f"stopped at {end.stop_reason}")
    if (took := end.duration_ms) is not None:
        facts.append(f"{took / 1000:.1f}s" if 0 <= took < 9950 else figures.duration(took))
    if changed := end.changed_count or len(end.changed_files):
        number = f" in turn {end.number}" if end.number else ""  # what `--turn` takes
        facts.append(f"{figures.plural(changed, 'file')} changed{number}")
    elif end.changes_note:
        facts.append("changes unknown")
    if end.tokens:
        facts.append(f"{figures.count(end.tokens)} tokens")
    if end.cost:
        facts.append(figures.money(end.cost))
    stopped: Mark = ("⊘", "warning")
    word = "failed" if end.outcome == "error" else one_line(end.outcome, 20) or "ended"
    if end.rejected and end.outcome == "cancelled":  # which is how some agents take a no
        word = "rejected"
    return Entry(
        "turn",
        word,
        {"done": _DONE, "error": _FAILED}.get(end.outcome, stopped),
        tuple(one_line(fact, 40) for fact in facts if fact),
        subject=one_line(end.code) if end.error else "",
        text=end.error,
    )


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
