"""Operator-only approvals in the MCP host's own window, and who cannot answer them there."""

import json
import sys
import time

import pytest

from cockpit_core.model import commands
from cockpit_core.model.sessions import Role
from tests.support.caller import DISCOVER_PROTOCOL, HANDSHAKE_PROTOCOL
from tests.support.lab import RELAY, Lab, ToolError, script, until

# The relay's parent is the host.
HOST = (sys.executable, "-c", "import subprocess, sys; subprocess.call(sys.argv[1:])")
FORMS = {"elicitation": {"form": {}}}
both_protocols = pytest.mark.parametrize("protocol", [HANDSHAKE_PROTOCOL, DISCOVER_PROTOCOL])


class Window:
    """One tool call in a host. `form` waits for what the person is shown, and `reply` answers."""

    def __init__(self, caller, tool, **arguments):
        self._caller, self._params = caller, {"name": tool, "arguments": arguments}
        self._call = caller.send("tools/call", self._params)

    def form(self):
        """None if the call ends instead."""
        asked = self._caller.notifications

        def requests():
            return [each for each in list(asked) if each["method"] == "elicitation/create"]

        until(lambda: self._call.done() or requests())
        if requests():
            asked.remove(request := requests()[0])
            self._id = request["id"]
        else:
            self._id, result = None, self._call.raw()
            self._state, request = result.get("requestState"), result.get("inputRequests")
            if not request:
                return None
            ((self._key, request),) = request.items()
        self._shown = request["params"]
        return self._shown

    def choose(self, choice, reading=1.05):
        (field,) = self._shown["requestedSchema"]["properties"]
        self.reply({"action": "accept", "content": {field: choice}}, reading)

    def reply(self, answer, reading=0):
        time.sleep(reading)  # an answer that comes sooner is not a person's
        if self._id is not None:
            self._caller.write(json.dumps({"jsonrpc": "2.0", "id": self._id, "result": answer}))
        else:
            again = {"requestState": self._state, "inputResponses": {self._key: answer}}
            self._call = self._caller.send("tools/call", self._params | again)

    def result(self):
        assert self.form() is None
        return self._call.result()


@pytest.fixture(scope="module")
def _own_lab(tmp_path_factory):
    """Not the shared one, since a test restarts the engine."""
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.scripted("guarded", approver="operator")
        lab.scripted("coder")
        yield lab


@pytest.fixture
def office(_own_lab):
    lab = _own_lab
    lab.configure('[elicitation]\nhosts = ["editor"]')
    yield lab
    call = lab.client().call
    for session in call(commands.Sessions()):
        call(commands.Delete(session.ref))
    lab.disconnect()


def host(lab, protocol=DISCOVER_PROTOCOL, name="editor", offers=FORMS, command=(*HOST, RELAY)):
    return lab.caller(command=command, name=name, protocol=protocol, offers=offers)


def delegate(lab, caller, subagent, *lines):
    text = script(*({"ask": line} for line in lines))
    return Window(caller, "open", subagent=subagent, cwd=str(lab.project), text=text)


def audit(lab, session):
    rows = json.loads(lab.run("audit", session, "--json").stdout)
    return [(row["resolution"], row["by"]) for row in rows]


@both_protocols
def test_the_person_approves_and_rejects_and_the_call_goes_on_to_the_end(office, protocol):
    launches = len(office.agents["guarded"].launches())
    window = delegate(office, host(office, protocol), "guarded", "make \x1b[2Kone", "make two")
    assert "│ make \\x1b[2Kone\n" in window.form()["message"]
    window.choose("Approve once")
    assert "make two" in window.form()["message"]
    window.choose("Reject")
    result = window.result()
    assert (result["status"], result["reused"]) == ("done", False)
    assert [each["action"] for each in result["operator_actions"]] == ["approve", "reject"]
    by = "operator in editor"
    assert audit(office, result["session"]) == [("approve", by), ("reject", by)]
    assert len(office.agents["guarded"].launches()) == launches + 1


