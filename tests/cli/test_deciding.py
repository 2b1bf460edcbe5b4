"""Requests, decided by commands and inline on a terminal."""

import json
import re
import shlex

import pytest

from cockpit_core.model.commands import Approve, Output, Pending, Wait
from cockpit_core.model.sessions import State
from tests.support.lab import SH_COCKPIT, script
from tests.support.terminal import ENTER

CHOOSE = re.compile(r"then Enter:\s*\Z")
DATABASES = [
    {"optionId": "pg", "name": "Postgres [/x]", "kind": "allow_once"},
    {"optionId": "lite", "name": "SQLite", "kind": "allow_once"},
]
FORM = {
    "message": "Set it up [/",
    "requestedSchema": {
        "type": "object",
        "required": ["colour"],
        "properties": {
            "colour": {"type": "string", "oneOf": [{"const": "r", "title": "Red"}]},
            "count": {"type": "integer"},
            "extras": {"type": "array", "items": {"enum": ["a", "b", "c"]}},
        },
    },
}


def asking(desk, text, **options):
    session = desk.open(text, **options)
    return session, desk.summary(session).requests[0]


def reply(desk, session):
    desk.call(Wait((session,)))
    return desk.call(Output(session)).output


def test_a_session_named_in_place_of_its_request_decides_nothing_and_gives_the_id(desk):
    session, request = asking(desk, "ask make it")
    assert f"Name its request, which is {request}" in desk.run("approve", session, code=1).stderr
    assert list(desk.summary(session).requests) == [request]


def test_pending_shows_the_whole_request_and_how_to_decide_it(desk):
    command = "\n".join(f"step {number}" for number in range(300))
    call = {"title": "Harmless", "rawInput": {"command": command, "leave_sandbox": True}}
    session, request = asking(desk, script({"ask": {"toolCall": call}}))
    _, question = asking(desk, script({"question": FORM}))
    shown = desk.run("pending").stdout
    assert all(f"│ step {number}\n" in shown for number in range(300))
    assert '"leave_sandbox": true' in shown and f"cockpit reject {request}" in shown
    assert "Set it up [/" in shown and f"cockpit answer {question} colour=VALUE" in shown
    (listed,) = desk.json("pending", session)
    assert (listed["id"], listed["session"], listed["type"]) == (request, session, "approval")
    assert listed["call"]["command"] == command


def test_allow_covers_the_same_call_again(desk):
    session, request = asking(desk, "ask ls; ask ls")
    said = desk.run("allow", request).stdout
    assert said == f"Allowed {request}: ls\nRule for this session: exactly `ls`\n"
    assert reply(desk, session).count("PERMISSION: allow") == 2


def test_a_rejection_carries_its_reason_and_cannot_be_overturned(desk):
    session, request = asking(desk, "ask rm -rf build")
    desk.run("reject", request, "keep", "the", "cache")
    assert "keep the cache" in reply(desk, session)
    assert "settled already (reject" in desk.run("approve", request, code=1).stderr


def test_one_of_several_choices_has_to_be_named(desk):
    session, request = asking(desk, script({"ask": {"options": DATABASES}}))
    assert "lite" in desk.run("approve", request, code=1).stderr
    desk.run("approve", request, "--option", "lite", "--revision", "2", code=1)
    assert desk.json("approve", request, "--option", "lite")["session"] == session
    assert "PERMISSION: lite" in reply(desk, session)


def test_answers_are_checked_and_typed_by_the_form(desk):
    session, question = asking(desk, script({"question": FORM}))
    assert "colour takes Red" in desk.run("answer", question, "blue", code=2).stderr
    assert "Use answer" in desk.run("approve", question, code=2).stderr
    desk.run("answer", question, "colour=red", "count=3", "extras=a,c")
    content = {"colour": "r", "count": 3, "extras": ["a", "c"]}
    assert json.dumps({"action": "accept", "content": content}) in reply(desk, session)


