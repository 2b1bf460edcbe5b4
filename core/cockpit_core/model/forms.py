"""The fields of a question, read from the JSON Schema that an agent wrote, however odd it is."""

import json
import math
from dataclasses import dataclass

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_float, as_list, as_text

_BOUNDS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}


@dataclass(frozen=True)
class Choice:
    value: object
    title: str
    description: str = ""


@dataclass(frozen=True)
class Field:
    name: str
    title: str
    description: str
    type: str
    required: bool
    choices: tuple[Choice, ...]  # of an array, those of its items
    default: object
    least: float | None  # of a number, or of the length of a text or list
    most: float | None
    pattern: str = ""
    secret: bool = False

    def missed_bound(self, value: object) -> str:
        """Words such as "at least 3" if the value is out of bounds."""
        amount = len(value) if isinstance(value, str | list) else value
        if isinstance(amount, bool) or not isinstance(amount, int | float):
            return ""
        if self.least is not None and amount < self.least:
            return f"at least {self.least:g}"
        if self.most is not None and amount > self.most:
            return f"at most {self.most:g}"
        return ""

    def number(self, text: str) -> float | None:
        """None unless the text is a finite number, and a whole one for an integer field."""
        for kind in (int,) if self.type == "integer" else (int, float):
            try:
                if math.isfinite(number := kind(text)):
                    return number
            except (ValueError, OverflowError):
                continue
        return None


def fields_of(schema: Json) -> list[Field]:
    required = as_list(schema.get("required"))
    described = as_dict(schema.get("properties")).items()
    return [_field(name, as_dict(each), name in required) for name, each in described]


def written(value: object) -> str:
    """A text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _field(name: str, schema: Json, required: bool) -> Field:
    types = map(as_text, as_list(schema.get("type")) or [schema.get("type")])
    implied = "array" if "items" in schema else "string"
    kind = next((each for each in types if each not in ("", "null")), implied)
    least, most = _BOUNDS.get(kind, ("minimum", "maximum"))
    return Field(
        name,
        as_text(schema.get("title")),
        as_text(schema.get("description")),
        kind,
        required,
        _choices(as_dict(schema.get("items")) if kind == "array" else schema),
        schema.get("default"),
        as_float(schema.get(least)),
        as_float(schema.get(most)),
        as_text(schema.get("pattern")),
        _is_secret(schema),
    )


def _is_secret(schema: Json) -> bool:
    flags = [as_dict(vendor).get("isSecret") for vendor in as_dict(schema.get("_meta")).values()]
    return schema.get("format") == "password" or True in (schema.get("writeOnly"), *flags)


def _choices(schema: Json) -> tuple[Choice, ...]:
    options = as_dicts(schema.get("oneOf")) or as_dicts(schema.get("anyOf"))
    titled = tuple(
        _choice(option["const"], option.get("title"), option.get("description"))
        for option in options
        if "const" in option
    )
    names = dict(enumerate(as_list(schema.get("enumNames"))))
    values = enumerate(as_list(schema.get("enum")))
    return titled or tuple(_choice(value, names.get(index)) for index, value in values)


def _choice(value: object, title: object, description: object = None) -> Choice:
    return Choice(value, as_text(title) or written(value), as_text(description))
