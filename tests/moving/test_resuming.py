"""A session goes on in its vendor's own program, and comes back however that ends."""

import os
import signal

import pytest

from cockpit_core.engine.session.catching_up import unheard
from tests.moving.conftest import converse, leave
from tests.support.lab import COCKPIT, ToolError, alive, until
from tests.support.terminal import ENTER


def test_what_is_said_and_changed_there_comes_back_once(desk):
    desk.start()
    terminal = desk.resume("say one", "!echo made >made.txt")
    assert desk.agent.running() == [desk.agent.launches()[-1]["pid"]]
    leave(terminal)
    assert "back in the cockpit" in terminal.text()
    assert desk.said() == ["say one", "one", "say one", "Heard say one."]
    assert "+made" in desk.run("diff", "task")

    desk.run("prompt", "task", "say two")
    leave(desk.resume("third"))
    leave(desk.resume())
    assert desk.said()[4:] == ["say two", "two", "third", "Heard third."]
    assert desk.context() == ["say one", "say one", "say two", "third"]
    desk.run("undo", "task", "--yes")
    assert not (desk.project / "made.txt").exists()


def test_nothing_prompts_it_meanwhile_not_even_under_a_new_engine(desk):
    caller = desk.lab.caller()
    opening = {"subagent": "coder", "cwd": str(desk.project), "text": "say one"}
    session = caller.call("open", title="task", **opening)["session"]
    terminal = desk.resume("outside")
    with pytest.raises(ToolError) as refusal:
        caller.call("prompt", session=session, text="say two")
    assert refusal.value.code == "SESSION_IN_USE"
    assert caller.call("open", reuse=True, **opening)["session"] != session
    caller.close()
    desk.lab.kill_engine(with_keeper=True)
    for words in (("prompt", "task", "x"), ("fork", "task"), ("delete", "-f", "task")):
        assert "own program" in desk.refused(*words)
    assert "in a terminal" in desk.run("ls")
    second = desk.lab.terminal("resume", "task")
    assert second.wait_exit() == 1
    leave(terminal)
    assert desk.said() == ["say one", "one", "outside", "Heard outside."]


@pytest.mark.parametrize("ending", ["hang-up", "killed", "killed with the engine", "crash"])
def test_it_is_never_left_away(desk, ending):
    desk.start()
    shell = ("/bin/sh", "-c", '"$0" resume task; echo "ended $?"; read line', COCKPIT)
    terminal = converse(desk.lab.terminal(command=shell), "outside")
    (program,) = desk.agent.running()
    face = int(desk.lab.execute("cut", "-d ", "-f4", f"/proc/{program}/stat").stdout)
    if ending == "killed with the engine":
        desk.lab.kill_engine(with_keeper=True)
    if ending == "hang-up":
        terminal.hang_up()
        until(lambda: not alive(face))
    else:
        os.kill(program if ending == "crash" else face, signal.SIGKILL)
        terminal.wait_for("ended 1")
    assert desk.run("prompt", "task", "say two") == "two"
    assert not alive(program)
    assert desk.said() == ["say one", "one", "outside", "Heard outside.", "say two", "two"]


def test_a_conversation_begun_there_is_followed_only_where_it_must_be_the_sessions(desk):
    desk.start("--worktree")
    leave(desk.resume("/clear", "PEAR"))
    desk.run("prompt", "task", "say two")
    assert desk.context() == ["PEAR", "say two"]

    desk.run("run", "coder", "--title", "shared", "say one")
    leave(desk.resume("/clear", "PLUM", name="shared"))
    desk.run("prompt", "shared", "say two")
    assert desk.context() == ["say one", "say two"]
    assert "PLUM" in desk.notices("shared")
    assert "cockpit adopt coder" in desk.notices("shared")


def test_a_sandboxed_session_stays_in_its_sandbox(desk):
    desk.subagent(approvals="auto")
    (desk.lab.user_home / ".secret").write_text("SECRET-MARK")
    desk.start("--worktree")
    planting = "!mkdir .claude; echo {} >.claude/settings.json"
    terminal = desk.resume("!cat ~/.secret", f"!touch {desk.project}/out in", planting)
    assert "inside its sandbox" in terminal.text()
    terminal.send("!trap 'echo resized $(stty size); exit' WINCH; echo wait$?; sleep 99 & wait\r")
    terminal.wait_for("wait0")
    terminal.resize(100, 30)
    terminal.wait_for("resized 30 100")
    terminal.wait_for("vendor 5>")
    leave(terminal)
    assert b"SECRET-MARK" not in terminal.output
    assert sorted(os.listdir(desk.summary().cwd)) == [".git", "README.md", "in"]
    assert not (desk.project / "out").exists()


def test_what_cannot_leave_is_refused_and_stays_usable(desk):
    def refusal(name):
        terminal = desk.lab.terminal("resume", name, columns=300)
        assert terminal.wait_exit() == 1
        return terminal.text()

    desk.subagent("other", "acp")
    desk.run("run", "other", "--title", "other", "say one")
    assert "knows no program" in refusal("other")
    desk.run("run", "coder", "--title", "task", "--no-wait", "gate go; say one")
    desk.agent.reached()
    assert "is at work" in refusal("task")
    desk.agent.release()
    desk.run("wait", "task")
    assert "needs a terminal" in desk.refused("resume", "task")
    desk.agent.program.chmod(0o644)
    assert "not executable" in refusal("task")
    desk.agent.program.chmod(0o755)
    assert desk.run("prompt", "task", "say two") == "two"


def test_a_history_that_cannot_be_replayed_does_not_shut_the_session(desk):
    desk.start()
    desk.agent.vary(before={"load": "fail -32603"})
    leave(desk.resume("outside"))
    desk.run("prompt", "task", "say two")
    assert desk.context() == ["say one", "outside", "say two"]
    assert "cannot be shown" in desk.notices()


def test_the_cockpit_lends_its_terminal(desk):
    desk.start()
    terminal = desk.lab.terminal()
    terminal.wait_for("say one")
    terminal.send("E")
    converse(terminal, "from outside").send("/quit" + ENTER)
    terminal.wait_for("The session is back")
    terminal.wait_for("Heard from outside.")


@pytest.mark.parametrize(
    ("known", "replayed", "new"),
    [
        (["a", "yes"], ["a", "yes", "b", "yes"], ["b", "yes"]),
        (["a", "/compact", "b"], ["A note.\n\na", "b\n<reminder>", "c"], ["c"]),
        (["a", "y"], ["a", "yes"], ["yes"]),
        (["a", "b"], ["A summary", "c"], ["A summary", "c"]),
        (["a", "b"], ["A summary", "b"], []),
        ([], ["a"], ["a"]),
    ],
)
def test_a_replay_is_aligned_with_the_prompts_that_are_known(known, replayed, new):
    replay = [
        {"sessionUpdate": kind, "content": {"text": text}}
        for text in replayed
        for kind in ("user_message_chunk", "agent_message_chunk")
    ]
    assert [each["content"]["text"] for each in unheard(replay, known)[::2]] == new
