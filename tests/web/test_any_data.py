"""Whatever an agent writes can be drawn: as inert HTML with no control character in it."""

import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from cockpit_core.model.devices import Device
from cockpit_core.model.items import Item, Kind
from cockpit_web.templating import draw
from tests.tui.views import scenes
from tests.tui.views.host import NOON, said, summary
from tests.tui.views.test_any_data import KEYS, SAMPLES, texts, values
from tests.web.test_pages import Inert

FORBIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
SCHEMA_KEYS = "type title description enum oneOf items default minimum pattern format"


def check(html):
    Inert().feed(html)
    assert not FORBIDDEN.search(html)


def check_item(kind, data):
    for whole in (False, True):
        check(draw("items.item", Item("id", kind, NOON, 1, data, 1, 0), summary(), whole))


@settings(max_examples=100)
@given(st.sampled_from(SAMPLES), st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=6))
def test_any_item_can_be_drawn(sample, changes):
    for kind in Kind:
        check_item(kind, sample | changes)


@given(texts, texts)
@example("> " * 500 + "deep", "&#x202e; [a](http://&#x202e;)")
def test_any_text_can_be_drawn_as_markdown_a_command_and_a_diff(one, other):
    for kind, data in (said(one), said(other), scenes.shell(one, other), scenes.edit(one, other)):
        check_item(kind, data)


@given(texts, st.dictionaries(st.sampled_from(SCHEMA_KEYS.split()), values | st.lists(values)))
def test_any_question_can_be_drawn(text, field):
    question = scenes.question(text, {"properties": {text: field}})
    for whole in (False, True):
        check(draw("requests.body", question, Device("1", "Phone", NOON), whole))
