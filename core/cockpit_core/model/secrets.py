"""Keep a form's secret answers out of everything but the agent's own input."""

import json
from collections.abc import Iterable
from typing import Any

from cockpit_core.model.forms import fields_of, written
from cockpit_core.model.loose import Json, as_list

HIDDEN = "(secret)"
_SHORTEST = 4  # a shorter secret would be found inside any text


def without_secrets(schema: Json, content: Json) -> Json:
    """A form's answer as it may be stored and shown."""
    secret = {field.name for field in fields_of(schema) if field.secret}
    return {name: HIDDEN if name in secret else value for name, value in content.items()}


def secrets_in(schema: Json, content: Json) -> list[str]:
    given = [content.get(field.name) for field in fields_of(schema) if field.secret]
    values = (each for value in given for each in as_list(value) or [value])
    return [written(each) for each in values if each not in (None, "", [], HIDDEN)]


class Secrets:
    """Finds known secrets where an agent repeats them, also inside JSON that is quoted in JSON."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._spellings: list[str] = []
        self.add(secrets)

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, secrets: Iterable[str]) -> None:
        found = {secret for secret in secrets if len(secret) >= _SHORTEST}
        for _ in range(2):
            found |= {
                json.dumps(s, ensure_ascii=only)[1:-1] for s in found for only in (True, False)
            }
        self._spellings = sorted({*self._spellings, *found}, key=len, reverse=True)

    def hide(self, value: Any) -> Any:
        """A copy of a text or of JSON. The names of fields stay."""
        if isinstance(value, dict):
            return {key: self.hide(entry) for key, entry in value.items()}
        if isinstance(value, list):
            return [self.hide(entry) for entry in value]
        if isinstance(value, str):
            for spelling in self._spellings:
                value = value.replace(spelling, HIDDEN)
        return value

    def hide_in_line(self, line: bytes) -> bytes:
        for spelling in self._spellings:
            line = line.replace(spelling.encode(errors="replace"), HIDDEN.encode())
        return line


def hide_in_answer(line: bytes, secrets: Iterable[str]) -> bytes:
    """The line that carries an answer, in which even a short secret must not stand."""
    for secret in secrets:
        for only_ascii in (True, False):
            quoted = json.dumps(secret, ensure_ascii=only_ascii).encode(errors="replace")
            line = line.replace(quoted, b'"%s"' % HIDDEN.encode())
        for end in (b",", b"}"):  # a number
            bare = b":%s%s" % (secret.encode(errors="replace"), end)
            line = line.replace(bare, b':"%s"%s' % (HIDDEN.encode(), end))
    return line
