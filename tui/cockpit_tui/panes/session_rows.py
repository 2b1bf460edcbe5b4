"""How one session reads in a line or two: its sign, its name and how it is getting on."""

from rich.style import Style
from rich.text import Text

from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_tui.mirror import is_done, short_name
from cockpit_tui.panes.canvas import spread
from cockpit_tui.render import glyphs
from cockpit_tui.render.look import Look

SILENCE = 120_000  # milliseconds without a sign of life before a row says so
MINUTE = 60_000
_FULL = 0.7

LEGEND = (
    (glyphs.ASKING, "waits for an approval"),
    (glyphs.QUESTION, "waits for an answer"),
    (glyphs.RUNNING, "working"),
    (glyphs.STARTING, "starting"),
    (glyphs.DONE, "finished"),
    (glyphs.FAILED, "failed"),
    (glyphs.CANCELLED, "cancelled or interrupted"),
    (glyphs.PENDING, "not prompted yet"),
    (glyphs.CLOSED, "closed"),
    (glyphs.UNREAD, "not looked at since it finished"),
    (glyphs.HELD, "held: it outlives its caller"),
    (glyphs.CONFLICT, "another session has edited the same file"),
    ("5m+", "at rest for five minutes or more"),
)


def standing(session: SessionSummary, look: Look) -> tuple[str, Style, str]:
    """Its sign, that sign's style, and the same in words."""
    outcome = session.last_turn.outcome if session.last_turn else None
    match session.state:
        case State.ASKING:
            return glyphs.ASKING, look.warning + Style(bold=True), "needs you"
        case State.QUESTIONING:
            return glyphs.QUESTION, look.warning + Style(bold=True), "asks you"
        case State.OPENING:
            return glyphs.STARTING, look.primary, "starting"
        case State.RUNNING:
            doing = "cancelling" if session.cancelling else one_line(session.activity, 80)
            return glyphs.RUNNING, look.primary, doing or "working"
    if session.failed:
        return glyphs.FAILED, look.error, "failed" if session.error else "cut short"
    if outcome in ("cancelled", "interrupted") and (session.state is State.IDLE or session.unread):
        return glyphs.CANCELLED, look.muted, outcome
    if session.state is State.CLOSED and not (session.unread and outcome == "done"):
        return glyphs.CLOSED, look.muted, "closed"
    if outcome is None:
        return glyphs.PENDING, look.muted, "ready"
    return glyphs.DONE, look.success, "done" if session.unread else "idle"


def context_use(session: SessionSummary) -> str:
    usage = session.usage
    return f"{round(100 * usage.used / usage.size)}%" if usage and usage.size > 0 else ""


def session_lines(
    session: SessionSummary, look: Look, width: int, *, now: int, since: int | None, roomy: bool
) -> list[Text]:
    """`since` is when its oldest request came."""
    sign, style, words = standing(session, look)
    quiet = now - session.active_at
    silent = session.state is State.RUNNING and quiet >= SILENCE
    unread = is_done(session)
    name_style = look.strong if unread or session.requests else look.text
    if session.state is State.CLOSED and not unread:
        name_style = look.muted
    name = Text.assemble((sign, style), " ", (short_name(session), name_style))
    marks = Text.assemble(
        (glyphs.CONFLICT if session.conflicts else "", look.error),
        (
            glyphs.HELD if session.held and session.owner not in ("", "operator") else "",
            look.secondary,
        ),
        (glyphs.UNREAD * unread, look.success),
    )
    when, context = _when(session, now, since), context_use(session)
    alone, both = Text(when, look.muted), Text(f"{context:>3} {when:>4}", look.muted)  # in columns
    if not roomy:
        fits = width >= 30 or name.cell_len + marks.cell_len + both.cell_len + 2 <= width
        right = both if context and (fits or _is_filling_up(session)) else alone
        if silent:
            right = Text(f"silent {figures.age(quiet)}", look.warning)
        return [spread(name, Text(" ").join(part for part in (marks, right) if part), width)]
    doing = Text(f"  {words}", look.muted)
    right = both if context and min(doing.cell_len, 14) + both.cell_len < width else alone
    if silent:
        doing, right = Text(f"  silent for {figures.age(quiet)}", look.warning), Text()
    return [spread(name, marks, width), spread(doing, right, width)]


def _is_filling_up(session: SessionSummary) -> bool:
    """Then its context use matters more than the end of its name."""
    return session.usage is not None and session.usage.used >= _FULL * session.usage.size


def _when(session: SessionSummary, now: int, since: int | None) -> str:
    if started := since or session.turn_started_at:
        return figures.age(now - started)
    # Nothing is redrawn while all is quiet, so this is a least age, which stays true.
    resting = now - session.active_at
    return f"{figures.age(resting) if resting >= MINUTE else '0m'}+"
