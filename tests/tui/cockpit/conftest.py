"""One engine for all these tests, emptied after each, and cockpits on it."""

from contextlib import ExitStack

import pytest

from cockpit_core.model.commands import Delete, Open, Sessions
from cockpit_core.model.sessions import Role
from cockpit_tui import countdown, guard
from tests.support.images import SEEING
from tests.support.lab import Lab
from tests.tui.driven import Cockpit


class Bench:
    def __init__(self, lab):
        self.lab = lab
        self.coder = lab.scripted("coder", approvals="ask")
        self.coder.vary(capabilities=SEEING)
        self.reviewer = lab.scripted("reviewer")
        self.engine = lab.client(Role.OPERATOR)
        self.opened = ExitStack()

    def start(self, text=None, title="task", subagent="coder", **options):
        """A session of the operator's own. Returns its reference."""
        opening = Open(
            subagent, str(self.lab.project), text=text, title=title, wait=False, **options
        )
        return f"#{self.engine.call(opening).key}"

    def cockpit(self, size=(120, 40), **options):
        return self.opened.enter_context(Cockpit(self.lab, size, **options))

    def terminal(self, **options):
        return self.opened.enter_context(self.lab.terminal(**options))

    def caller(self):
        return self.opened.enter_context(self.lab.caller(name="main-agent"))

    def session(self, title="task"):
        return next(each for each in self.engine.call(Sessions()) if each.name == title)

    def clear(self):
        try:
            self.opened.close()
        finally:
            for session in self.engine.call(Sessions()):
                self.engine.call(Delete(session.ref, force=True))
            self.lab.configure()
            for agent in self.lab.agents.values():
                for path in [*agent.folder.glob("*.re*ed"), *agent.folder.glob("received.jsonl")]:
                    path.unlink()
            for path in [
                *self.lab.home.glob("drafts/*"),
                *self.lab.home.glob("attached/*"),
                *self.lab.home.glob("theme"),
            ]:
                path.unlink()


@pytest.fixture(scope="session")
def _shared_bench(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.repository()
        yield Bench(lab)


@pytest.fixture
def short_pauses(monkeypatch):
    """The guard's pauses are cut short in this process; test_terminal.py has them in full."""
    for name, seconds in {"SEEN_FOR": 0.05, "QUIET_BEFORE": 0.1, "QUIET_AFTER": 0.03}.items():
        monkeypatch.setattr(guard, name, seconds)
    monkeypatch.setattr(countdown, "Guard", lambda repeat_delay: guard.Guard(0))


@pytest.fixture
def bench_with_full_pauses(_shared_bench, monkeypatch):
    # The project then shows as ~/project, so no layout depends on where the test runs.
    monkeypatch.setenv("HOME", str(_shared_bench.lab.root))
    yield _shared_bench
    _shared_bench.clear()


@pytest.fixture
def bench(bench_with_full_pauses, short_pauses):
    return bench_with_full_pauses
