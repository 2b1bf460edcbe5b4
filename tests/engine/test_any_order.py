"""Commands and agents' acts in random order, against a real engine and store."""

import asyncio
import logging
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.ownership import Claim
from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Role, State
from cockpit_core.store import queries
from tests.engine.puppet import Stage

PICK = st.integers(0, 3)
# How far the engine gets before the next step: a few turns of the loop, or through its commits.
PACE = st.sampled_from([0, 1, 3, None, None, None])


class Errors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.records = []

    def emit(self, record):
        self.records.append(self.format(record))


class AnyOrder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.errors = Errors()
        logging.getLogger().addHandler(self.errors)
        self.calls, self.prompts = [], 0
        self.peers = [Peer(Role.OPERATOR, "operator"), Peer(Role.CALLER, "caller")]
        self.stage = Stage(self.home)
        self.loop, self.puppets = self.stage.loop, self.stage.puppets

    @property
    def engine(self):
        return self.stage.engine

    def step(self, act, pace):
        async def run():
            act()
            for _ in range(8 if pace is None else pace):
                await (self.engine.parts.journal.commit() if pace is None else asyncio.sleep(0))

        self.loop.run_until_complete(run())

    def send(self, who, command, pace):
        call = self.engine.call(self.peers[who % 2], command)
        self.step(lambda: self.calls.append(asyncio.create_task(call)), pace)

    def session(self, pick):
        sessions = sorted(self.engine.parts.registry, key=lambda session: session.key)
        return sessions[-1 - pick % len(sessions)] if sessions else None

    def text(self):
        self.prompts += 1
        return f"prompt {self.prompts}"

    @initialize()
    def begin_with_two_turns(self):
        for who, name in enumerate(["plain", "ruled"]):
            self.send(who, c.Open(name, str(self.home), text=self.text()), None)

    @rule(who=PICK, name=st.sampled_from(["plain", "ruled"]), reuse=st.booleans(), pace=PACE)
    def open(self, who, name, reuse, pace):
        self.send(who, c.Open(name, str(self.home), reuse=reuse, text=self.text()), pace)

    @rule(who=PICK, pick=PICK, verb=st.integers(0, 15), pace=PACE)
    def command(self, who, pick, verb, pace):
        if session := self.session(pick):
            ref = session.id or f"#{session.key}"
            choices = [
                *[c.Prompt(ref, self.text(), wait=wait) for wait in (True, False, True, False)],
                c.Cancel(ref),
                c.Cancel(ref, force=True),
                c.Close(ref),
                c.Delete(ref),
                c.Revive(ref),
                c.Wait(),
                c.Hold(ref),
                c.Snapshot(ref),
                c.Rename(ref, self.text()),
                c.MarkSeen(ref),
                c.TakeApprovals(ref),
                c.Prune(0, preview=False),
            ]
            self.send(who, choices[verb], pace)

    @rule(who=PICK, pick=PICK, verb=PICK, pace=PACE)
    def decide(self, who, pick, verb, pace):
        if requests := self.engine.parts.summaries.requests():
            request = requests[pick % len(requests)]
            names = self.engine.parts.registry.get(request.session).id, request.id
            verbs = [c.Approve(*names), c.Allow(*names), c.Reject(*names), c.Reject(*names, "No.")]
            self.send(who, c.Answer(*names) if request.id[0] == "q" else verbs[verb], pace)

    @rule(pick=PICK, what=st.sampled_from(["ls", "rm x", "make", "question"]), pace=PACE)
    def agent_asks(self, pick, what, pace):
        self.agent_does(pick, lambda puppet: puppet.ask(what), pace)

    @rule(pick=PICK, act=st.sampled_from(["say", "end", "end", "withdraw", "exit"]), pace=PACE)
    def agent_acts(self, pick, act, pace):
        arguments = ["text"] if act == "say" else []
        self.agent_does(pick, lambda puppet: getattr(puppet, act)(*arguments), pace)

    def agent_does(self, pick, act, pace):
        if alive := [puppet for puppet in self.puppets if puppet.alive]:
            self.step(lambda: act(alive[pick % len(alive)]), pace)

    @rule(pick=PICK, pace=PACE)
    def abandon_a_call(self, pick, pace):
        if waiting := [call for call in self.calls if not call.done()]:
            self.step(waiting[pick % len(waiting)].cancel, pace)

    @rule(pick=PICK, pace=PACE)
    def a_session_rests(self, pick, pace):
        if (session := self.session(pick)) and session.state is State.IDLE:
            self.step(lambda: self.engine.parts.runners.of(session).close("idle"), pace)

    @rule(pace=PACE)
    def caller_is_replaced(self, pace):
        gone, self.peers[1] = self.peers[1], Peer(Role.CALLER, "caller")
        self.step(lambda: self.engine.parts.tasks.spawn(self.engine.peer_left(gone)), pace)

    @invariant()
    def nothing_has_crashed(self):
        assert not self.errors.records
        for call in self.calls:
            if call.done() and not call.cancelled() and (error := call.exception()):
                assert isinstance(error, CockpitError)
                assert error.code is not Code.INTERNAL_ERROR or "stopping" in error.message

    @invariant()
    def states_agree_with_turns_and_requests(self):
        for session in self.engine.parts.registry:
            asked = session.state in (State.ASKING, State.QUESTIONING)
            assert asked == bool(session.requests.shown)
            assert (asked or session.state is State.RUNNING) == bool(session.turn)
            assert session.is_open == (session.key in self.engine.parts.registry.open)
            agent = self.engine.parts.runners.of(session).agent
            assert session.is_open or not (agent or session.ownership.owner or session.turns.queue)

    @invariant()
    def a_closed_session_could_leave_memory_and_lose_nothing(self):
        registry, journal = self.engine.parts.registry, self.engine.parts.journal
        if journal._lock.locked():
            return
        for session in set(registry) - set(journal._dirty) - set(registry.active.values()):
            if session.id and session not in journal._erased:
                assert (
                    self.engine.parts.store.look_up(queries.session, "id", session.id)
                    == session.record
                )
                assert not (
                    session.is_open or session.requests.grants or list(session.transcript.held())
                )
                claim = registry._claims.get(session.key, Claim())
                ownership = session.ownership
                assert (claim.last_owner, claim.held) == (ownership.last_owner, ownership.held)

    @invariant()
    def no_request_is_answered_twice_and_no_prompt_sent_twice(self):
        assert all(len(given) <= 1 for p in self.puppets for given in p.answers.values())
        sent = [text for p in self.puppets for text in p.prompts if text.startswith("prompt")]
        assert len(sent) == len(set(sent))

    def teardown(self):
        try:
            self.check_a_restart()
        finally:
            logging.getLogger().removeHandler(self.errors)
            self.loop.close()
            shutil.rmtree(self.home)

    def check_a_restart(self):
        run = self.loop.run_until_complete
        for session in list(self.engine.parts.registry.open.values()):
            self.step(lambda s=session: self.engine.parts.runners.of(s).close("shutdown"), None)
        self.engine.refuse_new_sessions()
        if self.calls:
            assert not run(asyncio.wait(self.calls, timeout=30))[1], "a call was never answered"
        sessions = list(self.engine.parts.registry)
        run(self.engine.stop())
        self.nothing_has_crashed()
        assert all(puppet.stopped for puppet in self.puppets)
        assert all(len(given) == 1 for p in self.puppets for given in p.answers.values())
        counts = {s.id: s.transcript.count for s in sessions if s.id and not s.removed}
        self.stage.start_engine()
        stored = {
            session.id: run(self.engine.call(self.peers[0], c.History(session.id, limit=999))).items
            for session in self.engine.parts.registry
        }
        run(self.engine.stop())
        assert {key: len(items) for key, items in stored.items()} == counts
        for items in stored.values():
            ended = [item.turn_id for item in items if item.kind == "turn"]
            assert sorted(ended) == sorted({item.turn_id for item in items} - {None})


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=40, stateful_step_count=30)
