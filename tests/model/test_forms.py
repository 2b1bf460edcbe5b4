import pytest

from cockpit_core.model.forms import Choice, fields_of


def field(**schema):
    (only,) = fields_of({"properties": {"it": schema}})
    return only


@pytest.mark.parametrize(
    ("schema", "choices"),
    [
        ({"enum": ["pg", True]}, [Choice("pg", "pg"), Choice(True, "true")]),
        ({"enum": [1, 2], "enumNames": ["One"]}, [Choice(1, "One"), Choice(2, "2")]),
        ({"enum": ["r"], "oneOf": [{"const": "r", "title": "Redis"}]}, [Choice("r", "Redis")]),
        ({"enum": ["r"], "anyOf": [{"type": "string"}]}, [Choice("r", "r")]),
        ({"items": {"anyOf": [{"const": "a", "description": "A"}]}}, [Choice("a", "a", "A")]),
        ({"enum": "pg", "oneOf": [3], "enumNames": {}}, []),
    ],
)
def test_choices_are_read_from_each_way_of_listing_them(schema, choices):
    assert list(field(**schema).choices) == choices


@pytest.mark.parametrize(
    ("schema", "value", "missed"),
    [
        ({"type": ["null", "integer"], "minimum": 2}, 1, "at least 2"),
        ({"type": "integer", "maximum": 9}, 10**20, "at most 9"),
        ({"maxLength": 2, "minimum": 5}, "ab", ""),
        ({"type": "array", "maxItems": 1}, [1, 2], "at most 1"),
    ],
)
def test_bounds_apply_to_a_number_or_a_length(schema, value, missed):
    assert field(**schema).missed_bound(value) == missed