@pytest.mark.parametrize(
    ("protocol", "answer"),
    [
        (HANDSHAKE_PROTOCOL, lambda w: w.reply({"action": "decline"})),
        (HANDSHAKE_PROTOCOL, lambda w: w.reply({"action": "nonsense"})),
        (HANDSHAKE_PROTOCOL, lambda w: w.choose("Approve once", reading=0)),
        (DISCOVER_PROTOCOL, lambda w: w.reply({"action": "cancel"})),
        (DISCOVER_PROTOCOL, lambda w: w.reply({"action": "accept", "content": {}}, 1.05)),
        (
            DISCOVER_PROTOCOL,
            lambda w: w.reply({"action": "accept", "content": {"decision": "Approve once"}}, 1.05),
        ),
        (DISCOVER_PROTOCOL, lambda w: w.choose("Leave it waiting")),
    ],
)
def test_anything_but_a_persons_choice_decides_nothing_and_the_model_is_told(
    office, protocol, answer
):
    caller = host(office, protocol)
    window = delegate(office, caller, "coder", "sudo make")
    assert "! Risky: It uses sudo" in window.form()["message"]
    answer(window)
    result = window.result()
    assert result["approval"]["operator_only"] and audit(office, result["session"]) == []
    address = {"session": result["session"], "approval_id": result["approval"]["approval_id"]}
    with pytest.raises(ToolError, match="FORBIDDEN"):
        caller.call("approve", **address)
    assert Window(caller, "wait", timeout=0).result()["status"] == "running"


@pytest.mark.parametrize(
    "options",
    [
        {"name": "another"},
        {"offers": {}},
        {"offers": {"elicitation": {"url": {}}}},
        {"command": (RELAY,)},  # from a shell, as a model could start it
    ],
)
def test_only_a_named_host_that_shows_forms_is_asked(office, options):
    window = delegate(office, host(office, **options), "coder", "sudo make")
    assert window.result()["status"] == "approval_needed"


def test_by_default_a_known_name_is_not_enough_without_a_terminal(office):
    office.configure()
    window = delegate(office, host(office, name="claude-code"), "coder", "sudo make")
    assert window.result()["status"] == "approval_needed"


@pytest.mark.parametrize(("setting", "asks"), [("", True), ("[elicitation]\nhosts = []", False)])
def test_a_known_host_at_a_terminal_is_asked_unless_forms_are_turned_off(office, setting, asks):
    office.configure(setting)
    at_a_terminal = (
        "import os, subprocess, sys; os.setsid(); os.open(os.ttyname(os.openpty()[1]), os.O_RDWR);"
        " subprocess.call(sys.argv[1:])"
    )
    caller = host(office, name="claude-code", command=(sys.executable, "-c", at_a_terminal, RELAY))
    assert bool(delegate(office, caller, "coder", "sudo make").form()) == asks


def test_a_host_that_another_host_started_is_not_asked(office):
    outer = """
import subprocess, sys
own = subprocess.Popen(sys.argv[-1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
own.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n')
own.stdout.readline()
subprocess.call(sys.argv[1:])
"""
    caller = host(office, command=(sys.executable, "-c", outer, *HOST, RELAY))
    assert delegate(office, caller, "coder", "sudo make").result()["status"] == "approval_needed"


def test_an_ordinary_request_is_the_models_and_a_huge_one_the_cockpits(office):
    caller = host(office)
    for line in ("make", "sudo make" + "\necho more" * 300):
        assert delegate(office, caller, "coder", line).result()["status"] == "approval_needed"


