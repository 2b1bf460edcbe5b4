"""The life of a stdio server: shared, stopped, started again, and never left behind."""

import os
import signal

import pytest

from cockpit_core.model.router import EnableServer, RouterServers
from tests.router.rig import RoutedError, catalog, invoke, result_of, save
from tests.support.lab import SH_RELAY, RpcError, alive, until
from tests.support.scripted import write_program


def state(lab, name):
    return lab.client().call(RouterServers(name))[0].state


def test_five_clients_share_one_process(lab, plain):
    save(lab, notes=(notes := plain()))
    callers = [lab.caller("--router", env={"TERM": f"term-{n}"}) for n in range(5)]
    calls = [each.start("invoke_tool", server="notes", tool="whoami") for each in callers]
    assert {result_of(call)["structuredContent"]["pid"] for call in calls} == set(notes.pids())
    assert len(notes.pids()) == 1


def test_another_directory_or_another_secret_gets_its_own_process(lab, plain, tmp_path):
    save(lab, notes=(notes := plain(env={"KEY": "${KEY}", "MODE": "${MODE:-usual}"})))
    env = {"KEY": "first-secret", "UNRELATED": "x"}
    first = invoke(lab.caller("--router", env=env), "notes", "whoami")
    moved = invoke(lab.caller("--router", env=env, cwd=tmp_path), "notes", "whoami")
    other = invoke(lab.caller("--router", env={"KEY": "other-secret"}), "notes", "whoami")
    assert len(notes.pids()) == 3
    assert (first["cwd"], moved["cwd"]) == (str(lab.project), str(tmp_path))
    assert (first["env"]["KEY"], other["env"]["KEY"]) == ("first-secret", "other-secret")
    assert (first["env"]["MODE"], first["env"]["PATH"]) == ("usual", lab.env["PATH"])
    assert "UNRELATED" not in first["env"]
    files = [path for path in lab.home.rglob("*") if path.is_file()]
    assert not [path for path in files if b"first-secret" in path.read_bytes()]


def test_an_idle_server_stops_but_not_during_a_call(lab, plain, tmp_path):
    save(lab, busy=(busy := plain(idleTimeout=0.05)), idle=(idle := plain(idleTimeout=0.3)))
    caller = lab.caller("--router")
    arguments = {"until": str(tmp_path / "go")}
    call = caller.start("invoke_tool", server="busy", tool="work", arguments=arguments)
    until(busy.calls)
    first = invoke(caller, "idle", "whoami")["pid"]
    until(lambda: not alive(first))
    (tmp_path / "go").touch()
    assert result_of(call)["content"][0]["text"] == "work"
    assert invoke(caller, "idle", "whoami")["pid"] == idle.pids()[1]


def test_a_server_killed_at_rest_costs_no_call(lab, plain):
    save(lab, notes=plain())
    caller = lab.caller("--router")
    os.kill(invoke(caller, "notes", "whoami")["pid"], signal.SIGKILL)
    until(lambda: state(lab, "notes") == "stopped")
    assert invoke(caller, "notes", "echo", text="back") == "back"


def test_a_crash_is_seen_though_a_child_holds_the_pipe_and_the_child_is_ended(lab, plain):
    save(lab, notes=(notes := plain()))
    with pytest.raises(RoutedError, match="exited with code 3"):
        invoke(lab.caller("--router"), "notes", "crash", orphan=True)
    until(lambda: not alive(notes.events("orphan")[0]["orphan"]))


def test_a_server_that_speaks_only_the_newer_protocol_works(lab, plain):
    save(lab, notes=plain("modern"))
    assert invoke(lab.caller("--router"), "notes", "echo", text="hi") == "hi"


def test_a_hung_server_fails_alone_and_is_not_waited_for_twice(lab, plain):
    save(lab, hung=(hung := plain("hang", startupTimeout=1)), good=plain("noisy", "strict"))
    caller = lab.caller("--router")
    for _ in range(2):
        with pytest.raises(RoutedError, match=r"did not answer within 1 s.*`startupTimeout`"):
            invoke(caller, "hung", "echo")
    assert invoke(caller, "good", "echo", text="fine") == "fine"
    assert "## hung\nIt failed to start" in catalog(caller)
    assert len(hung.pids()) <= 1
    until(lambda: not any(map(alive, hung.pids())))


