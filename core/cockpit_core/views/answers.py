"""Whether an answer fits a form: decided here for every face and for the engine.

No message quotes an answer, since it may be a secret.
"""

import json
import math
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from cockpit_core.model.forms import Choice, Field, fields_of
from cockpit_core.model.loose import Json
from cockpit_core.model.text import one_line

_BOOLEANS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}
_UNITS: dict[type, str] = {str: " characters", list: " values"}
_TYPES = {
    "string": "text",
    "boolean": "yes or no",
    "integer": "a whole number",
    "number": "a number",
    "array": 'a list, such as ["a", "b"]',
    "object": 'JSON, such as {"name": "value"}',
}


class InvalidAnswerError(ValueError):
    """Says what is wanted instead."""


class InvalidValueError(InvalidAnswerError):
    def __init__(self, field: Field, wanted: str) -> None:
        super().__init__(f"{one_line(field.name)} takes {wanted}.")
        self.wanted = wanted


def check_answer(schema: Json, content: Json) -> None:
    """Raises InvalidAnswerError."""
    fields = {field.name: field for field in fields_of(schema)}
    takes_others = not fields or schema.get("additionalProperties", False) is not False
    for name, value in content.items():
        if field := fields.get(name):
            checked(field, value)
        elif not takes_others:  # the agent would drop a misspelt field without a word
            known = one_line(", ".join(fields), 1000)
            message = f"The question has no field {one_line(name, 100)!r}. Its fields are {known}."
            raise InvalidAnswerError(message)
    if missing := [name for name, f in fields.items() if f.required and name not in content]:
        names = one_line(", ".join(missing), 1000)
        raise InvalidAnswerError(f"The question needs a value for {names}.")


def checked(field: Field, value: Any) -> Any:
    """The value, if it fits the field. Raises InvalidValueError."""
    is_default = field.default is not None and _is_same(value, field.default)
    if not is_default and (wanted := _wanted(field, value)):
        raise InvalidValueError(field, wanted)
    return value


def typed_value(field: Field, text: str) -> Any:
    """What a person means by this text. `checked` says whether it fits."""
    if field.type == "array":
        if choice := _choice(field, text):  # a choice may itself hold a comma
            return [choice.value]
        if isinstance(listed := _json(text), list):
            return listed
        entry = _entry_of(field)
        return [typed_value(entry, word.strip()) for word in text.split(",") if word.strip()]
    if choice := _choice(field, text):
        return choice.value
    if field.type == "boolean":
        return _BOOLEANS.get(text.lower(), text)
    if field.type in ("integer", "number"):
        for kind in (int, float):
            with suppress(ValueError):
                return kind(text)
    return _json(text) if field.type == "object" else text


def expected(field: Field) -> str:
    """A few words on what to type, or "" where any text or a listed choice will do."""
    if field.type == "array":
        return "several, with commas"
    if field.type == "string":
        return f"matching {one_line(field.pattern, 80)}" if field.pattern else ""
    bounds = (("from", field.least), ("up to", field.most))
    limits = "".join(f" {word} {bound:.15g}" for word, bound in bounds if bound is not None)
    return _TYPES.get(field.type, one_line(field.type, 20)) + limits


def _wanted(field: Field, value: object) -> str:
    """What the field wants instead of this value, or "" if the value fits."""
    if field.choices and field.type != "array":
        if any(_is_same(value, choice.value) for choice in field.choices):
            return ""
        if field.only_choices:
            return one_line(", ".join(map(_offered, field.choices)), 1000)
    if field.types and not any(_has_type(value, name) for name in field.types):
        return _TYPES.get(field.type, "another kind of value")
    if isinstance(value, list) and field.type == "array":
        entry = _entry_of(field)
        if wanted := next(filter(None, (_wanted(entry, each) for each in value)), ""):
            return wanted if field.choices else f"a list of which each is {wanted}"
    if isinstance(value, str) and field.pattern and _misses(field.pattern, value):
        return f"something that matches {one_line(field.pattern, 200)}"
    return _missed_bound(field, value) if _has_type(value, field.type) else ""


def _missed_bound(field: Field, value: object) -> str:
    amount = len(value) if isinstance(value, str | list) else value
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        return ""
    unit = _UNITS.get(type(value), "")
    if field.least is not None and amount < field.least:
        return f"at least {field.least:.15g}{unit}"
    if field.most is not None and amount > field.most:
        return f"at most {field.most:.15g}{unit}"
    return ""


def _has_type(value: object, name: str) -> bool:
    if name in ("integer", "number"):
        if isinstance(value, float):
            return value.is_integer() if name == "integer" else math.isfinite(value)
        return isinstance(value, int) and not isinstance(value, bool)
    kinds = {"string": str, "boolean": bool, "array": list, "object": dict, "null": type(None)}
    return isinstance(value, kinds.get(name, object))


def _misses(pattern: str, text: str) -> bool:
    """False too for a pattern that needs backtracking, which leaves the check to the agent."""
    # `re` can take for ever on an agent's (a+)+$. This library's engine takes linear time.
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=pattern))
    except (SchemaError, UnicodeError):
        return False
    return not validator.isinstance_python(text)


def _entry_of(field: Field) -> Field:
    """The field that each entry of a list answers."""
    types = field.entry_types
    kind = types[0] if types and types[0] != "array" else "string"
    return replace(field, type=kind, types=types, least=None, most=None, pattern="")


def _choice(field: Field, text: str) -> Choice | None:
    """By value, then by title in any case, then by its number in the list."""
    names = {str(number): each for number, each in enumerate(field.choices, 1)}
    names |= {each.title.casefold(): each for each in field.choices}
    values = {str(each.value): each for each in field.choices}
    return values.get(text) or names.get(text.casefold())


def _offered(choice: Choice) -> str:
    """With its value, which is what a program has to send."""
    if choice.value == choice.title:
        return choice.title
    value = json.dumps(choice.value, ensure_ascii=False)
    return value if value == choice.title else f"{choice.title} ({value})"


def _is_same(one: object, other: object) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
