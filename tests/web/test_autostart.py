"""`webui.autostart`: the engine serves the page for as long as it runs."""

import socket

from cockpit_core.client import dial
from cockpit_core.model.sessions import Role
from cockpit_web.listening import is_listening
from tests.ssh.link import free_port
from tests.support.lab import until
from tests.web.served import Served


def autostart(lab, port):
    lab.configure(f"[webui]\nautostart = true\nport = {port}")
    lab.start_engine()


def servers(lab):
    return [each for each in lab.processes() if "cockpit_web" in each.cmdline()]


def test_the_page_comes_and_goes_with_the_engine_and_its_url_only_reads(lab):
    autostart(lab, port := free_port())
    until(lambda: is_listening(port))
    served = Served(lab.run("web").stdout)
    assert served.port == port and "Read-only" in served.reader().text("/")
    assert served.reader().post("/acts/start", {}).status == 403
    (server,) = servers(lab)
    assert served.token not in f"{server.cmdline()}{server.environ()}{lab.engine_log()}"
    phone = served.stranger().pair(lab.client(Role.OPERATOR))

    lab.disconnect()
    lab.stop_engine()
    assert not is_listening(port)
    lab.start_engine()
    until(lambda: is_listening(port))
    assert "Paired as Phone" in phone.text("/")

    lab.configure("[webui]\nautostart = false")
    until(lambda: not servers(lab))


def test_a_page_that_dies_or_loses_its_engine_comes_back_with_the_same_token(lab):
    lab.scripted("coder")
    autostart(lab, port := free_port())
    (first,) = until(lambda: is_listening(port) and servers(lab))
    first.kill()
    (second,) = until(lambda: [each for each in servers(lab) if each != first])
    reader = Served(lab.run("web").stdout).reader()
    lab.run("run", "coder", "gate", "--no-wait")
    lab.kill_engine()
    until(lambda: second not in servers(lab) and is_listening(port))
    assert "Working" in reader.text("/")


def test_a_busy_port_is_reported_until_it_is_free(lab):
    def problems():
        return " ".join(dial.status(str(lab.home))["problems"])

    with socket.create_server(("127.0.0.1", 0)) as other:
        autostart(lab, port := other.getsockname()[1])
        until(lambda: f"Port {port} is in use" in problems())
        assert "webui.autostart cannot start the page" in lab.run("web").stderr
    until(lambda: not problems() and is_listening(port))
