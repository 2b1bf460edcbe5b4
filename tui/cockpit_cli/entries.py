"""What an item of a transcript says, in a form that the terminal, Markdown and HTML all print."""

import json
from dataclasses import dataclass
from typing import Literal

from cockpit_cli.printing import Style
from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.model.forms import fields_of
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_float, as_int, as_text, dig
from cockpit_core.model.sessions import Money
from cockpit_core.model.text import exact_line, one_line, plain, visible
from cockpit_core.views import figures

Shape = Literal["prompt", "message", "thought", "step", "turn"]

_CALL_SIGNS: dict[str, tuple[str, Style]] = {
    "completed": ("✓", "good"),
    "failed": ("✗", "error"),
    "cancelled": ("⊘", "dim"),
}
_CALL_VERBS = {"execute": "shell", "switch_mode": "mode", "other": "", "think": ""}
_PLAN_SIGNS = {"completed": "✓", "in_progress": "●"}
_RESOLUTIONS: dict[str, tuple[str, Style]] = {
    "approve": ("approved", "good"),
    "allow": ("allowed", "good"),
    "auto": ("allowed", "good"),
    "accept": ("answered", "good"),
    "reject": ("rejected", "error"),
    "deny": ("denied", "error"),
    "decline": ("declined", "error"),
    "cancel": ("cancelled", "dim"),
    "cancelled": ("cancelled", "dim"),
}


@dataclass(frozen=True)
class Block:
    """Text that is shown as it is, in a fixed-width font."""

    text: str
    language: Literal["", "diff", "sh", "json"] = ""


@dataclass(frozen=True)
class Entry:
    shape: Shape
    heading: str = ""  # a few words of ours
    subject: str = ""  # one line of the agent's, such as a command
    text: str = ""  # prose, in Markdown
    blocks: tuple[Block, ...] = ()
    sign: str = ""
    style: Style = "dim"
    folded: bool = True  # the blocks are detail that most readers skip


def entry_of(item: Item, cwd: str) -> Entry | None:
    """None for an item that has nothing to tell a reader."""
    data = item.data
    match item.kind:
        case Kind.PROMPT | Kind.USER_MESSAGE:
            return Entry("prompt", _sender(data), text=plain(item.text))
        case Kind.MESSAGE:
            nested = "nested agent" if data.get("child_session") else ""
            return Entry("message", nested, text=plain(item.text))
        case Kind.THOUGHT:
            return Entry("thought", "thought", text=plain(item.text))
        case Kind.TOOL:
            return _call(ToolCall.of(data), cwd)
        case Kind.APPROVAL:
            return _approval(data, cwd)
        case Kind.QUESTION:
            return _question(data)
        case Kind.PLAN:
            return _plan(data)
        case Kind.TURN:
            return _turn(data)
        case Kind.NOTICE:
            return _notice(data)
        case Kind.EVENT:
            return _event(data)
        case Kind.COMPACTION:
            return Entry("step", "context compacted", sign="·")
    return None


def json_block(value: object) -> Block:
    return Block(visible(json.dumps(value, indent=2, ensure_ascii=False)), "json")


def diff_block(diff: Diff, cwd: str) -> Block:
    path = exact_line(figures.short_path(diff.path, cwd))
    return Block(visible(Diff(path, diff.old, diff.new).unified()), "diff")


def _sender(data: Json) -> str:
    sender = as_text(data.get("by")) or as_text(data.get("origin")) or "user"
    if source := as_text(data.get("forwarded_from")):
        sender += f", forwarded from {source}"
    return one_line(sender + (", during the turn" if data.get("steering") else ""))


def _subject(call: ToolCall, cwd: str) -> str:
    subject = call.label
    if call.paths and call.kind in ("read", "edit", "delete", "move") and not call.command:
        subject = ", ".join(figures.short_path(path, cwd) for path in call.paths)
    return one_line(exact_line(subject))


def _call(call: ToolCall, cwd: str) -> Entry:
    sign, style = _CALL_SIGNS.get(call.status, ("…", "dim"))
    subject = _subject(call, cwd)
    blocks = [Block(visible(call.command), "sh")] if call.command not in ("", subject) else []
    if call.plan:
        blocks.append(Block(visible(call.plan)))
    elif call.mcp and call.input:
        blocks.append(json_block(call.input))
    blocks += [diff_block(diff, cwd) for diff in call.diffs]
    if call.output.strip():
        blocks.append(Block(plain(call.output)))
    verb = "mcp" if call.mcp else one_line(_CALL_VERBS.get(call.kind, call.kind), 20)
    return Entry("step", verb or "tool", subject, blocks=tuple(blocks), sign=sign, style=style)


