"""An agent with no process, which a test moves by hand, for an engine in the test's own loop."""

import asyncio
import itertools

from cockpit_core.agents.port import Ask, Ending
from cockpit_core.engine.engine import Engine
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code, Failure

OPTIONS = [
    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]
CONFIG = """
[subagents.plain]
adapter = "acp"
path = "true"
[subagents.ruled]
adapter = "acp"
path = "true"
allow = ["shell(ls)"]
deny = ["shell(rm *)"]
on_caller_exit = "finish"
"""
_numbers = itertools.count(1)


class Stage:
    """An engine whose agents are puppets. Its loop runs only during `run`."""

    def __init__(self, home, config=CONFIG):
        (home / "config.toml").write_text(config)
        self.home, self.puppets = home, []
        self.loop = asyncio.new_event_loop()
        self.run = self.loop.run_until_complete
        self.start_engine()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run(self.engine.stop())
        self.loop.close()

    def start_engine(self):
        def create(brief, listener):
            self.puppets.append(Puppet(brief, listener))
            return self.puppets[-1]

        async def factory():
            return create

        self.engine = Engine(self.home, factory)
        self.run(self.engine.start())

    def call(self, peer, command):
        return self.run(self.engine.call(peer, command))

    def turn(self, peer, reply, **options):
        """Open a session, and see one turn of it through."""
        self.call(peer, commands.Open("plain", str(self.home), text="go", wait=False, **options))
        self.run(self.puppets[-1].reply(reply))
        return self.call(peer, commands.Wait())


class Puppet:
    description = "puppet"
    capabilities = {}
    steers = False
    cost_restarts = False
    deletes_while_open = True
    warnings = ()

    def __init__(self, brief, listener):
        self.listener = listener
        self.alive = True
        self.stopped = False
        self.prompts = []
        self.in_turn = False
        self.answers = {}  # each Ask, and every answer that it got
        self._prompted = asyncio.Event()

    async def start(self):
        await self._pause()

    async def begin(self, native_id):
        await self._pause()
        return native_id or f"s{next(_numbers)}"

    async def _pause(self):
        await asyncio.sleep(0)
        if not self.alive:
            raise CockpitError(Code.SUBAGENT_EXITED, "The puppet has gone.")

    def settings(self):
        return {}

    def guard(self):
        return ""

    takes_images = False

    def check_prompt(self, text):
        pass

    def prompt(self, text, goal, images):
        assert not self.in_turn, "a second prompt during a turn"
        self.in_turn = True
        self.prompts.append(text)
        self._prompted.set()

    def cancel(self):
        pass

    async def has_jobs(self):
        return False

    def plain_option(self, options):
        return "yes"

    def widens_access(self, ask):
        return False

    def choose(self, ask, option_id, reason=""):
        self.answers[ask].append(option_id)
        return False

    def answer(self, ask, action, content):
        self.answers[ask].append(action)

    async def delete(self, native_id):
        return "deleted"

    async def stop(self):
        self.alive, self.stopped = False, True

    def say(self, text):
        content = {"type": "text", "text": text}
        self.listener.on_update({"sessionUpdate": "agent_message_chunk", "content": content})

    def ask(self, command):
        if command == "question":
            ask = Ask("question", {"message": "Which?", "requestedSchema": {}})
        else:
            call = {"toolCallId": f"c{next(_numbers)}", "kind": "execute"}
            call["rawInput"] = {"command": command}
            ask = Ask("approval", {"toolCall": call, "options": OPTIONS})
        self.answers[ask] = []
        self.listener.on_ask(ask)

    def withdraw(self):
        for ask, answers in self.answers.items():
            if not answers:
                answers.append("withdrawn")
                self.listener.on_withdrawn(ask)
                return

    def end(self, stop_reason="end_turn"):
        if self.in_turn:
            self.in_turn = False
            self.listener.on_ending(Ending(stop_reason))

    async def prompted(self):
        await self._prompted.wait()
        self._prompted.clear()

    async def reply(self, text):
        """End the turn with this text, once its prompt has come."""
        await self.prompted()
        self.say(text)
        self.end()

    def exit(self):
        self.alive = False
        self.listener.on_exit(Failure(Code.SUBAGENT_EXITED, "The puppet has gone."))
