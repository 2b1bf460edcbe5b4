"""A sandbox, its check and its way to the router outlive the engine."""

import json
import os
import shlex
import signal

from cockpit_core.client import dial
from cockpit_core.client.home import DOOR, HOME_VARIABLE
from tests.router.rig import Plain, save
from tests.support.lab import SH_PYTHON, until

HELD = "echo once >>began; until test -e go; do sleep 0.02; done"


def test_a_confined_turn_and_its_check_go_on_and_stay_confined(yard):
    lab, key = yard.lab, yard.home / ".ssh/id_ed25519"
    check = f"{HELD.replace('began', 'checks').replace('go;', 'pass;')}; ! cat {key}"
    yard.commit(".gitignore", "checks\npass\n")
    inside = yard.open(check=check)
    turn = inside.start(f"{HELD}; cat {key}")
    until((inside.cwd / "began").exists)
    lab.kill_engine()
    (inside.cwd / "go").touch()
    until((inside.cwd / "checks").exists)
    lab.kill_engine()
    (inside.cwd / "pass").touch()
    assert (turn.result(120).outcome, turn.result().check.status) == ("done", "passed")
    assert not inside.last().ok and "SECRET-MARK" not in inside.last().output
    assert [(inside.cwd / name).read_text() for name in ("began", "checks")] == ["once\n"] * 2


def test_a_routed_call_from_inside_waits_for_the_next_engine(yard):
    lab = yard.lab
    save(lab, notes=Plain(lab.root / "notes.log"))
    inside = yard.open(mcp_servers=["notes"])
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello |= {"clientInfo": {"name": "agent", "version": "1"}}
    echo = {"server": "notes", "tool": "echo", "arguments": {"text": "ROUTED"}}
    first, second = (
        shlex.quote(
            json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
        )
        for method, params in (
            ("initialize", hello),
            ("tools/call", {"name": "invoke_tool", "arguments": echo}),
        )
    )
    relay = f"{HOME_VARIABLE}={DOOR} {SH_PYTHON} -P -m cockpit_core.client.relay --router"
    answered = "until grep -q tools/call replies; do sleep 0.02; done"
    line = f"(echo {first}; {HELD}; echo {second}; touch sent; {answered}) | {relay} >replies"
    turn = inside.start(line)
    replies = inside.cwd / "replies"
    until(lambda: replies.exists() and "initialize" in replies.read_text())
    with dial.sole_starter(str(lab.home)):
        os.kill(lab.engine_pid(), signal.SIGKILL)
        until(lambda: not dial.is_running(str(lab.home)))
        (inside.cwd / "go").touch()
        until((inside.cwd / "sent").exists)
    assert turn.result(120).outcome == "done"
    assert (
        json.loads(replies.read_text().splitlines()[-1])["result"]["content"][0]["text"] == "ROUTED"
    )