def test_a_server_that_dies_at_once_is_quoted_without_its_secrets(lab, plain):
    save(lab, notes=plain("die", env={"KEY": "${KEY}"}))
    with pytest.raises(RoutedError, match=r"(?s)would not start.*code 1.*bad key \$\{KEY\}$"):
        invoke(lab.caller("--router", env={"KEY": "very-secret"}), "notes", "echo")
    assert state(lab, "notes") == "failed"


def test_a_missing_program_works_as_soon_as_it_is_installed(lab, plain):
    notes = plain().entry
    save(lab, late=notes | {"command": "late-server"})
    caller = lab.caller("--router")
    with pytest.raises(RoutedError, match="was not found"):
        invoke(caller, "late", "echo", text="hi")
    write_program(lab.bin / "late-server", f'exec "{notes["command"]}" "$@"')
    assert invoke(caller, "late", "echo", text="hi") == "hi"


def test_a_call_that_passes_its_timeout_is_cancelled_and_not_repeated(lab, plain):
    save(lab, notes=(notes := plain(callTimeout=0.2)))
    with pytest.raises(RoutedError, match=r"`callTimeout` of 0\.2 s passed. The call may have run"):
        invoke(lab.caller("--router"), "notes", "work", until="never")
    until(lambda: notes.received("notifications/cancelled"))
    assert notes.calls() == ["work"]


def test_disabling_lets_a_call_finish_and_then_stops_the_server(lab, plain, tmp_path):
    save(lab, notes=(notes := plain()))
    arguments = {"until": str(tmp_path / "go")}
    call = lab.caller("--router").start(
        "invoke_tool", server="notes", tool="work", arguments=arguments
    )
    until(notes.calls)
    lab.client().call(EnableServer("notes", enabled=False))
    (tmp_path / "go").touch()
    assert result_of(call)["content"][0]["text"] == "work"
    until(lambda: not alive(notes.pids()[0]))


def test_the_cockpit_behind_a_wrapper_is_refused_too(lab):
    write_program(
        lab.bin / "disguised", f"SUBAGENT_COCKPIT_HOME={lab.home} exec {SH_RELAY} --router"
    )
    save(lab, loop={"command": "disguised"})
    with pytest.raises(RoutedError, match="the cockpit itself"):
        invoke(lab.caller("--router"), "loop", "get_tool_schema")


def test_no_server_outlives_the_engine_however_it_ends(lab, plain):
    save(lab, notes=plain("stubborn"), other=plain())
    first = invoke(lab.caller("--router"), "notes", "whoami")["pid"]
    lab.disconnect()
    lab.stop_engine()
    assert not alive(first)

    orphan = invoke(lab.caller("--router"), "notes", "whoami")["pid"]
    lab.disconnect()
    os.kill(engine := lab.engine_pid(), signal.SIGKILL)
    until(lambda: not alive(engine))
    assert invoke(lab.caller("--router"), "other", "echo", text="back") == "back"
    until(lambda: not alive(orphan))


def test_a_restart_waits_for_a_routed_call_and_a_crash_never_repeats_one(lab, plain):
    save(lab, notes=(notes := plain()))
    caller = lab.caller("--router")

    def work(name):
        calls, arguments = len(notes.calls()), {"until": str(lab.root / name)}
        call = caller.start("invoke_tool", server="notes", tool="work", arguments=arguments)
        until(lambda: call.done() or len(notes.calls()) > calls)
        assert not call.done(), call.raw()
        return call

    first, engine = work("first"), lab.engine_pid()
    os.kill(engine, signal.SIGUSR1)
    until(lambda: "Handing over" in lab.engine_log())
    (lab.root / "first").touch()
    assert result_of(first)["content"][0]["text"] == "work"
    until(lambda: lab.engine_pid() not in (None, engine))

    second = work("never")
    lab.kill_engine()
    with pytest.raises(RpcError, match="Check whether the action took effect"):
        second.raw()
    assert notes.calls() == ["work", "work"]
