"""The pure parts: the guard, the key reader, frame trimming, the keymap and attention."""

import asyncio
import re
from pathlib import Path

import pyte
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textual import events

from cockpit_core.config.settings import Notify
from cockpit_core.config.source import ConfigSource
from cockpit_core.model.sessions import Role, SessionSummary, State
from cockpit_tui.app import CockpitApp
from cockpit_tui.drafts import Drafts
from cockpit_tui.guard import Guard, Refusal, Sight
from cockpit_tui.keymap import ACTIONS, GROUPS, Keymap, KeymapError, label
from cockpit_tui.link import Link
from cockpit_tui.screens.fields import InvalidError
from cockpit_tui.screens.question import fields_of
from cockpit_tui.terminal.attention import Attention
from cockpit_tui.terminal.frames import Frames
from cockpit_tui.terminal.keys import KeyReader

PAGE = Path(__file__).parents[3] / "docs" / "cockpit.md"


def decisions(keys, shown_since=0.0):
    """How many presses of `a` count, among characters at the given times."""
    guard, counted = Guard(0), 0
    for at, character in keys:
        counted += guard.counts(at)
        guard.key(at, typing=character not in "jkn")
        if character == "a":
            guard.press(at, shown_since)
    return counted + guard.counts(float("inf"))


@pytest.mark.parametrize(
    ("keys", "counted"),
    [
        ([(1, "a")], 1),
        ([(0.29, "a")], 0),
        ([(1, "j"), (1, "k"), (1, "n"), (1, "a")], 1),
        ([(1, "x"), (1.69, "a")], 0),
        ([(1, "x"), (1.5, "j"), (1.71, "a")], 1),
        ([(1, "a"), (1.19, "n")], 0),
        ([(1, "a"), (1.21, "n")], 1),
        ([(1, "a"), (2, "a")], 2),
        ([(0.1, "a"), *((0.76 + n / 30, "a") for n in range(90))], 0),
    ],
)
def test_a_deciding_key_counts_only_when_it_stands_alone(keys, counted):
    assert decisions(keys) == counted


@given(st.lists(st.tuples(st.floats(0, 0.199), st.sampled_from("arjkn e")), max_size=30))
def test_no_run_of_typing_decides(strokes):
    at, keys = 5.0, []
    for gap, character in [*strokes, (0.1, ".")]:
        keys.append((at := at + gap, character))
    assert decisions(keys) == 0


def test_a_request_is_unseen_until_drawn_and_again_whenever_it_changes():
    sight = Sight()
    assert Guard(0).press(9, sight.since(("ap_1", 1))) is Refusal.UNSEEN
    sight.drawn(("ap_1", 1), 1)
    sight.drawn(("ap_1", 1), 2)
    assert (sight.since(("ap_1", 1)), sight.since(("ap_1", 2))) == (1, None)


def read(*pieces):
    reader = KeyReader()
    got = [event for at, piece in enumerate(pieces) for event in reader.feed(piece, at)]
    got += reader.flush()
    return [(each.text,) if isinstance(each, events.Paste) else each.key for each in got]


@pytest.mark.parametrize(
    ("pieces", "keys"),
    [
        (["hi\r"], ["h", "i", "enter"]),
        (["one\rtwo\r"], [("one\rtwo\r",)]),
        (["\x1bj\x1b"], ["escape", "j", "escape"]),
        (["\x1b[", "A\x1b", "[B"], ["up", "down"]),
        (["\x1b[?99;1;7ca"], ["a"]),
        (["\x1b[20", "0~a\x1b[Ab\x1b[2", "01~j"], [("a\x1b[Ab",), "j"]),
        (["\x1b[200~never ended"], [("never ended",)]),
        ([f"\x1b[32;;{':'.join(['26085'] * 9)}u"], ["日"] * 9),
    ],
)
def test_input_is_cut_into_whole_keys_and_pastes(pieces, keys):
    assert read(*pieces) == keys


STYLES = ["38;2;1;2;3;48;2;9;9;9", "38;5;7;48;2;9;9;9", "1;38;5;7;48;2;9;9;9", "7;39;49", "48;5;1"]
PIECES = st.lists(
    st.tuples(st.sampled_from(STYLES), st.text("ab ", min_size=1, max_size=4)), max_size=3
)
RUNS = st.lists(st.tuples(st.integers(1, 2), st.integers(1, 4), PIECES), max_size=3)


