"""Check a call's arguments against the tool's schema, after mending what models often get wrong."""

import json
import math
import re
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_list, as_text, dig
from cockpit_core.model.text import one_line

_MOST_PROBLEMS = 10
_DEEPEST = 32
# Python reads a pattern unlike JavaScript, and a slow one would stall every session. With patterns
# unchecked, `not` and `if` could go either way. And 0.3 is no multiple of 0.1 in floating point.
_LEFT_TO_THE_SERVER = ("pattern", "not", "if", "multipleOf")
_TYPE_NAMES: dict[type, str] = {str: "string", list: "array", dict: "object"}


def checked(arguments: Json, schema: Json) -> Json:
    """The arguments to send. Raises ValueError with every problem, and what the tool takes."""
    if not _problems(arguments, schema):
        return arguments  # what is valid is never touched
    mended: Json = _coerce(arguments, schema, schema, 0)
    if problems := _problems(mended, schema):
        raise ValueError("\n".join([*problems, _expected(schema)]))
    return mended


def from_json(text: str) -> object:
    """What a model meant by JSON in a string, or the string when it is none."""
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return text


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _problems(arguments: Json, schema: Json) -> list[str]:
    try:
        errors = _validator(as_text(schema.get("$schema")))(schema).iter_errors(arguments)
        return [
            f"- {error.json_path.removeprefix('$').lstrip('.') or 'arguments'}: "
            + _shortened(error.message)
            for error in islice(errors, _MOST_PROBLEMS)
        ]
    except Exception:  # a schema that Python cannot follow is left to its server
        return []


@lru_cache(maxsize=16)
def _validator(dialect: str) -> Any:
    """It errs towards the call: the server has the last word, and a wrong refusal has no remedy."""
    # These take a tenth of a second to load, which the engine's start cannot spare.
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    strict = validators.validator_for({"$schema": dialect}, default=Draft202012Validator)
    keywords = {keyword: lambda *_: () for keyword in _LEFT_TO_THE_SERVER}
    keywords["oneOf"] = Draft202012Validator.VALIDATORS["anyOf"]
    lenient = validators.extend(strict, keywords)  # type: ignore[no-untyped-call]
    return partial(lenient, registry=Registry())  # which fetches no `$ref`


def _shortened(message: str) -> str:
    """A message begins with the value, which may be a whole file, and ends with the reason."""
    return message if len(message) <= 300 else f"{message[:100]} … {message[-200:]}"


def _coerce(value: Any, schema: Json, root: Json, depth: int) -> Any:
    if depth > _DEEPEST:
        return value
    shapes = _shapes(schema, root, 0)
    value = _converted(value, _types(shapes))
    if isinstance(value, list):
        items = {"anyOf": [shape.get("items") for shape in shapes]}
        return [_coerce(item, items, root, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    required = [name for shape in shapes for name in as_list(shape.get("required"))]
    mended = {}
    for name, inner in value.items():
        described = {"anyOf": [dig(shape, "properties", name) for shape in shapes]}
        types = _types(_shapes(described, root, 0))
        if inner is None and types and "null" not in types and name not in required:
            continue  # models write null for an argument that they mean to leave out
        mended[name] = _coerce(inner, described, root, depth + 1)
    return mended


def _converted(value: Any, types: list[str]) -> Any:
    if not types or _fits(value, types):
        return value
    if isinstance(value, str):
        meant = from_json(value.lower() if re.fullmatch("(?i)true|false", value) else value)
        if _fits(meant, types):
            return meant
    elif "string" in types and isinstance(value, int):  # a float may have lost digits already
        return json.dumps(value)
    return [value] if "array" in types and value is not None else value


def _fits(value: object, types: list[str]) -> bool:
    if isinstance(value, bool):
        return "boolean" in types
    if isinstance(value, int | float):
        return "number" in types or ("integer" in types and value % 1 == 0)
    return _TYPE_NAMES.get(type(value), "null") in types


def _shapes(schema: Json, root: Json, depth: int) -> list[Json]:
    """A schema with those that it refers to or offers as alternatives."""
    if depth > 5:
        return [schema]
    inner = [part for key in ("anyOf", "oneOf", "allOf") for part in as_dicts(schema.get(key))]
    if (reference := as_text(schema.get("$ref"))).startswith("#"):
        inner.append(as_dict(dig(root, *reference.split("/")[1:])))
    return [schema, *(shape for part in inner for shape in _shapes(part, root, depth + 1))]


def _types(shapes: list[Json]) -> list[str]:
    named = (name for shape in shapes for name in as_list(shape.get("type")) or [shape.get("type")])
    return list(dict.fromkeys(name for name in named if isinstance(name, str)))


def _expected(schema: Json) -> str:
    required = as_list(schema.get("required"))
    described = [
        f"{name} ({' or '.join(_types(_shapes(as_dict(inner), schema, 0))) or 'any'}, "
        f"{'required' if name in required else 'optional'})"
        for name, inner in as_dict(schema.get("properties")).items()
    ]
    return one_line(f"It takes: {', '.join(described) or 'no named arguments'}.", 2000)
