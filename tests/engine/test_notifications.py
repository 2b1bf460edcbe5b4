"""The engine calls the operator once for each event, whether or not a cockpit is open."""

import json
import os
import signal

import pytest

from cockpit_core.model import commands
from cockpit_core.model.notices import Notice
from cockpit_core.model.sessions import Role
from cockpit_core.views import notices
from tests.support.lab import alive, script, until
from tests.support.webhook import Webhook
from tests.tui.driven import Cockpit


class Away:
    def __init__(self, lab, hook):
        self.lab, self.hook, self._log = lab, hook, lab.root / "told"
        self.agent = lab.scripted("coder")
        self.configure()
        self.call = lab.client().call

    def configure(self, more=""):
        said = "$COCKPIT_EVENT $COCKPIT_REQUEST $COCKPIT_PROJECT $DESK"
        command = f"echo {said} >> {self._log}"
        self.lab.configure(f"[notify]\nurl = '{self.hook.url}'\ncommand = '{command}'\n{more}")

    def start(self, text, **options):
        opening = commands.Open("coder", str(self.lab.project), text=text, wait=False, **options)
        return self.call(opening).turn.session

    def told(self):
        return self._log.read_text().splitlines() if self._log.exists() else []

    def waiting(self, count):
        until(lambda: len(self.call(commands.Pending())) == count)
        return self.call(commands.Pending())


@pytest.fixture
def away(lab):
    with Webhook() as hook:
        yield Away(lab, hook)


def test_with_no_cockpit_each_event_runs_the_command_once_and_bursts_share_a_push(away, lab):
    lab.client(Role.OPERATOR, env={"DESK": "old"}).call(commands.Pending())
    lab.client(Role.OPERATOR, env={"DESK": "latest"}).call(commands.Pending())
    lab.disconnect()
    away.call = lab.client(env={"DESK": "script"}).call
    for step in ("ask echo PRIVATE", "question PRIVATE", "exit 3") * 3:
        away.start(f"gate; {step}", title="PRIVATE")
    away.agent.release()
    waiting = away.waiting(6)
    until(lambda: sum(push["count"] for _, push in away.hook.posts) == 9)
    until(lambda: len(away.told()) == 9)
    expected = [f"{type(each).__name__.lower()} {each.id} project latest" for each in waiting]
    assert sorted(away.told()) == sorted([*expected, *["failed project latest"] * 3])
    assert len(away.hook.posts) < 4
    assert "PRIVATE" not in repr([(dict(headers), push) for headers, push in away.hook.posts])
    assert "PRIVATE" not in (lab.home / "notified.json").read_text()


def test_a_push_links_to_its_request_and_has_details_only_if_asked(away):
    away.configure('details = true\n[webui]\nurl = "https://box.example.net"')
    away.start("ask echo <!channel>", title="tidy up")
    (request,) = away.waiting(1)
    headers, push = until(lambda: away.hook.posts)[0]
    link = f"https://box.example.net/sessions/{request.session}/requests/{request.id}"
    assert headers["X-Click"] == push["url"] == link
    assert push["message"] == "coder in project needs an approval: tidy up: echo <!channel>"
    assert "<!" not in push["text"]


def test_an_agents_words_are_never_run_and_a_callers_success_calls_nobody(away, lab):
    out = lab.root / "text"
    lab.configure(f"""[notify]\ncommand = 'echo "$COCKPIT_EVENT $COCKPIT_TEXT" >> {out}'""")
    caller, place = lab.caller(), {"subagent": "coder", "cwd": str(lab.project)}
    caller.call("open", **place, text="say Done.")
    caller.call("open", **place, text=script({"ask": "$(touch ran)\0\n`touch ran`"}))
    assert until(lambda: out.exists() and out.read_text()).startswith("approval $(touch ran)")
    assert not list(lab.root.rglob("ran"))


def test_work_that_goes_through_rounds_of_checks_is_one_event(away, lab):
    lab.repository()
    lab.run("run", "coder", "write a.txt", "--check", "false", "--rounds", "2", "--no-wait")
    (request,) = away.waiting(1)
    away.call(commands.Approve(f"#{request.session}", request.id, wait=False))
    until(lambda: "failed project" in away.told())
    assert away.told() == [f"approval {request.id} project", "failed project"]
    assert len(away.agent.prompts()) == 2


def test_pushes_wait_while_someone_acts_and_leave_out_what_was_dealt_with(away, lab):
    with Cockpit(lab) as cockpit:
        cockpit.press("j")
        away.start("ask one")
        away.start("ask two")
        first, second = away.waiting(2)
        until(lambda: len(away.told()) == 2)
        with pytest.raises(TimeoutError):  # nothing announces a push that is not sent
            until(lambda: away.hook.posts, timeout=3)
        away.call(commands.Close(f"#{first.session}"))
    assert [event["request"] for event in until(away.hook.events)] == [second.id]