def _decided(resolution: str, data: Json) -> tuple[str, Style]:
    if not resolution:
        return "waiting", "warning"
    word, style = _RESOLUTIONS.get(resolution, (resolution, "dim"))
    decider = as_text(data.get("rule")) or as_text(data.get("by"))
    return one_line(f"{word} by {decider}" if decider and style != "dim" else word), style


def _approval(data: Json, cwd: str) -> Entry:
    heading, style = _decided(as_text(data.get("resolution")), data)
    subject = _subject(ToolCall.of(as_dict(data.get("toolCall"))), cwd)
    reason = plain(as_text(data.get("reason")))
    return Entry("step", f"{heading}:", subject, reason, sign="!", style=style)


def _question(data: Json) -> Entry:
    heading, style = _decided(as_text(data.get("action")), data)
    answers = as_dict(dig(data, "result", "content"))
    secrets = {each.name for each in fields_of(as_dict(data.get("requestedSchema"))) if each.secret}
    lines = (
        f"{name}: {'(secret)' if name in secrets else json.dumps(value, ensure_ascii=False)}"
        for name, value in answers.items()
    )
    blocks = (Block(plain("\n".join(lines))),) if answers else ()
    subject = one_line(as_text(data.get("message")), 1000)
    return Entry("step", f"{heading}:", subject, blocks=blocks, sign="?", style=style, folded=False)


def _plan(data: Json) -> Entry | None:
    steps = as_dicts(data.get("entries")) or as_dicts(dig(data, "plan", "entries"))
    if not steps or data.get("removed"):
        return None
    signs = [_PLAN_SIGNS.get(as_text(step.get("status")), "○") for step in steps]
    texts = [one_line(as_text(step.get("content")), 1000) for step in steps]
    block = Block("\n".join(f"{sign} {text}" for sign, text in zip(signs, texts, strict=True)))
    heading = f"plan, {signs.count('✓')} of {len(steps)} done"
    return Entry("step", heading, blocks=(block,), sign="·", folded=False)


def _turn(data: Json) -> Entry:
    outcome = as_text(data.get("outcome"))
    words = ["failed" if outcome == "error" else outcome]
    if (reason := as_text(data.get("stopReason"))) not in ("", "end_turn", outcome):
        words.append(f"stopped at {reason}")
    if (milliseconds := as_int(data.get("duration_ms"))) is not None:
        words.append(figures.duration(milliseconds))
    if tokens := as_int(data.get("tokens")):
        words.append(f"{figures.count(tokens)} tokens")
    if amount := as_float(dig(data, "cost", "amount")):
        words.append(figures.money(Money(amount, as_text(dig(data, "cost", "currency")))))
    if isinstance(changed := data.get("changed_files"), list) and changed:
        words.append(f"{figures.plural(len(changed), 'file')} changed")
    sign, style = _CALL_SIGNS[{"done": "completed", "error": "failed"}.get(outcome, "cancelled")]
    error = plain(as_text(data.get("error")))
    return Entry("turn", one_line(" · ".join(words)), text=error, sign=sign, style=style)


def _notice(data: Json) -> Entry:
    styles: dict[str, Style] = {"warning": "warning", "error": "error"}
    severity = as_text(data.get("severity"))
    return Entry(
        "step",
        severity if severity in styles else "notice",
        one_line(as_text(data.get("title")), 1000),
        plain(as_text(data.get("description"))),
        sign="·",
        style=styles.get(severity, "dim"),
    )


def _event(data: Json) -> Entry | None:
    match data.get("event"):
        case "config":
            heading, subject = "set", f"{data.get('configId')} to {data.get('value')}"
        case "forward":
            heading, subject = "forwarded to", as_text(data.get("to"))
        case "merge":
            heading, subject = "merge", as_text(data.get("text"))
        case _:
            return None
    return Entry("step", heading, one_line(subject, 1000), sign="→", style="accent")
