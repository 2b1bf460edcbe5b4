"""Kill the engine at random moments, and check what it kept against a record of our own."""

import os
import random
import re
import signal
import threading
import time

from cockpit_core.model import commands
from tests.support.lab import RpcError, ToolError, alive, script, until

TICK = 0.02  # seconds between two chunks of the streaming session


class Witness(threading.Thread):
    """Works on one session until the engine dies, and writes down each acknowledgement."""

    def __init__(self, caller, session, seed):
        super().__init__()
        self.caller, self.session, self.random = caller, session, random.Random(seed)
        self.prompts, self.decisions, self.outputs = {}, {}, {}
        self.stop, self.error = threading.Event(), None

    def run(self):
        try:
            while not self.stop.is_set():
                self.take_a_turn()
        except RpcError as error:
            self.error = None if error.code == -32603 else error
        except ToolError as error:  # its next call reached the new engine, mid-turn
            self.error = None if error.code == "INVALID_OPTION" else error

    def take_a_turn(self):
        text = f"say {self.random.getrandbits(64):x}; ask; flood 20"
        turn = self.caller.call("prompt", session=self.session, text=text)
        self.prompts[turn["turn_id"]] = text
        verb, approval = self.random.choice(["approve", "reject"]), turn["approval"]["approval_id"]
        self.caller.call(verb, session=self.session, approval_id=approval, wait=False)
        self.decisions[approval] = verb
        # What the last engine still owed us comes first.
        while "turn_id" in (ended := self.caller.call("wait", sessions=[self.session])):
            if ended["turn_id"] == turn["turn_id"] and ended.get("outcome") == "done":
                self.outputs[turn["turn_id"]] = ended["output"]
                return  # another `wait` would sit out the second in which late text may come


class CrashLoop:
    def __init__(self, lab, seed=7):
        self.lab, self.random = lab, random.Random(seed)
        self.agent = lab.scripted("coder")
        self.caller = lab.caller()
        self.acknowledged = 0
        self.losses = []  # seconds of streamed text, a figure for each round
        self.ids = set()

    def run(self, rounds):
        for number in range(rounds):
            if number % 25 == 0:  # fresh sessions keep each round's check short
                self.start_afresh()
            self.round()

    def start_afresh(self):
        self.caller.call("close")
        for log in self.agent.folder.glob("*.jsonl"):
            log.unlink()
        opening = {"subagent": "coder", "cwd": str(self.lab.project), "text": "say hello"}
        self.streaming, *self.sessions = [
            self.caller.call("open", **opening)["session"] for _ in range(3)
        ]

    def round(self):
        lab, caller = self.lab, self.caller
        engine, pace = lab.engine_pid(), self.random.uniform(0, 0.4)
        ticks = [{"spawn": 300}, *[{"clock": None}, {"sleep": TICK}] * 3000]
        stream = caller.call("prompt", session=self.streaming, text=script(*ticks), wait=False)
        witnesses = [Witness(caller, session, self.random.random()) for session in self.sessions]
        for witness in witnesses:
            witness.start()
        if self.random.random() < 0.8:  # else they are killed while they revive
            until(lambda: any(witness.outputs or witness.error for witness in witnesses))
        started = time.time()
        time.sleep(pace)  # not a wait: this picks the moment of the kill
        doomed = [p.pid for p in lab.processes() if "SUBAGENT_COCKPIT_AGENT" in _environment(p)]
        for witness in witnesses:
            witness.stop.set()
        killed = time.time()
        os.kill(engine, signal.SIGKILL)
        for witness in witnesses:
            witness.join()
            assert witness.error is None, witness.error
        until(lambda: lab.engine_pid() not in (None, engine))  # the relay starts it unasked
        until(lambda: not any(alive(pid) for pid in doomed))
        with lab.client() as client:
            self.check(client, witnesses)
            result = client.call(commands.Output(self.streaming, stream["turn_id"]))
        assert result.outcome == "interrupted"
        clocks = [float(clock) for clock in re.findall(r"CLOCK: ([\d.]+)", result.output)]
        self.losses.append(max(0, killed - max([started, *clocks]) - TICK))
        caller.call("close")

    def check(self, client, witnesses):
        stored_prompts, stored_approvals = set(), 0
        for witness in witnesses:
            items = client.call(commands.History(witness.session, limit=10**6)).items
            prompts = {item.turn_id: item.text for item in items if item.kind == "prompt"}
            decided = {i.data.get("approval_id"): i.data for i in items if i.kind == "approval"}
            assert witness.prompts.items() <= prompts.items()
            for approval, verb in witness.decisions.items():
                assert decided[approval]["resolution"] == verb
            for turn_id, output in witness.outputs.items():
                result = client.call(commands.Output(witness.session, turn_id))
                assert (result.outcome, result.output) == ("done", output), (result, output)
            fresh = {*witness.prompts, *witness.decisions}
            assert not fresh & self.ids, "an id was used twice"
            self.ids |= fresh
            self.acknowledged += len(fresh) + len(witness.outputs)
            stored_prompts |= set(prompts.values())
            stored_approvals += sum(d.get("resolution") == "approve" for d in decided.values())
        sent = [text for text in self.agent.prompts() if text.endswith("flood 20")]
        assert len(sent) == len(set(sent)), "a prompt was sent again"
        assert set(sent) <= stored_prompts, "the agent had a prompt that was not stored"
        allowed = [a for a in self.agent.answers() if a["outcome"].get("optionId") == "allow"]
        assert len(allowed) <= stored_approvals, "the agent had an approval that was not stored"
        assert len(self.agent.received("session/new")) == 3, "a session lost its context"


def _environment(process):
    try:
        return process.environ()
    except Exception:  # it has just ended
        return {}
