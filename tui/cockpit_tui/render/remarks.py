"""The items between messages and tool calls: decisions, turn dividers, errors and events."""

import json
from collections.abc import Callable

from rich.style import Style

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.forms import Field, fields_of, written
from cockpit_core.model.items import Item, Kind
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
from cockpit_core.model.sessions import Money
from cockpit_core.views import figures
from cockpit_tui.render import blocks, calls, glyphs, rows
from cockpit_tui.render.blocks import Block, Tone
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row
from cockpit_tui.render.steps import step_block

_DOT = f" {glyphs.DOT} "
DECIDED = {
    "approve": "approved",
    "allow": "allowed",
    "auto": "allowed",
    "reject": "rejected",
    "deny": "denied",
    "accept": "answered",
    "decline": "declined",
    "cancel": "cancelled",
}


def remark_blocks(
    item: Item, cwd: str, name_of: Callable[[str], str], unfolded: bool
) -> list[Block]:
    data = item.data
    match item.kind:
        case Kind.TURN:
            return _turn(data)
        case Kind.APPROVAL:
            shown = _approval(data, cwd)
        case Kind.QUESTION:
            shown = _question(data)
        case Kind.PLAN if unfolded and (entries := as_dicts(data.get("entries"))):
            steps = (
                step_block(as_text(e.get("content")), as_text(e.get("status"))) for e in entries
            )
            return [_folded(*_summary(item), unfolded, data), *map(blocks.barred, steps)]
        case Kind.ERROR if not ends_turn(item):
            error = data.get("error")
            words = as_text(dig(error, "message")) or written(error or data)
            shown = alert("error", as_text(data.get("method")) or "Error", words)
        case Kind.NOTICE:
            title, words = as_text(data.get("title")), as_text(data.get("description"))
            if not words and (code := as_text(data.get("code"))):
                title, words = code, title
            shown = alert(as_text(data.get("severity")), title or "Notice", words)
        case Kind.EVENT if data.get("event") == "forward":
            return [link(f"{glyphs.TO} forwarded to", as_text(data.get("to")), name_of)]
        case _:
            shown = [_folded(*_summary(item), unfolded, data)]
    return [*shown, *map(blocks.barred, blocks.data(data, "data"))] if unfolded else shown


def ends_turn(error: Item) -> bool:
    """Whether an error answered the prompt, so that the turn's own item says it better."""
    return error.data.get("method") == "session/prompt" and error.data.get("direction") == "in"


def alert(severity: str, title: str, words: str) -> list[Block]:
    """Something that stands out: a sign, a title and a coloured bar down its side."""
    sign = {"error": glyphs.FAILED, "warning": glyphs.ASKING}.get(severity, "i")

    def tone(look: Look) -> Style:
        return {"error": look.error, "warning": look.warning}.get(severity, look.secondary)

    heading = f"{sign} {rows.label(title, 1000)}"
    head = Block(
        lambda look, width: rows.wrap([(heading, tone(look) + rows.BOLD)], width),
        title,
        blocks.copies("error" if severity == "error" else "notice", words or title),
    )
    body = blocks.joined(blocks.prose(words.strip("\n"), lambda look: look.text)) if words else []
    bar = f"{glyphs.BAR} "
    return [head, *(blocks.framed(block, lambda look: [(bar, tone(look))]) for block in body)]


def link(words: str, session_id: str, name_of: Callable[[str], str]) -> Block:
    name = rows.label(name_of(session_id) or session_id)

    def draw(look: Look, width: int) -> list[Row]:
        row = [(f"{words} ", look.muted), (name, look.primary + Style(underline=True))]
        return [rows.fit(row, width)]

    return Block(draw, session_id, blocks.copies("session id", session_id), link=session_id)


def _decision(resolution: str, data: Json, waiting: str, about: str, copy: blocks.Copy) -> Block:
    verb = DECIDED.get(resolution, rows.label(resolution, 20))
    rule, by = as_text(data.get("rule")), as_text(data.get("by"))
    who = f"rule {rule}" if rule and resolution in ("auto", "deny") else by
    words = rows.label(f"{verb} by {who}" if who else verb, 120)

    def draw(look: Look, width: int) -> list[Row]:
        if not resolution:
            head = [(waiting, look.warning + rows.BOLD)]
        elif verb in ("approved", "allowed", "answered"):
            head = [(f"{glyphs.DONE} {words}", look.success)]
        elif verb == "cancelled":
            head = [(f"{glyphs.CANCELLED} {words}", look.muted)]
        else:
            head = [(f"{glyphs.FAILED} {words}", look.error)]
        return [rows.fit([*head, (_DOT + about, look.muted)], width)]

    return Block(draw, f"{words} {about}", lambda: copy)


def _aside(text: str, tone: Tone = lambda look: look.text) -> list[Block]:
    return [*map(blocks.indented, blocks.joined(blocks.prose(text, tone)))] if text else []


def _approval(data: Json, cwd: str) -> list[Block]:
    call = ToolCall.of(as_dict(data.get("toolCall")))
    copy = blocks.Copy("command" if call.command else "title", call.command or call.label)
    waiting, about = f"{glyphs.ASKING} needs approval", calls.subject(call, cwd)
    row = _decision(as_text(data.get("resolution")), data, waiting, about, copy)
    return [row, *_aside(_chosen(data)), *_aside(as_text(data.get("reason")))]


