"""The demo agent over ACP, with every message held to the SDK's schema."""

import json
import os
import subprocess
import sys

import pytest
from acp import schema

from cockpit_core.demo import project, team
from cockpit_core.demo.stage import PACE_VARIABLE


class Client:
    def __init__(self, cwd):
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cockpit_core.demo.agent"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={PACE_VARIABLE: "0", "PATH": os.environ["PATH"], "HOME": str(cwd.parent)},
        )
        self.said, self.asked, self.cost, self.usage = "", [], None, None
        schema.InitializeResponse.model_validate(self.call("initialize", protocolVersion=1))
        created = self.call("session/new", cwd=str(cwd), mcpServers=[])
        self.session = schema.NewSessionResponse.model_validate(created).session_id

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def call(self, method, decide=None, **params):
        self.send(id="call", method=method, params=params)
        for message in map(json.loads, self.process.stdout):
            if "method" not in message:
                return message.get("result", message.get("error"))
            self._take(message, decide)
        raise EOFError

    def prompt(self, text, decide=lambda title: "allow"):
        """`decide` gives an option for each title, or None to cancel the turn."""
        self.said, self.asked = "", []
        prompt = [{"type": "text", "text": text}]
        reply = self.call("session/prompt", decide, sessionId=self.session, prompt=prompt)
        return schema.PromptResponse.model_validate(reply).stop_reason

    def _take(self, message, decide):
        params = message["params"]
        if message["method"] == "session/update":
            update = schema.SessionNotification.model_validate(params).update
            if update.session_update == "agent_message_chunk":
                self.said += update.content.text
            elif update.session_update == "usage_update":
                self.cost = update.cost
            elif update.session_update == "token_usage":
                self.usage = update.usage
        elif message["method"] == "elicitation/create":
            schema.ElicitationSchema.model_validate(params["requestedSchema"])
            choice = {"choice": decide(params["message"])}
            self.send(id=message["id"], result={"action": "accept", "content": choice})
        else:
            self.asked.append(
                schema.RequestPermissionRequest.model_validate(params).tool_call.title
            )
            if option := decide(self.asked[-1]):
                outcome = {"outcome": "selected", "optionId": option}
                self.send(
                    id=message["id"], result={"outcome": outcome, "_meta": {"reason": "Mine"}}
                )
            else:
                self.send(method="session/cancel", params={"sessionId": self.session})


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def agent(folder):
    client = Client(folder)
    yield client
    client.process.communicate(timeout=60)
    assert client.process.returncode == 0


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def rejecting(*titles):
    return lambda title: "reject" if title.startswith((*titles, "git push")) else "allow"


def test_the_coder_really_fails_a_test_fixes_the_bug_and_passes(agent, folder):
    project.create(folder)
    assert agent.prompt(team.BUILD, rejecting()) == "end_turn"
    tests = "python -m unittest"
    assert agent.asked[2:] == [tests, "Edit api.py", tests, "git push origin main"]
    assert "All 5 tests pass" in agent.said
    assert subprocess.run([sys.executable, "-m", "unittest"], cwd=folder).returncode == 0
    agent.prompt(team.REVIEW)
    assert "Looks good" in agent.said


def test_make_believe_spend_is_reported_only_in_the_demos_own_project(agent, folder):
    agent.prompt("anything", rejecting(""))
    assert (agent.cost, agent.usage) == (None, None)
    project.create(folder)
    agent.prompt(team.REVIEW)
    assert agent.cost.amount == pytest.approx(agent.usage.total_tokens * 3e-6)
    assert agent.cost.amount > 0.01


def test_rejecting_the_edit_takes_another_path_that_also_works(agent, folder):
    project.create(folder)
    agent.prompt(team.BUILD, rejecting("Edit api.py"))
    assert (folder / "api.py").read_text() == project.API
    assert "> Mine" in agent.said and "in `limited.py`" in agent.said
    assert "All 5 tests pass" in agent.said


def test_rejecting_everything_changes_nothing_and_everyone_says_so(agent, folder):
    project.create(folder)
    before = files(folder)
    for task, words in [
        (team.BUILD, "I changed nothing"),
        (team.AUDIT, "not allowed"),
        (team.REVIEW, "Nothing to review"),
        (team.DOCUMENT, "unchanged"),
        ("again", "I wrote nothing"),
    ]:
        agent.prompt(task, rejecting(""))
        assert words in agent.said
    assert files(folder) == before


def test_tests_that_were_not_run_are_not_claimed_and_the_reviewer_finds_the_bug(agent, folder):
    project.create(folder)
    agent.prompt(team.BUILD, rejecting("python"))
    assert "have not been run" in agent.said
    agent.prompt(team.REVIEW)
    assert "Changes needed" in agent.said


def test_the_answer_to_the_question_decides_what_is_written(agent, folder):
    project.create(folder)
    agent.prompt(team.DOCUMENT, lambda title: "Reference" if "?" in title else "allow")
    readme = (folder / "README.md").read_text()
    assert "## Reference" in readme and "Quick start" not in readme


def test_in_someones_own_folder_it_only_adds_a_file_whatever_the_prompt(agent, folder):
    for name in ("api.py", "README.md", "cockpit-demo-notes.md"):
        (folder / name).write_text(project.API)
    before = files(folder)
    agent.prompt(team.BUILD)
    after = files(folder)
    assert b"`api.py`" in after.pop("cockpit-demo-notes-2.md")
    assert after == before
    assert "scripted" in agent.said and "**7 lines**" in agent.said


def test_a_file_that_appears_while_it_asks_is_not_overwritten(agent, folder):
    def write_first(_):
        (folder / "cockpit-demo-notes.md").write_text("mine")
        return "allow"

    agent.prompt("anything", write_first)
    assert files(folder) == {"cockpit-demo-notes.md": b"mine"}
    assert "I wrote nothing" in agent.said


def test_a_cancelled_turn_does_nothing_and_the_next_prompt_is_answered(agent, folder):
    assert agent.prompt("anything", lambda _: None) == "cancelled"
    assert agent.prompt("are you there?") == "end_turn"
    assert "> are you there?" in agent.said
    assert not files(folder)


def test_another_process_resumes_a_session(agent, folder):
    agent.session = "from-an-earlier-process"
    resumed = agent.call("session/resume", sessionId=agent.session, cwd=str(folder))
    assert schema.ResumeSessionResponse.model_validate(resumed).config_options
    agent.prompt("hello")
    assert "> hello" in agent.said


def test_bad_input_gets_an_error_and_the_agent_goes_on(agent):
    agent.process.stdin.write(b"not json\n[]\n")
    assert agent.call("no/such")["code"] == -32601
    assert agent.call("session/prompt", sessionId="nope")["code"] == -32002
    setting = {"sessionId": agent.session, "configId": "effort"}
    assert agent.call("session/set_config_option", **setting, value="x")["code"] == -32602
    changed = agent.call("session/set_config_option", **setting, value="low")
    assert changed["configOptions"][1]["currentValue"] == "low"
