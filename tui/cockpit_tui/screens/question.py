"""The form fields that ask an agent's question, and check what is entered."""

import json
from functools import partial
from typing import Any

from cockpit_core.model import forms
from cockpit_core.model.loose import Json, as_list
from cockpit_core.model.text import one_line
from cockpit_tui import patterns
from cockpit_tui.screens.choices import Alternative, ChoiceField, ManyField
from cockpit_tui.screens.fields import Field, InvalidError, TextField

_YES_OR_NO = [Alternative(True, "Yes"), Alternative(False, "No")]
_NO_ANSWER = Alternative(None, "No answer")
_NUMBERS = {"integer": "whole number", "number": "number"}
_JSON_EXAMPLES = {"array": '["a", "b"]', "object": '{"name": "value"}'}


def fields_of(schema: Json) -> dict[str, Field]:
    """A field whose value is None is left out of the answer."""
    return {asked.name: _field(asked) for asked in forms.fields_of(schema)}


def _field(asked: forms.Field) -> Field:
    title, note = asked.title or asked.name or "Answer", asked.description
    choices = [Alternative(each.value, each.title, each.description) for each in asked.choices]
    if choices and asked.type == "array":
        ticked = as_list(asked.default)
        return ManyField(title, choices, ticked, note=note, read=partial(_ticks, asked))
    if choices := choices or _YES_OR_NO * (asked.type == "boolean"):
        start = asked.default
        if start is None and asked.type != "boolean":
            start = choices[0].value
        elif start is None and asked.required:  # Enter alone must not consent to anything
            start = False
        return ChoiceField(title, choices + [_NO_ANSWER] * (not asked.required), start, note=note)
    note = " · ".join(filter(None, (note, _expected(asked), "required" * asked.required)))
    text = "" if asked.default is None else forms.written(asked.default)
    lines, read = asked.type not in _NUMBERS, partial(_typed, asked)
    return TextField(title, text, note=note, lines=lines, secret=asked.secret, read=read)


def _expected(asked: forms.Field) -> str:
    if asked.pattern and asked.type == "string":
        return f"matching {one_line(asked.pattern, 80)}"
    if asked.type not in _NUMBERS:
        return "as JSON" * (asked.type in _JSON_EXAMPLES)
    bounds = (("from", asked.least), ("up to", asked.most))
    limits = "".join(f" {word} {bound:g}" for word, bound in bounds if bound is not None)
    return f"a {_NUMBERS[asked.type]}{limits}"


def _ticks(asked: forms.Field, values: list[Any]) -> Any:
    return _bounded(asked, values, "Tick {} with Space.") if values or asked.required else None


def _typed(asked: forms.Field, text: str) -> Any:
    if not (text := text.strip()):
        if asked.required:
            raise InvalidError("This one needs an answer.")
        return None
    if asked.type in _NUMBERS:
        if (number := asked.number(text)) is None:
            raise InvalidError(f"Enter a {_NUMBERS[asked.type]}.")
        return _bounded(asked, number, "Enter {}.")
    if asked.type in _JSON_EXAMPLES:
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise InvalidError(f"Enter JSON, such as {_JSON_EXAMPLES[asked.type]}.") from None
    if asked.pattern and patterns.misses(asked.pattern, text):
        raise InvalidError(f"Write something that matches {one_line(asked.pattern, 200)}")
    return _bounded(asked, text, "Write {} characters.")


def _bounded(asked: forms.Field, value: Any, sentence: str) -> Any:
    if missed := asked.missed_bound(value):
        raise InvalidError(sentence.format(missed))
    return value
