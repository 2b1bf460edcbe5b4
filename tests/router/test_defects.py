"""The seven defects of mcp-compress-router 1.5.6, none of which this router may have."""

import json

import pytest

from tests.router.rig import RoutedError, catalog, invoke, result_of, save
from tests.support.lab import until


def test_a_server_that_crashes_is_started_again_and_its_call_is_not_replayed(lab, plain):
    save(lab, notes=(notes := plain()))
    caller = lab.caller("--router")
    with pytest.raises(RoutedError, match=r"(?s)exited with code 3.*may have run.*out of cheese"):
        invoke(caller, "notes", "crash")
    assert invoke(caller, "notes", "echo", text="back") == "back"
    assert notes.calls() == ["crash", "echo"]
    assert len(notes.pids()) == 2


def test_a_long_call_reports_its_progress_and_ends_only_when_cancelled(lab, plain):
    save(lab, notes=(notes := plain()))
    caller = lab.caller("--router")
    arguments = {"until": "never"}
    call = caller.start(
        "invoke_tool", progress=True, server="notes", tool="work", arguments=arguments
    )
    until(lambda: len(call.progress()) == 4)
    assert call.progress()[-1] == {
        "progressToken": call.id,
        "progress": 4,
        "total": 4,
        "message": "busy",
    }
    assert invoke(caller, "notes", "echo", text="meanwhile") == "meanwhile"
    assert not call.done()

    call.cancel()
    (cancelled,) = until(lambda: notes.received("notifications/cancelled"))
    assert cancelled["params"]["requestId"] == notes.received("tools/call")[0]["id"]


def test_a_list_of_types_and_additional_properties_are_valid(lab, plain):
    save(lab, notes=plain())
    sent = {"note": None, "extra": [1]}
    assert invoke(lab.caller("--router"), "notes", "record", **sent) == sent


def test_tools_on_a_second_page_are_there(lab, plain):
    save(lab, notes=plain())
    caller = lab.caller("--router")
    assert "on_page_two()" in catalog(caller)
    assert invoke(caller, "notes", "on_page_two") == "on_page_two"


def test_bad_entries_fail_alone(lab, plain):
    untyped = plain()
    assert "type" not in untyped.entry
    unset = {"command": "x", "env": {"KEY": "${NEVER_SET}"}}
    missing = {"command": "no-such-program"}
    save(lab, missing=missing, off=unset | {"enabled": False}, unset=unset, odd=7, good=untyped)
    caller = lab.caller("--router")
    assert "## unset\nUnavailable: NEVER_SET is not set" in catalog(caller)
    for name, reason in [
        ("missing", "no-such-program was not found.*PATH"),
        ("off", "disabled. Run `cockpit router enable off`"),
        ("unset", "NEVER_SET is not set"),
        ("odd", "either `command` or `url`"),
    ]:
        with pytest.raises(RoutedError, match=reason):
            invoke(caller, name, "echo")
    assert invoke(caller, "good", "echo", text="fine") == "fine"


def test_a_warm_cache_answers_without_the_server_and_a_corrupt_one_is_rebuilt(lab, plain, tmp_path):
    cache = lab.home / "router" / "tools"
    save(lab, hung=(hung := plain(f"hang-if={tmp_path / 'hang'}", startupTimeout=0)))
    assert "echo(text)" in catalog(lab.caller("--router"))
    others = set(cache.glob("*.json"))
    save(lab, hung=hung, spoilt=(spoilt := plain()))
    warm = catalog(lab.caller("--router"))
    lab.disconnect()
    lab.stop_engine()
    here, anywhere = set(cache.glob("*.json")) - others
    for file in (here, anywhere):
        file.write_bytes(b'{"tools": [{"name": \xff')
    (tmp_path / "hang").touch()

    assert catalog(lab.caller("--router")) == warm
    assert (len(hung.pids()), len(spoilt.pids())) == (1, 2)
    for file in (here, anywhere):
        assert json.loads(file.read_text())["tools"][0]["name"] == "echo"


def test_arguments_may_be_left_out_or_be_json_text(lab, plain):
    save(lab, notes=plain())
    caller = lab.caller("--router")
    names = {"server": "notes", "tool": "record"}
    assert result_of(caller.start("invoke_tool", **names))["structuredContent"] == {}
    as_text = caller.start("invoke_tool", **names, arguments='{"count": 2}')
    assert result_of(as_text)["structuredContent"] == {"count": 2}


def test_list_reads_the_file_that_it_is_given(lab, plain):
    save(lab, saved=plain())
    (lab.project / "mcp.json").write_text('{"mcpServers": {"theirs": {"command": "x"}}}')
    listed = json.loads(lab.run("router", "list", "-c", "mcp.json", "--json").stdout)
    assert [server["name"] for server in listed] == ["theirs"]
