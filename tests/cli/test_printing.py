"""Whatever an agent writes, and however it is cut into chunks, the terminal gets only text."""

import io
import json
import sys
import unicodedata
from contextlib import redirect_stdout

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit_cli import printing
from cockpit_cli.answers import parse_answers
from cockpit_cli.narrator import Narrator, NarratorOptions
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.text import plain

PIECES = [
    "a",
    " ",
    "\n",
    "\r\n",
    "\x1b[31m",
    "\x1b]0;t\x07",
    "\x9b",
    "\u202e",
    "[/x]",
    "日",
    "\x7f",
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def printed(act):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
    with redirect_stdout(stream):
        act()
    return stream.buffer.getvalue().decode()


def is_inert(text):
    return all(each == "\n" or unicodedata.category(each)[0] != "C" for each in text)


def message(text, position=0, **data):
    content = [{"type": "text", "text": text}]
    return Item("m", Kind.MESSAGE, 0, 1, {"content": content, **data}, 1, position)


@given(hostile, st.integers(1, 5))
def test_a_reply_reads_the_same_however_it_is_cut(text, size):
    text = f"<{text}>"

    def stream():
        narrator = Narrator(NarratorOptions(), "/")
        narrator.take(message(""))
        for start in range(0, len(text), size):
            narrator.append(0, text[start : start + size])
        narrator.take(message(text))
        narrator.end_line()

    assert printed(stream) == plain(text) + "\n"


def test_a_message_that_continues_another_keeps_the_space_between_them():
    def stream():
        narrator = Narrator(NarratorOptions(steps=sys.stdout), "/")
        narrator.take(message("one "))
        narrator.take(message("two", 1, continues=True))
        narrator.take(message("three", 2))

    assert printed(stream) == "one two\n\nthree"


def test_the_end_of_a_turn_is_told_once_though_its_changed_files_come_later():
    def stream():
        narrator = Narrator(NarratorOptions(steps=sys.stdout), "/")
        for later in ({}, {"changed_files": ["api.py"]}):
            narrator.take(Item("t", Kind.TURN, 0, 1, {"outcome": "done", **later}, 1, 0))

    assert printed(stream) == "✓ done\n"


@given(hostile)
def test_json_is_exact_and_holds_no_control_character(text):
    output = printed(lambda: printing.print_json({"text": text}))
    assert is_inert(output) and json.loads(output) == {"text": text}


@given(st.lists(hostile, max_size=4))
def test_a_table_has_one_aligned_line_a_row(names):
    output = printed(lambda: printing.print_table(["Name", "End"], [[n, "END"] for n in names]))
    lines = output.removesuffix("\n").split("\n")
    assert is_inert(output) and len(lines) == len(names) + 1
    assert len(set(map(printing.width_of, lines))) == 1


@pytest.mark.parametrize(
    ("field", "words", "value"),
    [
        ({"type": "boolean"}, ["Yes"], True),
        ({"type": "number"}, ["x=0.5"], 0.5),
        ({"type": "string"}, ["a == b"], "a == b"),
        ({"enum": ["2", "1"]}, ["1"], "1"),
        ({"type": "array", "items": {"anyOf": [{"const": "a, b"}]}}, ["a, b"], ["a, b"]),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, ["x=a", "x=2"], ["a", "b"]),
        ({"type": "integer", "default": 3}, [], 3),
    ],
)
def test_words_become_the_value_that_a_field_wants(field, words, value):
    assert parse_answers({"properties": {"x": field}}, tuple(words)) == {"x": value}


@pytest.mark.parametrize("words", [["nan"], ["0"], ["11"], ["y=1"], ["1", "2"], []])
def test_words_that_do_not_fit_name_the_field(words):
    number = {"type": ["number", "null"], "minimum": 1, "maximum": 10}
    with pytest.raises(ValueError, match=r"\bx\b"):
        parse_answers({"properties": {"x": number}}, tuple(words))
