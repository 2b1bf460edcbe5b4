"""Turn a host's own ids and keys into those that it has on this machine, and back.

Whatever a host sends passes through here, so it can name nothing but its own sessions.
"""

import re
from collections.abc import Callable, Container
from functools import cache
from typing import Any, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import fields, replace

from cockpit_core.engine import clock
from cockpit_core.model import commands, results
from cockpit_core.model.errors import Failure
from cockpit_core.model.feed import Changes, Settled
from cockpit_core.model.hosts import KEYS, Host, far_key, qualified
from cockpit_core.model.items import Item
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Approval, Question
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.tasks import Task
from cockpit_core.model.text import one_line

T = TypeVar("T")

ELSEWHERE = "@"  # begins the id that a host keeps of a session that is not its own

# In any result, a field with one of these names holds an id, a key, or something that has them.
_NAMING = ("session", "request", "key")
_IDS: dict[type, tuple[str, ...]] = {
    SessionSummary: ("id", "requests", "reviewing"),
    Approval: ("likeness",),
    Settled: ("id",),
    Changes: ("removed",),
    Task: ("queue", "race"),
    results.Digest: ("uncounted",),
    results.Together: ("decided",),
}
# In any command, these name sessions and requests.
NAMING_ARGUMENTS = ("session", "request", "to_session", "race", "others", "sessions")
_TIMES = ("at", "last_at", "active_at", "turn_started_at", "until")
_SAME_TIME = 5000  # milliseconds; a link's own delay may look like so much
_ID_IN_WORDS = re.compile(r"(?<![\w:/.-])(?:(?:ap|qu)_\d+|[a-z]+_[\w-]+)(?![\w/])")


class Names:
    def __init__(self, host: Host, ids: Container[str]) -> None:
        self._host = host.name
        self._first_key = host.first_key
        self._ids = ids
        self._behind = 0

    def inward(self, value: T) -> T:
        if isinstance(value, list | tuple):
            return type(value)(map(self.inward, value))
        if not isinstance(value, Struct) or not (plan := _plan(type(value))):
            return value
        changed = {name: how(self, old) for name, how in plan if (old := getattr(value, name))}
        if "host" in value.__struct_fields__:
            changed["host"] = self._host
        if isinstance(value, SessionSummary) and value.name == value.id:
            changed["name"] = changed.get("id", "")
        for name in ("session", "key"):  # a key of 0 must not pass for one of this machine
            if getattr(value, name, None) == 0:
                changed[name] = self._first_key
        return replace(value, **changed)  # type: ignore[type-var]

    def named(self, value: Any) -> Any:
        if isinstance(value, str):
            return qualified(self._host, one_line(value, 300))
        if isinstance(value, int):
            return self._first_key + value % KEYS
        if isinstance(value, list | tuple):
            return type(value)(map(self.named, value))
        return self.inward(value)

    def in_words(self, text: str) -> str:
        """A message may advise a command, which must not act on this machine's `ap_1` instead."""

        def on_host(found: re.Match[str]) -> str:
            name = qualified(self._host, found[0])
            return name if found[0][:3] in ("ap_", "qu_") or name in self._ids else found[0]

        return _ID_IN_WORDS.sub(on_host, text)

    def own(self, name: str) -> str:
        """What the host itself calls a session or a request."""
        if key := far_key(name):
            return f"#{key % KEYS}"
        return name.removeprefix(f"{self._host}:")

    def outward(self, command: T, resolved: Callable[[str], str]) -> T:
        """`resolved` gives a name that this machine knows a session by, as `HOST:NAME`."""

        return renamed(command, lambda name: self.own(resolved(name)))

    def said(self, text: str) -> str:
        return f"On {self._host}: {self.in_words(text)}"

    def set_clock(self, now: int) -> None:
        """Ages and the inbox's order go by this machine's clock."""
        behind = clock.now() - now
        self._behind = behind if now and abs(behind) > _SAME_TIME else 0

    def _time(self, at: int) -> int:
        return at + self._behind

    def _warnings(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(self.said, texts))

    def _request(self, request_id: str) -> str:
        """Faces print it as part of a command to paste."""
        return qualified(self._host, re.sub(r"[^a-z0-9_]", "_", request_id[:40]))

    def _link(self, session_id: object) -> object:
        if isinstance(session_id, str) and session_id.startswith(ELSEWHERE):
            return one_line(session_id[1:], 300)
        return self.named(session_id) if isinstance(session_id, str) else session_id

    def _in_data(self, data: Json) -> Json:
        requests = ("approval_id", "question_id")
        links = ("forwarded_from", *(["to"] if data.get("event") == "forward" else []))
        changed: Json = {name: self.named(str(data[name])) for name in requests if name in data}
        changed |= {name: self._link(data[name]) for name in links if name in data}
        if "severity" in data:  # a notice
            texts = (name for name in ("title", "description") if isinstance(data.get(name), str))
            changed |= {name: self.in_words(data[name]) for name in texts}
        return data | changed if changed else data

    def _in_left(self, left: dict[str, str]) -> dict[str, str]:
        return {self.named(request): self.in_words(why) for request, why in left.items()}


def renamed(command: T, rename: Callable[[str], str]) -> T:
    """The command, with each name of a session, a request or a subagent changed."""
    if not isinstance(command, Struct):
        return command
    item = ("id",) if isinstance(command, commands.GetItem) else ()  # it may be a request's
    changed: Json = {}
    for argument in (*NAMING_ARGUMENTS, *item, "subagent", "review"):
        given = getattr(command, argument, None)
        if isinstance(given, str):
            changed[argument] = rename(given)
        elif isinstance(given, tuple) and given and isinstance(given[0], str):
            changed[argument] = tuple(map(rename, given))
    for inner in ("terms", "opening"):
        if given := getattr(command, inner, None):
            changed[inner] = renamed(given, rename)
    return replace(command, **changed) if changed else command


_SPECIAL: dict[tuple[type, str], Callable[[Names, Any], Any]] = {
    (SessionSummary, "forwarded_from"): Names._link,
    (Approval, "id"): Names._request,
    (Question, "id"): Names._request,
    (Item, "data"): Names._in_data,
    (Failure, "message"): Names.in_words,
    (results.Together, "left"): Names._in_left,
    (results.Notification, "key"): lambda _, key: key,  # it names an event, and no session
}


@cache
def _plan(kind: type[Struct]) -> list[tuple[str, Callable[[Names, Any], Any]]]:
    """The fields of a type that can hold a name, and what to do with each."""
    plan = []
    for each in fields(kind):
        special = (_SPECIAL.get((base, each.name)) for base in kind.__mro__)
        is_id = any(each.name in _IDS.get(base, ()) for base in kind.__mro__)
        if how := next(filter(None, special), None):
            plan.append((each.name, how))
        elif is_id or each.name in (*_NAMING, "host"):
            plan.append((each.name, Names.named))
        elif each.name in _TIMES:
            plan.append((each.name, Names._time))
        elif each.name == "warnings":
            plan.append((each.name, Names._warnings))
        elif _holds_structs(each.type):
            plan.append((each.name, Names.inward))
    return plan


def _holds_structs(annotation: Any) -> bool:
    if inner := get_args(annotation):
        return any(map(_holds_structs, inner))
    return isinstance(annotation, type) and issubclass(annotation, Struct)
