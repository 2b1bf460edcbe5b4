"""A diff gets line numbers only where its place in the file is certain."""

import os

import pytest

from cockpit_core.agents.diff_places import DiffPlaces
from cockpit_core.model.calls import ToolCall

TEXT = "".join(f"line {n}.\n" for n in range(1, 13)) + "twice\ntwice\n"


@pytest.fixture
def places(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    return DiffPlaces(str(tmp_path))


def edit(*changes, path="a.txt", **more):
    content = [{"type": "diff", "path": path, "oldText": o, "newText": n} for o, n in changes]
    return {"toolCallId": "c", "content": content, **more}


def marked(places, call, asking=True):
    places.mark(call, asking=asking)
    return ToolCall.of(call).diffs


@pytest.mark.parametrize(
    ("changes", "starts"),
    [
        ([("line 8.\nline 9.", "line 8.\nnine")], [(8, 8)]),
        ([(TEXT, "all new\n")], [(1, 1)]),
        ([("line 9.", "nine"), ("line 2.\n", "two\nand more\n")], [(9, 10), (2, 2)]),
        ([("twice", "once")], [None]),
        ([("absent", "x")], [None]),
        ([("line 2.", "two"), ("twice", "a\nb")], [None, None]),
        ([("line 2.\nline 3.", "x"), ("line 3.", "y")], [None, None]),
    ],
)
def test_a_fragment_is_numbered_from_where_it_is_in_the_file(places, changes, starts):
    assert [diff.start for diff in marked(places, edit(*changes))] == starts


def test_unasked_only_a_whole_file_is_numbered_since_the_edit_may_have_been_made(places):
    for change, start in [(("line 9.", "x"), None), ((TEXT, "x"), (1, 1)), (("x", TEXT), (1, 1))]:
        assert marked(places, edit(change), asking=False)[0].start == start


def test_a_diff_that_comes_before_its_request_and_again_after_it_keeps_its_place(places, tmp_path):
    marked(places, edit(("line 9.", "nine")), asking=False)
    assert marked(places, {"toolCallId": "c"})[0].start == (9, 9)
    (tmp_path / "a.txt").write_text("changed")
    done = edit(("line 9.", "nine"), status="completed")
    assert marked(places, done, asking=False)[0].start == (9, 9)
    assert marked(places, {"toolCallId": "c"}) == ()


def test_a_write_over_an_existing_file_is_not_called_a_new_file(places):
    assert marked(places, edit((None, "x")))[0].remark == "replaces all of the existing file"
    assert marked(places, edit((None, "x"), path="b.txt"))[0].remark == "new file"


def test_what_is_not_a_plain_file_is_not_read(places, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in "pipe", ".", "a\0b", "missing":
        assert marked(places, edit(("a", "b"), path=path))[0].start is None


@pytest.mark.parametrize("repeats_its_diff", [True, False])
def test_a_file_that_was_being_written_is_looked_at_again_at_the_end(tmp_path, repeats_its_diff):
    def call(status):
        diff = {"type": "diff", "path": "a.py", "oldText": "old\n", "newText": "new\n"}
        return {"toolCallId": "c", "status": status, "content": [diff]}

    places, done = DiffPlaces(str(tmp_path)), call("completed")
    (tmp_path / "a.py").write_text("")
    places.mark(call("in_progress"), asking=False)
    (tmp_path / "a.py").write_text("new\n")
    if not repeats_its_diff:
        del done["content"]
    places.mark(done, asking=False)
    assert done["content"][0]["new_line"] == 1
