"""run, prompt and wait with no terminal."""

import json
import signal
import subprocess

import pytest

from cockpit_core.model.commands import Cancel, Close, Delete, Prompt
from cockpit_core.model.sessions import State
from tests.support.lab import COCKPIT, script, until

HOSTILE = "[/x] [/ \x1b[2J\x1b]0;owned\x07\x9b31m\u202e"


@pytest.fixture
def start(desk):
    """Start a command in the background, with pipes."""
    started = []

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        where = {"env": desk.lab.env, "cwd": desk.lab.project, "start_new_session": True}
        started.append(subprocess.Popen([COCKPIT, *arguments], text=True, **pipes, **where))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_the_reply_is_on_stdout_and_progress_on_stderr_and_the_session_outlives_it(desk):
    steps = "think hmm; say One.; tool Read api.py; plan 2; say Two."
    done = desk.run("run", "coder", "--title", "first", steps)
    assert done.stdout == "One.\n\nTwo.\n"
    session = desk.summary("first")
    assert session.id in done.stderr and "✓ read Read api.py" in done.stderr
    assert "○ Task 2" in done.stderr and "hmm" not in done.stderr
    assert (session.state, session.owner, session.unread) == (State.IDLE, "operator", False)


def test_piped_text_follows_the_words_whatever_its_bytes(desk):
    done = desk.lab.run("run", "reviewer", "review", "this", "-q", input=b"+caf\xe9 \xc3\xa4\n")
    assert desk.reviewer.prompts()[-1] == "review this\n\n+caf\\xe9 ä"
    assert done.returncode == 0 and b"not all UTF-8" in done.stderr


def test_prompt_revives_a_closed_session_and_prints_only_the_new_reply(desk):
    session = desk.open("say old")
    desk.call(Close(session))
    done = desk.run("prompt", session[:12], "--close", "-q", input="say new")
    assert (done.stdout, done.stderr) == ("new\n", "Took 1 line from stdin.\n")
    assert desk.summary(session).state is State.CLOSED


def test_a_long_turn_is_printed_whole_and_once(desk):
    words = desk.run("run", "coder", "history 1500").stdout.split()
    items = [word for word in words if word.startswith("**item-")]
    assert items == [f"**item-{number}**:" for number in range(0, 1500, 5)]


def test_a_reply_of_several_pages_is_whole_as_text_and_as_json(desk):
    text = script({"say": "x ", "repeat": 1_200_000}, {"say": "after"})
    whole = "x " * 1_200_000 + "after"
    assert desk.run("run", "coder", text, "--title", "huge").stdout == whole + "\n"
    assert desk.json("wait", "huge")["output"] == whole


def test_control_codes_never_get_out_and_brackets_stay_literal(desk):
    text = script(
        {"title": HOSTILE}, {"say": "a\x1b"}, {"say": f"[31mb {HOSTILE}"}, {"tool": HOSTILE}
    )
    done = desk.run("run", "coder", text, "-v")
    assert done.stdout == "ab [/x] [/ 31m\n"
    assert not set(done.stdout + done.stderr) & set("\x07\x9b\u202e")
    printed = desk.run("run", "coder", script({"say": HOSTILE}), "--json").stdout
    assert printed.isascii() and "\\u009b" in printed


def test_an_approval_exits_3_and_the_script_can_carry_on(desk):
    text = script({"say": "Before."}, {"ask": "echo one\recho two"})
    done = desk.run("run", "coder", text, "--title", "asks", code=3)
    (request,) = desk.summary("asks").requests
    assert "echo one\\recho two" in done.stderr and f"cockpit approve {request}" in done.stderr
    for _ in range(2):
        assert desk.json("wait", "asks", code=3)["request"]["id"] == request
    desk.run("approve", request)
    assert desk.run("wait", "asks").stdout.split() == ["Before.", "PERMISSION:", "allow"]


def test_wait_gives_each_reply_once_in_the_order_that_they_end(desk):
    slow = desk.run("run", "coder", "gate slow; say slow", "--no-wait").stdout.strip()
    quick = desk.json("run", "reviewer", "say quick", "--no-wait")["session"]
    first = desk.json("wait")
    assert (first["session"], first["output"], first["outcome"]) == (quick, "quick", "done")
    assert desk.json("wait", "--timeout", "0", code=4)["status"] == "running"
    desk.coder.release("slow")
    assert desk.run("wait", slow, quick).stdout == "slow\n"
    assert desk.run("wait").stdout == ""


def test_a_reply_that_was_streamed_is_not_given_again_by_wait(desk):
    desk.run("run", "coder", "say once")
    assert desk.run("wait").stdout == ""


def test_a_timeout_exits_4_and_the_turn_goes_on(desk):
    done = desk.run("run", "coder", "gate never", "--title", "slow", "--timeout", "0.1", code=4)
    session = desk.summary("slow")
    assert session.state is State.RUNNING and f"cockpit wait {session.id}" in done.stderr