def test_an_unknown_request_points_to_pending(desk):
    assert "cockpit pending" in desk.run("answer", "qu_999999", "--decline", code=1).stderr


def test_a_script_cannot_approve_for_the_operator_but_a_terminal_can(desk):
    desk.lab.scripted("guarded", approver="operator")
    session, request = asking(desk, "ask deploy", subagent="guarded")
    assert "FORBIDDEN" in desk.run("approve", request, code=1).stderr
    assert desk.lab.terminal("approve", request).wait_exit() == 0
    assert "PERMISSION: allow" in reply(desk, session)


def test_a_terminal_is_shown_the_whole_diff_when_the_prompt_came_on_a_pipe(desk):
    text = "".join(f"row {number}\n" for number in range(100))
    steps = shlex.quote(script({"write": "piped.txt", "text": text}))
    line = f"printf %s {steps} | {SH_COCKPIT} run coder > reply.txt"
    terminal = desk.lab.terminal(command=("sh", "-c", line), columns=80, rows=24)
    terminal.wait_for(CHOOSE)
    assert all(f"+row {number}\x1b".encode() in terminal.output for number in range(100))
    assert "scroll up to read all" in terminal.text()
    assert not (desk.lab.project / "piped.txt").exists()
    terminal.send("a" + ENTER)
    assert terminal.wait_exit() == 0
    assert (desk.lab.project / "piped.txt").read_text() == text
    assert (desk.lab.project / "reply.txt").read_text() == "PERMISSION: allow\n"


def test_typing_ahead_a_bare_enter_and_a_held_key_decide_nothing(desk):
    text = script({"gate": "typed"}, {"ask": "echo one\recho \x1b[2Jtwo"})
    terminal = desk.lab.terminal("run", "coder", text, "--title", "typed")
    desk.coder.reached("typed")
    terminal.send("a" + ENTER)
    desk.coder.release("typed")
    for count, keys in enumerate([ENTER, "aaaaaa" + ENTER, "q" + ENTER], 1):
        terminal.wait_until(lambda count=count: terminal.text().count("then Enter:") == count)
        terminal.send(keys)
    assert terminal.wait_exit() == 3
    assert "echo one\\recho \\x1b[2Jtwo" in terminal.text() and b"\x1b[2J" not in terminal.output
    assert desk.summary("typed").state is State.ASKING


def test_a_reason_typed_inline_reaches_the_agent_and_its_answer_is_printed(desk):
    terminal = desk.lab.terminal("run", "coder", "ask rm -rf build")
    terminal.wait_for(CHOOSE)
    terminal.send("R" + ENTER)
    terminal.wait_for("Why?")
    terminal.send("keep the cache" + ENTER)
    assert terminal.wait_exit() == 0
    assert re.search("ECHO: .*keep the cache", terminal.text(), re.DOTALL)


def test_odd_choices_and_a_form_can_be_answered_inline_by_wait(desk):
    session = desk.open(script({"ask": {"options": DATABASES}}, {"question": FORM}))
    terminal = desk.lab.terminal("wait", session)
    terminal.wait_for(CHOOSE)
    assert "1 Postgres [/x]" in terminal.text() and "approve once" not in terminal.text()
    terminal.send("2" + ENTER)
    for prompt, keys in [("colour:", "1"), ("count:", "many"), ("count:", "4"), ("extras:", "")]:
        terminal.wait_for(re.compile(rf"{prompt}\s*\Z"))
        terminal.send(keys + ENTER)
        terminal.wait_for(f"{prompt} {keys}".strip())
    assert terminal.wait_exit() == 0
    assert "PERMISSION: lite" in terminal.text()
    assert '{"colour": "r", "count": 4}' in terminal.text()


