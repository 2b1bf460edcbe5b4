"""Whatever an agent writes can be drawn at any width: as text, aligned, with no control in it."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len

from cockpit_core.model.changes import FileChange
from cockpit_core.model.items import Item, Kind, LogLine
from cockpit_core.model.sessions import PlanEntry
from cockpit_tui.panes.changes import ChangesPane
from cockpit_tui.panes.conversation import ConversationPane
from cockpit_tui.panes.details import DetailsPane
from cockpit_tui.panes.plan import PlanPane
from cockpit_tui.panes.protocol import ProtocolPane
from cockpit_tui.panes.request_body import RequestBody
from cockpit_tui.panes.tools import CallDetails, ToolsPane
from cockpit_tui.render.items import Drawn, Setting, item_blocks
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import text_of
from cockpit_tui.theme_files import read_built_in
from tests.tui.views import scenes
from tests.tui.views.host import NOON, Store, running, said, summary

LOOK = Look(read_built_in("dark").palette)
FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u200d\u202a-\u202e\u2066-\u2069]")
NASTY = (
    "[/x] [/ \x1b]52;c;eA==\x07\x1b[2J\x9b\r\u202e&#x202e;&#10; 日本e\u0301👩\u200d💻\t[a](\x1b)"
)
WORDS = [
    *NASTY.split(" "),
    *"\n \r*_`>|-#\\\0",
    "\n\n",
    "```",
    "```py\n",
    "\n|-|-|\n",
    "\n1. ",
    "\n- ",
]
WORDS += ["text", "diff", "forward", "config", "execute", "edit", "switch_mode", "error", "done"]
KEYS = """content prompt text type path oldText newText title kind status rawInput rawOutput command
locations exit_code toolCall resolution by rule reason message action result outcome error code
duration_ms tokens cost amount currency changed_files event to configId value severity description
entries origin steering forwarded_from child_session mcp_tool plan url uri stopReason line
options option_id optionId name requestedSchema properties enum"""

texts = st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=14).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=5,
)
SAMPLES = [data for _, data in scenes.work() + scenes.trouble()]


def check(kind, data, width):
    item = Item("id", kind, NOON, 1, data, 1, 0)
    for unfolded in False, True:
        for block in item_blocks(item, Drawn(print), Setting("/srv", str), unfolded=unfolded):
            assert block.copy is None or isinstance(block.copy().text, str)
            for row in block.draw(LOOK, width):
                assert not FORBIDDEN.search(text_of(row))
                assert not any(style.link for _, style in row)
                assert width < 30 or cell_len(text_of(row)) <= width


@settings(max_examples=150)
@given(
    st.sampled_from(SAMPLES),
    st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=6),
    st.integers(1, 130),
)
def test_any_item_data_can_be_drawn(sample, changes, width):
    for kind in Kind:
        check(kind, sample | changes if kind is not Kind.RAW else changes, width)


@settings(max_examples=200)
@given(texts, texts, st.integers(1, 130))
@example("> " * 500 + "deep", "*a " * 1000, 40)
@example("*" * 1900 + "a" + "*" * 1900, "[" * 3000, 40)
@example("|a" * 300 + "|\n" + "|-" * 300 + "|\n" + "|b" * 300, "- " * 300 + "x", 40)
def test_any_text_can_be_drawn_as_markdown_a_command_and_a_diff(one, other, width):
    for text in one, other:
        check(*said(text), width)
    check(*scenes.shell(one, other), width)
    check(*scenes.edit(one, other, path=one + ".py"), width)


def _nasty_store():
    entries = [said(NASTY, Kind.PROMPT, by=NASTY), scenes.shell(NASTY, NASTY), said(NASTY)]
    change = FileChange(
        path=NASTY, status="added", added=1, removed=0, patch=f"@@ -0 +1 @@\n+{NASTY}"
    )
    return Store(
        entries,
        changes=[change],
        log=[LogLine(1, NOON, "in", NASTY)],
        session=summary(name=NASTY, role=NASTY, queued=(NASTY,)),
        detail=replace(scenes.DETAIL, plan=(PlanEntry(NASTY, NASTY, NASTY),), warnings=(NASTY,)),
    )


PANES = [ConversationPane, ToolsPane, PlanPane, ChangesPane, ProtocolPane, DetailsPane, RequestBody]


@pytest.mark.anyio
@pytest.mark.parametrize("kind", [*PANES, lambda source: CallDetails(source, 1, 1)])
async def test_brackets_stay_literal_and_controls_stay_out_at_any_size(kind):
    asked = scenes.approval(command=NASTY, title="a " + NASTY)
    async with running(kind, asked if kind is RequestBody else _nasty_store(), (160, 40)) as app:
        await app.until("[/x] [/")
        for size in (20, 5), (3, 2), (1, 1):
            await app.pilot.resize_terminal(*size)
            await app.until(lambda size=size: app.pane.size == size)
            for key in ["g", "enter", "j", "pagedown", "enter", "G", "k", "pageup"]:
                await app.press(key)
                for strip in app.strips():
                    assert not FORBIDDEN.search(strip.text)
                    assert cell_len(strip.text) == size[0]


@pytest.mark.anyio
async def test_an_escape_sequence_split_across_chunks_is_dropped_whole():
    store = Store([said("red \x1b")])
    async with running(ConversationPane, store) as app:
        assert app.selected() == "red"
        store.append("[31mtext")
        await app.until("text")
        assert app.selected() == "red text"