def test_a_prompt_during_a_turn_is_queued_and_gets_its_own_reply(desk, start):
    session = desk.open("gate queue; say first", wait=False)
    process = start("prompt", session, "say second")
    until(lambda: desk.summary(session).queued)
    desk.coder.release("queue")
    assert process.communicate()[0] == "second\n" and process.returncode == 0


def test_a_queued_prompt_is_not_taken_for_an_equal_one_ahead_of_it(desk, start):
    session = desk.open("gate equal", wait=False)
    desk.call(Prompt(session, "say same", wait=False))
    process = start("prompt", session, "say same", "--json")
    until(lambda: len(desk.summary(session).queued) == 2)
    desk.coder.release("equal")
    assert json.loads(process.communicate()[0])["turn_id"] == desk.summary(session).last_turn.id
    assert desk.summary(session).state is State.IDLE


def test_a_command_prints_its_own_turn_and_does_not_wait_for_those_queued_behind_it(desk, start):
    process = start("run", "coder", "gate own; say mine", "--title", "shared")
    desk.coder.reached("own")
    desk.call(Prompt("shared", "say theirs; gate never", wait=False))
    desk.coder.release("own")
    assert process.communicate()[0] == "mine\n" and process.returncode == 0


def test_ctrl_c_on_a_queued_prompt_takes_it_back_and_spares_the_turn(desk, start):
    session = desk.open("gate never", wait=False)
    desk.call(Prompt(session, "say theirs", wait=False))
    process = start("prompt", session, "say second")
    until(lambda: len(desk.summary(session).queued) == 2)
    process.send_signal(signal.SIGINT)
    assert "Taken back from the queue: say second" in process.communicate()[1]
    after = desk.summary(session)
    assert (after.state, after.queued, after.cancelling) == (State.RUNNING, ("say theirs",), False)


def test_ctrl_c_cancels_the_turn(desk, start):
    process = start("run", "coder", "say half; gate never", "--title", "interrupted")
    assert process.stdout.read(4) == "half"
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert desk.summary("interrupted").last_turn.outcome == "cancelled"


def test_a_second_ctrl_c_ends_an_agent_that_ignores_the_first(desk, start):
    process = start("run", "coder", "say half; hang")
    assert process.stdout.read(4) == "half"
    agent = desk.coder.launches()[-1]["pid"]
    process.send_signal(signal.SIGINT)
    next(line for line in process.stderr if "ctrl+c again" in line)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    until(lambda: agent not in desk.coder.running())


@pytest.mark.parametrize("act", [Cancel, Close, Delete])
def test_a_turn_that_someone_else_ends_exits_1(desk, start, act):
    title = f"ended by {act.__name__}"
    process = start("run", "coder", "say half; gate never", "--title", title)
    assert process.stdout.read(4) == "half"
    desk.call(act(title))
    assert process.wait() == 1
    assert "Traceback" not in process.stderr.read()


def test_a_closed_pipe_ends_the_command_quietly_and_the_turn_goes_on(desk, start):
    process = start("run", "coder", "say a; gate pipe; say b; gate never", "-q", "--title", "piped")
    assert process.stdout.read(1) == "a"
    process.stdout.close()
    desk.coder.release("pipe")
    assert (process.wait(), process.stderr.read()) == (0, "")
    assert desk.summary("piped").state is State.RUNNING


@pytest.mark.parametrize(
    ("steps", "code"), [("fail", "AGENT_ERROR"), ("exit 7", "SUBAGENT_EXITED")]
)
def test_a_failed_turn_keeps_its_partial_reply_and_exits_1(desk, steps, code):
    done = desk.run("run", "coder", f"say half; {steps}", code=1)
    assert done.stdout == "half\n" and code in done.stderr


def test_a_reply_that_was_cut_short_says_so(desk):
    assert "max_tokens" in desk.run("run", "coder", "say half; stop max_tokens", code=1).stderr


def test_bad_input_says_what_to_do(desk):
    error = desk.json("run", "codr", "hi", code=1)["error"]
    assert error["code"] == "SUBAGENT_NOT_FOUND" and "coder" in error["message"]
    assert "nowhere" in desk.run("run", "coder", "hi", "--cwd", "nowhere", code=1).stderr
    assert "pipe it in" in desk.run("run", "coder", code=2).stderr
    assert "binary" in desk.run("run", "coder", input="a\0b", code=2).stderr
    assert "is empty" in desk.run("prompt", "", "hi", code=2).stderr


def test_an_ambiguous_prefix_lists_the_candidates_and_sends_nothing(desk):
    desk.lab.scripted("twin", variant={"session_id": "twin"})
    sessions = [desk.open("say one", "twin"), desk.open("say two", "twin")]
    error = desk.run("prompt", "acp_tw", "hello", code=1).stderr
    assert all(f"{session} (say" in error for session in sessions)
    assert desk.lab.agents["twin"].prompts() == ["say one", "say two"]


def test_an_engine_that_stops_mid_turn_ends_the_command_with_a_message(desk, start):
    process = start("run", "coder", "say half; gate never")
    assert process.stdout.read(4) == "half"
    desk.lab.stop_engine()
    desk.reconnect()
    assert "The engine stopped" in process.communicate()[1] and process.returncode == 1
