"""The form fields that ask an agent's question."""

from functools import partial
from typing import Any

from cockpit_core.model import forms
from cockpit_core.model.loose import Json, as_list
from cockpit_core.views import answers
from cockpit_tui.screens.choices import Alternative, ChoiceField, ManyField
from cockpit_tui.screens.fields import Field, InvalidError, TextField

_YES_OR_NO = [Alternative(True, "Yes"), Alternative(False, "No")]
_NO_ANSWER = Alternative(None, "No answer")


def fields_of(schema: Json) -> dict[str, Field]:
    """A field whose value is None is left out of the answer."""
    return {asked.name: _field(asked) for asked in forms.fields_of(schema)}


def _field(asked: forms.Field) -> Field:
    title, note = asked.title or asked.name or "Answer", asked.description
    choices = [Alternative(each.value, each.title, each.description) for each in asked.choices]
    if choices and asked.type == "array":
        ticked = as_list(asked.default)
        return ManyField(title, choices, ticked, note=note, read=partial(_ticks, asked))
    if choices := choices or (_YES_OR_NO if asked.type == "boolean" else []):
        start = asked.default
        if start is None and asked.type != "boolean":
            start = choices[0].value
        elif start is None and asked.required:  # Enter alone must not consent to anything
            start = False
        offered = choices if asked.required else [*choices, _NO_ANSWER]
        return ChoiceField(title, offered, start, note=note)
    notes = (note, answers.expected(asked), "required" if asked.required else "")
    note = " · ".join(filter(None, notes))
    text = "" if asked.default is None else forms.written(asked.default)
    lines, read = asked.type not in ("integer", "number"), partial(_typed, asked)
    return TextField(title, text, note=note, lines=lines, secret=asked.secret, read=read)


def _ticks(asked: forms.Field, values: list[Any]) -> Any:
    return _checked(asked, values, "Tick {} with Space.") if values or asked.required else None


def _typed(asked: forms.Field, text: str) -> Any:
    if text := text.strip():
        sentence = "Write {}." if asked.type == "string" else "Enter {}."
        return _checked(asked, answers.typed_value(asked, text), sentence)
    if asked.required:
        raise InvalidError("This one needs an answer.")
    return None


def _checked(asked: forms.Field, value: Any, sentence: str) -> Any:
    try:
        return answers.checked(asked, value)
    except answers.InvalidValueError as error:
        raise InvalidError(sentence.format(error.wanted)) from None
