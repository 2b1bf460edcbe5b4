"""Build a form's fields from the JSON Schema of an agent's question, however odd it is."""

import json
import math
from collections.abc import Callable
from typing import Any

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_float, as_list, as_text
from cockpit_tui.screens.fields import (
    Alternative,
    ChoiceField,
    Field,
    InvalidError,
    ManyField,
    TextField,
)

_NO_ANSWER = Alternative(None, "No answer")


def fields_of(schema: Json) -> dict[str, Field]:
    """A field whose value is None is left out of the answer."""
    required = as_list(schema.get("required"))
    return {
        name: _field(name, as_dict(given), name in required)
        for name, given in as_dict(schema.get("properties")).items()
    }


def _field(name: str, schema: Json, required: bool) -> Field:
    title, note = (
        as_text(schema.get("title")) or name or "Answer",
        as_text(schema.get("description")),
    )
    kind, default = schema.get("type"), schema.get("default")
    if isinstance(kind, list):
        kind = next((each for each in kind if each != "null"), "string")
    if kind == "array" and (many := _alternatives(as_dict(schema.get("items")))):
        return ManyField(title, many, as_list(default), note=note, read=_ticks(schema, required))
    yes_or_no = [Alternative(True, "Yes"), Alternative(False, "No")] * (kind == "boolean")
    if one := _alternatives(schema) or yes_or_no:
        start = one[0].value if default is None else default
        return ChoiceField(title, one + [_NO_ANSWER] * (not required), start, note=note)
    read = _text
    if kind in ("number", "integer"):
        read, note = _number, note or ("A whole number" if kind == "integer" else "A number")
    elif kind in ("array", "object"):
        read, note = _json, f"{note} (as JSON)".strip()

    def checked(text: str) -> Any:
        if text.strip():
            return read(text.strip(), schema | {"type": kind})
        if required:
            raise InvalidError("This one needs an answer.")
        return None

    text = "" if default is None else _written(default)
    return TextField(title, text, note=note, lines=read is not _number, read=checked)


def _alternatives(schema: Json) -> list[Alternative]:
    if listed := as_dicts(schema.get("oneOf") or schema.get("anyOf")):
        return [
            Alternative(
                each["const"],
                as_text(each.get("title")) or _written(each["const"]),
                as_text(each.get("description")),
            )
            for each in listed
            if "const" in each
        ]
    names = dict(enumerate(as_list(schema.get("enumNames"))))
    return [
        Alternative(value, as_text(names.get(index)) or _written(value))
        for index, value in enumerate(as_list(schema.get("enum")))
    ]


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _within(amount: float, schema: Json, least: str, most: str, sentence: str) -> None:
    low, high = as_float(schema.get(least)), as_float(schema.get(most))
    if low is not None and amount < low:
        raise InvalidError(sentence.format(f"at least {low:g}"))
    if high is not None and amount > high:
        raise InvalidError(sentence.format(f"at most {high:g}"))


def _ticks(schema: Json, required: bool) -> Callable[[list[Any]], Any]:
    def read(values: list[Any]) -> Any:
        if not values and not required:
            return None
        _within(len(values), schema, "minItems", "maxItems", "Tick {} with Space.")
        return values

    return read


def _text(text: str, schema: Json) -> Any:
    _within(len(text), schema, "minLength", "maxLength", "Write {} characters.")
    return text


def _number(text: str, schema: Json) -> Any:
    whole = schema["type"] == "integer"
    try:
        number = int(text) if whole or text.lstrip("+-").isdigit() else float(text)
        if not math.isfinite(number):
            raise ValueError
    except (ValueError, OverflowError):
        raise InvalidError(f"Enter a {'whole number' if whole else 'number'}.") from None
    _within(number, schema, "minimum", "maximum", "Enter {}.")
    return number


def _json(text: str, schema: Json) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        example = '["a", "b"]' if schema["type"] == "array" else '{"name": "value"}'
        raise InvalidError(f"Enter JSON, such as {example}.") from None
