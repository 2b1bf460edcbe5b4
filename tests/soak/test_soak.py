"""The long runs behind docs/reliability.md. Each prints its figures."""

import os
import random
import signal
import statistics
import threading
import time
from contextlib import suppress

import psutil

from cockpit_core.client import dial
from cockpit_core.model import commands as c
from tests.engine.crash_loop import compare_with_undisturbed
from tests.support.lab import RpcError, ToolError, until

ROUNDS = int(os.environ.get("SOAK_ROUNDS", 500))
SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
CALLERS, SESSIONS_EACH = 10, 5
MIB = 2**20


def test_five_hundred_kills_of_the_engine(lab, tmp_path):
    turns = compare_with_undisturbed(lab, tmp_path, ROUNDS)
    print(f"\n{ROUNDS} kills: {turns:,} turns, all equal to those of an undisturbed run")


class Team(threading.Thread):
    """One main agent that keeps five sessions at work, and comes back when its relay is killed."""

    def __init__(self, lab, seed, deadline):
        super().__init__()
        self.lab, self.random, self.deadline = lab, random.Random(seed), deadline
        self.caller, self.error = lab.caller(), None
        self.sessions = [
            self.caller.call("open", subagent="coder", cwd=".")["session"]
            for _ in range(SESSIONS_EACH)
        ]
        self.prompts, self.outputs, self.approvals = {}, {}, set()

    def run(self):
        try:
            while time.monotonic() < self.deadline:
                try:
                    self.work()
                except (EOFError, BrokenPipeError):
                    self.caller.close()
                    self.caller = self.lab.caller()
        except Exception as error:
            self.error = error

    def work(self):
        for session in self.sessions:
            text = f"say {self.random.getrandbits(64):x}; history 10 5; ask; flood 100 20; spawn"
            text = text if self.random.random() < 0.05 else text.removesuffix("; spawn")
            if turn := self.attempt("prompt", session=session, text=text, wait=False):
                self.prompts[session, turn["turn_id"]] = text
        while "session" in (turn := self.caller.call("wait")):
            session = turn["session"]
            if approval := turn.get("approval", {}).get("approval_id"):
                done = self.attempt("approve", session=session, approval_id=approval, wait=False)
                self.approvals |= {approval} if done else set()
            elif turn.get("outcome") == "done":
                self.outputs[session, turn["turn_id"]] = turn["output"]

    def attempt(self, tool, **arguments):
        try:
            return self.caller.call(tool, **arguments)
        except ToolError as error:  # its agent was killed, or its last relay is still leaving
            if error.code not in ("SUBAGENT_EXITED", "INVALID_OPTION", "SESSION_IN_USE"):
                raise
        return None


def test_fifty_agents_under_random_kills(lab):
    agent, chance = lab.scripted("coder", on_caller_exit="close"), random.Random(7)
    client = lab.client()
    client.call(c.Close(client.call(c.Open("coder", ".", text="say warm")).turn.session))
    client.call(c.Search("warm"))  # the searching connection opens its files at first use
    engine, keeper = psutil.Process(client.engine_pid), psutil.Process(lab.keeper_pid())

    def holdings():
        return engine.num_fds() + keeper.num_fds(), dial.status(str(lab.home))["tasks"]

    descriptors, tasks = holdings()
    teams = [Team(lab, seed, float("inf")) for seed in range(CALLERS)]
    deadline = time.monotonic() + SECONDS
    for team in teams:
        team.deadline = deadline
        team.start()
    cockpit, memory, kills = lab.terminal(), [], 0
    while time.monotonic() < deadline:
        cockpit.pump(1)
        memory.append((engine.memory_info().rss + keeper.memory_info().rss) / MIB)
        with suppress(psutil.Error, ProcessLookupError, IndexError, TimeoutError, RpcError):
            if (luck := chance.random()) < 0.02:
                cockpit.close()
                cockpit = lab.terminal()
            elif luck < 0.07:
                chance.choice(teams).caller.relay().kill()
            else:
                os.kill(chance.choice(keeper.children()).pid, signal.SIGKILL)
            kills += 1
    for team in teams:
        team.join()
    assert [team.error for team in teams if team.error] == []

    lab.disconnect()
    client = lab.client()
    until(lambda: set(lab.processes()) == {engine, keeper})
    until(lambda: holdings()[0] <= descriptors and holdings()[1] <= tasks)
    audit = client.call(c.Audit(limit=10**7))
    approved = {row.request for row in audit if row.resolution == "approve"}
    for team in teams:
        assert team.approvals <= approved
        for (session, turn), text in team.prompts.items():
            assert client.call(c.GetItem(session, f"prompt:{turn}")).text == text
        for (session, turn), output in team.outputs.items():
            assert client.call(c.Output(session, turn)).output == output
    sent = agent.prompts()
    assert len(sent) == len(set(sent))
    assert "Traceback" not in lab.engine_log()

    fifth = len(memory) // 5
    early, late = statistics.mean(memory[fifth : 2 * fifth]), statistics.mean(memory[-fifth:])
    print(
        f"\n{CALLERS * SESSIONS_EACH} agents for {SECONDS:g} s, {kills} kills: "
        f"{sum(len(team.prompts) for team in teams):,} prompts and "
        f"{sum(len(team.outputs) for team in teams):,} finished turns kept; engine and keeper "
        f"{early:.1f} MiB in the second fifth, {late:.1f} in the last, {max(memory):.0f} at most"
    )
    assert max(memory) < 150
    assert late - early < 3  # room for bounded caches: SQLite has 2 MiB a connection
