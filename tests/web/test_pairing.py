"""Who can pair a device, what is kept of it, and how it is shut out again."""

import json
import re
import sys

import pytest
import segno

from cockpit_core.config.devices import digest
from cockpit_core.model import commands, devices
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from tests.support.lab import COCKPIT, RELAY, script, until
from tests.support.webhook import Webhook
from tests.web.served import serving

PAIRING_URL = re.compile(r"http://127\.0\.0\.1:\d+/pair#([A-Z2-9-]{19})")
# An MCP host that holds its relay open, and runs a command as a main agent's shell tool would.
HOST = """
import json, signal, subprocess, sys
relay = subprocess.Popen([sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
client = {"name": "host", "version": "1"}
hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
relay.stdin.write(line.encode() + b"\\n")
relay.stdin.flush()
relay.stdout.readline()
command = subprocess.Popen(sys.argv[2:])
signal.signal(signal.SIGTERM, lambda *_: command.terminate())
sys.exit(command.wait())
"""
UNDER_A_HOST = (sys.executable, "-c", HOST, RELAY, COCKPIT)


def offer(site):
    terminal = site.lab.terminal("web", "pair", "--port", site.served.port)
    terminal.wait_for("ctrl+c voids")
    return terminal, PAIRING_URL.search(terminal.text())


def try_code(site, code, name="Tablet"):
    return site.served.stranger().post("/pair", {"code": code, "name": name})


def test_the_qr_code_holds_the_address_and_its_code_pairs_once(site):
    terminal, url = offer(site)
    halves = {" ": (1, 1), "▀": (0, 1), "▄": (1, 0), "█": (0, 0)}  # of a cell, 1 for dark
    drawn = [line for line in terminal.text().splitlines() if line.startswith("██")]
    rows = [[halves[cell][half] for cell in line.rstrip()] for line in drawn for half in (0, 1)]
    wanted = [list(row) for row in segno.make_qr(url[0]).matrix]
    assert [row[2:-2] for row in rows[2 : 2 + len(wanted)]] == wanted

    assert try_code(site, url[1].lower().replace("-", " "), "phone").status == 200
    terminal.wait_for("Paired phone 2.")
    assert terminal.wait_exit() == 0
    assert try_code(site, url[1]).status == 403


def test_ctrl_c_voids_the_code(site):
    terminal, url = offer(site)
    terminal.send("\x03")
    terminal.wait_exit()
    assert try_code(site, url[1]).status == 403


def test_five_wrong_codes_void_the_right_one(site):
    terminal, url = offer(site)
    assert {try_code(site, f"AAAA-{n}").status for n in range(5)} == {403}
    terminal.wait_for("5 wrong codes")
    assert (terminal.wait_exit(), try_code(site, url[1]).status) == (1, 403)


def test_a_script_a_main_agent_and_a_subagent_cannot_pair(site):
    lab, arguments = site.lab, ("web", "pair", "--port", site.served.port)
    assert "Only the operator can pair" in lab.run(*arguments).stderr
    lab.terminal(*arguments, command=UNDER_A_HOST, columns=250).wait_for("an MCP host")
    done = lab.run(*arguments, env={"SUBAGENT_COCKPIT_AGENT": "launch"})
    assert (done.returncode, "You are a subagent" in done.stderr) == (1, True)


def test_a_page_that_a_main_agent_has_started_neither_pairs_nor_acts(site):
    site.start("ask make deploy")
    (request,) = site.phone.waiting(site.operator)
    with serving(site.lab, command=UNDER_A_HOST) as theirs:
        code, phone = site.operator.call(devices.OfferPairing()), theirs.stranger()
        assert "an MCP host" in phone.post("/pair", {"code": code}).body
        (reading,) = site.phone.cookies.values()
        phone.cookies, phone.key = {f"cockpit-device-{theirs.port}": reading}, site.phone.key
        phone.waiting(site.operator)
        assert "an MCP host" in phone.decide("approve", request)["error"]
    assert site.operator.call(commands.Pending()) == [request]


def test_a_push_links_to_the_port_of_a_page_that_may_act_and_to_no_other(lab):
    lab.scripted("coder")
    with Webhook() as hook:
        lab.configure(f'[notify]\nurl = "{hook.url}"')
        operator = lab.client(Role.OPERATOR)

        def link():
            operator.call(commands.CheckNotify(send=True))
            return hook.posts[-1][1]["url"]

        with serving(lab, command=UNDER_A_HOST) as theirs:
            theirs.reader().text("/")
            assert link().startswith("http://127.0.0.1:7200/")
            with serving(lab) as ours:
                ours.reader().text("/")
                assert link().startswith(f"{ours.origin}/")
            until(lambda: link().startswith("http://127.0.0.1:7200/"))


def test_the_home_holds_no_credential_and_a_device_written_into_it_cannot_act(site):
    site.start("ask make deploy")
    (request,) = site.phone.waiting(site.operator)
    code = site.operator.call(devices.OfferPairing())
    secrets = [code, site.phone.key, *site.phone.cookies.values(), site.served.token]
    kept = b"".join(path.read_bytes() for path in site.lab.home.rglob("*") if path.is_file())
    assert [secret for secret in secrets if secret.encode() in kept] == []

    file, forger = site.lab.home / "devices.json", site.served.stranger()
    device = {"id": "1", "name": "Forged", "paired_at": 1}
    forged = {"device": device, "reading": digest("reads"), "acting": digest("acts")}
    file.write_text(json.dumps([*json.loads(file.read_text()), forged]))
    forger.cookies, forger.key = {f"cockpit-device-{forger.port}": "reads"}, "acts"
    assert "not paired" in forger.decide("approve", request)["error"]


def test_a_device_has_only_its_own_commands(site):
    key = site.start(script({"say": "Hello"}))
    client = site.lab.client(Role.OBSERVER)
    assert client.call(devices.ActAsDevice(site.phone.key)).name == "Phone"
    for command in (
        devices.OfferPairing(),
        devices.GetServedPage(),
        commands.Delete(f"#{key}"),
        commands.Allow(f"#{key}", "ap_1", save=True),
    ):
        with pytest.raises(CockpitError, match="A paired device cannot"):
            client.call(command)


def test_a_pairing_outlives_the_engine_and_the_page_until_it_is_revoked(lab):
    agent = lab.scripted("coder")
    with serving(lab) as served:
        phone = served.stranger().pair(lab.client(Role.OPERATOR), "Ann's phone")
    lab.disconnect()
    lab.stop_engine()
    with serving(lab, "--port", served.port):
        assert "Paired as Ann's phone" in phone.text("/")
        assert phone.act("start", subagent="coder", cwd=str(lab.project), text="Hi")["go"]
        assert len(agent.launches()) == 1
        (listed,) = json.loads(lab.run("web", "devices", "--json").stdout)
        assert listed["acted_at"] and listed["id"] in lab.run("web", "devices").stdout

        with phone.events("/") as events:
            next(events)
            assert lab.run("web", "devices", "revoke", "ann's PHONE").returncode == 0
            list(events)  # it ends
        assert phone.get("/").status == phone.post("/acts/prompt", {}).status == 403
    assert "There is no device" in lab.run("web", "devices", "revoke", listed["id"]).stderr


def test_a_damaged_file_of_devices_is_named_and_the_token_still_reads(lab):
    (lab.home / "devices.json").write_text("[{")
    assert "devices.json: it is damaged" in lab.run("web", "devices").stderr
    with serving(lab) as served:
        assert "it is damaged" in served.stranger().get("/").body
        assert served.reader().get("/").status == 200
