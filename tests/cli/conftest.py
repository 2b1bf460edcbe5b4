"""One engine for each module of command-line tests."""

import json

import pytest

from cockpit_core.model.commands import Close, GetStatus, Open


class Desk:
    """A lab with a coder and a reviewer, and a client that sets scenes faster than the CLI can."""

    def __init__(self, lab):
        self.lab = lab
        self.coder = lab.scripted("coder", variant={"marker": False})
        self.reviewer = lab.scripted("reviewer", variant={"marker": False})
        self.reconnect()

    def reconnect(self):
        self.call = self.lab.client().call

    def open(self, text, subagent="coder", cwd=None, **options):
        """The id of a session whose first turn has ended, or waits on a request."""
        opening = Open(subagent, str(cwd or self.lab.project), text=text, **options)
        return self.call(opening).turn.session

    def summary(self, session):
        return self.call(GetStatus(session)).summary

    def run(self, *arguments, code=0, **options):
        done = self.lab.run(*arguments, **options)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr and "\x1b" not in done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="module")
def _desk(shared_lab):
    return Desk(shared_lab)


@pytest.fixture
def desk(_desk):
    yield _desk
    _desk.call(Close())
