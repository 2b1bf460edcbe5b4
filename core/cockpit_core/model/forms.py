"""The fields of a question, read from the JSON Schema that an agent wrote, however odd it is."""

import json

from msgspec import Struct

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_float, as_list, as_text

_BOUNDS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}


class Choice(Struct, frozen=True):
    value: object
    title: str
    description: str = ""


class Field(Struct, frozen=True):
    name: str
    title: str
    description: str
    type: str  # the one that a person is asked for
    required: bool
    choices: tuple[Choice, ...]  # of an array, those of its items
    default: object
    least: float | None  # of a number, or of the length of a text or list
    most: float | None
    pattern: str = ""
    secret: bool = False
    types: tuple[str, ...] = ()  # all that the schema allows; none when it does not say
    entry_types: tuple[str, ...] = ()  # the same for the entries of an array
    only_choices: bool = True  # False when the schema allows other values beside them


def fields_of(schema: Json) -> list[Field]:
    required = as_list(schema.get("required"))
    described = as_dict(schema.get("properties")).items()
    return [_field(name, as_dict(each), name in required) for name, each in described]


def written(value: object) -> str:
    """A text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _field(name: str, schema: Json, required: bool) -> Field:
    types, entries = _types(schema), as_dict(schema.get("items"))
    implied = "array" if "items" in schema else "string"
    kind = next((each for each in types if each != "null"), implied)
    offering = entries if kind == "array" else schema
    least, most = _BOUNDS.get(kind, ("minimum", "maximum"))
    return Field(
        name,
        as_text(schema.get("title")),
        as_text(schema.get("description")),
        kind,
        required,
        _choices(offering),
        schema.get("default"),
        as_float(schema.get(least)),
        as_float(schema.get(most)),
        as_text(schema.get("pattern")),
        _is_secret(schema),
        types or (("array",) if kind == "array" else ()),
        _types(entries),
        "enum" in offering or all("const" in option for option in _options(offering)),
    )


def _types(schema: Json) -> tuple[str, ...]:
    return tuple(filter(None, map(as_text, as_list(schema.get("type")) or [schema.get("type")])))


def _options(schema: Json) -> list[Json]:
    options = as_dicts(schema.get("oneOf")) or as_dicts(schema.get("anyOf"))
    return [option for option in options if option.get("type") != "null" or "const" in option]


def _is_secret(schema: Json) -> bool:
    flags = [as_dict(vendor).get("isSecret") for vendor in as_dict(schema.get("_meta")).values()]
    return schema.get("format") == "password" or True in (schema.get("writeOnly"), *flags)


def _choices(schema: Json) -> tuple[Choice, ...]:
    titled = tuple(
        _choice(option["const"], option.get("title"), option.get("description"))
        for option in _options(schema)
        if "const" in option
    )
    names = dict(enumerate(as_list(schema.get("enumNames"))))
    values = enumerate(as_list(schema.get("enum")))
    return titled or tuple(_choice(value, names.get(index)) for index, value in values)


def _choice(value: object, title: object, description: object = None) -> Choice:
    return Choice(value, as_text(title) or written(value), as_text(description))
