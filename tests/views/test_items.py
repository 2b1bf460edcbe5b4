"""What an item says is decided once, and no face reads its stored data."""

import re
from pathlib import Path

import pytest

from cockpit_core.model.items import Item, Kind
from cockpit_core.views.items import Answer, entry_of, searched_texts
from tests.tui.views import scenes

FORM = {
    "properties": {
        "store": {"title": "Store", "oneOf": [{"const": "r", "title": "Redis"}]},
        "token": {"format": "password"},
        "note": {"title": "Anything else?"},
    }
}
ANSWERED = {
    "message": "Which store?",
    "requestedSchema": FORM,
    "action": "accept",
    "by": "operator",
    "result": {"content": {"store": "r", "token": "sk-1", "note": "soon"}},
}


def item(kind, data):
    return Item("id", kind, 0, 1, data, 1, 0)


def test_an_answer_is_told_in_the_words_of_its_form_and_a_secret_is_not():
    entry = entry_of(item(Kind.QUESTION, ANSWERED), "")
    assert (entry.heading, entry.subject) == ("answered by operator", "Which store?")
    assert entry.answers == (
        Answer("Store:", "Redis"),
        Answer("token:", None),
        Answer("Anything else?", "soon", is_free_text=True),
    )
    assert "sk-1" not in "".join(searched_texts(item(Kind.QUESTION, ANSWERED)))


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        scenes.tool("docs", "other", mcp_tool="wiki/find", rawInput={"q": {"words": ["needle"]}}),
        scenes.shell("true " * 1000 + "needle"),
        scenes.shell("make", "a needle"),
        scenes.edit("needle\n", "pin\n"),
        (Kind.PLAN, {"plan": {"entries": [{"content": "Find the needle", "status": "pending"}]}}),
        (Kind.APPROVAL, {"resolution": "reject", "reason": "No needle"}),
        (Kind.QUESTION, ANSWERED | {"message": "long " * 1000 + "needle"}),
        (Kind.TURN, {"outcome": "error", "error": "needle"}),
        (Kind.ERROR, {"error": {"message": "needle"}}),
        (Kind.NOTICE, {"title": "needle"}),
        (Kind.COMPACTION, {"content": [{"type": "text", "text": "needle"}]}),
    ],
)
def test_search_finds_what_a_reader_can_see(kind, data):
    assert any("needle" in text for text in searched_texts(item(kind, data)))


def test_no_face_reads_the_loose_data_of_an_item():
    reads = re.compile(r"\.data\.get\(|\.data\[|\b(?:item|prompt|last)\.data\b")
    faces = (Path(__file__).parents[2] / "tui").rglob("*.py")
    assert [path.name for path in faces if reads.search(path.read_text())] == []
