"""Markdown, code and diffs keep their text, and a splice rebuilds what was sent."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit_core.model.calls import Diff
from cockpit_core.views.comparison import compare
from cockpit_web import markup
from cockpit_web.stream import splice
from tests.web.served import words

BLOCKS = [
    "# Title",
    "word " * 150,
    "- a\n- b",
    "1. a\n\n   b",
    "```sh\nls\n\nls\n```",
    "> q",
    "---",
]
BLOCKS += ["| a | b |\n|--|--:|\n| 1 | 2 |", "    code", "```"]


@given(st.lists(st.tuples(st.sampled_from(BLOCKS), st.sampled_from(["\n", "\n\n"])), min_size=20))
def test_parsing_in_windows_gives_what_parsing_at_once_does(blocks):
    text = "".join(block + ending for block, ending in blocks)
    assert markup.prose(text) == markup._blocks(text, True, True)[0]


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("[a](https://example.com/x) https://example.org", ["example.com/x", "example.org"]),
        ("[a](javascript:alert(1)) <javascript:b()> [c](data:text/html,d)", []),
        ("[a](/acts/approve) [b](//example.com) main.py", []),
        ("![a](https://example.com/x.png)", ["example.com/x.png"]),
    ],
)
def test_only_web_addresses_are_links_and_no_image_is_loaded(text, links):
    html = markup.prose(text)
    assert re.findall(r'(?:href|src)="(?:https://)?([^"]*)', html) == links
    assert "<img" not in html


def test_a_request_hides_no_address_behind_words():
    text = "[safe](https://example.com/evil 'title') &#8238;"
    assert words(markup.prose(text, links=False)).strip() == text


@given(st.text("ab <&\"'$\n\t#"), st.booleans())
def test_code_holds_exactly_its_text(text, numbered):
    assert words(markup.code(text, "bash", numbered=numbered)) == text + "\n" * numbered


@pytest.mark.parametrize(
    ("text", "times"), [("x", 10**6), ("- item\n", 10**5), ("[", 10**5), (">", 9000)]
)
def test_huge_or_odd_markdown_keeps_its_end(text, times):
    assert "the end" in markup.prose(f"{text * times}the end")


def test_the_end_of_a_long_reply_begins_outside_a_fence():
    text = "Words\n\n```\none\n\ntwo\n```\n\n" * 5000
    assert markup.start_of_end(text[:50_000], 20_000) == 0
    assert text[markup.start_of_end(text, 20_000) :].startswith(("Words", "```\none"))


def test_a_diff_numbers_its_lines_and_marks_the_changed_words():
    html = markup.diff(compare(Diff("a.py", "a\nx = 1 + y\n", "a\nx = 2 + y\n", 7, 7)), "a.py")
    assert re.findall(r'<(\w+) data-n="(\d+)"', html) == [("span", "7"), ("del", "8"), ("ins", "8")]
    assert re.findall(r'word">([^<]*)', html) == ["1", "2"]


@given(st.text("ab🙂"), st.text("ab🙂"))
def test_a_splice_counts_as_a_browser_does(before, after):
    start, middle, end = splice(before, after)
    units = before.encode("utf-16-le")
    rebuilt = units[: 2 * start] + middle.encode("utf-16-le") + units[len(units) - 2 * end :]
    assert rebuilt.decode("utf-16-le") == after
