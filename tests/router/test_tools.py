"""The two tools as a host sees them, through the installed relay."""

import json

import pytest

from tests.router.rig import RoutedError, catalog, invoke, list_changes, look_up, result_of, save
from tests.support.caller import DISCOVER_PROTOCOL
from tests.support.lab import RpcError, until


@pytest.fixture
def notes(lab, plain):
    save(lab, notes=(server := plain(description="My notes", disabledTools=["grow"])))
    return server


@pytest.fixture
def caller(lab, notes):
    return lab.caller("--router")


def test_alone_there_are_two_tools_and_the_first_holds_the_catalog(caller):
    look, call = caller.tools()
    assert (look["name"], call["name"]) == ("get_tool_schema", "invoke_tool")
    assert "## notes\nMy notes\necho(text)\nrecord(count, note)\n" in look["description"]
    assert "grow" not in look["description"]
    assert look["annotations"] == {"readOnlyHint": True}


def test_they_join_the_cockpits_tools_only_while_the_router_has_servers(lab, plain):
    save(lab, off=plain(enabled=False))
    caller = lab.caller()
    own = [tool["name"] for tool in caller.tools()]
    assert "invoke_tool" not in own
    with pytest.raises((RpcError, RoutedError), match="invoke_tool"):
        invoke(caller, "off", "echo")

    assert lab.run("router", "enable", "off").returncode == 0
    until(lambda: list_changes(caller))
    assert [tool["name"] for tool in caller.tools()] == [*own, "get_tool_schema", "invoke_tool"]
    assert "echo(text)" in catalog(caller)
    assert invoke(caller, "off", "echo", text="hi") == "hi"


def test_a_schema_comes_with_its_annotations(caller):
    (echo,) = json.loads(look_up(caller, server="notes", tools=["echo"]))
    assert echo == {
        "name": "echo",
        "description": "Repeat a text. Nothing else.",
        "inputSchema": {
            "type": "object",
            "properties": {"text": {"type": "string"}},
            "required": ["text"],
        },
        "annotations": {"readOnlyHint": True},
    }


def test_one_tool_may_be_named_as_invoke_tool_names_it(caller):
    wanted = look_up(caller, server="notes", tools=["echo"])
    assert look_up(caller, server="notes", tool="echo") == wanted


def test_a_server_alone_lists_its_tools_and_instructions(caller):
    overview = look_up(caller, server="notes")
    assert "echo(text): Repeat a text\n" in overview
    assert overview.endswith("Be gentle.")
    assert look_up(caller) == "## notes\nMy notes\n7 tools"


def test_a_query_finds_what_the_catalog_had_no_room_for(lab, plain):
    save(lab, big=plain("many=300"))
    caller = lab.caller("--router")
    assert "topic" not in catalog(caller)
    assert "`query`" in catalog(caller)
    (found,) = json.loads(look_up(caller, query="topic217"))
    assert (found["server"], found["name"]) == ("big", "generated_tool_217")
    assert list(found["inputSchema"]["properties"]) == ["first", "second"]
    assert len(look_up(caller, query="generated")) < 4000


@pytest.mark.parametrize(
    ("server", "tool", "reason"),
    [
        ("note", "echo", 'no server "note". Did you mean "notes"'),
        ("notes", "ecco", 'no tool "ecco". Did you mean "echo". Available tools: echo, record'),
        ("notes", "grow", "filtered out"),
    ],
)
def test_a_wrong_name_is_told_apart_and_the_right_ones_follow(caller, notes, server, tool, reason):
    with pytest.raises(RoutedError, match=reason):
        look_up(caller, server=server, tools=["echo", tool])
    with pytest.raises(RoutedError, match=reason):
        invoke(caller, server, tool)
    assert notes.calls() == []


def test_bad_arguments_never_reach_the_server_and_near_misses_are_mended(caller, notes):
    with pytest.raises(RoutedError, match="count: 'many' is not of type 'integer'"):
        invoke(caller, "notes", "record", count="many")
    assert notes.calls() == []
    assert invoke(caller, "notes", "record", count="3") == {"count": 3}


@pytest.mark.parametrize("given", [{"params": {"text": "hi"}}, {"text": "hi"}])
def test_arguments_are_found_where_models_misplace_them(caller, given):
    result = result_of(caller.start("invoke_tool", server="notes", tool="echo", **given))
    assert result["content"] == [{"type": "text", "text": "hi"}]


def test_a_servers_errors_come_through(caller):
    failed = caller.start("invoke_tool", server="notes", tool="refuse").raw()
    assert (failed["isError"], failed["content"][0]["text"]) == (True, "refuse")
    with pytest.raises(RoutedError, match="not today"):
        invoke(caller, "notes", "refuse", protocol=True)


def test_a_large_result_comes_through_whole(caller):
    text = "é🧭" * 500_000
    assert invoke(caller, "notes", "echo", text=text) == text


def test_a_changed_tool_list_is_followed(lab, plain):
    save(lab, notes=plain())
    caller = lab.caller("--router")
    assert "fresh()" not in catalog(caller)
    invoke(caller, "notes", "grow", name="fresh")
    until(lambda: list_changes(caller))
    assert "fresh()" in catalog(caller)
    invoke(caller, "notes", "grow", name="unannounced", quietly=True)
    assert invoke(caller, "notes", "unannounced") == "unannounced"


def test_a_host_of_the_newer_protocol_gets_results_and_progress(lab, notes):
    caller = lab.caller("--router", protocol=DISCOVER_PROTOCOL)
    arguments = {"until": str(lab.project)}
    call = caller.start(
        "invoke_tool", progress=True, server="notes", tool="work", arguments=arguments
    )
    assert result_of(call)["content"][0]["text"] == "work"
    assert len(call.progress()) == 4


def test_a_file_that_breaks_keeps_its_servers_and_says_what_is_wrong(lab, caller):
    assert invoke(caller, "notes", "echo", text="a") == "a"
    (lab.home / "router.toml").write_text("[servers.notes]\ncommand = ")
    with pytest.raises(RoutedError, match=r"router\.toml, line 2"):  # it may disable this tool
        invoke(caller, "notes", "echo", text="no")
    assert "router.toml, line 2" in catalog(caller)
    with pytest.raises(RoutedError, match=r"missing\.json"):
        invoke(lab.caller("--router", "-c", "missing.json"), "notes", "echo")
