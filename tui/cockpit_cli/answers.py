"""Typed answers to a question, from the words that a person gives."""

from cockpit_core.model.forms import Choice, Field
from cockpit_core.model.loose import Json
from cockpit_core.model.text import one_line
from cockpit_tui import patterns

_BOOLEANS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}
_UNITS = {"string": " characters", "array": " values"}


def parse_answers(fields: list[Field], words: tuple[str, ...]) -> Json:
    """From `FIELD=VALUE` words, or one bare value for the first field. Raises ValueError."""
    named = {field.name: field for field in fields}
    content: Json = {}
    for word in words:
        name, equals, text = word.partition("=")
        if equals and name in named:
            field = named[name]
        elif fields and len(words) == 1 and not (equals and name.isidentifier()):
            field, text = fields[0], word
        else:
            known = f"Its fields are {', '.join(named)}." if named else "It has no fields."
            given = "A value" if any(field.secret for field in fields) else repr(word)
            raise ValueError(f"{given} is not FIELD=VALUE for this question. {known}")
        value = parse_answer(field, text)
        earlier = content.get(field.name, [])
        content[field.name] = earlier + value if isinstance(value, list) else value
    defaults = {field.name: field.default for field in fields if field.default is not None}
    content = defaults | content
    if missing := [field.name for field in fields if field.required and field.name not in content]:
        raise ValueError(f"The question needs a value for {', '.join(missing)}.")
    if fields and not content:
        raise ValueError(f"Give an answer, as in {fields[0].name}=VALUE, or --decline.")
    return content


def parse_answer(field: Field, text: str) -> object:
    """Raises ValueError, saying what is wanted."""
    value = _several(field, text) if field.type == "array" else _one(field, text)
    if bound := field.missed_bound(value):
        raise ValueError(f"{field.name} takes {bound}{_UNITS.get(field.type, '')}.")
    return value


def _several(field: Field, text: str) -> list[object]:
    if choice := _choice(field, text):  # a choice may itself hold a comma
        return [choice.value]
    return [_one(field, word.strip()) for word in text.split(",") if word.strip()]


def _one(field: Field, text: str) -> object:
    value: object = text
    wanted = ""
    if field.choices:
        if choice := _choice(field, text):
            return choice.value
        value, wanted = None, ", ".join(each.title for each in field.choices)
    elif field.type == "boolean":
        value, wanted = _BOOLEANS.get(text.lower()), "yes or no"
    elif field.type in ("integer", "number"):
        value = field.number(text)
        wanted = "a whole number" if field.type == "integer" else "a number"
    elif field.type == "string" and field.pattern and patterns.misses(field.pattern, text):
        value, wanted = None, f"text that matches {one_line(field.pattern, 200)}"
    if value is None:
        raise ValueError(f"{field.name} takes {wanted}.")
    return value


def _choice(field: Field, text: str) -> Choice | None:
    """By value, then by title in any case, then by its number in the list."""
    names = {str(number): each for number, each in enumerate(field.choices, 1)}
    names |= {each.title.casefold(): each for each in field.choices}
    values = {str(each.value): each for each in field.choices}
    return values.get(text) or names.get(text.casefold())