@both_protocols
def test_a_long_request_comes_whole_in_pages_and_only_the_last_can_approve(office, protocol):
    command = "echo " + "x" * 200 + "\n" + "界" * 50 + "; make last"
    window, read = delegate(office, host(office, protocol), "guarded", command), []
    while not (form := window.form())["requestedSchema"]["properties"]:
        read += form["message"].split("\n")[:-1]
        assert form["message"].count("\n") == 3
        window.reply({"action": "accept", "content": {}}, reading=0.35)
    read += form["message"].split("\n")
    assert command.replace("\n", "") in "".join(row[2:] for row in read)
    assert max(len(row) + row.count("界") for row in read) <= 72
    window.choose("Approve once")
    assert "PERMISSION: allow" in window.result()["output"]


def test_a_page_that_the_host_skips_by_itself_leads_to_no_choice(office):
    window = delegate(office, host(office), "coder", "echo\n" * 5 + "sudo make")
    window.form()
    window.reply({"action": "accept", "content": {}})
    assert window.result()["status"] == "approval_needed"


@both_protocols
def test_an_answer_in_the_cockpit_comes_first(office, protocol):
    caller = host(office, protocol)
    window, operator = delegate(office, caller, "guarded", "make"), office.client(Role.OPERATOR)
    window.form()
    (request,) = operator.call(commands.Pending())
    operator.call(commands.Reject(f"#{request.session}", request.id))
    if protocol == DISCOVER_PROTOCOL:  # in which a form cannot be taken back
        window.choose("Approve once")
    else:
        until(lambda: "notifications/cancelled" in json.dumps(caller.notifications))
    assert audit(office, window.result()["session"]) == [("reject", "operator")]


def test_someone_who_is_at_the_cockpit_gets_no_form(office):
    operator = office.client(Role.OPERATOR)
    operator.call(commands.Watch()), operator.call(commands.Acting())
    window = delegate(office, host(office), "coder", "sudo make")
    assert window.result()["status"] == "approval_needed"


def test_a_call_ends_before_a_host_would_give_up_on_its_rounds(office):
    caller, long = host(office), "echo\n" * 10 + "make"
    window, forms = delegate(office, caller, "guarded", long, long, long), 0
    while form := window.form():
        forms += 1
        last = form["requestedSchema"]["properties"]
        window.choose("Approve once") if last else window.reply({"action": "accept"}, 0.35)
    assert (forms, window.result()["status"]) == (8, "running")
    assert "echo" in Window(caller, "wait").form()["message"]


@both_protocols
def test_a_form_that_outlives_the_engine_is_asked_again_and_nothing_is_done_twice(office, protocol):
    prompts = len(office.agents["guarded"].prompts())
    window = delegate(office, caller := host(office, protocol), "guarded", "make")
    first = window.form()
    assert office.run("engine", "restart").returncode == 0
    if protocol == HANDSHAKE_PROTOCOL:  # the old form is answered while the new one is open
        until(lambda: "elicitation/create" in json.dumps(caller.notifications))
    window.choose("Reject")
    assert window.form()["message"] == first["message"]
    window.choose("Approve once")
    assert audit(office, window.result()["session"]) == [("approve", "operator in editor")]
    assert len(office.agents["guarded"].prompts()) == prompts + 1


def test_a_call_that_goes_on_after_a_form_outlives_the_engine_however_long_it_takes(lab):
    agent = lab.scripted("guarded", approver="operator")
    lab.configure('[elicitation]\nhosts = ["editor"]')
    forgetful = (
        "import runpy, cockpit_core.engine.receipts as r; r._AFTER_REPLY_SECONDS = 0; "
        "runpy.run_module('cockpit_core.daemon', run_name='__main__')"
    )
    lab.execute(sys.executable, "-c", forgetful, lab.home)
    caller = host(lab, HANDSHAKE_PROTOCOL)
    window = Window(caller, "open", subagent="guarded", cwd=".", text="ask; gate; say end")
    window.form()
    window.choose("Approve once")
    agent.reached()
    lab.kill_engine()
    agent.release()
    assert "end" in window.result()["output"]
    assert len(agent.prompts()) == 1
