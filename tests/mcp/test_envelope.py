"""The protocol around the tools: handshakes, schemas, bad arguments and the command line."""

import asyncio
import json
import tomllib

import jsonschema
import mcp
import pytest
from mcp.types.version import SUPPORTED_PROTOCOL_VERSIONS

from cockpit_core import __version__
from tests.mcp.stage import fails
from tests.support.caller import DISCOVER_PROTOCOL
from tests.support.lab import COCKPIT, RELAY, RpcError, ToolError

NAMES = [
    *("subagents", "sessions", "open", "prompt", "approve", "allow", "reject", "answer", "cancel"),
    *("set_config", "status", "progress", "output", "close", "delete", "snapshot", "item", "wait"),
    *("merge", "queue", "task", "digest"),
]
BAD_CALLS = [
    ("status", {}),
    ("status", {"session": None}),
    ("status", {"session": "s", "extra": 1}),
    ("status", {"session": 1}),
    ("prompt", {"session": "s", "text": "t", "wait": "false"}),
    ("prompt", {"session": "s", "text": "t", "wait": 0}),
    ("set_config", {"session": "s", "config_id": "fast", "value": True}),
    ("snapshot", {"last": 0}),
    ("snapshot", {"last": 1.5}),
    ("snapshot", {"last": "1"}),
    ("snapshot", {"types": ["foo"]}),
    ("snapshot", {"ack": "key"}),
    ("output", {"session": "s", "offset": -1}),
    ("output", {"session": "s", "turn_id": 2**70}),
    ("wait", {"timeout": -1}),
    ("answer", {"session": "s", "question_id": "q", "action": "maybe"}),
    ("answer", {"session": "s", "question_id": "q", "content": {"a": {"nested": 1}}}),
    ("answer", {"session": "s", "question_id": "q", "content": {"a": [1]}}),
]


def test_the_tools_are_listed_in_order_with_strict_schemas_in_under_12000_bytes(stage):
    tools = stage.caller.tools()
    assert [tool["name"] for tool in tools] == NAMES
    for tool in tools:
        assert tool["inputSchema"]["additionalProperties"] is False
        for schema in (tool["inputSchema"], tool["outputSchema"]):
            assert schema["type"] == "object"
            jsonschema.Draft202012Validator.check_schema(schema)
    reading = [tool["name"] for tool in tools if tool.get("annotations", {}).get("readOnlyHint")]
    assert reading == [
        "subagents",
        "sessions",
        "status",
        "progress",
        "output",
        "snapshot",
        "item",
        "wait",
        "digest",
    ]
    seen = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    assert len(json.dumps(seen).encode()) < 12_000


@pytest.mark.parametrize("protocol", ["2025-06-18", "2025-11-25", DISCOVER_PROTOCOL])
def test_each_generation_of_host_gets_the_tools_and_instructions_and_is_named(stage, protocol):
    caller = stage.new_caller(protocol=protocol, name="some-host")
    assert list(caller.server["capabilities"]) == ["tools"]
    assert "wait=false" in caller.server["instructions"].splitlines()[0]
    assert '"name": "subagent-cockpit-mcp"' in json.dumps(caller.server)
    session = stage.open(stage.agent(), caller, text="say hello")
    assert session.items("prompt")[0]["data"]["by"] == "some-host"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_official_client_validates_a_result_of_every_tool(stage, mode, tmp_path):
    agent = stage.agent()
    called = set()

    async def drive(client):
        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            called.add(tool)
            return result.structured_content

        await call("subagents")
        text = "plan; usage; ask a; ask b; ask c; question; say done"
        turn = await call("open", subagent=agent.name, cwd=stage.cwd, text=text)
        own = {"session": turn["session"]}
        await call("snapshot")
        await call("status", **own)
        for verb in ("approve", "allow", "reject"):
            turn = await call(verb, approval_id=turn["approval"]["approval_id"], **own)
        await call("answer", question_id=turn["question"]["question_id"], **own)
        await call("prompt", text="gate never", wait=False, **own)
        await call("cancel", **own)
        assert (await call("wait"))["outcome"] == "cancelled"
        await call("set_config", config_id="model", value="m2", **own)
        await call("item", id="plan:", **own)
        await call("sessions")
        cwd = str(stage.lab.repository(tmp_path / "app"))
        name = (await call("status", **own))["subagent"]
        (task,) = (await call("queue", subagents=[name], cwd=cwd, tasks=["say hi"], check="true"))[
            "sessions"
        ]
        await call("wait", sessions=[task])
        await call("task", session=task, action="check")
        await call("digest")
        await call("merge", session=task)
        for tool in ("progress", "output", "close", "delete"):
            await call(tool, **own)

    async def connect():
        shell = ["-c", '"$0"; exit $?', str(RELAY)]
        server = mcp.StdioServerParameters(command="/bin/sh", args=shell, env=stage.lab.env)
        async with mcp.Client(server, mode=mode) as client:
            assert (client.protocol_version == DISCOVER_PROTOCOL) == (mode == "auto")
            await drive(client)

    asyncio.run(connect())
    assert called == set(NAMES)


