"""Someone who moves from mcp-compress-router keeps its files, variables, flags and logins."""

import json
import secrets
from urllib.parse import urlencode

import pytest

from cockpit_core.model import router as commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.router.server_files import read_servers
from tests.router.rig import BROWSER, RoutedError, authority, catalog, fetch, invoke, save
from tests.support.lab import COCKPIT


@pytest.fixture
def env(lab, tmp_path):
    save(lab)
    return {"MCP_COMPRESS_ROUTER_HOME": tmp_path}


def theirs(folder, name="mcp.json", **servers):
    (folder / name).write_text(json.dumps({"mcpServers": servers}))
    return str(folder / name)


def logged_in_there(web, folder):
    """A server that the other router has logged in to, by a URL that no other test has."""
    with fetch(f"{web}/issue") as response:
        tokens = json.load(response) | {"expires_at": "2031-01-01T00:00:00.000Z"}
    login = {"clientRegistration": {"client_id": "theirs"}, "tokens": tokens}
    (folder / "credentials.json").write_text(json.dumps({"docs": login}))
    url = f"{web}/guarded/mcp?{urlencode({'test': secrets.token_hex(4)})}"
    return theirs(folder, docs={"type": "http", "url": url})


def test_its_files_and_flags_serve_as_they_are(lab, env, plain, tmp_path):
    save(lab, saved=plain())
    entry = plain(type="stdio", env={"KEY": "${KEY}"}, compressionLevel="max").entry
    theirs(tmp_path, older={"command": "x"})
    by_home = lab.caller("mcp", "--router", "-v", command=[COCKPIT], env=env)
    assert "## older" in catalog(by_home)

    (tmp_path / "mcp.jsonc").write_text(f"// mine\n{json.dumps({'mcpServers': {'theirs': entry}})}")
    assert "## theirs\nUnavailable: KEY is not set" in catalog(by_home)
    (tmp_path / ".env").write_text("KEY=from-the-file\n")
    assert "## theirs\necho, record, " in catalog(by_home)
    assert "## saved" in catalog(by_home)
    assert "## older" not in catalog(by_home)
    assert invoke(by_home, "theirs", "whoami")["env"]["KEY"] == "from-the-file"

    by_flag = lab.caller("--router", "-c", "mcp.jsonc", env=env | {"KEY": "real"}, cwd=tmp_path)
    assert "## saved" not in catalog(by_flag)
    assert invoke(by_flag, "theirs", "whoami")["env"]["KEY"] == "real"


def test_the_commands_see_its_servers_but_remove_one_only_when_told_the_file(lab, env, tmp_path):
    save(lab, saved={"command": "a"})
    file = theirs(tmp_path, notes={"type": "stdio", "command": "b"})
    done = lab.run("router", "list", env=env)
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == ["notes", "saved"]
    assert f"serves notes. For every agent, run `cockpit router import {file}`" in done.stderr

    client = lab.client(env=env)
    client.call(commands.EnableServer("notes", enabled=False))
    assert not read_servers(tmp_path / "mcp.json")["notes"].settings.enabled
    with pytest.raises(CockpitError, match=f"Run `cockpit router remove notes -c {file}`"):
        client.call(commands.RemoveServer("notes"))
    client.call(commands.RemoveServer("notes", file))
    assert json.loads((tmp_path / "mcp.json").read_text()) == {"mcpServers": {}}

    (tmp_path / "mcp.json").write_text("{")
    saved, broken = client.call(commands.RouterServers())
    assert (saved.name, broken.name, broken.state) == ("saved", "mcp.json", "invalid")
    assert "line 1: this is not valid JSON" in broken.problem


def test_a_file_may_be_named_before_the_command_or_after_it(lab, env, tmp_path):
    file = tmp_path / "new.json"
    assert f"tools notes -c {file}`" in lab.run("router", "-c", file, "add", "notes", "b").stdout
    assert lab.run("router", "disable", "notes", "-c", file).returncode == 0
    entry = {"type": "stdio", "command": "b", "enabled": False}
    assert json.loads(file.read_text()) == {"mcpServers": {"notes": entry}}
    assert lab.client().call(commands.RouterServers()) == []


def test_its_timeout_holds_where_an_entry_has_none(tmp_path):
    theirs(tmp_path, a={"command": "a"}, b={"command": "b", "startupTimeout": 1})
    env = {"MCP_COMPRESS_ROUTER_DOWNSTREAM_TIMEOUT_MS": "90000"}
    entries = read_servers(tmp_path / "mcp.json", env=env).values()
    assert [entry.settings.startup_timeout for entry in entries] == [90, 1]


def test_its_login_is_used_refreshed_and_stays_ended_after_a_logout(lab, env, web, tmp_path):
    logged_in_there(web, tmp_path)
    before = (tmp_path / "credentials.json").read_text()
    client, caller = lab.client(env=env), lab.caller("--router", env=env)
    assert client.call(commands.RouterServers("docs"))[0].login == "logged in"
    assert invoke(caller, "docs", "add", a=1, b=1) == {"result": 2}
    fetch(f"{web}/expire").close()
    assert invoke(caller, "docs", "add", a=2, b=2) == {"result": 4}
    assert authority(web)["refreshed_by"][-1] == "theirs"

    assert client.call(commands.Logout("docs")) == "revoked"
    with pytest.raises(RoutedError, match="needs a login"):
        invoke(caller, "docs", "add", a=1, b=1)
    assert client.call(commands.RouterServers("docs"))[0].login == "logged out"
    assert (tmp_path / "credentials.json").read_text() == before


def test_an_import_takes_its_login_along(lab, env, web, tmp_path):
    file = logged_in_there(web, tmp_path)
    (result,) = lab.client().call(commands.ImportServers(file))
    assert result.notes == ("its login is carried over",)
    (tmp_path / "credentials.json").unlink()
    assert invoke(lab.caller(), "docs", "add", a=1, b=1) == {"result": 2}


def test_an_imported_server_still_gets_its_variables(lab, env, plain, tmp_path):
    (tmp_path / ".env").write_text('KEY="two\\nlines"\n')
    theirs(tmp_path, notes=plain(env={"KEY": "${KEY}"}).entry)
    (result,) = lab.client(env=env).call(commands.ImportServers(str(tmp_path)))
    assert (result.outcome, result.notes) == ("added", ())
    assert invoke(lab.caller(env=env), "notes", "whoami")["env"]["KEY"] == "two\nlines"


def test_a_client_that_was_registered_for_it_keeps_its_redirect(lab, env, web, tmp_path):
    theirs(tmp_path, docs={"url": f"{web}/guarded/mcp?by-hand", "oauth": {"clientId": "by-hand"}})
    (tmp_path / "tools-cache.json").write_text("{}")
    done = lab.run("router", "login", "docs", env=env | {"MCP_COMPRESS_ROUTER_BROWSER": BROWSER})
    assert "Logged in to docs" in done.stdout, done.stderr
    assert "%2Fmcp-compress-router%2Foauth-callback" in done.stdout