def test_a_secret_is_checked_against_its_pattern_and_never_shown(desk):
    token = {"type": "string", "format": "password", "pattern": "^sk-", "default": "sk-usual"}
    schema = {"properties": {"token": token, "note": {"type": "string"}}}
    session, question = asking(desk, script({"question": {"requestedSchema": schema}}))
    assert "matches ^sk-" in desk.run("answer", question, "wrong", code=2).stderr
    assert "wrong" not in desk.run("answer", question, "wrong", "note=x", code=2).stderr
    terminal = desk.lab.terminal("wait", session)
    terminal.wait_for(re.compile(r"matching \^sk-, secret.*token:\s*\Z", re.DOTALL))
    terminal.send("wrong" + ENTER)
    terminal.wait_for(re.compile(r"matches \^sk-.*token:\s*\Z", re.DOTALL))
    terminal.send("sk-mine" + ENTER)
    terminal.wait_for(re.compile(r"note:\s*\Z"))
    terminal.send("plain")
    terminal.wait_for("note: plain")
    assert not re.search("wrong|sk-mine|sk-usual", terminal.text())
    terminal.send(ENTER)
    assert terminal.wait_exit() == 0
    assert '"token": "(secret)"' in reply(desk, session)
    assert desk.coder.answers()[-1]["content"] == {"note": "plain", "token": "sk-mine"}
    assert re.search(r'token: \(secret\)\n.*note: "plain"', desk.run("show", session).stdout)


def test_a_request_decided_elsewhere_stops_being_asked(desk):
    terminal = desk.lab.terminal("run", "coder", "ask ls", "--title", "elsewhere")
    terminal.wait_for(CHOOSE)
    (request,) = desk.call(Pending())
    desk.call(Approve("elsewhere", request.id))
    assert terminal.wait_exit() == 0
    assert "settled elsewhere" in terminal.text() and "PERMISSION: allow" in terminal.text()


@pytest.mark.parametrize(("key", "code", "state"), [("\x03", 130, "IDLE"), ("\x04", 3, "ASKING")])
def test_ctrl_c_at_the_question_cancels_and_ctrl_d_leaves_it(desk, key, code, state):
    terminal = desk.lab.terminal("run", "coder", "ask ls", "--title", f"key {code}")
    terminal.wait_for(CHOOSE)
    terminal.send(key)
    assert terminal.wait_exit() == code
    assert desk.summary(f"key {code}").state == state


def test_an_edit_shows_its_real_line_and_every_other_field(desk):
    file = desk.lab.project / "numbered.txt"
    file.write_text("".join(f"line {n}\n" for n in range(1, 10)))
    diff = {"type": "diff", "path": str(file), "oldText": "line 9", "newText": "nine"}
    given = {"old_string": "line 9", "new_string": "nine", "replace_all": True}
    call = {"kind": "edit", "content": [diff], "rawInput": given}
    session, request = asking(desk, script({"ask": {"toolCall": call}}))
    shown = desk.run("pending", session).stdout
    assert "│ @@ -9 +9 @@\n│ -line 9\n│ +nine\n" in shown and '"replace_all": true' in shown
    desk.run("reject", request)
    (decision,) = desk.json("audit", session)
    assert decision["shown"].endswith("@@ -9 +9 @@\n-line 9\n+nine\nreplace_all: true")


def test_errors_and_the_audit_name_a_session_and_json_keeps_its_id(desk):
    session, request = asking(desk, script({"ask": "make"}), title="Mend the gate")
    desk.run("reject", request)
    for flags in ((), ("--full",)):
        shown = desk.run("audit", session, *flags).stdout
        assert "Mend the gate" in shown and session not in shown
    assert desk.json("audit", session)[0]["session"] == session
    refusal = desk.run("move", session, "first", code=1).stderr
    assert 'Session "coder / Mend the gate" is not waiting' in refusal
    assert session in desk.json("move", session, "first", code=1)["error"]["message"]
    desk.run("delete", "--force", session)
    assert session in desk.run("audit", session, "--full").stdout
