"""Where `cockpit web` listens, what it prints, and how it fails."""

import socket

import psutil
import pytest

from tests.web.served import serving

VARIABLE = "SUBAGENT_COCKPIT_WEBUI_PORT"


@pytest.fixture
def busy():
    """Three ports that are taken, so that the error names the one that was chosen."""
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    yield [each.getsockname()[1] for each in listeners]
    for each in listeners:
        each.close()


def failure(done):
    assert (done.returncode, done.stdout) == (1, "")
    assert "Traceback" not in done.stderr
    return done.stderr


def test_it_listens_on_loopback_alone_and_prints_the_tunnel_for_this_login(lab):
    login = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 2222", "USER": "ann"}
    with serving(lab, "--port", "0", env=login) as served:
        sockets = psutil.Process(served.process.pid).net_connections()
        assert [tuple(each.laddr) for each in sockets] == [("127.0.0.1", served.port)]
        assert (
            f"ssh -N -L {served.port}:127.0.0.1:{served.port} -p 2222 ann@192.0.2.2" in served.said
        )
        assert lab.engine_pid() is None
    assert served.process.returncode == 0


def test_the_option_beats_the_variable_which_beats_the_config_and_a_busy_port_is_clear(lab, busy):
    option, variable, config = busy
    lab.configure(f"[webui]\nport = {config}")
    said = failure(lab.run("web", "--port", option, env={VARIABLE: variable}))
    assert f"Port {option} is in use" in said
    assert "--port" in said
    assert f"Port {variable} is in use" in failure(lab.run("web", env={VARIABLE: variable}))
    assert f"Port {config} is in use" in failure(lab.run("web", env={VARIABLE: ""}))


@pytest.mark.parametrize("value", ["http", "70000", "-1", "７２００"])
def test_a_variable_that_is_no_port_is_named(lab, value):
    assert f"{VARIABLE} is " in failure(lab.run("web", env={VARIABLE: value}))


def test_port_0_in_the_config_turns_the_page_off(lab):
    lab.configure("[webui]\nport = 0")
    assert "webui.port turns the page off" in failure(lab.run("web"))


def test_a_subagent_cannot_serve_the_page(lab):
    done = lab.run("web", "--port", "0", env={"SUBAGENT_COCKPIT_AGENT": "launch"})
    assert "A subagent cannot serve" in failure(done)


def test_opening_a_page_starts_the_engine_and_one_left_open_does_not_bring_it_back(lab):
    with serving(lab) as served:
        reader = served.reader()
        assert "Nothing waits for you" in reader.text("/")
        with reader.events("/") as events:
            assert next(events)["trouble"] == ""
            lab.stop_engine()
            assert "not running" in next(each for each in events if each.get("trouble"))["trouble"]
            assert next(events) == {}  # a beat, some tries later
            assert lab.engine_pid() is None
            lab.start_engine()
            assert any(each.get("trouble") == "" for each in events)
