"""One decision on whether an answer fits its form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.model.forms import fields_of
from cockpit_core.views.answers import InvalidAnswerError, check_answer, expected, typed_value


def refusal(content, **schema):
    try:
        check_answer(schema, content)
    except InvalidAnswerError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("field", "value", "wanted"),
    [
        ({"type": ["null", "integer"], "minimum": 2}, 1, "at least 2"),
        ({"type": ["null", "integer"]}, None, ""),
        ({"type": "integer", "maximum": 1_000_001}, 10**400, "at most 1000001"),
        ({"type": "integer"}, 2.0, ""),
        ({"type": "integer"}, 2.5, "a whole number"),
        ({"type": "integer"}, True, "a whole number"),
        ({"type": "number"}, float("nan"), "a number"),
        ({"type": "boolean"}, "yes", "yes or no"),
        ({"type": "string"}, 1, "text"),
        ({"type": ["string", "integer"], "minLength": 5}, 1, ""),
        ({"maxLength": 2, "minimum": 5}, "ab", ""),
        ({"maxLength": 2}, "abc", "at most 2 characters"),
        ({"type": "array", "maxItems": 1}, [1, 2], "at most 1 values"),
        ({"items": {"enum": ["a"]}}, ["a", "b"], "a"),
        ({"items": {"enum": ["a"]}}, "a", 'a list, such as ["a", "b"]'),
        ({"items": {"type": "integer"}}, ["1"], "a list of which each is a whole number"),
        ({"enum": [1, 2]}, True, "1, 2"),
        ({"oneOf": [{"const": "r", "title": "Red"}]}, "Red", 'Red ("r")'),
        ({"anyOf": [{"const": "r"}, {"type": "string"}]}, "mine", ""),
        ({"pattern": "^sk-"}, "key", "something that matches ^sk-"),
        ({"pattern": "b"}, "abc", ""),
        ({"pattern": "^sk-", "default": "none"}, "none", ""),
        ({"pattern": "(a+)+$"}, "a" * 60 + "!", "something that matches (a+)+$"),
        ({"pattern": "("}, "x", ""),
        ({"pattern": "(?=a)"}, "x", ""),
    ],
)
def test_a_value_fits_or_the_field_says_what_it_takes(field, value, wanted):
    assert refusal({"x": value}, properties={"x": field}) == (wanted and f"x takes {wanted}.")


def test_a_missing_or_misspelt_field_is_named():
    form = {"properties": {"colour": {}, "size": {}}, "required": ["colour"]}
    assert refusal({"size": "s"}, **form) == "The question needs a value for colour."
    assert "no field 'color'. Its fields are colour, size" in refusal({"color": "red"}, **form)
    assert not refusal({"colour": "red", "more": 1}, additionalProperties=True, **form)
    assert not refusal({"anything": 1})


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ({"items": {"type": "integer"}}, "1, 2", [1, 2]),
        ({"type": "array"}, '["a, b", "c"]', ["a, b", "c"]),
        ({"type": "object"}, '{"a": 1}', {"a": 1}),
        ({"type": "string"}, "[1]", "[1]"),
    ],
)
def test_typed_text_becomes_the_value_that_a_field_wants(field, text, value):
    assert typed_value(fields_of({"properties": {"x": field}})[0], text) == value


KEYS = ["type", "enum", "oneOf", "const", "items", "default", "pattern", "minimum", "maxLength"]
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["array", "integer", "object", "("]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)


@settings(max_examples=200)
@given(anything, anything, st.text(max_size=5))
def test_any_schema_gives_a_verdict_that_quotes_no_answer(schema, value, text):
    (field,) = fields_of({"properties": {"x": schema}})
    assert isinstance(expected(field), str)
    for answer in value, typed_value(field, text), typed_value(field, f"hunter2{text}"):
        assert "hunter2" not in refusal({"x": answer}, properties={"x": schema})
