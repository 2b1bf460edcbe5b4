"""A request in full, for someone who has to decide it: nothing is cut, and nothing can hide."""

import shlex
from collections.abc import Iterator

from cockpit_cli import wording
from cockpit_cli.entries import Block, diff_block, json_block
from cockpit_cli.narrator import block_lines
from cockpit_cli.printing import Line, Styled
from cockpit_core.model.forms import Field, fields_of
from cockpit_core.model.loose import as_dict
from cockpit_core.model.requests import Approval, Question, Request
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import exact_line, one_line, visible
from cockpit_core.views import figures

_GUTTER = Styled("│ ", "warning")


def request_lines(request: Request, session: SessionSummary) -> list[Line]:
    heading = [
        Styled(f"{'!' if isinstance(request, Approval) else '?'} {request.id}", "warning"),
        Styled(f" {one_line(session.subagent)} / {one_line(session.name, 40)}", "bold"),
    ]
    if isinstance(request, Question):
        return [heading, *block_lines(Block(visible(request.message)), _GUTTER)]
    place = figures.short_path(request.call.cwd or request.cwd)
    return [[*heading, Styled(f" · in {exact_line(place)}", "dim")], *_approval_lines(request)]


def field_lines(field: Field) -> Iterator[Line]:
    kinds = {"array": "several, with commas", "boolean": "yes or no", "string": ""}
    notes = [kinds.get(field.type, field.type), "" if field.required else "optional"]
    if field.pattern and field.type == "string":
        notes.append(f"matching {one_line(field.pattern, 80)}")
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


def waiting_lines(request: Request, session: SessionSummary) -> list[Line]:
    """The request, and the commands that decide it."""
    lines = request_lines(request, session)
    if isinstance(request, Question):
        fields = fields_of(request.schema)
        lines += [line for field in fields for line in field_lines(field)]
        example = f" {shlex.quote(exact_line(fields[0].name))}=VALUE" if fields else ""
        commands = {f"answer {request.id}{example}": "", f"answer {request.id} --decline": ""}
    else:
        commands = _approval_commands(request)
    width = max(map(len, commands))
    for command, meaning in commands.items():
        explained = Styled(f"{' ' * (width - len(command))}  # {meaning}" if meaning else "", "dim")
        lines.append([Styled(f"  cockpit {command}", "accent"), explained])
    return lines


def own_choices(approval: Approval) -> dict[str, str]:
    """By id, the labels of the agent's options beyond a plain yes and no."""
    return {
        option.option_id: exact_line(option.name) + " (lasting)" * option.lasting
        for option in approval.options
        if option.option_id != approval.plain_option and option.kind != "reject_once"
    }


def _approval_commands(approval: Approval) -> dict[str, str]:
    named = approval.id
    if approval.revision > 1:
        named += f" --revision {approval.revision}"
    commands = {}
    if approval.plain_option is not None:
        commands[f"approve {named}"] = "once"
        commands[f"allow {named}"] = f"for the session: {one_line(exact_line(approval.covers))}"
    for option_id, label in own_choices(approval).items():
        commands[f"approve {named} --option {shlex.quote(exact_line(option_id))}"] = label
    return commands | {f"reject {named} [REASON]": ""}


def _approval_lines(approval: Approval) -> Iterator[Line]:
    call = approval.call
    blocks = [Block(visible(call.command), "sh")] if call.command else []
    blocks += [diff_block(diff, call.cwd or approval.cwd) for diff in call.diffs]
    blocks += [Block(visible(call.plan))] if call.plan else []
    if call.command:  # its other arguments may matter, such as one that leaves a sandbox
        given = as_dict(call.input).items()
        rest = {name: value for name, value in given if name not in ("command", "cwd")}
        blocks += [json_block(rest)] if rest.keys() - {"description"} else []
    elif not blocks and call.input:
        blocks.append(json_block(call.input))
    in_diffs = {diff.path for diff in call.diffs}
    facts = [("", call.title)] if call.title not in call.command else []
    facts += [("tool ", call.mcp), ("url ", call.url)]
    facts += [("path ", path) for path in call.paths if path not in in_diffs]
    for label, fact in facts:
        if fact:
            yield [_GUTTER, Styled(label, "dim"), exact_line(fact)]
    for block in blocks:
        yield from block_lines(block, _GUTTER)
    if not blocks and not any(fact for _, fact in facts):
        yield [_GUTTER, Styled("The agent does not say what this call does.", "dim")]
    if approval.conflicts:
        edited = wording.count(len(approval.conflicts), "file")
        names = exact_line(", ".join(approval.conflicts))
        yield [Styled(f"Another live session has edited {edited} here too: {names}", "warning")]
    if approval.operator_only:
        yield [Styled("Only the operator, at a terminal, can approve this.", "dim")]
