"""A host that starts the engine has its tools before the SDK has loaded, and cannot tell."""

import json
import sys
from pathlib import Path

import pytest
from mcp.types.version import SUPPORTED_PROTOCOL_VERSIONS

from cockpit_core.model.commands import Sessions
from tests.support.caller import DISCOVER_PROTOCOL, HANDSHAKE_PROTOCOL
from tests.support.lab import RpcError, until

PLAIN_SERVER = Path(__file__).parents[1] / "router" / "plain_server.py"
HOLD_THE_SDK_BACK = """
import os, sys, time

class Gate:
    def find_spec(self, name, *_):
        while name == "mcp" and not os.path.exists({gate!r}):
            time.sleep(0.01)

sys.meta_path.insert(0, Gate())
"""


@pytest.fixture
def load_the_sdk(lab):
    gate = lab.root / "gate"
    (lab.root / "sitecustomize.py").write_text(HOLD_THE_SDK_BACK.format(gate=str(gate)))
    lab.env["PYTHONPATH"] = str(lab.root)
    yield gate.touch
    gate.touch()


def test_the_early_answers_are_the_sdks_own_and_the_connection_goes_on(lab, load_the_sdk):
    lab.scripted("coder")
    early = {v: lab.caller(protocol=v, name=f"host-{v}") for v in SUPPORTED_PROTOCOL_VERSIONS}
    listening = {"notifications": {"toolsListChanged": True}}
    early[DISCOVER_PROTOCOL].send("subscriptions/listen", listening)
    listed = {version: caller.request("tools/list") for version, caller in early.items()}
    opening = {v: each.start("open", subagent="coder", cwd=".") for v, each in early.items()}
    load_the_sdk()

    owners = {opening[version].result()["session"]: f"host-{version}" for version in early}
    assert {row.id: row.owner for row in lab.client().call(Sessions())} == owners
    assert lab.run("router", "add", "notes", "no-such-program").returncode == 0
    for version in (HANDSHAKE_PROTOCOL, DISCOVER_PROTOCOL):
        assert "invoke_tool" in [tool["name"] for tool in early[version].tools()]
    assert lab.run("router", "remove", "notes").returncode == 0
    assert (lab.home / "router.toml").exists(), "with it, the SDK gives every answer"
    for version, caller in early.items():
        late = lab.caller(protocol=version)
        assert (caller.server, listed[version]) == (late.server, late.request("tools/list"))
        assert "answered" not in json.dumps(caller.notifications)


def test_the_routers_catalog_comes_from_the_cache_and_a_change_meanwhile_is_told(lab, load_the_sdk):
    load_the_sdk()
    added = lab.run("router", "add", "notes", "--", sys.executable, PLAIN_SERVER, lab.root / "log")
    assert added.returncode == 0, added.stderr
    ways = [(words, v) for words in ((), ("--router",)) for v in SUPPORTED_PROTOCOL_VERSIONS]

    def answers():
        callers = [lab.caller(*words, protocol=version) for words, version in ways]
        return callers, [(each.server, each.request("tools/list")) for each in callers]

    lab.caller("--router").tools()  # which fills the cache
    late = answers()[1]
    lab.disconnect()
    lab.stop_engine()
    (lab.root / "gate").unlink()
    callers, early = answers()
    assert early == late and "## notes" in json.dumps(early)
    (lab.home / "router.toml").unlink()
    load_the_sdk()
    until(lambda: any(n["method"].endswith("list_changed") for n in callers[0].notifications))


def test_a_host_that_subscribes_first_is_confirmed_and_then_told_of_the_router(lab):
    caller = lab.caller(protocol=DISCOVER_PROTOCOL)
    caller.send("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    until(lambda: caller.notifications)
    assert len(caller.tools()) == 22
    assert lab.run("router", "add", "notes", "no-such-program").returncode == 0
    until(lambda: any(n["method"].endswith("list_changed") for n in caller.notifications))


def test_an_unusual_opening_waits_for_the_sdk(lab, load_the_sdk):
    hello = {"capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
    newer = lab.caller(protocol=None).send("initialize", hello | {"protocolVersion": "2099-01-01"})
    nameless = lab.caller(protocol=None).send("initialize", {"protocolVersion": HANDSHAKE_PROTOCOL})
    abrupt = lab.caller(protocol=None).send("tools/list")
    assert lab.caller().tools()
    load_the_sdk()
    assert newer.raw()["protocolVersion"] == HANDSHAKE_PROTOCOL
    for refused in (nameless, abrupt):
        with pytest.raises(RpcError):
            refused.raw()
