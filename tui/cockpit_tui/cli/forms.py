"""The fields of a question, and typed answers from the words that a person gives."""

import math
from dataclasses import dataclass

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_float, as_list, as_text

_BOUNDS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}
_BOOLEANS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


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
    choices: tuple[Choice, ...]
    default: object
    bounds: tuple[float | None, float | None]  # on a number, or on the length of a text or list

    def parse(self, text: str) -> object:
        """Raises ValueError, saying what is wanted."""
        value = self._parse(text)
        amount = len(value) if isinstance(value, str | list) else as_float(value)
        unit = {"string": " characters", "array": " values"}.get(self.type, "")
        least, most = self.bounds
        if amount is not None and least is not None and amount < least:
            raise ValueError(f"{self.name} takes at least {least:g}{unit}.")
        if amount is not None and most is not None and amount > most:
            raise ValueError(f"{self.name} takes at most {most:g}{unit}.")
        return value

    def _parse(self, text: str) -> object:
        if self.type != "array":
            return self._parse_one(text)
        if choice := self._choice(text):  # a choice may itself hold a comma
            return [choice.value]
        return [self._parse_one(word.strip()) for word in text.split(",") if word.strip()]

    def _parse_one(self, text: str) -> object:
        if self.choices:
            if choice := self._choice(text):
                return choice.value
            raise ValueError(f"{self.name} takes {', '.join(each.title for each in self.choices)}.")
        if self.type == "boolean":
            if text.lower() not in _BOOLEANS:
                raise ValueError(f"{self.name} takes yes or no.")
            return _BOOLEANS[text.lower()]
        return self._number(text) if self.type in ("integer", "number") else text

    def _number(self, text: str) -> float:
        for kind in (int,) if self.type == "integer" else (int, float):
            try:
                if math.isfinite(number := kind(text)):
                    return number
            except (ValueError, OverflowError):
                continue
        raise ValueError(f"{self.name} takes a {'whole ' * (self.type == 'integer')}number.")

    def _choice(self, text: str) -> Choice | None:
        """By value, then by title in any case, then by its number in the list."""
        names = {str(number): each for number, each in enumerate(self.choices, 1)}
        names |= {each.title.casefold(): each for each in self.choices}
        values = {str(each.value): each for each in self.choices}
        return values.get(text) or names.get(text.casefold())


def fields_of(schema: Json) -> list[Field]:
    required = as_list(schema.get("required"))
    described = as_dict(schema.get("properties")).items()
    return [_field(name, as_dict(each), name in required) for name, each in described]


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
            raise ValueError(f"{word!r} is not FIELD=VALUE for this question. {known}")
        value = field.parse(text)
        earlier = content.get(field.name, [])
        content[field.name] = earlier + value if isinstance(value, list) else value
    defaults = {field.name: field.default for field in fields if field.default is not None}
    content = defaults | content
    if missing := [field.name for field in fields if field.required and field.name not in content]:
        raise ValueError(f"The question needs a value for {', '.join(missing)}.")
    if fields and not content:
        raise ValueError(f"Give an answer, as in {fields[0].name}=VALUE, or --decline.")
    return content


def _field(name: str, schema: Json, required: bool) -> Field:
    types = map(as_text, as_list(schema.get("type")) or [schema.get("type")])
    kind = next((each for each in types if each not in ("", "null")), "string")
    least, most = _BOUNDS.get(kind, ("minimum", "maximum"))
    return Field(
        name,
        as_text(schema.get("title")),
        as_text(schema.get("description")),
        kind,
        required,
        _choices(as_dict(schema.get("items")) if kind == "array" else schema),
        schema.get("default"),
        (as_float(schema.get(least)), as_float(schema.get(most))),
    )


def _choices(schema: Json) -> tuple[Choice, ...]:
    if values := as_list(schema.get("enum")):
        return tuple(Choice(value, str(value)) for value in values)
    options = as_dicts(schema.get("oneOf")) or as_dicts(schema.get("anyOf"))
    return tuple(
        Choice(
            option["const"],
            as_text(option.get("title")) or str(option["const"]),
            as_text(option.get("description")),
        )
        for option in options
        if "const" in option
    )
