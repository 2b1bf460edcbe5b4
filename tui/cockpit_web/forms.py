"""A request's form, both ways. Fields and choices go by number, so any name or value survives."""

import base64
from collections.abc import Sequence
from typing import Any, TypeVar

from starlette.datastructures import ImmutableMultiDict

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.forms import Choice, Field, fields_of
from cockpit_core.model.images import Image
from cockpit_core.model.loose import Json, as_list
from cockpit_core.model.requests import Option, Question, Request
from cockpit_core.views import answers
from cockpit_core.views.requests import field_summary

T = TypeVar("T")

_YES_OR_NO = (Choice(True, "Yes"), Choice(False, "No"))


def takes_two_taps(request: Request, option: Option | None = None) -> bool:
    """A risky call, a choice that the agent remembers, and trusting a project."""
    if isinstance(request, Question):
        return bool(request.project)
    if option and option.kind == "reject_once":
        return False
    return bool(request.risks or (option and option.lasting))


def choices_of(field: Field) -> tuple[Choice, ...]:
    return field.choices or (_YES_OR_NO if field.type == "boolean" else ())


def is_ticked(field: Field, choice: Choice) -> bool:
    """Only what the agent gave as the default, so that one tap alone consents to nothing."""
    defaults = as_list(field.default) if field.type == "array" else [field.default]
    return field.default is not None and choice.value in defaults


def chosen(offered: Sequence[T], number: str) -> T:
    if (found := {str(index): each for index, each in enumerate(offered)}.get(number)) is None:
        raise CockpitError(Code.INVALID_OPTION, "That is not among the choices. Reload the page.")
    return found


def content_of(question: Question, form: ImmutableMultiDict[str, str]) -> Json:
    content = {}
    for index, field in enumerate(fields_of(question.schema)):
        title = field_summary(field)[0][:100]
        numbers = filter(None, form.getlist(f"choice-{index}"))
        picked = [chosen(choices_of(field), number).value for number in numbers]
        typed = form.get(f"text-{index}", "")
        values = _values(field, picked, typed if field.secret else typed.strip())
        try:
            if values:
                content[field.name] = answers.checked(field, values[0])
            elif field.required:
                raise CockpitError(Code.INVALID_OPTION, f"“{title}” needs an answer.")
        except answers.InvalidValueError as error:
            raise CockpitError(Code.INVALID_OPTION, f"“{title}” takes {error.wanted}.") from None
    return content


def images_of(form: ImmutableMultiDict[str, str]) -> tuple[Image, ...]:
    try:
        pairs = zip(form.getlist("image-name"), form.getlist("image"), strict=True)
        return tuple(Image(name, base64.urlsafe_b64decode(data)) for name, data in pairs)
    except ValueError:
        raise CockpitError(Code.INVALID_OPTION, "An image came damaged. Attach it again.") from None


def _values(field: Field, picked: list[Any], typed: str) -> list[Any]:
    """The field's one value, or none if it is left out."""
    if field.secret and not (typed or picked) and field.default is not None:
        return [field.default]  # which the page does not hold
    if field.type == "array":
        listed = picked + (answers.typed_value(field, typed) if typed else [])
        return [listed] if listed or (field.required and field.choices) else []
    return [answers.typed_value(field, typed)] if typed else picked[:1]
