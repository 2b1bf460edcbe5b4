"""ls, show, search, export, set, cancel and completion."""

import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from cockpit_core.model.commands import Close, Prompt
from cockpit_core.model.sessions import State
from tests.support.lab import script, until

HOSTILE = '[/x] </title><script>alert(1)</script> <img src=x onerror="y"> \x1b[2J\x9b'
MARKDOWN = "**bold** ![pixel](http://localhost/p.png) [link](javascript:x)\n\n```\nleft open"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def hostile(desk):
    """A session with hostile text in every place that an agent can write."""
    output = [{"type": "content", "content": {"type": "text", "text": f"```\n{HOSTILE}"}}]
    steps = [{step: HOSTILE} for step in ("title", "say", "think")]
    steps += [{"plan": [HOSTILE]}, {"tool": {"title": HOSTILE, "content": output}}]
    steps += [{"say": MARKDOWN}, {"write": "<b>.txt", "text": HOSTILE, "ask": False}]
    return desk.open(script(*steps, {"say": "The end."}))


def test_ls_shows_spend_per_session_per_subagent_and_today_and_unknown_as_unknown(desk):
    desk.lab.scripted("payer")
    desk.lab.scripted("silent")
    for cost in (0.25, 1.5):
        usage = {"totalTokens": 1200, "inputTokens": 1000, "outputTokens": 200}
        steps = script({"usage": 900, "cost": cost}, {"stop": "end_turn", "usage": usage})
        paid = desk.open(steps, "payer", title="paid")
    silent = desk.open("say hi", "silent", title="silent")

    listed = desk.run("ls").stdout
    assert re.search(
        rf"^{paid[:10]} +payer +done +\w+ +1\.2k +\$1\.50 +project\S* +paid +{paid}$", listed, re.M
    )
    assert re.search(rf"^{silent[:10]} .* unknown +unknown .* silent +{silent}$", listed, re.M)
    assert re.search(r"^Today +at least 2\.4k tokens, at least \$1\.75$", listed, re.M)
    assert re.search(r"^payer, in all +2\.4k tokens, \$1\.75$", listed, re.M)
    assert re.search(r"^silent +unknown +unknown$", desk.run("ls", "--spend").stdout, re.M)
    newest = desk.json("ls")[0]
    assert (newest["id"], newest["tokens"], newest["cost"]) == (silent, None, None)


def test_ls_filters_by_state_and_folder(desk):
    folder = desk.lab.project / "süb folder"
    folder.mkdir()
    closed, here, _ = (desk.open("say hi", cwd=cwd) for cwd in (folder, folder, None))
    desk.call(Close(closed))
    assert desk.run("ls", "-q", "--here", "--open", cwd=folder).stdout == f"{here}\n"


def test_on_a_terminal_ls_fits_and_its_short_ids_work(desk):
    session = desk.open("say hi", title="日本語 " * 30)
    terminal = desk.lab.terminal("ls", "--open", columns=80, env={"NO_COLOR": "1"})
    assert terminal.wait_exit() == 0
    _, row, blank, *_ = terminal.text().split("\n")
    assert row.endswith("…") and blank == "" and b"\x1b" not in terminal.output
    assert desk.summary(row.split()[0]).id == session


def test_the_summary_counts_what_needs_you(desk):
    desk.open("ask one")
    desk.open("question two")
    desk.open("gate never", wait=False)
    assert desk.run("ls", "--summary").stdout.startswith("2 need you, 1 working")


def test_hostile_text_stays_text_in_ls_show_and_search(desk, hostile):
    for arguments in (["ls"], ["show", hostile, "-v"], ["search", "[/X]"]):
        printed = desk.run(*arguments).stdout
        assert "[/x] </title>" in printed and "\x9b" not in printed
    assert desk.json("search", "the END", "-s", hostile)[0]["session"] == hostile


