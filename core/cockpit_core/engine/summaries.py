"""What a client is shown of a session in a list."""

import asyncio
from collections.abc import Callable, Iterable

from cockpit_core.engine import clock
from cockpit_core.engine.peers import Callers, Peer
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.waits import Waits
from cockpit_core.model.requests import Approval, Request
from cockpit_core.model.sessions import Role, SessionSummary, State
from cockpit_core.model.text import one_line
from cockpit_core.views.tasks import waiting_words

_AT_ONCE = 200


class Summaries:
    def __init__(self, registry: Registry, callers: Callers, waits: Waits) -> None:
        self._registry = registry
        self._callers = callers
        self._waits = waits
        self._sources: list[Callable[[], Iterable[Request]]] = []

    def add_requests(self, source: Callable[[], Iterable[Request]]) -> None:
        """For a subscriber that puts requests of its own in the inbox."""
        self._sources.append(source)

    def of(self, session: Session, peer: Peer) -> SessionSummary:
        record, turn, owner = session.record, session.turn, session.ownership.owner
        pid = self._registry.other_server_on(session)
        acts_on_all = peer.role in (Role.OPERATOR, Role.SCRIPT)
        is_own = peer.role is Role.CALLER and owner == peer.as_owner
        verdicts = session.rounds.standing
        return SessionSummary(
            key=record.key,
            id=record.id,
            subagent=record.subagent,
            adapter=record.adapter,
            cwd=record.cwd,
            folders=record.folders,
            state=session.state,
            name=session.name,
            title=record.title or record.agent_title,
            role=record.role,
            created_at=record.created_at,
            last_at=record.last_at,
            active_at=record.active_at,
            last_prompt=record.last_prompt,
            owner=f"another server (pid {pid})" if pid else self._callers.name_of(owner),
            mine=session.is_open and (acts_on_all or is_own),
            held=session.ownership.held,
            approver="operator" if session.settings.operator_approves else "either",
            guard=record.guard,
            cancelling=turn is not None and turn.cancelled_at is not None,
            waiting=self._waits.is_awaited(session),
            unread=record.unread,
            activity=activity(session),
            turn_id=session.turns.current_id,
            turn_started_at=record.open_turn.started_at if record.open_turn else None,
            last_turn=record.last_turn,
            error=record.error,
            closed_reason=record.closed_reason,
            requests=tuple(session.requests.shown),
            queued=tuple(text[:1000] for text in record.queued),
            shell=session.shell,
            unsent=tuple(record.unsent),
            usage=record.usage,
            tokens=record.tokens,
            cost=record.cost,
            worktree=record.worktree,
            repository=record.worktree.repository if record.worktree else record.repository,
            branch=record.branch or (record.worktree.branch if record.worktree else ""),
            work=record.work,
            pull_request=record.pull_request,
            conflicts=session.overlaps,
            busy=session.is_busy,
            check=verdicts.check,
            reviews=verdicts.reviews,
            progress=session.rounds.progress,
            worked_ms=record.worked_ms,
            port=record.port,
            cleared=record.cleared,
            task=record.task,
            due=record.due.waiting if record.due else None,
            reviewing=record.reviewing,
            max_cost=record.terms.max_cost,
            max_tokens=record.terms.max_tokens,
            forwarded_from=record.forwarded_from,
            config=record.config,
            reuse_failed=record.reuse_failed,
        )

    async def of_all(self, sessions: Iterable[Session], peer: Peer) -> list[SessionSummary]:
        """With pauses, so that a long history holds up no agent."""
        rows = []
        for session in sessions:
            rows.append(self.of(session, peer))
            if len(rows) % _AT_ONCE == 0:
                await asyncio.sleep(0)
        return rows

    def requests(self) -> list[Request]:
        """All that wait, the oldest first."""
        sessions = self._registry.open.values()
        found = [p.request for session in sessions for p in session.requests.shown.values()]
        found += [request for source in self._sources for request in source()]
        return sorted(found, key=lambda request: request.at)

    def doing(self, peer: Peer, session_id: str | None) -> str:
        """A line on what that session, or each of the peer's, is doing."""
        lines = [
            f"{session.record.subagent}: {line}"
            for session in self._registry.active.values()
            if (session.id == session_id if session_id else session.ownership.owner == peer.id)
            and (line := activity(session))
        ]
        return "; ".join(lines)[:200] or "working"


def activity(session: Session) -> str:
    """What the session is doing, in a few words."""
    record = session.record
    if session.state is State.OPENING:
        return "setting up" if record.set_up == "running" else "starting"
    if record.checking == "check" and (check := record.verdicts.check):
        return f"checking: {one_line(check.command, 80)}"
    if record.checking:
        return f"in review by {', '.join(each.subagent for each in record.verdicts.reviews)}"
    if session.turn is None:
        return waiting_words(record.due.waiting, clock.now()) if record.due else ""
    if session.turn.cancelled_at is not None:
        return "cancelling"
    shown = session.requests.shown
    for pending in shown.values():
        if isinstance(request := pending.request, Approval):
            who = "the operator to approve" if request.operator_only else "approval"
            return f"waiting for {who}: {one_line(request.call.label, 80)}"
    return "waiting for an answer" if shown else session.turns.activity or "working"
