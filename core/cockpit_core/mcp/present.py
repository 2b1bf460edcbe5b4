"""Turn the engine's data into the shapes that callers read."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, TypeVar

from cockpit_core.mcp import shapes
from cockpit_core.mcp.sizes import ACTION, ROOM, clip, prefix, take, weight
from cockpit_core.model import results
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.requests import Approval, Question, Request
from cockpit_core.model.sessions import ConfigOption, SessionDetail, SessionSummary, State, Worktree
from cockpit_core.views import calls, requests, tasks
from cockpit_core.views.comparison import patch_start

E = TypeVar("E", shapes.Turn, shapes.Opened, shapes.Output)

REQUEST = ROOM * 3 // 5
ROW = ROOM // 4
DIFF_CHARACTERS = 6_000
_SIMPLE_TOOL_KEYS = frozenset(
    {
        *("sessionUpdate", "toolCallId", "title", "kind", "status"),
        *("tool_name", "subagent_state", "locations", "child_session"),
    }
)


def moment(milliseconds: int) -> str:
    second = datetime.fromtimestamp(milliseconds // 1000, UTC)
    return f"{second:%Y-%m-%dT%H:%M:%S}.{milliseconds % 1000:03}Z"


def action(done: results.OperatorAction) -> shapes.OperatorAction:
    shape = shapes.OperatorAction(
        session=done.session, action=done.action, at=moment(done.at), text=done.text or None
    )
    return clip(shape, ACTION)


def worktree(tree: Worktree | None) -> shapes.Worktree | None:
    return shapes.Worktree(tree.path, tree.branch) if tree else None


def approval(request: Approval, room: int = REQUEST) -> shapes.Approval:
    call = request.call
    diff, cut = patch_start(call.diffs, DIFF_CHARACTERS)
    rest = calls.other_input(call, request.cwd)
    shape = shapes.Approval(
        approval_id=request.id,
        risks=request.risks or None,
        operator_only=requests.needs_operator(request),
        tool_call_id=call.id,
        title=call.title,
        kind=call.kind or None,
        options=request.options,
        command=call.command,
        paths=call.paths,
        diff=diff,
        cwd=call.cwd or request.cwd,
        url=call.url or None,
        mcp_tool=call.mcp or None,
        plan=call.plan or None,
        input=rest if call.command or diff or call.plan else call.input,
        note=requests.remark(call) or None,
        allow_covers=request.covers or None,
        conflicts=request.conflicts or None,
        truncated=cut,
    )
    return clip(shape, room)


def question(request: Question, room: int = REQUEST) -> shapes.Question:
    shape = shapes.Question(
        question_id=request.id,
        tool_call_id=request.tool_call_id,
        message=request.message,
        requested_schema=request.schema,
    )
    return clip(shape, room)


def request(pending: Request, room: int = REQUEST) -> shapes.Approval | shapes.Question:
    return approval(pending, room) if isinstance(pending, Approval) else question(pending, room)


def request_field(pending: Request | None, room: int = REQUEST) -> dict[str, Any]:
    if pending is None:
        return {}
    return {"approval" if isinstance(pending, Approval) else "question": request(pending, room)}


def options(listed: Iterable[ConfigOption], room: int) -> list[shapes.ConfigOption]:
    """When an agent lists hundreds of models, that option alone is cut."""
    whole = [
        shapes.ConfigOption(
            id=option.id,
            name=option.name,
            category=option.category,
            type=option.type,
            current_value=option.current_value,
            options=option.options,
        )
        for option in listed
    ]
    if weight(whole) <= room:
        return whole
    return [clip(option, room // len(whole)) for option in whole]


def ending_fields(turn: results.TurnResult) -> dict[str, Any]:
    return {
        "turn_id": turn.turn_id,
        "outcome": turn.outcome,
        "stop_reason": turn.stop_reason,
        "error": turn.error,
        "changed_files": turn.changed_files,
        "unattributed_files": turn.unattributed_files or None,
        "changes_note": turn.changes_note or None,
        "worktree": worktree(turn.worktree),
        "check": turn.check,
        "reviews": turn.reviews or None,
        "unsent_prompts": turn.unsent or None,
    }


def turn_fields(turn: results.TurnResult) -> dict[str, Any]:
    fields = {"status": turn.status, "sent": turn.sent, "settled_by": turn.settled_by or None}
    if turn.due:
        fields["waiting"] = tasks.waiting_words(turn.due, int(time.time() * 1000))
    return fields | ending_fields(turn) | request_field(turn.request)


def with_output(shape: E, turn: results.TurnResult, offset: int = 0) -> E:
    """Give the shape as much of the turn's reply as there is room for."""
    if turn.output is None:
        return shape
    shape = clip(shape, ROOM // 2)
    shape.output = prefix(turn.output, ROOM - weight(shape))
    if len(shape.output) < len(turn.output) or turn.next_offset is not None:
        shape.continue_at(offset + len(shape.output))
    return shape


def turn(result: results.TurnResult, session: str | None = None) -> shapes.Turn:
    return with_output(shapes.Turn(session=session, **turn_fields(result)), result)


def is_elsewhere(summary: SessionSummary) -> bool:
    """Whether someone else has it open, so that to this caller it is closed and in use."""
    return summary.state is not State.CLOSED and bool(summary.owner) and not summary.mine


def _standing(summary: SessionSummary) -> dict[str, Any]:
    elsewhere = is_elsewhere(summary)
    return {
        "session": summary.id,
        "subagent": summary.subagent,
        "cwd": summary.cwd,
        "state": State.CLOSED if elsewhere else summary.state,
        "in_use": summary.state is not State.CLOSED or bool(summary.owner),
        "live_state": summary.state if elsewhere else None,
        "worktree": worktree(summary.worktree),
    }


def session_row(summary: SessionSummary) -> shapes.SessionRow:
    row = shapes.SessionRow(
        **_standing(summary),
        role=summary.role,
        created_at=moment(summary.created_at),
        last_prompt=summary.last_prompt,
        last_at=moment(summary.last_at),
        title=summary.title,
        config=summary.config,
        reuse_failed=summary.reuse_failed,
    )
    return clip(row, ROW)


def digest_line(summary: SessionSummary, line: tasks.Line) -> shapes.DigestLine:
    return shapes.DigestLine(
        session=summary.id,
        subagent=summary.subagent,
        title=summary.name[:100],
        project=line.project,
        outcome=line.outcome,
        check=line.check,
        diffstat=line.diffstat,
        cost=line.cost,
        time=line.time,
        last_sentence=line.sentence,
    )


def state_fields(summary: SessionSummary) -> dict[str, Any]:
    """All of a session's state but its requests, which `list_requests` adds."""
    ours = not is_elsewhere(summary)
    return _standing(summary) | {
        "cancelling": ours and summary.cancelling,
        "waiting": ours and summary.waiting,
        "approvals": [],
        "questions": [],
        "turn_id": summary.turn_id,
        "activity": summary.activity or None,
        "guard": summary.guard or None,
        "held": summary.held,
        "error": summary.error,
    }


def list_requests(
    shape: shapes.SessionState, status: results.Status, room: int, offset: int = 0
) -> bool:
    """Add the pending requests that fit, and say whether any are left."""
    pending = () if is_elsewhere(status.summary) else status.requests[offset:]
    shown = take((request(each, min(room, REQUEST)) for each in pending), room)
    shape.approvals = [each for each in shown if isinstance(each, shapes.Approval)]
    shape.questions = [each for each in shown if isinstance(each, shapes.Question)]
    return len(shown) < len(pending)


def usage(summary: SessionSummary) -> shapes.Usage | None:
    spent = summary.usage
    return shapes.Usage(spent.used, spent.size, spent.cost) if spent else None


def plan(detail: SessionDetail) -> list[shapes.PlanEntry]:
    return [
        clip(shapes.PlanEntry(content=e.content, priority=e.priority, status=e.status), ROW)
        for e in detail.plan
    ]


def commands(detail: SessionDetail) -> list[shapes.SlashCommand]:
    return [
        clip(shapes.SlashCommand(name=command.name, description=command.description), ROW)
        for command in detail.commands
    ]


def item(entry: Item, simplify: bool = False) -> shapes.Item:
    data = entry.data
    if simplify and entry.kind is Kind.TOOL:
        data = {key: value for key, value in data.items() if key in _SIMPLE_TOOL_KEYS}
    return shapes.Item(
        id=entry.id, kind=entry.kind, at=entry.at, turn_id=entry.turn_id, data=data, rev=entry.rev
    )
