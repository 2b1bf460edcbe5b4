"""What a client is shown of a session."""

from copy import copy

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.progress import count_cost
from cockpit_core.engine.session import Session
from cockpit_core.model.requests import Approval
from cockpit_core.model.sessions import Money, Role, SessionSummary, State
from cockpit_core.model.text import one_line


def summarise(
    session: Session, peer: Peer, owner: str, conflicts: tuple[str, ...]
) -> SessionSummary:
    record, turn = session.record, session.turn
    acts_on_all = peer.role in (Role.OPERATOR, Role.SCRIPT)
    return SessionSummary(
        key=record.key,
        id=record.id,
        subagent=record.subagent,
        adapter=record.adapter,
        cwd=record.cwd,
        state=session.state,
        name=session.name,
        title=record.title or record.agent_title,
        role=record.role,
        created_at=record.created_at,
        last_at=record.last_at,
        active_at=record.active_at,
        last_prompt=record.last_prompt,
        owner=owner,
        mine=session.is_open and (acts_on_all or session.owner is peer),
        held=session.held,
        approver="operator" if session.operator_approves else "either",
        guard=record.guard,
        cancelling=turn is not None and turn.cancelled_at is not None,
        waiting=bool(session.waiters or session.awaited),
        unread=record.unread,
        activity=activity(session),
        turn_id=session.turn_id,
        turn_started_at=record.open_turn.started_at if record.open_turn else None,
        last_turn=record.last_turn,
        error=record.error,
        closed_reason=record.closed_reason,
        requests=tuple(session.pending),
        queued=tuple(text[:1000] for text in record.queued),
        usage=record.usage,
        tokens=record.tokens,
        cost=_cost_so_far(session),
        worktree=record.worktree,
        conflicts=conflicts,
        forwarded_from=record.forwarded_from,
        config=record.config,
        reuse_failed=record.reuse_failed,
    )


def _cost_so_far(session: Session) -> Money | None:
    """With what the agent has reported since the last turn's end, when the record counts it."""
    record = copy(session.record)
    count_cost(record)
    return record.cost


def activity(session: Session) -> str:
    """What the session is doing, in a few words."""
    if session.state is State.OPENING:
        return "starting"
    if session.turn is None:
        return ""
    if session.turn.cancelled_at is not None:
        return "cancelling"
    for pending in session.pending.values():
        if isinstance(request := pending.request, Approval):
            who = "the operator to approve" if request.operator_only else "approval"
            return f"waiting for {who}: {one_line(request.call.label, 80)}"
    return "waiting for an answer" if session.pending else session.activity or "working"
