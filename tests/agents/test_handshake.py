"""What an agent's answer to `initialize` decides."""

import json
import shutil

import pytest

from cockpit_core.agents import catalog
from tests.support.lab import ToolError, script
from tests.support.scripted import write_program


def answering(**hello):
    return {"replies": {"initialize": {"protocolVersion": 1} | hello}}


def doctor(lab, name, check):
    findings = json.loads(lab.run("doctor", name, "--json").stdout)["checks"]
    (found,) = (each for each in findings if (each["subagent"], each["check"]) == (name, check))
    return found["state"], found["detail"]


def test_we_announce_what_we_handle_and_neither_files_nor_a_terminal(lab):
    agent = lab.scripted()
    lab.caller().call("open", subagent="coder", cwd=".")
    (hello,) = agent.received("initialize")
    assert hello["params"]["protocolVersion"] == 1
    assert hello["params"]["clientCapabilities"] == {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
        "plan": {},
        "elicitation": {"form": {}},
        "session": {
            "compaction": {},
            "configOptions": {"boolean": {}},
            "notices": {},
            "tokenUsage": {},
        },
    }


def test_an_agent_of_another_protocol_version_is_sent_nothing_more(lab):
    agent = lab.scripted(variant=answering(protocolVersion=2))
    with pytest.raises(ToolError, match=r"AGENT_VERSION_UNSUPPORTED: .* speaks version 2 of ACP"):
        lab.caller().call("open", subagent="coder", cwd=".")
    assert agent.methods() == ["initialize"]


def test_zeds_codex_acp_is_passed_over_or_else_refused_by_its_handshake(lab):
    agent = lab.scripted("codex", adapter="codex")
    on_path, shim = lab.bin / "codex-acp", (lab.bin / "codex-acp").read_text()
    agent.vary(**answering(agentInfo={"name": "codex-acp", "version": "0.16.0"}))
    state, detail = doctor(lab, "codex", "handshake")
    assert (state, "is not @agentclientprotocol/codex-acp" in detail) == ("failed", True)

    agent.vary(replies={})
    from_npm = write_program(lab.root / "node_modules/@zed-industries/codex-acp/bin/main.js", "")
    native = shutil.copy("/bin/sh", lab.root / "codex-acp")
    for zeds in (from_npm, native):
        on_path.unlink()
        on_path.symlink_to(zeds)
        assert catalog.describe(lab.env, lab.home)[0].package_path is None  # so set-up offers ours
    state, detail = doctor(lab, "codex", "adapter")
    assert (state, f"{on_path} is another program" in detail) == ("failed", True)
    ours = write_program(lab.home / "adapters/node_modules/.bin/codex-acp", shim)
    assert doctor(lab, "codex", "adapter") == ("ok", str(ours))


def test_a_login_error_gives_the_agents_own_ways_and_no_secret(lab):
    methods = [
        {"id": "a", "name": "A", "type": "terminal", "args": ["log in"], "env": {"MODE": "web"}},
        {"id": "b", "name": "B", "_meta": {"terminal-auth": {"command": "b", "args": ["login"]}}},
        {"id": "c", "name": "C", "type": "env_var", "vars": [{"name": "C_KEY"}]},
        {"id": "d", "name": "D", "description": "Use your\n\x1b[1maccount."},
    ]
    variant = answering(authMethods=methods) | {"before": {"new": "fail -32000"}}
    agent = lab.scripted(variant=variant, args=["--api-key", "sk-0123456789abcdef"])
    with pytest.raises(ToolError, match="AUTH_REQUIRED") as refusal:
        lab.caller().call("open", subagent="coder", cwd=".")
    said = refusal.value.message
    assert f"run `env MODE=web {agent.program} --api-key " in said
    assert "'log in'`; or run `b login`; or set C_KEY; or Use your" in said
    assert "sk-0123" not in said
    assert "\x1b" not in said


def test_doctor_asks_for_the_login_where_an_agent_can_tell(lab):
    hello = answering(agentCapabilities={"auth": {"status": {}}})["replies"]
    agent = lab.scripted()
    for state, verdict in (("unauthenticated", "failed"), ("not_required", "ok"), ("x", "unknown")):
        agent.vary(replies=hello | {"auth/status": {"state": state}})
        assert doctor(lab, "coder", "login")[0] == verdict


def test_a_budget_stops_a_turn_at_the_call_that_passes_it(lab):
    lab.scripted(max_tokens=1000)
    call = {"update": {"sessionUpdate": "token_usage", "usage": {"totalTokens": 600}}}
    done = lab.run("run", "coder", script(call, call, {"gate": "never"}))
    assert "1,200 of its 1,000 tokens" in done.stdout + done.stderr