@settings(max_examples=60)
@given(st.lists(RUNS, max_size=6))
def test_trimmed_frames_paint_the_same_screen(frames):
    def cells(screen):
        rows = ([screen.buffer[y][x] for x in range(16)] for y in range(2))
        shows_ink = lambda cell: cell.data != " " or cell.reverse or cell.underscore  # noqa: E731
        return [[cell if shows_ink(cell) else cell.bg for cell in row] for row in rows]

    whole, trimmed, trimmer = pyte.Screen(16, 2), pyte.Screen(16, 2), Frames()
    for runs in frames + frames[:2]:
        frame = "".join(
            f"\x1b[{y};{x}H" + "".join(f"\x1b[{style}m{text}\x1b[0m" for style, text in pieces)
            for y, x, pieces in runs
        )
        pyte.Stream(whole).feed(frame + "\x1b[1;1H")
        pyte.Stream(trimmed).feed(trimmer.trim(frame + "\x1b[1;1H"))
        assert cells(trimmed) == cells(whole)


def test_a_frame_that_changes_nothing_is_not_sent():
    frames, frame = Frames(), "\x1b[1;1H\x1b[1mx\x1b[0m\x1b[1;1H"
    assert frames.trim(frame)
    assert not frames.trim(frame)


@pytest.mark.parametrize(
    ("rebound", "complaint"),
    [
        ({"aprove": ["v"]}, "Did you mean approve"),
        ({"approve": ["hyper+v"]}, "is not a key"),
        ({"approve": ["Enter"], "expand": []}, "never decides"),
        ({"send": ["s"]}, "needed for typing"),
        ({"hold": ["ctrl+i"]}, "both next_pane and hold"),
    ],
)
def test_a_bad_binding_is_a_clear_error(rebound, complaint):
    with pytest.raises(KeymapError, match=complaint):
        Keymap(rebound)


def test_every_action_has_a_performer_and_a_row_in_the_docs(tmp_path):
    performers = CockpitApp(Link(tmp_path, Role.OPERATOR)).cockpit._actions
    assert {action.name for action in ACTIONS} <= performers.keys()
    rows = []
    for action in sorted(ACTIONS, key=lambda action: GROUPS.index(action.group)):
        keys = " ".join(f"`{label(key)}`" for key in action.keys) or "palette"
        rows.append(f"| {keys} | {action.title} | `{action.name}` |")
    assert re.findall(r"^\| .* \| `[a-z_]+` \|$", PAGE.read_text(), re.MULTILINE) == rows


def test_the_docs_example_of_keys_is_valid(tmp_path):
    (example,) = re.findall(r"```toml\n(\[keys\].*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "config.toml").write_text(example)
    app = CockpitApp(Link(tmp_path, Role.OPERATOR))
    assert app.cockpit.keymap.find("v").name == "approve"
    assert ConfigSource(tmp_path).current().warnings == ()


def rung(settings, env):
    written = []
    session = SessionSummary(
        key=1, id="a", subagent="coder", adapter="acp", cwd="/", state=State.ASKING, name="x",
        created_at=0, last_at=0, active_at=0,
    )  # fmt: skip
    attention = Attention(settings, written.append, env)
    attention.set_title(1)
    attention.ring(session, "a;b\x07\x1b[2J")
    attention.ring(session, "too soon after")
    return "".join(written)


def test_each_way_of_calling_can_be_turned_off_and_passes_through_tmux():
    assert rung(Notify(bell=False, title=False, desktop=False), {}) == ""
    assert rung(Notify(), {"TERM": "linux"}) == "\a"
    through = rung(Notify(bell=False, title=False), {"TMUX": "x"})
    assert through == "\x1bPtmux;\x1b\x1b]9;Cockpit: coder / x: a,b\a\x1b\\"


def test_a_draft_that_cannot_be_written_is_kept_in_memory_and_says_so(tmp_path):
    (tmp_path / "drafts").write_text("in the way")
    drafts = Drafts(tmp_path)
    drafts.write("one", "words")
    assert drafts.read("one") == "words"
    assert "only until you quit" in drafts.problem


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["array", "integer", "boolean", ""]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "enum", "oneOf", "const", "items", "default"]), inner
        )
    ),
    max_leaves=6,
)


@settings(max_examples=40)
@given(JSON)
def test_any_schema_makes_a_field(schema):
    async def build():
        (field,) = fields_of({"properties": {"x": schema}, "required": ["x"]}).values()
        try:
            field.value()
        except InvalidError as error:
            assert "answer" in str(error)

    asyncio.run(build())


def test_enter_alone_never_says_yes():
    async def values():
        properties = {"optional": {"type": "boolean"}, "needed": {"type": "boolean"}}
        fields = fields_of({"properties": properties, "required": ["needed"]})
        return {name: field.value() for name, field in fields.items()}

    assert asyncio.run(values()) == {"optional": None, "needed": False}
