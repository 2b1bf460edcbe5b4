"""One engine for all of these tests, with a subagent and a folder for each."""

import itertools

import pytest

from cockpit_core.model.sessions import Role
from tests.support.lab import Lab


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="session")
def caller(office):
    return office.caller()


@pytest.fixture(scope="session")
def operator(office):
    return office.client(Role.OPERATOR)


class Delegate:
    """A caller's session on a scripted subagent of its own."""

    names = (f"coder{number}" for number in itertools.count(1))

    def __init__(self, lab, caller, **config):
        self.name, self.caller = next(self.names), caller
        self.agent = lab.scripted(self.name, **config)
        self.folder = lab.project / self.name
        self.folder.mkdir()
        self.id = self.open()["session"]

    def open(self, **arguments):
        return self.caller.call("open", subagent=self.name, cwd=str(self.folder), **arguments)

    def call(self, tool, **arguments):
        return self.start(tool, **arguments).result()

    def start(self, tool, **arguments):
        return self.caller.start(tool, session=self.id, **arguments)

    def prompt(self, text, **arguments):
        return self.call("prompt", text=text, **arguments)

    def decide(self, verb, turn, **arguments):
        return self.call(verb, approval_id=turn["approval"]["approval_id"], **arguments)

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())


@pytest.fixture
def delegate(office, caller):
    yield lambda **config: Delegate(office, caller, **config)
    caller.call("close")
    office.configure()
