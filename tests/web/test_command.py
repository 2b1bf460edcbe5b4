"""Where `cockpit web` listens, what it prints, and how it fails."""

import re
import socket
import sys
from pathlib import Path

import psutil
import pytest

from tests.web.served import serving

VARIABLE = "SUBAGENT_COCKPIT_WEBUI_PORT"
WITHOUT_THE_EXTRA = (
    "import sys; sys.modules['textual_serve'] = sys.modules['aiohttp'] = None; "
    "from cockpit_cli.entry import main; main()"
)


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


def test_without_the_extra_it_gives_an_install_command_by_path(lab):
    said = failure(lab.execute(sys.executable, "-c", WITHOUT_THE_EXTRA, "web"))
    source = re.search(r"install .*'(.+)\[web\]'", said)[1]
    assert Path(source, "pyproject.toml").is_file()
