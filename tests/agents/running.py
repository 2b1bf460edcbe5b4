"""Run an agent's real process against a recorder, with no engine."""

import asyncio
import functools
import uuid
from contextlib import asynccontextmanager

from cockpit_core.agents.launch import create
from tests.agents.recorder import Recorder, brief


def in_loop(test):
    @functools.wraps(test)
    def run(*arguments, **named):
        asyncio.run(test(*arguments, **named))

    return run


class Running(Recorder):
    async def play(self, text, goal=""):
        """Send a prompt, and wait for its end or the agent's."""
        before = len(self.endings)
        self.send(text, goal)
        await self.until(lambda: self.endings[before:] or self.exits)
        return None if self.exits else self.endings[-1]

    def send(self, text, goal=""):
        self.prompted([])
        self.agent.prompt(text, goal)


def brief_in(lab, program, adapter="acp", subagent=None, **fields):
    usual = {
        "launch_id": uuid.uuid4().hex,
        "cwd": str(lab.project),
        "home": lab.home,
        "client_env": lab.env,
        "client_cwd": str(lab.project),
    }
    return brief(adapter, subagent={"path": str(program)} | (subagent or {}), **usual | fields)


@asynccontextmanager
async def running(lab, program, adapter="acp", native_id=None, **fields):
    session = Running()
    session.agent = create(brief_in(lab, program, adapter, **fields), session)
    try:
        await session.agent.start()
        session.id = await session.agent.begin(native_id)
        yield session
    finally:
        await session.agent.stop()
