"""How a task stands, in the words of its row and of the digest."""

import re
from typing import NamedTuple

from cockpit_core.model.results import DigestEntry
from cockpit_core.model.sessions import SessionSummary, State, Work
from cockpit_core.model.tasks import Waiting
from cockpit_core.model.text import one_line
from cockpit_core.views import checks, figures
from cockpit_core.views.items import Tone
from cockpit_core.views.rows import diffstat, failure_word, row_of, state_word

SECTIONS = ("Needs you", "Ready to land", "Working", "Waiting", "Done")


class Line(NamedTuple):
    """One task in the digest, or in the comparison of a race."""

    section: str
    project: str
    outcome: str
    tone: Tone
    check: str
    diffstat: str
    cost: str
    time: str
    sentence: str


def waiting_words(waiting: Waiting, now: int) -> str:
    if waiting.obstacle:
        return f"waiting: {waiting.obstacle}"
    if waiting.why == "usage_limit":
        far = waiting.until - now > 20 * 3_600_000
        return (
            f"usage limit until {figures.clock(waiting.until, '%b %d %H:%M' if far else '%H:%M')}"
        )
    return "queued" if waiting.why == "queue" else "about to go on"


def last_sentence(reply: str) -> str:
    lines = [line for line in reply[-2000:].splitlines() if re.search(r"\w", line)]
    return one_line(re.split(r"(?<=[.!?])\s+(?=[A-Z])", lines[-1])[-1], 200) if lines else ""


def line_of(entry: DigestEntry) -> Line:
    session = entry.session
    section, outcome, tone = _standing(session)
    size, error = diffstat(session), session.error
    sentence = entry.last_sentence
    if session.stale:
        sentence = f"{session.host} is out of date, so this may have changed."
    elif session.busy:
        sentence = "" if session.activity == outcome else session.activity
    elif error:
        sentence = one_line(error.message, 200)
    tokens = f"{figures.count(session.tokens)} tokens" if session.tokens else ""
    return Line(
        section=section,
        project=row_of(session).project,
        outcome=outcome,
        tone=tone,
        check=checks.word(session.verdicts) if session.last_turn and not session.due else "",
        diffstat=size.text if size else "",
        cost=figures.money(session.cost) if session.cost and session.cost.amount else tokens,
        time=figures.duration(session.worked_ms) if session.worked_ms else "",
        sentence=sentence,
    )


def urgency(entry: DigestEntry) -> tuple[int, bool, float]:
    session = entry.session
    place = session.due.place if session.due else session.key
    return SECTIONS.index(_standing(session)[0]), not session.requests, place


def _standing(session: SessionSummary) -> tuple[str, str, Tone]:
    needs_you, ready, working, waiting, done = SECTIONS
    pull, last = session.pull_request, session.last_turn
    if session.requests:
        in_turn = session.state in (State.ASKING, State.QUESTIONING)
        return needs_you, state_word(session) if in_turn else "needs you", "warning"
    if session.due and session.state is State.CLOSED:
        if session.due.obstacle:
            return needs_you, "held back", "warning"
        return waiting, "queued" if session.due.why == "queue" else "parked", "dim"
    if session.busy or session.state is State.OPENING:
        return working, "working", "accent"
    if session.work and session.work.state == "merged" and not session.error:
        return done, "merged", "good"
    if session.failed:
        return needs_you, failure_word(session), "error"
    if last and last.outcome != "done":
        return needs_you if session.unmerged else done, last.outcome, "warning"
    if pull and pull.state == "open":
        return (
            needs_you if pull.failing or pull.new_comments else done,
            f"PR #{pull.number}",
            "accent",
        )
    if session.unmerged and session.work and session.work.conflicts:
        return needs_you, "conflicts", "warning"
    if session.unmerged:
        return ready if session.verdicts.status == "passed" else needs_you, "done", "good"
    if session.worktree and session.work == Work() and not pull:
        return done, "no changes", "warning"  # it may have given up, though its check passes
    return done, "done", "good"
