"""What a request shows, to the operator, a caller, a script and the audit alike."""

import json
from collections.abc import Iterable

from cockpit_core.model.bodies import AskedApproval, AskedQuestion
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.forms import Field, fields_of, written
from cockpit_core.model.items import Item
from cockpit_core.model.loose import as_dict
from cockpit_core.model.requests import Approval, Question, Request
from cockpit_core.views import calls, figures
from cockpit_core.views.calls import CallPart, Edit, Input, Text
from cockpit_core.views.comparison import patch_start

Part = CallPart | Field

ONLY_THE_OPERATOR = "Only the operator can approve this."
CUT = "[cut here; the session's transcript has the rest]"

_SHORT_COMMAND = 150  # characters; after a longer one its directory would be out of view
_AUDITED = 100_000  # characters
_LEAST_OF_A_PART = 200


def parts_of(request: Request, *, whole_paths: bool = False) -> list[Part]:
    """All of a request, in the order in which it is read. Nothing is cut."""
    if isinstance(request, Question):
        return [Text("message", request.message), *fields_of(request.schema)]
    parts: list[Part] = [*risk_parts(request.risks)]
    if request.conflicts:
        cwd = request.cwd
        names = (p if whole_paths else figures.short_path(p, cwd) for p in request.conflicts)
        parts.append(Text("warning", f"Another live session has edited {', '.join(names)} too"))
    parts += asked_call(request.call, request.cwd, whole_paths=whole_paths)
    if request.operator_only and not request.risks:
        parts.append(Text("note", ONLY_THE_OPERATOR))
    return parts


def needs_operator(approval: Approval) -> bool:
    return approval.operator_only or bool(approval.risks)


def identical(request: Request, waiting: Iterable[Request]) -> list[Approval]:
    """The others that mean the same as this one, and so may be decided with it."""
    if not (isinstance(request, Approval) and request.likeness):
        return []
    alike = (r for r in waiting if isinstance(r, Approval) and r.likeness == request.likeness)
    return [other for other in alike if other.id != request.id]


def risk_parts(risks: tuple[str, ...]) -> list[Text]:
    """One paragraph, so that in a small inbox the call stays in view beneath it."""
    return [Text("risk", " ".join(["Risky:", *risks, ONLY_THE_OPERATOR]))] if risks else []


def asked_call(call: ToolCall, cwd: str, *, whole_paths: bool = False) -> list[CallPart]:
    """A call that waits for approval: its name, what it does, where, and the agent's own words."""
    parts = calls.acts(call, cwd, whole_paths=whole_paths)
    if call.command or call.cwd:
        place = calls.directory(call.cwd or cwd, whole_paths=whole_paths)
        parts = [part for part in parts if part != place]
        is_long = "\n" in call.command or len(call.command) > _SHORT_COMMAND
        parts.insert(0 if is_long or not call.command else 1, place)
    if call.mcp:
        parts.insert(0, Text("title", f"MCP tool {call.mcp}"))
    elif not (call.command or call.diffs or (call.plan and not call.title)):
        parts.insert(0, Text("title", call.title or call.name or "(no title)"))
    # The agent's own words come last, so that they cannot push the act out of view.
    title = call.title if call.command and call.title.strip("`") not in call.command else ""
    told = ["", *as_dict(call.input).values()]
    notes = dict.fromkeys(words for words in (title, remark(call)) if words not in told)
    return parts + [Text("note", words) for words in notes]


def remark(call: ToolCall) -> str:
    """What the agent says of a call that waits, unless another part says the same."""
    words = call.output.strip()
    return "" if words in (call.title, call.plan.strip()) else words


def audit_text(request: Request) -> str:
    """What a person had before them, as text of a bounded size. A part that is cut says so."""
    call = request.call if isinstance(request, Approval) else None
    return _as_text(parts_of(request, whole_paths=True), call)


def stored_audit_text(item: Item, cwd: str) -> str:
    """The same for a request of which only its item is left."""
    match body := item.body:
        case AskedApproval():
            parts = asked_call(body.call.as_asked(), cwd, whole_paths=True)
            return _as_text([*risk_parts(body.risks), *parts], body.call)
        case AskedQuestion():
            return _as_text([Text("message", body.message), *body.fields], None)
    return ""


def bounded(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} {CUT}"


def field_summary(field: Field) -> tuple[str, str]:
    """A field's title, and the answers that it offers."""
    choices = " / ".join(choice.title for choice in field.choices)
    return field.title or field.name, "yes / no" if field.type == "boolean" else choices


def _as_text(parts: list[Part], call: ToolCall | None) -> str:
    # The first line stands for the decision in lists, so it names the act.
    late = ("risk", "warning", "directory")
    act = next(part for part in parts if not (isinstance(part, Text) and part.role in late))
    if call and not isinstance(act, Text):
        act = Text("title", call.label)
    pieces = [
        piece for part in [act, *(p for p in parts if p is not act)] for piece in _pieces(part)
    ]
    # Each piece has its share, so that a huge one cannot crowd out a field that follows it.
    share = max(_AUDITED // len(pieces), _LEAST_OF_A_PART)
    lines: list[str] = []
    room = 2 * _AUDITED
    for piece in pieces:
        if isinstance(piece, Edit):
            start, is_cut = patch_start([piece.diff], share)
            text = f"{start} {CUT}" if is_cut else start.removesuffix("\n")
        else:
            text = bounded(piece, share)
        if (room := room - len(text) - 1) < 0:
            return "\n".join([*lines, CUT])
        lines.append(text)
    return "\n".join(lines)


def _pieces(part: Part) -> list[str | Edit]:
    match part:
        case Text():
            return [part.text]
        case Input(dict(given)):
            return [f"{name}: {json.dumps(v, ensure_ascii=False)}" for name, v in given.items()]
        case Input():
            return [written(part.value)]
        case Field():
            title, offered = field_summary(part)
            return ["  ".join(filter(None, [f"- {title}", part.description, offered]))]
    return [part]
