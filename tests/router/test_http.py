"""Servers over streamable HTTP and SSE, and logging in to them."""

import re
import socket
import stat

import pytest

from cockpit_core.model.router import Logout, RemoveServer, RouterServers
from tests.router.rig import (
    BROWSER,
    RoutedError,
    authority,
    catalog,
    fetch,
    invoke,
    list_changes,
    save,
)
from tests.support.lab import until
from tests.support.waiting import PATIENCE


def login_of(lab, name):
    return lab.client().call(RouterServers(name))[0].login


@pytest.mark.parametrize(
    ("path", "keys"),
    [("open/mcp", {}), ("events/sse", {"type": "sse"}), ("events/sse", {})],
    ids=["streamable", "sse", "sse without a type"],
)
def test_a_call_goes_over_http_however_long_its_result(lab, web, path, keys):
    save(lab, web={"url": f"{web}/{path}", **keys})
    caller = lab.caller("--router")
    assert invoke(caller, "web", "add", a=1, b="2") == {"result": 3}
    assert len(invoke(caller, "web", "fill", size=1_200_000)["result"]) == 1_200_000


def test_a_newer_servers_changed_tool_list_is_followed(lab, web):
    save(lab, web={"url": f"{web}/open/mcp"})
    caller = lab.caller("--router")
    assert "fresh()" not in catalog(caller)
    invoke(caller, "web", "grow", name="fresh")
    until(lambda: list_changes(caller))
    assert "fresh()" in catalog(caller)


def test_a_lost_session_is_made_again_and_the_call_runs_once(lab, web):
    save(lab, web={"url": f"{web}/forgetful/mcp"})
    caller = lab.caller("--router")
    assert invoke(caller, "web", "add", a=100, b=1) == {"result": 101}
    fetch(f"{web}/expire").close()
    assert invoke(caller, "web", "add", a=100, b=2) == {"result": 102}
    assert authority(web)["sums"][-2:] == [101, 102]


def test_requests_go_through_the_clients_proxy(lab, web):
    # The same server, by a spelling that is not known as loopback, which skips any proxy.
    save(lab, web={"url": f"{web.replace('127.0.0.1', '127.1')}/open/mcp"})
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(PATIENCE)
        env = {"http_proxy": f"127.0.0.1:{proxy.getsockname()[1]}"}
        lab.caller("--router", env=env).start("get_tool_schema", server="web")
        with proxy.accept()[0] as request:
            assert request.recv(4096).startswith(b"POST http://127.1:")


def test_a_header_comes_from_each_clients_environment(lab, web):
    save(lab, web={"url": f"{web}/keyed/mcp", "headers": {"Authorization": "Bearer ${KEY}"}})
    good = lab.caller("--router", env={"KEY": "a-fixed-bearer-token"})
    assert invoke(good, "web", "add", a=1, b=1) == {"result": 2}
    with pytest.raises(RoutedError, match=r"refused its credentials \(HTTP 401\).*`headers`"):
        invoke(lab.caller("--router", env={"KEY": "wrong"}), "web", "add", a=1, b=1)


def test_a_wrong_address_says_what_to_check(lab, web):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{unlistening.getsockname()[1]}/mcp"
        save(lab, down={"url": down}, lost={"url": f"{web}/nowhere"})
        caller = lab.caller("--router")
        with pytest.raises(RoutedError, match=r"could not be reached.*`url` and the network"):
            invoke(caller, "down", "add")
        with pytest.raises(RoutedError, match="HTTP 404"):
            invoke(caller, "lost", "add")


def test_login_refresh_and_logout_reach_a_client_that_is_already_connected(lab, web):
    save(lab, docs={"url": f"{web}/guarded/mcp"})
    caller = lab.caller("--router")
    assert "Needs a login: run `cockpit router login docs`" in catalog(caller)
    with pytest.raises(RoutedError, match="cockpit router login docs"):
        invoke(caller, "docs", "add", a=1, b=1)
    assert login_of(lab, "docs") == "logged out"

    done = lab.run("router", "login", "docs", env={"BROWSER": BROWSER})
    assert (done.returncode, "Logged in to docs" in done.stdout) == (0, True), done.stderr
    assert "add(a, b)" in catalog(caller)
    assert invoke(caller, "docs", "add", a=1, b=1) == {"result": 2}
    assert login_of(lab, "docs") == "logged in"

    fetch(f"{web}/expire").close()
    assert invoke(caller, "docs", "add", a=2, b=2) == {"result": 4}
    assert authority(web)["grants"][-2:] == ["authorization_code", "refresh_token"]

    store = lab.home / "router" / "oauth.sqlite3"
    assert stat.S_IMODE(store.stat().st_mode) == 0o600
    others = [path.read_bytes() for path in lab.home.rglob("*") if path.is_file() and path != store]
    written = b"".join(others).decode(errors="replace") + done.stdout + done.stderr
    assert not [token for token in authority(web)["issued"] if token in written]

    assert "tokens are revoked" in lab.run("router", "logout", "docs").stdout
    assert authority(web)["refresh"] == []
    with pytest.raises(RoutedError, match="needs a login"):
        invoke(caller, "docs", "add", a=1, b=1)
    assert lab.client().call(Logout("docs")) == "absent"


def test_over_ssh_the_redirect_is_pasted_and_a_registered_client_is_used(lab, web):
    oauth = {"clientId": "registered-by-hand", "clientSecret": "${SECRET:-s}"}
    save(lab, docs={"url": f"{web}/guarded/mcp", "oauth": oauth})
    terminal = lab.terminal("router", "login", "docs", columns=500, env={"SSH_CONNECTION": "x"})
    terminal.wait_for("Paste that page's address")
    with fetch(re.search(r"http://\S+/authorize\S+", terminal.text())[0]) as response:
        redirect = response.headers["Location"]
    assert re.match(r"http://localhost:\d+/callback\?code=", redirect)

    terminal.send(redirect.replace("state=", "state=other") + "\r")
    terminal.wait_for("not this login's address")
    terminal.send(redirect + "\r")
    assert terminal.wait_exit() == 0, terminal.text()
    assert authority(web)["clients"][-1] == "registered-by-hand"
    fetch(f"{web}/expire").close()
    assert invoke(lab.caller("--router"), "docs", "add", a=1, b=1) == {"result": 2}

    lab.client().call(RemoveServer("docs"))
    assert authority(web)["refresh"] == []
