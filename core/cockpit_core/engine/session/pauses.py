"""The prompts with which a session goes on after a usage limit or the engine's end."""

from msgspec.structs import replace

from cockpit_core.agents.port import UsageLimit
from cockpit_core.model import bodies
from cockpit_core.model.items import Item
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.tasks import MOST_STARTS, Due, Waiting

_MOST_LIMITS = 24  # that one prompt waits out
_MOST_THROTTLES = 5
_UNKNOWN_WAIT = 3_600_000  # milliseconds, like the next two
_THROTTLE_WAIT = 60_000
_LEAST_WAIT = 2_000  # and twice as long each time that the limit turns out not to have ended


def after_limit(record: SessionRecord, sent: str, limit: UsageLimit, now: int) -> Due | None:
    """None once it has been tried often enough. `sent` is the prompt that met the limit."""
    tries = len(record.limited)
    if tries >= (_MOST_THROTTLES if limit.brief else _MOST_LIMITS):
        return None
    guess = _THROTTLE_WAIT * 2**tries if limit.brief else _UNKNOWN_WAIT
    until = max(limit.ends_at or now + guess, now + min(_LEAST_WAIT * 2**tries, _UNKNOWN_WAIT))
    text = _go_on(record, sent, "a usage limit stopped your last turn, and has now ended")
    return Due(text=text, by="usage limit", waiting=Waiting(why="usage_limit", until=until))


def after_restart(record: SessionRecord, sent: str) -> Due:
    return Due(text=_go_on(record, sent, "a restart cut your last turn short"), by="restart")


def after_missed_start(due: Due, start_timeout: float, now: int) -> Due | None:
    """None once it has been tried often enough. The pause doubles, for the machine to calm down."""
    if due.missed_starts + 1 >= MOST_STARTS:
        return None
    until = now + round(start_timeout * 1000) * 2**due.missed_starts
    waiting = replace(due.waiting, until=until)
    return replace(due, waiting=waiting, missed_starts=due.missed_starts + 1)


def with_images(due: Due, sent: Item | None) -> Due:
    """A prompt that is sent again takes its images along."""
    if sent and isinstance(body := sent.body, bodies.Prompt) and due.text.endswith(body.text):
        return replace(due, images=body.images)
    return due


def _go_on(record: SessionRecord, sent: str, why: str) -> str:
    """An agent that has shown no sign of taking a prompt may have kept no session."""
    if sent and not record.prompted:
        return sent
    text = f"Go on with your last instruction: {why}. Check what is done, and do not redo it."
    if record.answered or not sent:
        return text
    return sent if sent.startswith(text[:32]) else f"{text} It was:\n\n{sent}"
