"""Any bytes become lines, and any line becomes JSON that can be passed on, or nothing."""

import json
import tracemalloc

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit_core.agents.lines import TOO_DEEP, Overlong, Splitter, decode, masked
from cockpit_core.model.limits import JSON_DEPTH, LINE_BYTES


def depth(value):
    children = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, children), default=0) if isinstance(value, dict | list) else 0


@given(st.lists(st.text("ab\r\n\u2028\x85", max_size=12).map(str.encode), max_size=12))
def test_lines_are_the_same_however_the_bytes_arrive(pieces):
    splitter = Splitter(limit=8)
    lines = [line for piece in pieces for line in splitter.feed(piece)] + splitter.finish()
    expected = b"".join(pieces).split(b"\n")
    if expected[-1] == b"":
        expected.pop()
    assert [None if isinstance(line, Overlong) else line for line in lines] == [
        None if len(line) > 8 else line for line in expected
    ]


def test_an_endless_line_is_marked_once_and_costs_no_more_than_the_limit():
    splitter = Splitter()
    tracemalloc.start()
    cut = splitter.feed(b'{"jsonrpc":"2.0","id":"a","method":"m","params":{"id":7,"text":"')
    for number in range(200):
        cut += splitter.feed(b"%d" % (number % 10) * 2**20)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [line.envelope() for line in cut] == [{"jsonrpc": "2.0", "id": "a", "method": "m"}]
    assert peak < LINE_BYTES * 1.1
    assert splitter.feed(b'"}}\nnext\n') == [b"next"]


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (rb'{"a":"x\ud83dy"}', "x\ufffdy"),
        (rb'{"a":{"\udc00":"\ud83d\ude00"}}', {"\ufffd": "😀"}),
        (b'{"a":"caf\xe9"}', "caf\ufffd"),
        (b'{"a":"tab\there"}', "tab\there"),
        (b'{"a":[NaN,-Infinity,1e999]}', ["NaN", "-Infinity", "1e999"]),
        (b'{"a":' + b"9" * 5000 + b"}", "9" * 5000),
        (b'\xef\xbb\xbf{"a":1}\r', 1),
    ],
    ids=["surrogate", "key", "latin-1", "control", "nan", "vast", "bom-crlf"],
)
def test_careless_json_is_mended(line, value):
    assert decode(line) == {"a": value}


@pytest.mark.parametrize("levels", [JSON_DEPTH, 500, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"k]":', "}")])
def test_deep_nesting_is_cut_with_a_mark_and_the_rest_is_kept(levels, opening, closing):
    value = decode(f'{{"deep":{opening * levels}1{closing * levels},"id":7}}'.encode())
    assert value["id"] == 7 and depth(value) == JSON_DEPTH and TOO_DEEP in json.dumps(value)


def test_nesting_at_the_limit_is_left_alone():
    line = '{"deep":' + "[" * (JSON_DEPTH - 1) + "]" * (JSON_DEPTH - 1) + ',"more":[{},{}]}'
    assert decode(line.encode()) == json.loads(line)


FRAGMENTS = [b"{", b"}", b"[", b"]", b'"', b"\\", b":", b",", b'"a"', b"\\ud800", b"\xff", b"NaN"]


@given(st.binary() | st.lists(st.sampled_from(FRAGMENTS)).map(b"".join))
def test_whatever_is_decoded_can_be_encoded_and_decoded_again(inside):
    for line in (inside, b'{"a":%s}' % inside, b'{"a":"%s"}' % inside):
        value = decode(line)
        assert value is None or msgspec.json.decode(msgspec.json.encode(value)) == value


def test_masking_hides_the_values_of_env_and_headers_and_keeps_their_names():
    server = {"name": "s", "env": [{"name": "KEY", "value": "secret"}], "headers": {"A": "secret"}}
    assert masked({"servers": [server], "env": ["KEY=secret"]}) == {
        "servers": [
            {"name": "s", "env": [{"name": "KEY", "value": "***"}], "headers": {"A": "***"}}
        ],
        "env": ["***"],
    }
