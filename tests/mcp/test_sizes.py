"""Cutting and paging keep any value within its room."""

import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.mcp import shapes
from cockpit_core.mcp.sizes import clip, prefix, weight

texts = st.builds(lambda text, times: text * times, st.text(max_size=8), st.sampled_from([1, 900]))
values = st.recursive(
    st.none() | st.integers(-9, 9) | texts,
    lambda inner: (
        st.builds(lambda entry, times: [entry] * times, inner, st.sampled_from([1, 12]))
        | st.dictionaries(texts, inner, max_size=3)
    ),
    max_leaves=4,
)


@given(values)
@settings(max_examples=50)
def test_weight_is_the_size_of_both_copies(value):
    once = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert weight(value) == len((once + json.dumps(once, ensure_ascii=False)).encode())


@given(texts, st.integers(30, 3000))
@settings(max_examples=50)
def test_a_prefix_is_the_longest_that_fits(text, room):
    start = prefix(text, room)
    assert text.startswith(start)
    assert weight(start) <= room
    assert start == text or weight(text[: len(start) + 1]) > room


@given(st.text(max_size=5), st.dictionaries(texts, values, max_size=3))
@settings(max_examples=50)
def test_a_clipped_shape_fits_and_says_whether_it_was_cut(message, form):
    whole = shapes.Question(
        question_id="qu_1", tool_call_id=None, message=message * 500, requested_schema=form
    )
    cut = clip(whole, 4000)
    assert weight(cut) <= 4000
    assert cut.question_id == "qu_1"
    assert cut.truncated == (msgspec.structs.replace(cut, truncated=False) != whole)
