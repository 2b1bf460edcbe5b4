"""A search skips no stored item in which a reader would find the text."""

import json
import re

import msgspec
import pytest

from cockpit_core.engine.search_index.sieve import Sieve
from cockpit_core.model.items import Item, Kind
from cockpit_core.views.items import searched_texts
from tests.engine.test_search_index import WORDS
from tests.tui.views import scenes


def message(*texts):
    return Kind.MESSAGE, {"content": [{"type": "text", "text": text} for text in texts]}


def call(**data):
    return Kind.TOOL, {"kind": "execute", **data}


ITEMS = [
    *scenes.work(),
    *scenes.trouble(),
    *map(message, WORDS),
    message("Wal", "rus, мо", "рж"),
    call(rawInput={"command": ["echo", "it's", "a b"], "args": ["x"], "cwd": "/srv"}),
    call(rawInput={"commands": ["true", "false"]}),
    call(rawOutput={"list": [None, True, "a\tb"], "more": "\x1bc"}),
    *(call(rawOutput=[float(f"{n}e{e}")]) for n in (1, 1.2345) for e in (*range(-9, 24), 300)),
    call(locations=[{"path": "two\nlines"}]),
    call(content=[{"content": {"text": text}} for text in ("one", "two")]),
]


@pytest.mark.parametrize("encode", [lambda data: msgspec.json.encode(data).decode(), json.dumps])
def test_an_item_passes_for_any_piece_of_its_text_in_any_case(encode):
    for kind, data in ITEMS:
        stored = encode(data)
        for text in searched_texts(Item("", kind, 0, None, json.loads(stored), 1, 0)):
            pieces = {text[at : at + n] for at in range(len(text[:200])) for n in (1, 2, 3, 9)}
            others = {*text.upper().split(), *text.lower().split()}
            pieces |= {each for each in others if re.search(re.escape(each), text, re.IGNORECASE)}
            assert [each for each in pieces if not Sieve(each).passes(kind, stored)] == []


@pytest.mark.parametrize("text", ["the walrus", "морж", "海象", "🙂", "404"])
def test_a_message_or_a_call_without_the_text_is_skipped(text):
    for kind, data in (message("the кит 海"), call(rawOutput="the кит 海")):
        assert not Sieve(text).passes(kind, msgspec.json.encode(data).decode())
