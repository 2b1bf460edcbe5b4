import json
import socket
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.client import dial
from cockpit_core.client.home import socket_path
from cockpit_core.model import commands as c
from cockpit_core.model import review
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from tests.support.lab import ToolError

COMMANDS = [
    kind
    for kind in (vars(c) | vars(review)).values()
    if isinstance(kind, type) and issubclass(kind, c.Command) and kind not in (c.Command, c.Query)
]
# Dials with a descriptor of the home, so that only the engine's own check stands in its way.
AS_NOBODY = """
import json, os, socket, sys
os.chdir(sys.argv[1])
os.setuid(65534)
link = socket.socket(socket.AF_UNIX)
link.connect("engine.sock")
print(link.recv(4096).decode())
"""


@pytest.fixture(scope="module")
def session(shared_lab):
    shared_lab.scripted("coder")
    return shared_lab.client().call(c.Open("coder", ".", text="history 10")).turn.session


def exchange(lab, data, hello=True):
    """Everything that the engine says to these bytes."""
    if hello:
        link, _ = dial.connect(str(lab.home), dial.hello("observer", env={}), start=False)
    else:
        link = socket.socket(socket.AF_UNIX)
        link.connect(socket_path(str(lab.home)))
    with link, link.makefile("rb") as lines:
        link.sendall(data)
        if not hello:
            link.shutdown(socket.SHUT_WR)
        link.settimeout(60)
        return lines.readline()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.just(2**70),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
HELLOS = st.dictionaries(st.sampled_from(["protocol", "role", "env", "cwd", "control"]), JSON)


@given(st.binary(max_size=50) | HELLOS.map(lambda hello: json.dumps(hello).encode()))
@settings(max_examples=60)
def test_any_hello_gets_an_answer(shared_lab, session, data):
    assert json.loads(exchange(shared_lab, data + b"\n", hello=False))["pid"]
    assert "Traceback" not in shared_lab.engine_log()


@given(st.binary(max_size=50) | st.just(b"[" * 100_000))
@settings(max_examples=30)
def test_bytes_that_are_no_call_end_that_connection_alone(shared_lab, session, data):
    assert exchange(shared_lab, data + b"\n") == b""
    assert "Traceback" not in shared_lab.engine_log()


@given(data=st.data())
@settings(max_examples=200)
def test_a_query_with_any_arguments_gets_one_answer_and_no_internal_error(
    shared_lab, session, data
):
    kind = data.draw(st.sampled_from([kind for kind in COMMANDS if kind.reads]))
    values = {name: st.integers() | JSON for name in kind.__struct_fields__}
    named = {"session": st.just(session)} if values.pop("session", None) is not None else {}
    arguments = data.draw(st.fixed_dictionaries(named, optional=values))
    call = {"type": "call", "id": 7, "command": kind.__name__, "arguments": arguments}
    reply = json.loads(exchange(shared_lab, json.dumps(call).encode() + b"\n"))
    assert reply["id"] == 7
    assert reply["type"] == "reply" or reply["failure"]["code"] != "INTERNAL_ERROR"


@pytest.mark.parametrize("kind", [k for k in COMMANDS if not k.reads], ids=lambda k: k.__name__)
def test_an_observer_can_do_nothing_but_read(shared_lab, session, kind):
    required = kind.__struct_fields__[: -len(kind.__struct_defaults__) or None]
    odd = {"older_than": 0, "rule": {"effect": "allow", "text": "shell(ls)", "source": "saved"}}
    odd |= {
        "comment": {"path": "a"},
        "scope": "all",
        "paths": ["a"],
        "tasks": ["a"],
        "to": "first",
        "terms": {},
        "others": ["a"],
        "approve": True,
        "suggestions": [],
    }
    pull = {"state": "open", "remote": "r", "branch": "b", "commit": "c"}
    odd |= {
        "opening": {"subagent": "a", "cwd": "."},
        "feedback": {"pull_request": pull, "failing": [], "comments": []},
    }
    odd |= {"others": [], "approve": True, "suggestions": [], "port": 1}
    odd |= {"session": 1} if kind is c.ReachHost else {}
    arguments = {name: odd.get(name, session) for name in required}
    call = {"type": "call", "id": 1, "command": kind.__name__, "arguments": arguments}
    reply = json.loads(exchange(shared_lab, json.dumps(call).encode() + b"\n"))
    assert reply["failure"]["code"] == "FORBIDDEN"


def test_a_caller_cannot_act_on_a_session_of_another(shared_lab, session):
    owner, other = shared_lab.caller(), shared_lab.caller()
    asked = owner.call("open", subagent="coder", cwd=".", text="ask")
    approval = {"approval_id": asked["approval"]["approval_id"]}
    acts = dict.fromkeys(["approve", "allow", "reject"], approval)
    acts |= {name: {} for name in ("cancel", "close", "delete")}
    acts |= {"prompt": {"text": "hi"}, "set_config": {"config_id": "model", "value": "large"}}
    for tool, arguments in acts.items():
        with pytest.raises(ToolError, match="SESSION_IN_USE"):
            other.call(tool, session=asked["session"], **arguments)
    assert other.call("close")["closed"] == []
    assert owner.call("status", session=asked["session"])["state"] == "ASKING"


def test_asking_for_a_role_does_not_grant_it(shared_lab, session):
    assert shared_lab.client(Role.OPERATOR).role is Role.OPERATOR
    ask = (
        "import sys; from cockpit_core.client import dial; "
        "print(dial.connect(sys.argv[1], dial.hello('operator'))[1])"
    )
    welcome = shared_lab.execute(sys.executable, "-c", ask, shared_lab.home).stdout
    assert "'role': 'script'" in welcome
    assert "no controlling terminal" in welcome
    with pytest.raises(CockpitError, match="Only the operator"):
        shared_lab.client().call(c.TakeApprovals(session, taken=False))


def test_an_id_from_an_agent_never_becomes_a_path(shared_lab, session):
    shared_lab.repository()
    shared_lab.scripted("sly", variant={"session_id": "../../escaped"})
    client = shared_lab.client()
    opening = c.Open("sly", ".", text="hello", title="../../escaped", worktree=True)
    ids = [client.call(opening).turn.session for _ in range(2)]
    assert ids == ["acp_../../escaped", "acp_../../escaped-2"]
    made = list(shared_lab.root.parent.glob("*escaped*")) + list(shared_lab.root.glob("*escaped*"))
    assert made == []
    assert len(list((shared_lab.home / "worktrees").iterdir())) == 2


@pytest.mark.root
def test_another_user_is_refused_even_through_open_permissions(shared_lab, session):
    home = shared_lab.home
    home.chmod(0o755)
    (home / "engine.sock").chmod(0o777)
    try:
        reply = json.loads(shared_lab.execute(sys.executable, "-c", AS_NOBODY, home).stdout)
    finally:
        home.chmod(0o700)
    assert reply["error"]["code"] == "FORBIDDEN"
