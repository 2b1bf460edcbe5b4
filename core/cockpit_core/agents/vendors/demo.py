"""The scripted agent that comes with the cockpit."""

import sys

from cockpit_core.agents.child import Command
from cockpit_core.agents.vendor import Installation, Vendor
from cockpit_core.model.loose import Json


class Demo(Vendor):
    name = "demo"
    title = "The demo agent"
    program = sys.executable
    opening_proves_login = True

    def command(self, found: Installation) -> Command:
        # -P: a module in the session's directory must not stand in for one of ours.
        argv = (sys.executable, "-P", "-m", "cockpit_core.demo.agent", *self.subagent.args)
        return Command(argv, self.brief.cwd, found.env)

    def guard(self, mode: str) -> str:
        return "asks for commands and edits"

    def with_reason(self, method: str, result: Json, reason: str) -> Json:
        return result | {"_meta": {"reason": reason}}
