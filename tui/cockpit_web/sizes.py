"""How much of a request or an item stands in a list, before a link leads to all of it."""

from collections.abc import Iterable

from cockpit_core.model.forms import Field
from cockpit_core.views.calls import Edit, Input, Text
from cockpit_core.views.comparison import patch_start
from cockpit_core.views.requests import Part

_LINE = 60  # characters, after which a line counts as two


def fits(parts: Iterable[Part], lines: int) -> bool:
    for part in parts:
        text = start_of(part, lines * _LINE + 1)
        if (lines := lines - sum(1 + len(line) // _LINE for line in text.split("\n"))) < 0:
            return False
    return True


def start_of(part: Part, most: int) -> str:
    """Any part as plain text, up to so many characters."""
    match part:
        case Text():
            return part.text[:most]
        case Edit():
            start, is_cut = patch_start([part.diff], most)
            return start.ljust(most) if is_cut else start
        case Input():
            return part.as_json()[:most]
        case Field():
            choices = (f"{each.title} {each.description}" for each in part.choices)
            return "\n".join([f"{part.title} {part.description}", *choices])[:most]
