"""Kill the engine at random moments while callers work, then do the same work undisturbed."""

import os
import random
import signal
import threading
import time

from cockpit_core.client import dial
from cockpit_core.client.home import lock_path
from cockpit_core.model import commands
from tests.support.lab import Lab, alive, until

WORKERS = 3
TURNS_A_SESSION = 6
STEPS = (
    "flood 40 100",
    "flood 3000",
    "history 15 50",
    "ask make-{n}",
    "ask make-again",
    "question Which-{n}",
    "think {n}; usage 1000",
    "plan 3",
    "write file-{n}.txt",
)
# What differs between any two runs.
_UNSTABLE = {"sessionId", "duration_ms", "approval_id", "question_id", "earlier_turns"}


class Worker(threading.Thread):
    """A main agent that delegates one seeded turn after another. None of its calls may fail."""

    def __init__(self, lab, number, turns=None):
        super().__init__()
        self.name, self.random, self.most = f"coder{number}", random.Random(number), turns
        self.agent, self.caller = lab.agents[self.name], lab.caller()
        self.folder = lab.project / self.name
        self.folder.mkdir()
        self.sessions, self.results, self.requests = [], [], []
        self.stop, self.error = threading.Event(), None

    def run(self):
        try:
            while not self.stop.is_set() and len(self.results) != self.most:
                self.take_a_turn(len(self.results))
        except Exception as error:
            self.error = error

    def take_a_turn(self, number):
        call, chance = self.caller.call, self.random
        text = "; ".join([f"say turn-{number}", *chance.sample(STEPS, 4)]).format(n=number)
        if number % TURNS_A_SESSION == 0:
            call("close")
            turn = call("open", subagent=self.name, cwd=str(self.folder), text=text)
            self.sessions.append(turn["session"])
        else:
            turn = call("prompt", session=self.sessions[-1], text=text, wait=chance.random() < 0.5)
        while turn["status"] != "done":
            turn = call("wait") if turn["status"] == "running" else self.decide(turn)
        assert turn["outcome"] == "done", turn
        assert turn["output"].startswith(f"turn-{number}"), turn
        # Where a page ends depends on the digits of the turn's id. The transcript has all the text.
        self.results.append((turn["output"][:10_000], turn.get("changed_files")))

    def decide(self, turn):
        usual = {"session": self.sessions[-1], "wait": self.random.random() < 0.5}
        if question := turn.get("question"):
            self.requests.append(question["question_id"])
            usual |= {"question_id": question["question_id"], "action": "decline"}
            answered = self.caller.call("answer", **usual)
        else:
            self.requests.append(turn["approval"]["approval_id"])
            verb = self.random.choice(["approve", "reject", "allow"])
            answered = self.caller.call(verb, approval_id=self.requests[-1], **usual)
        assert answered.get("sent") is not False, answered
        # With no waiting, the reply may happen to show the next request, which `wait` also has.
        return answered if usual["wait"] else {"status": "running"}

    def record(self, client):
        """All that should be the same in any run."""
        assert len(set(self.requests)) == len(self.requests), "a request was handed over twice"
        found = {"results": self.results, "launches": len(self.agent.launches())}
        found["prompts"], found["answers"] = self.agent.prompts(), self.agent.answers()
        for number, session in enumerate(self.sessions):
            items = client.call(commands.History(session, limit=10**6)).items
            found[f"transcript {number}"] = [(each.kind, self.stable(each.data)) for each in items]
            audit = client.call(commands.Audit(session))
            found[f"audit {number}"] = [(each.resolution, each.decider) for each in audit]
        return found

    def stable(self, value):
        if isinstance(value, dict):
            return {k: self.stable(each) for k, each in value.items() if k not in _UNSTABLE}
        if isinstance(value, list):
            return [self.stable(each) for each in value]
        return value.replace(str(self.folder), "") if isinstance(value, str) else value


def compare_with_undisturbed(lab, scratch, kills):
    """Returns the number of turns."""
    disturbed = _work(lab, [None] * WORKERS, lambda workers: _kill(lab, workers, kills))
    turns = [len(record["results"]) for record in disturbed]
    with Lab(scratch / "undisturbed") as other:
        expected = _work(other, turns, lambda _: None)
    for record, wanted in zip(disturbed, expected, strict=True):
        assert record.keys() == wanted.keys()
        for name in wanted.keys() - {"launches"}:
            for ours, theirs in zip(record[name], wanted[name], strict=True):
                assert ours == theirs, f"{name}: {_where_they_part(repr(ours), repr(theirs))}"
    return sum(turns)


def _where_they_part(ours, theirs):
    same = len(os.path.commonprefix([ours, theirs]))  # noqa: RUF071  (they are no paths)
    start = max(0, same - 300)
    return f"{ours[start : start + 900]} is not {theirs[start : start + 900]}"


def _work(lab, turns, meanwhile):
    for number in range(WORKERS):
        lab.scripted(f"coder{number}")
    workers = [Worker(lab, number, most) for number, most in enumerate(turns)]
    for worker in workers:
        worker.start()
    try:
        meanwhile(workers)
    finally:
        for worker in workers:
            if worker.most is None:
                worker.stop.set()
        for worker in workers:
            worker.join()
    for worker in workers:
        if worker.error:
            raise worker.error
    assert "Traceback" not in lab.engine_log()
    client = lab.client()
    return [worker.record(client) for worker in workers]


def _kill(lab, workers, kills):
    chance, keeper = random.Random(7), lab.keeper_pid()
    for number in range(kills):
        engine = until(lambda: dial.lock_holder(lock_path(str(lab.home))))
        if number % 4 != 3:  # else it dies while it starts, or takes over
            done = sum(len(worker.results) for worker in workers)
            until(
                lambda done=done: (
                    any(worker.error for worker in workers)
                    or sum(len(worker.results) for worker in workers) > done
                )
            )
        if any(worker.error for worker in workers):
            return
        time.sleep(chance.uniform(0, 0.6))  # not a wait: this picks the moment of the kill
        os.kill(engine, signal.SIGKILL)
        until(lambda engine=engine: not alive(engine))
        until(lambda engine=engine: dial.lock_holder(lock_path(str(lab.home))) != engine)
    assert lab.keeper_pid() == keeper
