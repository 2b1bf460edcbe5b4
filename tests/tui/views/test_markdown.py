"""Markdown as it is drawn, whole and while it streams."""

import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from cockpit_tui.render.look import Look
from cockpit_tui.render.markdown import Markdown
from cockpit_tui.render.rows import text_of
from cockpit_tui.theme_files import read_built_in
from tests.tui.views.scenes import REPLY

LOOK = Look(read_built_in("dark").palette)


def lines(blocks, width=40):
    rows = (row for block in blocks for row in [[]] * block.gap + block.draw(LOOK, width))
    return [text_of(row).rstrip() for row in rows]


def drawn(text, width=40):
    return lines(Markdown().blocks(text), width)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Title\ntext\nmore", ["Title", "text", "more"]),
        ("9. a\n10. b\n    - c\n\n    d", ["9. a", "10. b", "    • c", "", "    d"]),
        ("- [x] done\n- [ ] not", ["✓ done", "○ not"]),
        (
            "1. run\n   ```sh\n   ls\n\n   pwd\n   ```\n2. b",
            ["1. run", "", "     ls", "", "     pwd", "", "2. b"],
        ),
        ("- ```\n  ls\n  ```\n\n**after**", ["    ls", "", "after"]),
        ("````md\n```\n**a**\n```\n````", ["  ```", "  **a**", "  ```"]),
        ("> quoted\n> - item", ["│ quoted", "│ • item"]),
        ("[a](http://b/日) <http://c>", ["a (http://b/日) http://c"]),
        ("<b>tag</b> List<int>\n\n[1]: http://a", ["<b>tag</b> List<int>", "", "[1]: http://a"]),
        ("a\r\n\r\n```\r\nb\r\n```\r\nc", ["a", "", "  b", "", "c"]),
        ("a b c d e f g h\ni j\nk\nL", ["a b c d e f g h i j", "k", "L"]),
        ("word " * 10, ["word " * 7 + "word", "word word"]),
    ],
)
def test_it_is_drawn_as_a_reader_expects(text, expected):
    assert drawn(text) == expected


def test_table_columns_line_up_around_wide_and_combining_characters():
    table = drawn("| a | b |\n|-|-|\n| 日本語 | x |\n| e\u0301 | y |\n| 👩\u200d💻 | z |")
    assert {cell_len(line.split("│")[0]) for line in table if "│" in line} == {7}


def test_a_table_too_wide_for_the_pane_loses_no_cell():
    table = "| first | second | third |\n|-|-|-|\n| a long first cell | two | three |"
    assert drawn(table, 30)[2:] == ["a long first  │ two    │ three", "cell          │        │"]
    assert drawn(table, 18) == ["first: a long", "first cell", "second: two", "third: three"]


def test_a_table_longer_than_one_block_stays_a_table():
    table = drawn("| n | m |\n|-|-|\n" + "".join(f"| {n} | x |\n" for n in range(200)))
    assert sum(line.endswith("│ x") for line in table) == 200


def test_code_is_coloured_by_its_language():
    (block,) = Markdown().blocks("```python\nreturn 'a'\n```")
    colors = {text.strip(): style.color for text, style in block.draw(LOOK, 40)[0]}
    assert colors["return"] == LOOK.syntax["keyword"].color
    assert colors["'a'"] == LOOK.syntax["string"].color


def test_a_long_code_block_is_copied_whole_from_any_part_of_it():
    code = "".join(f"line {n}\n" for n in range(500)) + "x" * 9000 + "\nlast"
    blocks = Markdown().blocks(f"```\n{code}\n```\n")
    assert len(blocks) > 5
    assert {block.copy() for block in blocks} == {("code block", code)}


def test_a_block_that_is_kept_does_not_keep_the_rest_of_its_message():
    markdown = Markdown()
    _, code, _ = markdown.blocks("one\n\n```\ntwo\n```\nthree")
    alive = weakref.ref(markdown)
    del markdown
    assert alive() is None
    assert code.copy().text == "two"


def test_what_is_finished_is_never_cut_or_drawn_again():
    text, markdown, before = REPLY + "\n" + REPLY, Markdown(), []
    for end in range(1, len(text) + 1):
        blocks = markdown.blocks(text[:end])
        finished = max(len(before) - 2, 0)
        assert blocks[:finished] == before[:finished]  # the same objects, so their rows are kept
        before = blocks


PARTS = ["\n", "\n\n", "a b", "- ", "1. ", "  ", "`", "```", "~~~", "# ", "|x|", "|-|", "> ", "\r"]
PARTS += ["long " * 900, "line\n" * 90]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PARTS), max_size=20))
def test_streamed_text_ends_up_cut_as_if_it_had_come_whole(parts):
    markdown, text, streamed = Markdown(), "", []
    for part in parts:
        text += part
        streamed = markdown.blocks(text)
    whole = Markdown().blocks(text)
    assert [(b.text, b.gap) for b in streamed] == [(b.text, b.gap) for b in whole]


def test_a_closing_fence_does_not_flash_as_it_arrives():
    assert [drawn("```\ncode\n" + "`" * marks) for marks in range(4)] == [["  code"]] * 4
