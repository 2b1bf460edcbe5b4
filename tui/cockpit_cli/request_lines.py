"""A request in full, for someone who has to decide it: nothing is cut, and nothing can hide."""

import shlex
from collections.abc import Iterable, Iterator

from cockpit_cli.blocks import block_of
from cockpit_cli.narrator import block_lines
from cockpit_cli.printing import Line, Part, Style, Styled
from cockpit_core.model.forms import Field, fields_of
from cockpit_core.model.requests import Approval, Question, Request
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views.answers import expected
from cockpit_core.views.calls import CallPart, Text, directory
from cockpit_core.views.requests import identical, parts_of
from cockpit_core.views.rows import row_of

_GUTTER = Styled("│ ", "warning")
_STYLES: dict[str, Style] = {"risk": "error", "warning": "warning"}


def request_lines(request: Request, session: SessionSummary) -> list[Line]:
    heading: list[Part] = [
        Styled(f"{'!' if isinstance(request, Approval) else '?'} {request.id}", "warning"),
        Styled(f" {one_line(session.subagent)} / {one_line(session.name, 40)}", "bold"),
        f" · {row_of(session).place}",
    ]
    parts = [part for part in parts_of(request) if not isinstance(part, Field)]
    if isinstance(request, Approval):
        place = directory(request.call.cwd or request.cwd)
        parts = [part for part in parts if part != place]
        heading.append(Styled(f" · {exact_line(place.text)}", "dim"))
    # A terminal keeps the end of a long request in view, so there the warnings come last.
    parts.sort(key=lambda part: isinstance(part, Text) and part.role in _STYLES)
    return [heading, *(line for part in parts for line in _part_lines(part))]


def field_lines(field: Field) -> Iterator[Line]:
    notes = ["" if field.required else "optional", expected(field)]
    if field.secret:
        notes.append("secret")
    if field.default is not None:
        notes.append("has a default" if field.secret else f"default {field.default}")
    noted = f" ({', '.join(filter(None, notes))})" if any(notes) else ""
    title = "" if field.title.casefold() == field.name.casefold() else field.title
    about = " · ".join(filter(None, [title, field.description]))
    name = Styled(exact_line(field.name), "bold")
    yield [_GUTTER, name, f"  {exact_line(about)}".rstrip(), Styled(exact_line(noted), "dim")]
    for number, choice in enumerate(field.choices, 1):
        described = Styled(f"  {exact_line(choice.description)}".rstrip(), "dim")
        yield [_GUTTER, Styled(f"  {number} ", "accent"), exact_line(choice.title), described]


def waiting_lines(
    request: Request, session: SessionSummary, shown: Iterable[Request] = ()
) -> list[Line]:
    """The request, and the commands that decide it: alone, or with the identical ones `shown`."""
    lines = request_lines(request, session)
    if isinstance(request, Question):
        fields = fields_of(request.schema)
        lines += [line for field in fields for line in field_lines(field)]
        example = f" {shlex.quote(exact_line(fields[0].name))}=VALUE" if fields else ""
        commands = {f"answer {request.id}{example}": "", f"answer {request.id} --decline": ""}
    else:
        commands = _approval_commands(request, identical(request, shown))
    width = max(map(len, commands))
    for command, meaning in commands.items():
        explained = Styled(f"{' ' * (width - len(command))}  # {meaning}" if meaning else "", "dim")
        lines.append([Styled(f"  cockpit {command}", "accent"), explained])
    return lines


def own_choices(approval: Approval) -> dict[str, str]:
    """By id, the labels of the agent's options beyond a plain yes and no."""
    return {
        option.option_id: exact_line(option.name) + (" (lasting)" if option.lasting else "")
        for option in approval.options
        if option.option_id != approval.plain_option and option.kind != "reject_once"
    }


def _approval_commands(approval: Approval, alike: list[Approval]) -> dict[str, str]:
    named = approval.id
    if approval.revision > 1:
        named += f" --revision {approval.revision}"
    commands = {}
    if approval.plain_option is not None:
        commands[f"approve {named}"] = "once"
        commands[f"allow {named}"] = f"for the session: {one_line(exact_line(approval.covers))}"
        if approval.pattern and not approval.risks:
            commands[f"allow {named} --save --project"] = "Always allow, in this project"
    if alike:
        others = ",".join(other.id for other in alike)
        commands[f"approve {named} --with {others}"] = f"all {len(alike) + 1} identical ones"
    for option_id, label in own_choices(approval).items():
        commands[f"approve {named} --option {shlex.quote(exact_line(option_id))}"] = label
    return commands | {f"reject {named} [REASON]": ""}


def _part_lines(part: CallPart) -> Iterable[Line]:
    if isinstance(part, Text) and (style := _STYLES.get(part.role)):
        return [[Styled(exact_line(part.text), style)]]  # with no gutter, since the words are ours
    return block_lines(block_of(part), _GUTTER)
