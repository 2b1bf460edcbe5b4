"""A listener that folds what it hears, as the engine's does, and keeps the rest for assertions."""

import asyncio
import itertools
from pathlib import Path

from cockpit_core.agents.port import Brief
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.session.fold import Fold
from cockpit_core.engine.session.transcript import Transcript
from cockpit_core.model.items import Kind


def brief(adapter="acp", *, subagent=None, **fields):
    usual = {
        "launch_id": "test",
        "cwd": "/home/user/project",
        "home": Path("/nonexistent"),
        "client_env": {},
        "client_cwd": "/",
    }
    return Brief(
        subagent=Subagent(name="coder", adapter=adapter, **subagent or {}), **usual | fields
    )


class Recorder:
    def __init__(self):
        self.transcript = Transcript(0, lambda _: None, itertools.count(1).__next__, lambda: 0)
        self.fold = Fold(self.transcript)
        self.turn = None
        self.lines, self.asks, self.withdrawn, self.endings, self.replayed = [], [], [], [], []
        self.exits, self.working, self.options, self.usage = [], [], (), None
        self.conversations = []
        self._turns = itertools.count(1)

    def items(self, *kinds):
        return [item for item in self.transcript.held() if not kinds or item.kind in kinds]

    def text(self):
        return "".join(item.text for item in self.items(Kind.MESSAGE))

    def settings(self):
        return {option.id: option.current_value for option in self.options}

    def prompted(self, blocks):
        self.turn = next(self._turns)
        self.fold.prompt(self.turn, {"prompt": blocks})

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not (value := condition()):
                await asyncio.sleep(0.005)
        return value

    def on_line(self, direction, line):
        self.lines.append((direction, line))

    def on_update(self, update):
        if update.get("sessionUpdate") == "usage_update":
            self.usage = update
        self.fold.update(update, self.turn)

    def on_replay(self, update):
        self.replayed.append(update)

    def on_ask(self, ask):
        self.asks.append(ask)
        data = dict(ask.params)
        if ask.type == "approval":
            data["toolCall"] = self.fold.asked_call(data["toolCall"], self.turn).data
        self.on_item(Kind(ask.type), data)

    def on_withdrawn(self, ask):
        self.withdrawn.append(ask)
        self.on_item(Kind.EVENT, {"event": "withdrawn"})

    def on_item(self, kind, data):
        self.transcript.add(kind, self.turn, data)

    def on_options(self, options):
        self.options = options

    def on_ending(self, ending):
        self.endings.append(ending)
        if ending.stop_reason == "cancelled":
            self.fold.cut_off_calls()
        self.on_item(Kind.TURN, {"ending": ending, "context": self.usage})
        self.turn = None

    def on_conversation(self, native_id):
        self.conversations.append(native_id)

    def on_working(self, working):
        self.working.append(working)

    def on_halted(self):
        pass

    def on_exit(self, failure):
        self.exits.append(failure)
        self.on_item(Kind.EVENT, {"event": "exit", "text": failure.message})

    async def room(self):
        pass