def test_a_cockpit_that_is_left_open_holds_nothing_back_for_long(away, lab):
    away.configure("hold_back = 1")
    with Cockpit(lab) as cockpit:
        cockpit.press("j")
        away.start("say Finished.")
        assert [event["event"] for event in until(away.hook.events)] == ["done"]
    assert away.told() == ["done project"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_push_that_was_held_back_comes_once_from_the_next_engine(away, lab, how):
    lab.client(Role.OPERATOR).call(commands.Acting())
    away.start("say Finished.")
    until(away.told)
    os.kill(pid := lab.engine_pid(), how)
    until(lambda: not alive(pid))
    lab.start_engine()
    until(away.hook.events)
    lab.stop_engine()
    away.call = lab.client().call
    away.start("ask")
    until(lambda: len(away.hook.posts) == 2)
    assert [event["event"] for event in away.hook.events()] == ["done", "approval"]
    assert [line.split()[0] for line in away.told()] == ["done", "approval"]


@pytest.mark.parametrize("how", [signal.SIGKILL, "restart"])
def test_a_request_that_outlives_the_engine_is_not_announced_again(away, lab, how):
    away.start("ask one")
    (first,) = away.waiting(1)
    until(lambda: away.hook.posts and away.told())
    pid = lab.engine_pid()
    lab.run("engine", "restart") if how == "restart" else os.kill(pid, how)
    until(lambda: not alive(pid))
    away.call = lab.client().call
    away.start("ask two")
    ids = [request.id for request in away.waiting(2)]
    until(lambda: len(away.hook.posts) == 2)
    assert ids[0] == first.id
    assert [event["request"] for event in away.hook.events()] == ids
    assert [line.split()[1] for line in away.told()] == ids


def test_a_queued_task_that_cannot_start_is_one_failure(away, lab):
    lab.repository()
    away.configure(f'[projects."{lab.project}"]\nsetup = "false"')
    away.call(commands.Queue(commands.Open("coder", str(lab.project)), ("say hi",)))
    assert [event["event"] for event in until(away.hook.events, 20)] == ["failed"]
    assert away.told() == ["failed project"]


def test_an_endpoint_that_hangs_or_fails_delays_nothing_and_is_reported(away, lab):
    away.hook.free.clear()
    away.hook.status = 302
    watcher = lab.client()
    watcher.call(commands.Watch())
    session = away.start("ask; say Through.")
    (request,) = away.waiting(1)
    until(lambda: away.hook.posts)
    assert "Through." in away.call(commands.Approve(session, request.id)).output
    until(lambda: len(away.told()) == 2)
    away.hook.free.set()
    (problem,) = until(lambda: next((c.problems for c in watcher.changes if c.problems), None))
    assert problem.startswith("notify.url: 127.0.0.1 ")
    tested = lab.run("doctor", "--notify")
    assert tested.returncode == 1 and "HTTP 302. Redirects are not followed" in tested.stdout
    assert "private-topic" not in tested.stdout + problem + lab.engine_log()
    away.hook.status = 200
    checks = json.loads(lab.run("doctor", "--notify", "--json").stdout)["checks"]
    assert [each["state"] for each in checks if each["check"] == "notify"] == ["ok", "ok"]
    assert away.told()[-1] == "test"
    until(lambda: [c.problems for c in watcher.changes if c.problems is not None][-1] == [])


def test_doctor_says_what_is_wrong_with_each_setting(lab):
    with Webhook() as closed:
        pass
    for setting, complaint in {
        "": "Set `url` or `command`",
        "url = 'private-topic'": "expected a whole address",
        f"url = '{closed.url}'": "nothing reached 127.0.0.1",
        "url = 'http://127.0.0.1:99999/private-topic'": "nothing reached 127.0.0.1",
        "command = 'no-such-program'": "notify.command exited with 127",
    }.items():
        lab.configure(f"[notify]\n{setting}")
        done = lab.run("doctor", "--notify")
        assert done.returncode == 1 and complaint in done.stdout
        assert "private-topic" not in done.stdout


def test_a_push_for_any_number_of_events_fits_one_ntfy_message():
    long = "😀" * 500
    burst = [
        Notice(
            key="", event="approval", at=0, session=n, session_id="", subagent=f"{n}{long}",
            project=long, request=f"ap_{n}", title=long, text=long,
        )
        for n in range(300)
    ]  # fmt: skip
    push = notices.push(burst, "https://box.example.net", details=True)
    assert len(json.dumps(push, ensure_ascii=False).encode()) < 4096
    assert (push["title"], push["url"]) == ("Cockpit: 300 approvals", "https://box.example.net/")
    assert push["message"].endswith(" more")
