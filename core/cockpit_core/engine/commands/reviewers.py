"""Have subagents judge a session's files, each in a read-only session of its own."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from cockpit_core.engine.commands import opening, prompts, teamwork
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Prompt
from cockpit_core.model import commands
from cockpit_core.model.checks import Review, Verdicts
from cockpit_core.model.errors import AgentTimeoutError, CockpitError
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import Role, is_cut_short
from cockpit_core.model.tasks import MOST_STARTS
from cockpit_core.model.text import one_line
from cockpit_core.views import checks, rounds

_FINDINGS_CHARACTERS = 20_000
_NO_VERDICT = f"its last line is neither {rounds.PASS} nor {rounds.FAIL}"


async def ask_all(parts: Parts, client: Peer, session: Session, names: Sequence[str]) -> None:
    """Side by side. Each verdict is recorded as it comes."""
    try:
        diff = teamwork.diff_text(await parts.changes.diff(session, client.env, None))
    except CockpitError as error:
        diff = f"There is no diff, so read the files. {error.message}"
    asked = await parts.history.prompts(session)
    text = rounds.for_reviewer(asked, diff or "Nothing.", session.rounds.standing.check)
    engine = Peer(Role.SCRIPT, "review", client.env, client.cwd)

    async def ask(name: str) -> None:
        review = await _ask(parts, engine, session, name, text)
        with parts.runners.change(session):
            session.rounds.reviewed(review)
            said = f"{name}: {review.problem or review.status}"
            severity = "info" if review.status == "passed" else "warning"
            details = review.findings or checks.lines(Verdicts(reviews=(review,)))[0].text
            session.notice(severity, f"Review by {said}", details=details)

    await asyncio.gather(*map(ask, names))


def at_work(parts: Parts, subject: Session) -> list[Session]:
    """Its reviewers whose verdicts are not in yet. One that a person has revived is not one."""

    def is_asked(reviewer: Session) -> bool:
        record, turn = reviewer.record, reviewer.turn or reviewer.turns.last
        is_ours = turn.origin in ("rule", "agent") if turn else not record.turn_count
        return bool(record.held or (reviewer.is_open and is_ours))

    found = parts.registry.active.values()
    return [each for each in found if each.record.reviewing == subject.id and is_asked(each)]


async def _ask(
    parts: Parts, engine: Peer, subject: Session, name: str, text: str, tries: int = MOST_STARTS
) -> Review:
    review = Review(status="failed", subagent=name, tree=subject.record.tree)
    reviewer = next((s for s in at_work(parts, subject) if s.record.subagent == name), None)
    try:
        if reviewer is None:
            subagent = parts.subagents.resolve(engine.env, name)
            title = one_line(f"review: {subject.name}", 60)
            wanted = commands.Open(name, subject.record.cwd, title=title, worktree=False)
            reviewer = opening.create(parts, engine, subagent, wanted, reviewing=subject.id)
        with parts.waits.parked(engine, reviewer):
            if not reviewer.record.turn_count:
                await prompts.send(parts, engine, reviewer, Prompt(text, "rule", "review"))
            await _until_said(parts, reviewer)
            review = replace(review, session=reviewer.id)
            found = _verdict(review, await parts.history.result(reviewer))
            if found.problem == _NO_VERDICT and reviewer.record.turn_count == 1:
                await prompts.send(parts, engine, reviewer, Prompt(rounds.AGAIN, "rule", "review"))
                await _until_said(parts, reviewer)
                again = _verdict(review, await parts.history.result(reviewer))
                return found if again.problem else again
        return found
    except CockpitError as error:
        if tries == 1 or not isinstance(error, AgentTimeoutError):
            return replace(review, session=reviewer.id if reviewer else "", problem=error.message)
    finally:
        if reviewer:
            parts.runners.of(reviewer).close("closed")
    return await _ask(parts, engine, subject, name, text, tries - 1)


async def _until_said(parts: Parts, reviewer: Session) -> None:
    """Text that comes just after the turn's end may take a verdict back."""
    while reviewer.is_busy or (reviewer.is_open and reviewer.turns.late_text_window()):
        await parts.waits.until(lambda: not reviewer.is_busy)
        await asyncio.sleep(reviewer.turns.late_text_window())


def _verdict(review: Review, result: TurnResult) -> Review:
    reply = (result.output or "").strip()
    if result.error:
        return replace(review, problem=result.error.message)
    if result.outcome != "done" or is_cut_short(result.stop_reason) or result.next_offset:
        return replace(review, problem="its reply was cut short")
    if passed := rounds.passes(reply):
        return replace(review, status="passed")
    problem = "" if passed is False else _NO_VERDICT
    return replace(review, findings=reply[:_FINDINGS_CHARACTERS], problem=problem)
