"""What calls for the operator, and what a push or the notify command is told of it."""

from collections import Counter
from collections.abc import Sequence

from cockpit_core.model.loose import Json
from cockpit_core.model.notices import Event, Notice
from cockpit_core.model.requests import Approval, Request
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views import addresses, checks
from cockpit_core.views.figures import plural

_SAID = {
    "approval": "needs an approval",
    "question": "has a question",
    "failed": "failed",
    "done": "is done",
    "test": "can reach you: this is a test",
}
_COUNTED = {"approval": "approval", "question": "question", "failed": "failure", "done": "result"}
_MOST_LINES = 5
_MOST_EVENTS = 10
_LARGEST = 3800  # bytes; ntfy takes a body of more than 4,096 for an attachment


def of_request(request: Request) -> tuple[Event, str]:
    if isinstance(request, Approval):
        return "approval", request.call.label
    return "question", request.message


def of_ending(session: SessionSummary) -> tuple[Event, str] | None:
    """For a session whose work has ended. A caller's success is for that caller to report."""
    turn = session.last_turn
    cut_off = turn is not None and turn.outcome in ("closed", "interrupted")
    if (cut_off and session.closed_reason in ("closed", "shutdown")) or (
        turn and turn.outcome == "cancelled"
    ):
        return None  # whoever stopped it knows of that
    if turn and turn.error:
        return "failed", turn.error.message
    if session.failed:
        return "failed", checks.word(session.verdicts) or "cut short"
    if turn and turn.outcome == "done" and session.owner == "operator":
        return "done", "finished"
    return None


def variables(notice: Notice, page: str) -> dict[str, str]:
    return {
        "COCKPIT_EVENT": notice.event,
        "COCKPIT_REQUEST": notice.request,
        "COCKPIT_SESSION": one_line(notice.session_id),
        "COCKPIT_SUBAGENT": one_line(notice.subagent),
        "COCKPIT_PROJECT": one_line(notice.project),
        "COCKPIT_URL": link([notice], page),
        "COCKPIT_TITLE": notice.title,
        "COCKPIT_TEXT": notice.text,
    }


def link(notices: Sequence[Notice], page: str) -> str:
    first = notices[0]
    if not page:
        return ""
    if len(notices) > 1 or first.event == "test":
        return page + addresses.INBOX
    if first.request:
        return page + addresses.request_path(first.session, first.request)
    return page + addresses.session_path(first.session)


def push(notices: Sequence[Notice], page: str, *, details: bool) -> Json:
    """One push for all of them. `text` is what Slack and its like read, and `content` Discord."""
    counts = Counter[str](notice.event for notice in notices)
    kinds = [plural(counts[event], noun) for event, noun in _COUNTED.items() if event in counts]
    title = f"Cockpit: {', '.join(kinds) or 'test'}"
    waiting_first = sorted(notices, key=lambda notice: not notice.request)
    lines = Counter(_line(notice, details) for notice in waiting_first)
    url = link(notices, page)
    for most in range(_MOST_LINES, 0, -1):
        shown = list(lines.items())[:most]
        said = [f"{line} ({count} times)" if count > 1 else line for line, count in shown]
        if rest := len(notices) - sum(count for _, count in shown):
            said.append(f"and {rest:,} more")
        message = "\n".join(said)
        chat = _inert(message) + (f"\n{url}" if url else "")
        events = [_event(notice) for notice in waiting_first[: most * _MOST_EVENTS // _MOST_LINES]]
        body = {"title": title, "message": message, "url": url, "text": chat, "content": chat}
        data: Json = body | {"count": len(notices), "events": events}
        if len(str(data).encode(errors="replace")) <= _LARGEST:
            break
    return data


def _line(notice: Notice, details: bool) -> str:
    place = f" in {one_line(notice.project, 40)}" if notice.project else ""
    line = f"{one_line(notice.subagent, 40)}{place} {_SAID[notice.event]}"
    if details and notice.event != "test":
        return f"{line}: {one_line(notice.title, 40)}: {one_line(notice.text, 120)}"
    return line


def _event(notice: Notice) -> Json:
    return {
        "event": notice.event,
        "subagent": one_line(notice.subagent, 40),
        "project": one_line(notice.project, 40),
        "request": notice.request or None,
    }


def _inert(text: str) -> str:
    """A chat would take `<!channel>`, `@everyone` and `[a](b)` for a mention or a link."""
    return text.translate({ord("<"): "‹", ord(">"): "›", ord("@"): "＠", ord("["): "［"})