@pytest.mark.parametrize("protocol", SUPPORTED_PROTOCOL_VERSIONS)
def test_bad_arguments_fail_as_the_protocol_asks_and_say_how_to_call(stage, protocol):
    caller = stage.lab.caller(protocol=protocol)
    is_older = protocol in ("2024-11-05", "2025-03-26", "2025-06-18")
    kind, code = (RpcError, "-32602") if is_older else (ToolError, "INVALID_OPTION")
    with pytest.raises(RpcError, match=r"^-32602: .*no_such_tool"):
        caller.call("no_such_tool")
    for tool, arguments in BAD_CALLS:
        with pytest.raises(kind, match=f"^{code}: .*{tool}"):
            caller.call(tool, **arguments)
    with pytest.raises(kind, match=r"`text`.*prompt\(session, text, wait\?, goal\?\)"):
        caller.call("prompt", session="s")


def test_null_counts_as_not_given(stage):
    session = stage.open(stage.agent(), session=None, reuse=None, wait=None, text="say waited")
    assert session.opened["output"] == "waited"


def test_an_unknown_session_is_a_tool_error_with_no_structured_content(stage):
    for session in ("acp_unknown", "", "../x", "x" * 100_000):
        result = stage.caller.start("status", session=session).raw()
        (block,) = result["content"]
        assert (result["isError"], "structuredContent" in result) == (True, False)
        assert json.loads(block["text"])["code"] == "SESSION_NOT_FOUND"
        assert len(json.dumps(result)) < 40_000


def test_lines_that_are_no_requests_leave_the_connection_working(stage):
    for line in (b"", b"not json", b"\xff\xfe", b"[]", b'{"jsonrpc":"2.0","method":"unknown"}'):
        stage.caller.write(line)
    with pytest.raises(RpcError, match="-32601"):
        stage.caller.request("resources/list")
    assert stage.caller.call("close") == {"closed": []}


def test_requests_sent_just_before_the_input_ends_are_answered(stage):
    caller = stage.new_caller()
    calls = [caller.send("tools/list"), caller.start("close")]
    assert caller.close() == 0
    assert len(calls[0].raw()["tools"]) == len(NAMES)
    assert calls[1].result() == {"closed": []}


def test_an_empty_home_gets_a_config_with_vendors_subagents_by_every_way_of_starting(lab):
    for command in (
        [RELAY],
        [RELAY, "mcp"],
        [RELAY, "mcp", "--transport", "stdio"],
        [COCKPIT, "mcp"],
    ):
        caller = lab.caller(command=command)
        assert len(caller.tools()) == len(NAMES)
    vendors = {"codex", "claude", "grok", "opencode", "antigravity", "pi"}
    vendors |= {"gemini", "copilot", "qwen"}
    assert vendors <= {each["name"] for each in caller.call("subagents")["subagents"]}
    assert set(tomllib.loads((lab.home / "config.toml").read_text())["subagents"]) == vendors | {
        "reviewer"
    }


def test_any_other_command_line_fails_without_serving(lab):
    for words in (["--transport", "http"], ["serve"], ["mcp", "more"], ["--unknown"]):
        refused = lab.execute(RELAY, *words)
        assert (refused.returncode != 0, refused.stdout) == (True, "")
    assert lab.execute(RELAY, "--version").stdout == f"{__version__}\n"
    assert lab.engine_pid() is None


def test_a_bad_limit_is_named_on_each_call_until_it_is_put_right(lab):
    file = lab.home / "config.json"
    file.write_text("{")
    caller = lab.caller()
    for limit in (0, 1.5, "1MB"):
        file.write_text(json.dumps({"snapshot": {"max_message_count": limit}}))
        with fails("CONFIG_INVALID", "max_message_count"):
            caller.call("subagents")
    file.write_text(json.dumps({"snapshot": {"max_message_count": 40}}))
    assert caller.call("subagents")["subagents"]
