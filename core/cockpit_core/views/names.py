"""What a session is called for a person, also in a message that the engine wrote with its id."""

import re
from collections.abc import Callable

from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line

# The first two alternatives are passed over: a command to paste, and what someone typed.
# An id stays, too, as part of a path, or where its name follows in brackets.
_ID = re.compile(
    r"`[^`]*`|(?<!\w)'[^'\n]*'"
    r"|(?<![\w:/.-])(?!ap_|qu_)((?:[a-z0-9.-]+:)?[a-z]+_[\w-]++)(?!/|\.\w| \()"
)


def short_name(session: SessionSummary, limit: int = 80) -> str:
    return one_line(session.name, limit) if session.name not in ("", session.id) else "new session"


def full_name(session: SessionSummary, limit: int = 32) -> str:
    return f"{session.on_host(one_line(session.subagent, 24))} / {short_name(session, limit)}"


def name_or_id(session: SessionSummary) -> str:
    return session.id if session.name in ("", session.id) else full_name(session, 60)


def about(session: SessionSummary, message: str) -> str:
    """A message of this session's own, such as the error of its turn."""
    return with_names(message, {session.id: name_or_id(session)}.get)


def ids_in(message: str) -> list[str]:
    """The words that may be sessions' ids."""
    return list(dict.fromkeys(filter(None, _ID.findall(message))))


def with_names(message: str, name_of: Callable[[str], str | None]) -> str:
    """A word stays as it is if `name_of` gives nothing for it, or gives it back."""

    def named(found: re.Match[str]) -> str:
        name = found[1] and name_of(found[1])
        return f'"{name}"' if name and name != found[1] else found[0]

    return _ID.sub(named, message)
