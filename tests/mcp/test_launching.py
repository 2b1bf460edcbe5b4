"""What the configuration makes of an agent's program, arguments and environment."""

import json

import pytest

from tests.mcp.stage import fails

PROFILE = """
[profiles.base]
model = "m1"
role = "PR"
env = { A = "1", B = "2" }
args = ["--add-dir", "/p", "--debug"]
"""


def test_a_subagent_overrides_its_profile_by_field_variable_and_flag(stage):
    stage.lab.configure(PROFILE)
    own = {"model": "m2", "env": {"B": "", "C": "3"}, "args": ["--add-dir", "/s"]}
    session = stage.session(adapter="grok", profile="base", **own)
    (launch,) = session.agent.launches()
    assert launch["args"][:5] == ["agent", "--no-leader", "--debug", "--add-dir", "/s"]
    assert "/p" not in launch["args"] and launch["args"][-1] == "stdio"
    assert [launch["env"].get(name) for name in "ABC"] == ["1", None, "3"]
    assert (session("status")["config"]["model"], session.row()["role"]) == ("m2", "PR")


def test_json_values_become_variables_that_are_never_written_down(stage):
    agent = stage.agent()
    env = {"N": 3, "F": False, "NULL": None, "L": ["a", 2], "U": "${UNSET:-}", "O": {"k": "${VAR}"}}
    subagent = {"adapter": "acp", "path": str(agent.program), "env": env | {"K": "key-4711"}}
    file = stage.lab.home / "config.json"
    file.write_text(json.dumps({"subagents": {"json": subagent}}))
    try:
        caller = stage.new_caller(env={"VAR": 'se"cret-0815', "U": "inherited", "NULL": "too"})
        session = caller.call("open", subagent="json", cwd=stage.cwd, text="say hi")["session"]
        shown = json.dumps([caller.call(tool) for tool in ("subagents", "sessions", "snapshot")])
        caller.call("close", session=session)
    finally:
        file.unlink()
    seen = agent.launches()[0]["env"]
    assert [seen.get(name) for name in list(env)[:5]] == ["3", "false", None, '["a",2]', None]
    assert json.loads(seen["O"]) == {"k": 'se"cret-0815'}
    written = [path.read_bytes() for path in stage.lab.home.rglob("*") if path.is_file()]
    for text in (*written, shown.encode(), caller.stderr().encode()):
        assert b"cret-0815" not in text
        assert b"key-4711" not in text


def test_a_missing_profile_fails_only_its_own_subagent(stage):
    broken, sound = stage.agent(profile="nowhere"), stage.agent(description="Writes code")
    with fails("PROFILE_NOT_FOUND", "nowhere"):
        stage.open(broken)
    with fails("SUBAGENT_NOT_FOUND", sound.name):
        stage.caller.call("open", subagent="nobody", cwd=stage.cwd)
    assert stage.open(sound).state() == "IDLE"
    first, second = stage.caller.call("subagents")["subagents"][:2]
    assert (first["name"], first["problem"]["code"]) == (broken.name, "PROFILE_NOT_FOUND")
    described = {"name": sound.name, "adapter": "acp", "description": "Writes code", "profile": ""}
    assert second == described | {"installed": True}


@pytest.mark.parametrize(
    ("variant", "error"),
    [
        ({"version": "codex-cli 0.9.1"}, ("AGENT_VERSION_UNSUPPORTED", "0.9.1", "0.160.1")),
        ({"version": "no number here"}, ("AGENT_NOT_FOUND",)),
        ({"before": {"version": "exit 1"}}, ("AGENT_NOT_FOUND",)),
    ],
)
def test_a_program_with_no_good_version_is_never_started(stage, variant, error):
    agent = stage.agent(variant, adapter="codex")
    with fails(*error):
        stage.open(agent)
    assert agent.launches() == []


def test_a_missing_program_is_named(stage):
    agent = stage.agent(adapter="codex")
    agent.program.unlink()
    with fails("AGENT_NOT_FOUND", str(agent.program)):
        stage.open(agent)


def test_claudes_arguments_travel_as_a_map_on_new_and_load(stage):
    arguments = ["--add-dir", "/a", "--verbose", "--model=x", "-v"]
    session = stage.closed(stage.agent(adapter="claude", args=arguments))
    session.reconnect()
    for method in ("session/new", "session/load"):
        (request,) = session.agent.received(method)
        extra = request["params"]["_meta"]["claudeCode"]["options"]["extraArgs"]
        del extra["project-config-root"]  # ours, as the project is not trusted
        assert extra == {"add-dir": "/a", "verbose": None, "model": "x"}
