"""Every face shows the same request: each field of its input is there, or is marked as cut."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from cockpit_cli import exports, printing
from cockpit_cli.deciding import request_data
from cockpit_cli.request_lines import waiting_lines
from cockpit_core.mcp import present
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.results import Status
from cockpit_core.views.calls import other_input
from cockpit_core.views.requests import CUT, ONLY_THE_OPERATOR, audit_text
from cockpit_tui.panes.request_body import request_blocks
from cockpit_tui.render.diffs import Comparing
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import text_of
from cockpit_tui.theme_files import read_built_in
from cockpit_web.templating import draw
from tests.tui.views import scenes
from tests.tui.views.host import CWD, summary
from tests.web.served import words

LOOK = Look(read_built_in("dark").palette)
DIFF = {"type": "diff", "path": f"{CWD}/notes.md", "oldText": "before", "newText": "after"}
EDIT = {"file_path": "notes.md", "old_string": "before", "new_string": "after"}
CALLS = [
    {"kind": "execute", "rawInput": {"command": "make all"}},
    {"kind": "execute", "rawInput": {"command": ["make", "all"], "cwd": "/srv/other"}},
    {"kind": "edit", "content": [DIFF], "rawInput": EDIT},
    {"kind": "edit", "content": [DIFF | {"oldText": None}], "rawInput": {"content": "after"}},
    {"kind": "move", "locations": [{"path": "notes.md"}, {"path": "after"}], "rawInput": {}},
    {"kind": "delete", "locations": [{"path": CWD}], "rawInput": {"cwd": "/srv/other"}},
    {"kind": "fetch", "rawInput": {"url": "https://example.com/page"}},
    {"kind": "switch_mode", "rawInput": {"plan": "Rewrite"}},
    {"kind": "other", "mcp_tool": "db/query", "rawInput": {"command": "make all"}},
]
# A part of its own may stand for these. Any other name has to be there itself.
KNOWN = ["command", "cwd", "url", "plan", "content", "path", "edits", *EDIT]
UNKNOWN = ["dangerouslyDisableSandbox", "replace_all", "old_mode", "source", "destination"]
# Values that other parts show too are the likeliest to be taken for shown.
WORDS = ["make all", "before", "after", "fore", "notes.md", "/srv/other", "Rewrite", "zebra"]
leaves = st.sampled_from([*WORDS, True, False, 4711, "", "huge"])
values = leaves | st.lists(leaves, max_size=2) | st.fixed_dictionaries({"inner": leaves})


def asking(data, **fields):
    return replace(scenes.approval(), call=ToolCall.of(data), **fields)


def in_the_cockpit(approval):
    blocks = request_blocks(approval, Comparing.of(approval.call.diffs, print))
    rows = (text_of(row) for block in blocks for row in block.draw(LOOK, 5000))
    return "\n".join(rows)


def on_the_page(approval):
    return words(draw("requests.body", approval, None, True))


def on_the_command_line(approval):
    lines = waiting_lines(approval, summary())
    return "\n".join("".join(getattr(part, "text", part) for part in line) for line in lines)


def over_mcp(approval):
    shape = present.approval(approval)
    return msgspec.json.encode(shape).decode() + (CUT if shape.truncated else "")


def as_json(approval):
    return printing.json_text(request_data(approval, summary()))


def exported(export, data, **more):
    item = Item("approval:1", Kind.APPROVAL, 0, 1, {"toolCall": data, **more}, 1, 0)
    return export(Status(summary(), scenes.DETAIL, ()), [item])


FACES = [in_the_cockpit, on_the_page, on_the_command_line, over_mcp, as_json, audit_text]
EXPORTS = [exports.as_markdown, exports.as_html]


def grown(value):
    """Late, since Hypothesis prints its examples."""
    return json.loads(json.dumps(value).replace('"huge"', f'"{"x" * 120_000}tail"'))


def words_in(value):
    if isinstance(value, dict | list):
        inside = value.values() if isinstance(value, dict) else value
        return [word for each in inside for word in words_in(each)]
    return [value[-20:] if isinstance(value, str) else json.dumps(value)]


@settings(max_examples=150)
@given(
    st.sampled_from(CALLS), st.dictionaries(st.sampled_from(KNOWN + UNKNOWN), values, max_size=3)
)
def test_every_field_of_the_input_is_shown_or_marked_as_cut(call, more):
    data = call | {"rawInput": call["rawInput"] | grown(more)}
    approval = asking(data)
    texts = {face.__name__: face(approval) for face in FACES}
    texts |= {export.__name__: exported(export, data) for export in EXPORTS}
    is_large = len(json.dumps(data)) > 5000
    for face, text in texts.items():
        assert is_large or CUT not in text, face
        for name, value in data["rawInput"].items():
            assert name in KNOWN or name in text, (face, name)
            for word in words_in(value):
                is_cut = word.endswith("tail") and CUT in text
                assert is_cut or (word[-4:] if word.endswith("tail") else word) in text, (
                    face,
                    name,
                )


@pytest.mark.parametrize("face", FACES)
def test_a_short_field_survives_a_huge_command(face):
    given = {"command": "echo long\n" * 30_000, "dangerouslyDisableSandbox": True}
    assert "dangerouslyDisableSandbox" in face(asking({"rawInput": given}))


def test_the_audit_of_any_request_is_bounded_and_says_so():
    given = {f"field{n}": "x" * 1000 for n in range(5000)}
    text = audit_text(asking({"rawInput": given}))
    assert len(text) <= 200_100 and text.endswith(CUT)


@pytest.mark.parametrize(
    ("given", "rest"),
    [
        (EDIT, None),
        (EDIT | {"replace_all": True}, {"replace_all": True}),
        (EDIT | {"file_path": "other.md"}, {"file_path": "other.md"}),
        (EDIT | {"new_string": "aft"}, {"old_string": "before", "new_string": "aft"}),
        ({"oldString": "befo", "newString": "aft"}, {"oldString": "befo", "newString": "aft"}),
        ({"oldString": "before", "newString": "after", "path": "notes.md"}, None),
        ({"edits": [{"oldText": "before", "newText": "after"}]}, None),
        ({"content": "after"}, {"content": "after"}),  # it would replace more than the fragment
    ],
)
def test_a_field_gives_way_only_to_a_part_that_says_the_same(given, rest):
    assert other_input(ToolCall.of({"content": [DIFF], "rawInput": given}), CWD) == rest


def test_every_face_says_why_a_request_is_risky_and_who_may_approve_it():
    risks = ("It runs sudo.", "It deletes /etc/hosts.")
    approval = asking(CALLS[0], risks=risks)
    for face in (in_the_cockpit, on_the_page, on_the_command_line, audit_text):
        assert " ".join([*risks, ONLY_THE_OPERATOR]) in face(approval)
    for face in (over_mcp, as_json):
        data = json.loads(face(approval))
        assert (data["risks"], data["operator_only"]) == (list(risks), True)
    for export in EXPORTS:
        assert " ".join(risks) in exported(export, CALLS[0], risks=list(risks))
    assert in_the_cockpit(approval).startswith("! Risky: ")
    assert audit_text(approval).startswith(f"make all\nRisky: {risks[0]}")


def test_the_audit_of_a_question_has_its_choices_and_no_default():
    fields = {"db": {"enum": ["pg", "lite"]}, "key": {"format": "password", "default": "sk-1"}}
    question = scenes.question("Which?", {"properties": fields})
    assert audit_text(question) == "Which?\n- db  pg / lite\n- key"