def _chosen(data: Json) -> str:
    """The agent's option, unless it was the only plain yes or no."""
    options = as_dicts(data.get("options"))
    kinds = [option.get("kind") for option in options]
    for option, kind in zip(options, kinds, strict=True):
        is_plain = kind in ("allow_once", "reject_once") and kinds.count(kind) == 1
        if data.get("option_id") and option.get("optionId") == data["option_id"] and not is_plain:
            return f"chose {rows.label(written(option.get('name') or data['option_id']))}"
    return ""


def _question(data: Json) -> list[Block]:
    message = as_text(data.get("message"))
    waiting, copy = f"{glyphs.QUESTION} needs an answer", blocks.Copy("question", message)
    row = _decision(as_text(data.get("action")), data, waiting, rows.label(message), copy)
    answers = as_dict(dig(data, "result", "content"))
    fields = {field.name: field for field in fields_of(as_dict(data.get("requestedSchema")))}
    lines = (_answer(name, value, fields.get(name)) for name, value in answers.items())
    return [row, *_aside("\n".join(lines))]


def _answer(name: str, value: object, field: Field | None) -> str:
    """In the words that the form used."""

    def said(one: object) -> str:
        if field and field.secret:
            return glyphs.BULLET * 8
        if isinstance(one, bool):
            return "yes" if one else "no"
        titles = (
            choice.title for choice in (field.choices if field else ()) if choice.value == one
        )
        return next(titles, written(one))

    values = value if isinstance(value, list) else [value]
    title = (field and field.title) or name
    return f"{title}{':' * (not title.endswith(('?', ':')))} {', '.join(map(said, values))}"


def _turn(data: Json) -> list[Block]:
    outcome, stop = as_text(data.get("outcome")) or "ended", as_text(data.get("stopReason"))
    facts = [as_text(data.get("reason")) if data.get("reason") != outcome else ""]
    facts.append(stop.replace("_", " ") if stop not in ("end_turn", "cancelled") else "")
    if (took := as_int(data.get("duration_ms"))) is not None:
        facts.append(f"{took / 1000:.1f}s" if 0 <= took < 9950 else figures.duration(took))
    if tokens := as_int(data.get("tokens")):
        facts.append(f"{figures.count(tokens)} tokens")
    if (amount := as_float(dig(data, "cost", "amount"))) is not None:
        facts.append(figures.money(Money(amount, as_text(dig(data, "cost", "currency")))))
    files = as_list(data.get("changed_files"))
    facts.append(figures.plural(len(files), "file") if files else "")
    about = "".join(_DOT + rows.label(fact, 40) for fact in facts if fact)

    def draw(look: Look, width: int) -> list[Row]:
        sign, color = {
            "done": (glyphs.DONE, look.success),
            "error": (glyphs.FAILED, look.error),
        }.get(outcome, (glyphs.CANCELLED, look.warning))
        row = [(f"{glyphs.RULE * 2} ", look.faint), (f"{sign} {rows.label(outcome, 20)}", color)]
        row = rows.fit([*row, (about, look.muted)], width)
        return [rows.crop([*row, (f" {glyphs.RULE * width}", look.faint)], width)]

    divider = Block(draw, outcome + about, stop=False)
    if error := as_text(data.get("error")):
        title = as_text(data.get("code")) or "The turn failed"
        return alert("error", title, error) + blocks.spaced([divider])
    return [divider]


def _summary(item: Item) -> tuple[str, str]:
    """A word for what it is, and a line on what it says."""
    data = item.data
    if item.kind is Kind.PLAN:
        entries = as_dicts(data.get("entries"))
        done = sum(entry.get("status") == "completed" for entry in entries)
        current = (
            e for state in ("in_progress", "pending") for e in entries if e.get("status") == state
        )
        step = as_text(next(current, {}).get("content"))
        return "plan", f"{done}/{len(entries)}{_DOT if step else ''}{step}"
    if item.kind is Kind.ERROR:
        return "raw", "the error as the agent sent it"
    if item.kind is Kind.EVENT and data.get("event") == "config":
        return "set", f"{written(data.get('configId'))} {glyphs.TO} {written(data.get('value'))}"
    if data.get("method") == "session/cancel" and data.get("direction") == "out":
        return "stop", "the agent was asked to end its turn"
    said = ("text", "title", "name", "line", "method", "status", "state", "sessionUpdate")
    words = item.text or next(filter(None, (as_text(data.get(key)) for key in said)), "")
    kind = as_text(data.get("event")) or item.kind.value
    return kind.replace("_", " "), words or written(data)


def _folded(kind: str, words: str, unfolded: bool, data: Json) -> Block:
    sign = glyphs.UNFOLDED if unfolded else glyphs.FOLDED
    text = f"{sign} {rows.label(kind, 20):<5} {rows.label(words)}"
    return Block(
        lambda look, width: [rows.fit([(text, look.muted)], width)],
        text,
        lambda: blocks.Copy("data", json.dumps(data, indent=2, ensure_ascii=False)),
    )
