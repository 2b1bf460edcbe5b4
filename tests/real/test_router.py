"""The router between real agents and the everything, filesystem and memory servers from npm."""

import json

import pytest

from tests.real.conversation import PATIENCE, Conversation
from tests.real.real_lab import TOOLS
from tests.real.vendors import VENDORS, script
from tests.router.rig import RoutedError, catalog, invoke, look_up, result_of, save
from tests.support.lab import RELAY

EVERYTHING = {"command": "mcp-server-everything"}
FILESYSTEM = {"command": "mcp-server-filesystem", "args": ["."]}


def test_the_real_servers_work_behind_two_small_tools(real):
    memory = {"command": "mcp-server-memory", "env": {"MEMORY_FILE_PATH": "${HOME}/memory.jsonl"}}
    save(real, everything=EVERYTHING, filesystem=FILESYSTEM, memory=memory)
    caller = real.caller("--router")
    for server in ("everything", "filesystem", "memory"):
        look_up(caller, server=server)  # waits for a slow start, which the catalog would not
    assert catalog(caller).count("(") == 36, (
        "with get-roots-list, and without simulate-research-query, which needs a task"
    )
    assert len(json.dumps({"tools": caller.tools()}, separators=(",", ":"))) <= 2300

    (found, *_) = json.loads(look_up(caller, query="rename a file"))
    assert (found["server"], found["name"]) == ("filesystem", "move_file")
    assert found["annotations"]["readOnlyHint"] is False

    assert invoke(caller, "everything", "get-sum", a="1", b=2) == "The sum of 1 and 2 is 3."
    image = result_of(caller.start("invoke_tool", server="everything", tool="get-tiny-image"))
    assert "image" in [block["type"] for block in image["content"]]
    links = caller.start("invoke_tool", server="everything", tool="get-resource-links")
    uri = result_of(links)["content"][-1]["uri"]
    assert caller.request("resources/read", {"uri": uri})["contents"][0]["uri"] == uri
    long = {"tool": "trigger-long-running-operation", "arguments": {"duration": 1, "steps": 4}}
    call = caller.start("invoke_tool", progress=True, server="everything", **long)
    result_of(call)
    assert [each["progress"] for each in call.progress()] == [1, 2, 3, 4]

    invoke(caller, "filesystem", "write_file", path="note.txt", content="hello")
    assert (real.project / "note.txt").read_text() == "hello"
    with pytest.raises(RoutedError, match="outside allowed directories"):
        invoke(caller, "filesystem", "read_text_file", path=str(real.user_home / ".gitconfig"))

    entity = {"name": "Ada", "entityType": "person", "observations": []}
    invoke(caller, "memory", "create_entities", entities=json.dumps([entity]))
    assert invoke(real.caller("--router"), "memory", "read_graph")["entities"] == [entity]


def write(vendor, path):
    names = {"server": "files", "tool": "write_file"}
    arguments = {"path": path, "content": "routed"}
    return vendor.mcp("cockpit_router", "invoke_tool", **names, arguments=arguments)


@pytest.mark.parametrize("adapter", VENDORS)
def test_a_subagents_routed_call_is_shown_and_ruled_by_its_real_name(real, adapter):
    save(real, files=FILESYSTEM)
    assert real.run("router", "tools", "files").returncode == 0
    rules = {"approvals": "ask", "deny": ["mcp(files/move_*)"]}
    vendor = real.subagent("coder", adapter, mcp_servers=["files"], **rules)
    talk = Conversation(real, "coder")

    turn = talk.play(write(vendor, "note.txt"), "Written.")
    assert "files/write_file" in json.dumps(turn["approval"]), turn
    assert not (real.project / "note.txt").exists()
    assert talk.decide("approve", turn)["output"] == "Written."
    assert (real.project / "note.txt").read_text() == "routed"
    assert "files/write_file" in [call.label for call in talk.calls()]

    move = {"tool": "move_file", "arguments": {"source": "note.txt", "destination": "moved.txt"}}
    turn = talk.play(vendor.mcp("cockpit_router", "invoke_tool", server="files", **move), "No.")
    assert turn["status"] == "done"
    assert not (real.project / "moved.txt").exists()
    assert "mcp(files/move_*)" in real.run("audit").stdout


def test_a_main_agent_calls_a_routed_tool_that_reaches_its_roots(real):
    save(real, files={"command": FILESYSTEM["command"]})
    (added := real.root / "added").mkdir()
    servers = {"mcpServers": {"cockpit_router": {"command": str(RELAY)}}}
    options = ["--mcp-config", json.dumps(servers), "--allowedTools", "mcp__cockpit_router"]
    options += ["--add-dir", added]
    # The server asks for its roots as it starts, and takes calls before it has them.
    writes = [write(VENDORS["claude"], str(added / name)) for name in ("first.txt", "note.txt")]
    prompt = script(*writes, "Written.")
    real.execute(
        TOOLS / "claude", "-p", prompt, "--permission-mode", "default", *options, timeout=PATIENCE
    )
    assert (added / "note.txt").read_text() == "routed"
