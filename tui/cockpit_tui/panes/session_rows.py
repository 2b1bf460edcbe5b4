"""How one session reads in the list: its sign, its name, its place and how it is getting on."""

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.text import Text

from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_core.views.names import short_name
from cockpit_core.views.rows import Row, row_of, standing_of
from cockpit_tui.mirror import is_done
from cockpit_tui.panes.canvas import flowed, spread
from cockpit_tui.render import glyphs
from cockpit_tui.render.look import Look

SILENCE = 120_000  # milliseconds without a sign of life before a row says so
_FULL = 0.7
_NEW = Text("new")  # finished, and not yet looked at

LEGEND = (
    (glyphs.ASKING, "needs approval"),
    (glyphs.QUESTION, "needs an answer"),
    (glyphs.RUNNING, "working"),
    (glyphs.STARTING, "starting"),
    (glyphs.DONE, "done"),
    (glyphs.FAILED, "failed"),
    (glyphs.CANCELLED, "cancelled or interrupted"),
    (glyphs.PENDING, "ready for its first prompt, queued or parked"),
    (glyphs.CLOSED, "closed"),
    (glyphs.UNDER, "reviews the session above it"),
)


def standing(session: SessionSummary, look: Look) -> tuple[str, Style, str]:
    """Its sign, that sign's style, and the same in words."""
    sign, tone, words = standing_of(session)
    style = look.tones[tone]
    asks = session.state in (State.ASKING, State.QUESTIONING)
    return sign, style + Style(bold=True) if asks else style, words


def context_use(session: SessionSummary) -> str:
    usage = session.usage
    percent = round(100 * usage.used / usage.size) if usage and usage.size > 0 else 0
    return f"{percent}% context" if percent else ""


def session_lines(
    session: SessionSummary,
    look: Look,
    width: int,
    *,
    now: int,
    since: int | None,
    roomy: bool,
    by: str = "subagent",
    reviews: bool = False,
) -> list[Text]:
    """`since` is when its oldest request came, and `by` what the heading above it names."""
    sign, style, words = standing(session, look)
    unread = is_done(session)
    name_style = look.strong if unread or session.requests else look.text
    if session.state is State.CLOSED and not (unread or session.unmerged or session.busy):
        name_style = look.muted
    lead = f"{glyphs.UNDER} " if reviews else ""
    name = Text.assemble((lead, look.muted), (sign, style), " ", (short_name(session), name_style))
    indent = " " * (len(lead) + 2)
    room = width - len(indent)
    marks, when = painted_marks(session, look), Text(_when(session, now, since), look.muted)
    if session.state is State.RUNNING and (quiet := now - session.active_at) >= SILENCE:
        marks.insert(0, Text(f"silent for {figures.age(quiet)}", look.warning))
    if session.due and session.due.why == "usage_limit" and not roomy:
        marks.insert(0, Text(words.removeprefix("usage "), look.warning))
    if filling_up := _is_filling_up(session):
        marks.append(Text(context_use(session), look.warning))
    places = _places(session, by, reviews)
    if roomy:
        first, doing = spread(name, when, width), Text(words, look.muted)
        context = Text("" if filling_up else context_use(session), look.muted)
        needed = doing.cell_len if session.requests else min(doing.cell_len, 12)
        if needed + context.cell_len >= room:
            context = Text()
        below = [Text(_fitting(places, room), look.muted), spread(doing, context, room)]
        below += flowed(marks, room, gap=1)
    else:
        place = _fitting(places, max(width - name.cell_len - 1, min(12, width // 3)))
        first, when = spread(name, Text(place, look.muted), width), _NEW if unread else when
        below = flowed(marks, room, gap=1)
        if below and below[-1].cell_len + when.cell_len < room:
            below[-1] = spread(below[-1], Text(when.plain, look.muted), room)
        elif not below and name.cell_len + cell_len(place) + when.cell_len + 3 <= width:
            first = spread(name, Text(f"{place}  {when.plain}", look.muted), width)
    return [first, *(spread(Text(indent).append(line), Text(), width) for line in below)]


def painted_marks(session: SessionSummary, look: Look) -> list[Text]:
    return [Text(mark.text, look.tones[mark.tone]) for mark in row_of(session).marks]


def _places(session: SessionSummary, by: str, reviews: bool) -> list[str]:
    """Ways to say what the heading and the row above do not, from the fullest to the shortest."""
    row, subagent = row_of(session), one_line(session.subagent, 24)
    if reviews:
        return [session.on_host(subagent)]
    own = row.branch.removeprefix("cockpit/")
    if by == "project":
        return [f"{subagent} · {each}" for each in (row.branch, own) if each] + [own or subagent]
    named = [] if by == "subagent" else [f"{subagent} · {row.place}"]
    return [*named, row.place, Row(row.project, own, ()).place]


def _fitting(ways: list[str], width: int) -> str:
    if found := next((way for way in ways if cell_len(way) <= width), ""):
        return found
    project, _, branch = ways[-1].rpartition(":")
    if (
        project and branch and width - 5 < cell_len(project) <= width
    ):  # a stub of the branch says nothing
        return project
    return set_cell_size(ways[-1], max(width - 1, 0)) + glyphs.ELLIPSIS


def _is_filling_up(session: SessionSummary) -> bool:
    usage = session.usage
    return usage is not None and usage.used >= _FULL * usage.size > 0


def _when(session: SessionSummary, now: int, since: int | None) -> str:
    if started := since or session.turn_started_at:
        return figures.age(now - started)
    # Nothing is redrawn while all is quiet, so an age would soon be wrong. A time stays true.
    today = figures.clock(now, "%F") == figures.clock(session.active_at, "%F")
    return figures.clock(session.active_at, "%H:%M" if today else "%b %d")
