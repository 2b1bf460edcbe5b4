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
