"""A repository, and a scripted Claude Code whose own interface runs on a terminal."""

import json

import pytest

from cockpit_core.model import commands
from cockpit_core.model.items import Kind
from tests.support.terminal import ENTER

CAPABILITIES = ["load", "resume", "delete", "list", "fork"]


class Desk:
    def __init__(self, lab):
        self.lab, self.project = lab, lab.repository()
        self.agent = self.subagent()

    def subagent(self, name="coder", adapter="claude", capabilities=CAPABILITIES, **config):
        variant = {"capabilities": capabilities, "marker": False}
        return self.lab.scripted(name, adapter=adapter, variant=variant, **config)

    def run(self, *arguments, **options):
        done = self.lab.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def refused(self, *arguments):
        done = self.lab.run(*arguments)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def start(self, *arguments, text="say one", subagent="coder"):
        self.run("run", subagent, "--title", "task", *arguments, text)
        return self.summary()

    def summary(self, name="task"):
        return self.lab.client().call(commands.GetStatus(name)).summary

    def items(self, name, *kinds):
        return self.lab.client().call(commands.History(name, kinds=kinds, limit=1000)).items

    def said(self, name="task"):
        return [i.text for i in self.items(name, Kind.PROMPT, Kind.USER_MESSAGE, Kind.MESSAGE)]

    def notices(self, name="task"):
        return json.dumps([item.data for item in self.items(name, Kind.NOTICE)])

    def context(self):
        """The prompts of the conversation that had the latest one."""
        native_id = self.agent.received("session/prompt")[-1]["params"]["sessionId"]
        kept = json.loads(
            (self.agent.folder / f"session-{native_id.encode().hex()}.json").read_text()
        )
        return [text for kind, text in kept["replay"] if kind == "user_message_chunk"]

    def resume(self, *lines, name="task"):
        return converse(self.lab.terminal("resume", name), *lines)

    def begin_outside(self, *lines, cwd=None):
        command = (self.agent.program, "--resume", "new")
        leave(converse(self.lab.terminal(command=command, cwd=cwd), *lines))


def converse(terminal, *lines):
    terminal.wait_for("vendor 1>")
    for number, line in enumerate(lines, 2):
        terminal.send(line + ENTER)
        terminal.wait_for(f"vendor {number}>")
    return terminal


def leave(terminal):
    terminal.send("/quit" + ENTER)
    assert terminal.wait_exit() == 0, terminal.text()


@pytest.fixture
def desk(lab):
    yield Desk(lab)
    assert "Traceback" not in lab.engine_log()
