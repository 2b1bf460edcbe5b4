"""Pushes to a real ntfy server, which the test starts on loopback."""

import base64
import json
import socket
import subprocess
import urllib.request
from contextlib import suppress

import pytest

from cockpit_core.model import commands
from tests.real.real_lab import TOOLS
from tests.support.lab import script, until

NTFY = TOOLS.parent / "ntfy" / "bin" / "ntfy"


@pytest.fixture
def ntfy(lab):
    """Its address. Only ana may use it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    config = lab.root / "ntfy.yml"
    settings = {"listen-http": address, "auth-file": str(lab.root / "users.db")}
    settings |= {"auth-default-access": "deny-all", "visitor-request-limit-burst": 10**6}
    config.write_text(json.dumps(settings))
    env = lab.environment({"NTFY_CONFIG_FILE": config, "NTFY_PASSWORD": "p@ss"})
    with subprocess.Popen([NTFY, "serve"], env=env, stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: read(address, "v1/health"))
            subprocess.run([NTFY, "user", "add", "--role=admin", "ana"], env=env, check=True)
            yield address
        finally:
            server.terminate()


def read(address, path):
    login = {"Authorization": f"Basic {base64.b64encode(b'ana:p@ss').decode()}"}
    request = urllib.request.Request(
        f"http://{address}/{path}", headers=login if "?" in path else {}
    )
    with suppress(OSError), urllib.request.urlopen(request) as answer:
        return [json.loads(line) for line in answer]


def test_ntfy_shows_a_title_a_message_and_a_link_for_one_event_and_for_a_burst(lab, ntfy):
    agent = lab.scripted("coder")
    page = '[webui]\nurl = "https://box.example.net"'
    lab.configure(f'[notify]\nurl = "http://{ntfy}/agents"\n{page}')
    refused = lab.run("doctor", "--notify")
    assert refused.returncode == 1 and "HTTP 403" in refused.stdout

    def pushes(count):
        until(lambda: len(read(ntfy, "agents/json?poll=1") or ()) >= count)
        found = read(ntfy, "agents/json?poll=1")
        assert not any("attachment" in each for each in found)
        return [(each["title"], each["message"], each["click"]) for each in found]

    lab.configure(f'[notify]\nurl = "http://ana:p%40ss@{ntfy}/agents"\n{page}')
    assert lab.run("doctor", "--notify").returncode == 0
    assert pushes(1)[0][:2] == ("Cockpit: test", "Subagent Cockpit can reach you: this is a test")

    call, project = lab.client().call, lab.root / "café {{.url}}"
    project.mkdir()
    text = script({"ask": "echo PRIVATE"}, {"gate": "go"})
    request = call(commands.Open("coder", str(project), text=text, title="PRIVATE")).turn.request
    assert pushes(2)[1] == (
        "Cockpit: 1 approval",
        "coder in café {{.url}} needs an approval",
        f"https://box.example.net/sessions/{request.session}/requests/{request.id}",
    )

    burst = "gate; &ask a; &ask b; &question c"
    call(commands.Open("coder", str(lab.project), text=burst, wait=False))
    agent.release()
    assert pushes(3)[2:] == [
        (
            "Cockpit: 2 approvals, 1 question",
            "coder in project needs an approval (2 times)\ncoder in project has a question",
            "https://box.example.net/",
        )
    ]
