"""Whatever is being decided can be read whole, and nothing in it is disguised."""

import re

import pytest

from cockpit_core.model.calls import Diff
from cockpit_tui.panes.request_body import RequestBody
from tests.tui.views.host import running
from tests.tui.views.scenes import approval, question

pytestmark = pytest.mark.anyio


async def test_every_line_of_a_long_command_is_reachable_and_the_rest_are_counted():
    command = "\n".join(f"echo line-{n}." for n in range(300))
    async with running(RequestBody, approval(command=command), (80, 8)) as app:
        await app.until("↓ 294 more lines")
        assert app.pane.hidden_lines == 294
        assert app.lines()[:2] == [" in /srv/app", "   1 echo line-0."]
        await app.press("j")
        assert app.lines()[-1] == " ↓ 293 more lines  ↑ 1 line above"
        await app.press("g")
        seen = app.text()
        while "more line" in app.text():
            await app.press("pagedown")
            seen += app.text()
        assert set(re.findall(r"line-(\d+)\.", seen)) == set(map(str, range(300)))
        assert app.lines()[-2:] == [" 300 echo line-299.", " ↑ 294 lines above"]
        assert app.pane.copyable() == ("command", command)


async def test_a_huge_diff_is_compared_off_the_loop_and_announced_only_when_drawn():
    old, new = ("".join(f"{word} {n}\n" for n in range(50_000)) for word in ("old", "new"))
    async with running(RequestBody, None) as app:
        app.pane.show(approval(diffs=(Diff("big.txt", old, new, 1, 1),)))
        assert not app.pane.ready
        assert "Comparing a large diff" in app.text()
        assert app.heard == []
        await app.until(lambda: app.heard)
        assert app.pane.ready
        assert "big.txt  +50,000 -50,000" in app.text()
        assert app.pane.hidden_lines == 100_001 - 23
        await app.press("G")
        assert "50000 + new 49999" in app.text()


async def test_only_a_new_revision_starts_again_from_the_top():
    command = "true\n" * 100
    async with running(RequestBody, approval(command=command)) as app:
        await app.until(lambda: app.heard)
        await app.press("pagedown")
        app.pane.show(approval(command=command))
        assert "above" in app.text()
        app.pane.show(approval(command=command + "rm x", revision=2))
        assert "above" not in app.text()
        await app.until(lambda: len(app.heard) > 1)
        assert [message.request.revision for message in app.heard] == [1, 2]


CASES = [
    (approval(command="echo one\recho two"), r"$ echo one\recho two"),
    (approval(command="ls \x1b[2K\u202ex\u00a0y\u200b"), r"ls \x1b[2K\u202ex\xa0y\u200b"),
    (approval(command="ls" + " " * 400 + "; rm -rf x"), "; rm -rf x"),
    (approval(command="ls", cwd="/tmp/a\rb"), r"in /tmp/a\rb"),
    (approval(command="ls", title="Just a look"), "$ ls\n in /srv/app\n Just a look"),
    (approval(command="ls", input={"command": "ls", "sandbox": False}), "sandbox: false"),
    (approval(diffs=(Diff("a\u202e.py", "", "x\x08y\n"),)), r"a\u202e.py  +1"),
    (approval(diffs=(Diff("a.py", "", "x\x08y\n"),)), r"1 + x\x08y"),
    (approval(diffs=(Diff("a", "x\n", "x\r\n"),)), r"+ x\r"),
    (approval(diffs=(Diff("a", "x\ny", "x\nz"),)), "a  +1 -1\n     x\n   - y"),
    (approval(diffs=(Diff("a", "x\ny", "x\nz", 8, 8),)), " 9   - y"),
    (approval(diffs=(Diff("a", "x\n", "x"),)), "+ x  (no newline at the end)"),
    (approval(mcp="db/query", input={"sql": "drop\u202e"}), r'sql: "drop\u202e"'),
    (approval(mcp="fs/write", input={"text": "a\nb\x08"}), "text:\n   a\n   b\\x08"),
    (approval(plan="# Plan\n\n1. Go\x1b[8m on"), r"1. Go\x1b[8m on"),
    (approval(title="Fetch", url="https://example.com/\x07"), r"https://example.com/\x07"),
    (approval(title="Delete", paths=("/srv/app/a.py", "/etc/b")), "a.py\n /etc/b"),
    (question("Pick [/x] [/\rone"), r"Pick [/x] [/\rone"),
    (question(schema={"properties": {"db": {"items": {"enum": ["pg", 3]}}}}), "pg / 3"),
]


async def test_what_could_hide_or_reorder_text_is_spelt_out():
    async with running(RequestBody, None) as app:
        for request, expected in CASES:
            app.pane.show(None)
            app.pane.show(request)
            assert expected in app.text()


async def test_an_ascii_terminal_spells_out_the_letters_that_it_cannot_show():
    async with running(RequestBody, approval(command="rm café"), env={"LANG": "C"}) as app:
        await app.until(r"$ rm caf\xe9")


async def test_with_automatic_height_it_takes_the_rows_that_it_needs():
    async with running(RequestBody, approval(command="ls")) as app:
        app.pane.styles.height, app.pane.styles.max_height = "auto", 6
        await app.until(lambda: app.lines() == [" $ ls", " in /srv/app"])
        app.pane.show(approval(command="true\n" * 9 + "true", revision=2))
        await app.until(lambda: app.lines()[5:] == [" ↓ 6 more lines"])


async def test_what_an_agent_says_twice_is_shown_once():
    given = {"command": "touch a", "description": "Run it", "background": False}
    shell = approval(
        command="touch a", paths=("/srv/app/a", "/srv/app"), input=given, output="Run it"
    )
    given = {"file_path": "a", "old_string": "1", "new_string": "2", "all": True}
    edit = approval(
        diffs=(Diff("/srv/app/a", "1\n", "2\n", 1, 1),), paths=("a",), input=given, revision=2
    )
    async with running(RequestBody, shell) as app:
        await app.until("touch")
        fields = 'description: "Run it"   background: false'
        assert app.text().strip() == f"$ touch a\n in /srv/app\n {fields}"
        app.pane.show(edit)
        assert app.text().strip() == "a  +1 -1\n 1   - 1\n   1 + 2\n all: true"


async def test_a_diff_side_by_side_counts_the_rows_that_it_hides():
    old, new = ("".join(f"{word} {n}\n" for n in range(900)) for word in ("old", "new"))
    async with running(RequestBody, approval(diffs=(Diff("a", old, new),)), (160, 10)) as app:
        await app.until("↓ 892 more lines")
