"""One session of a real agent, as a main agent drives it over MCP."""

from contextlib import suppress
from functools import cached_property

import psutil

from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.commands import History
from cockpit_core.model.items import Kind
from cockpit_core.model.sessions import Role
from tests.real.vendors import script

PATIENCE = 180  # a call may include an agent's start, beside others on two cores


class Conversation:
    def __init__(self, lab, subagent, caller=None, **arguments):
        self.lab = lab
        self.caller = caller or lab.caller()
        arguments = {"subagent": subagent, "cwd": str(lab.project)} | arguments
        self.opened = self.caller.start("open", **arguments).result(PATIENCE)
        self.id = self.opened["session"]

    def call(self, tool, **arguments):
        return self.caller.start(tool, session=self.id, **arguments).result(PATIENCE)

    def play(self, *steps, **arguments):
        return self.call("prompt", text=script(*steps), **arguments)

    def decide(self, verb, turn, **arguments):
        assert turn["status"] == "approval_needed", turn
        return self.call(verb, approval_id=turn["approval"]["approval_id"], **arguments)

    def items(self, *kinds):
        page = self._observer.call(History(self.id, kinds=tuple(map(Kind, kinds)), limit=1000))
        return [item.data for item in page.items]

    def calls(self):
        return [ToolCall.of(data) for data in self.items("tool")]

    @cached_property
    def _observer(self):
        return self.lab.client(Role.OBSERVER)

    def processes(self):
        """All that the lab's agents have running."""
        found = []
        for process in self.lab.processes():
            with suppress(psutil.Error):
                if AGENT_VARIABLE in process.environ():
                    found.append(process)
        return found
