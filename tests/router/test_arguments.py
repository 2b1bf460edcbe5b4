"""Arguments are mended where the meaning is plain, and refused with reasons where it is not."""

import pytest

from cockpit_core.router.arguments import checked

SCHEMA = {
    "type": "object",
    "properties": {
        "count": {"type": "integer"},
        "ratio": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "flag": {"type": "boolean"},
        "text": {"type": "string"},
        "either": {"type": ["string", "integer"]},
        "names": {"type": "array", "items": {"type": "string"}},
        "edits": {"type": "array", "items": {"$ref": "#/$defs/edit"}},
    },
    "additionalProperties": False,
    "$defs": {"edit": {"type": "object", "properties": {"line": {"type": "integer"}}}},
}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"count": "3", "ratio": "0.5", "flag": "True"}, {"count": 3, "ratio": 0.5, "flag": True}),
        ({"text": 12}, {"text": "12"}),
        ({"names": '["a", "b"]'}, {"names": ["a", "b"]}),
        ({"names": "a"}, {"names": ["a"]}),
        ({"edits": '[{"line": "7"}]'}, {"edits": [{"line": 7}]}),
        ({"count": None, "ratio": None}, {"ratio": None}),
        (
            {"either": "3", "text": "true", "count": "1"},
            {"either": "3", "text": "true", "count": 1},
        ),
    ],
)
def test_what_a_model_plainly_meant_is_sent(given, sent):
    assert repr(checked(given, SCHEMA)) == repr(sent)


@pytest.mark.parametrize(
    "given",
    [{"count": "3.5"}, {"count": "007"}, {"ratio": "NaN"}, {"ratio": "1e999"}, {"text": 1.10}],
)
def test_nothing_is_guessed(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        checked(given, SCHEMA)


def test_a_refusal_lists_every_problem_and_what_the_tool_takes():
    given = {"colour": 1, "edits": [{"line": "x" * 10**6}]}
    with pytest.raises(ValueError, match="It takes") as refusal:
        checked(given, SCHEMA | {"required": ["count"]})
    message = str(refusal.value)
    for part in ("'count' is a required", "'colour' was unexpected", "edits[0].line"):
        assert part in message
    assert "count (integer, required), ratio (number or null, optional)" in message
    assert len(message) < 1000


@pytest.mark.parametrize(
    "inner",
    [{"pattern": r"\p{L}"}, {"type": "text"}, {"$ref": "#/nowhere"}, {"$ref": "other.json"}],
)
def test_a_schema_that_cannot_be_followed_is_left_to_the_server(inner):
    assert checked({"a": "b"}, {"properties": {"a": inner}}) == {"a": "b"}


@pytest.mark.parametrize(
    ("inner", "value"),
    [
        ({"pattern": "^(a+)+$"}, "a" * 100 + "!"),
        ({"not": {"pattern": "x"}}, "a"),
        ({"oneOf": [{"pattern": "a"}, {"pattern": "b"}]}, "a"),
        ({"multipleOf": 0.1}, 0.3),
    ],
)
def test_what_python_would_judge_wrongly_or_slowly_is_left_to_the_server(inner, value):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": inner}}
    assert checked({"a": value}, schema) == {"a": value}