def test_an_ascii_terminal_gets_stand_ins_instead_of_a_crash(desk):
    session = desk.open("say 日本; tool Read it")
    shown = desk.run("show", session, env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "\\u65e5\\u672c" in shown and "+ read Read it" in shown


def test_show_prints_the_details_the_transcript_and_what_waits(desk):
    session = desk.open("say First.; think Secret; tool Read api.py; say Second.; ask make")
    shown = desk.run("show", session).stdout
    order = [
        session,
        "needs approval",
        "First.\n",
        "✓ read Read api.py",
        "Second.\n",
        "approve ap_",
    ]
    assert re.search(".*".join(map(re.escape, order)), shown, re.DOTALL)
    assert "  Secret" not in shown
    assert [item["kind"] for item in desk.json("show", session, "-n", "1")["items"]] == ["approval"]


def test_show_follows_later_turns_until_ctrl_c_which_cancels_nothing(desk):
    session = desk.open(script({"say": "earlier"}))
    terminal = desk.lab.terminal("show", session, "-f")
    terminal.wait_for("✓ done")
    desk.call(Prompt(session, "say la; gate shown; say ter; gate never", wait=False))
    terminal.wait_for(re.compile("^la$", re.M))
    desk.coder.release("shown")
    terminal.wait_for(re.compile("^later$", re.M))
    terminal.send("\x03")
    assert terminal.wait_exit() == 130
    assert desk.summary(session).state is State.RUNNING


def test_the_html_export_is_one_file_in_which_agent_text_stays_text(desk, hostile):
    desk.run("export", hostile, "-o", "out.html")
    html = (desk.lab.project / "out.html").read_text()
    page = Page(html)
    assert not page.tags & {"script", "img", "a", "link", "b"} and "strong" in page.tags
    assert page.attributes <= {"lang", "charset", "http-equiv", "content", "name", "class", "open"}
    assert page.text.count("<script>alert(1)</script>") >= 8
    assert "[link](javascript:x)" in page.text and "The end." in page.text
    assert "default-src 'none'" in html and "url(" not in html and not set(html) & set("\x1b\x9b")


def test_the_markdown_export_renders_with_no_html_and_no_block_left_open(desk, hostile):
    rendered = MarkdownIt().render(desk.run("export", hostile).stdout)
    assert not Page(rendered).tags & {"script", "img", "a", "b", "title"}
    assert "<p>The end.</p>" in rendered


def test_the_json_export_keeps_every_item_exactly(desk):
    session = desk.open(script({"say": HOSTILE}, {"tool": "x"}, {"history": 1100}))
    items = json.loads(desk.run("export", session, "--format", "json").stdout)["items"]
    assert [item["position"] for item in items] == list(range(1104))
    assert items[1]["data"]["content"][0]["text"] == HOSTILE
    assert "no/such" in desk.run("export", session, "-o", "no/such/file.md", code=1).stderr


def test_set_changes_options_and_the_title_and_names_the_valid_choices(desk):
    session = desk.open("say hi")
    shown = desk.run(
        "set", session, "model=large", "reasoning_effort=high", "--title", "big"
    ).stdout
    assert re.search(r"^model +large +small, large$", shown, re.M)
    assert '"effort": "high"' in desk.call(Prompt("big", "config")).output
    assert "small" in desk.run("set", "big", "model", "huge", code=1).stderr


def test_cancel_asks_first_and_forces_on_request(desk):
    session = desk.open("say half; hang", wait=False)
    until(lambda: "half" in desk.run("show", session, "-n", "1").stdout.split("\n"))
    assert "--force" in desk.run("cancel", session).stdout
    desk.run("cancel", session, "--force")
    until(lambda: desk.summary(session).turn_id is None)


def test_close_goes_on_past_an_unknown_session_and_exits_1(desk):
    one, two = desk.open("say one"), desk.open("say two")
    done = desk.run("close", "no-such", one, code=1)
    assert done.stdout == f"Closed {one}.\n" and "SESSION_NOT_FOUND" in done.stderr
    assert desk.json("close", "--all") == [{"session": two}]


def test_bash_completes_commands_subagents_sessions_and_requests(desk):
    session = desk.open("ask ls")
    lines = ['eval "$(cockpit completion bash)"']
    for typed in ("mer", "run revi", f"show {session[:12]}", "approve ap"):
        lines.append(
            f"COMPREPLY=(); COMP_WORDS=(cockpit {typed}); COMP_CWORD={len(typed.split())}; "
            '_cockpit_completion cockpit; echo "${COMPREPLY[@]}"'
        )
    done = desk.lab.execute("bash", "-c", "\n".join(lines))
    assert done.stdout.split() == ["merge", "reviewer", session, *desk.summary(session).requests]
