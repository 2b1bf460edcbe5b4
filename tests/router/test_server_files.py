"""Other programs' config files become the router's entries."""

import json

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.router.dialects import translate
from cockpit_core.router.server_files import read_servers
from cockpit_core.router.targets import Route

NOTES = {"command": "notes", "args": ["--all"]}


def tables(path, text, encoding="utf-8", **where):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding)
    entries = read_servers(path, **where)
    assert [entry.problem for entry in entries.values()] == [""] * len(entries)
    return {name: entry.table() for name, entry in entries.items()}


def route(variables=None, cwd="/project", **entry):
    return Route.of(translate("notes", entry, {}), None, variables or {}, cwd)


@pytest.mark.parametrize(
    "document",
    [
        {"mcpServers": {"notes": NOTES}},
        {"inputs": [], "servers": {"notes": NOTES}},
        {"editor.fontSize": 12, "mcp": {"servers": {"notes": NOTES}}},
        {"notes": NOTES},
        {
            "projects": {
                "/here": {"mcpServers": {"notes": NOTES}},
                "/there": {"mcpServers": {"x": 1}},
            }
        },
    ],
)
def test_servers_are_found_wherever_a_host_keeps_them(tmp_path, document):
    assert tables(tmp_path / "mcp.json", json.dumps(document), cwd="/here") == {"notes": NOTES}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_comments_trailing_commas_and_a_mark_are_ordinary(tmp_path, encoding):
    text = (
        '// mine\r\n{"mcpServers": {"notes": {/* x */ "command": "notes", "args": ["--all",],},}}'
    )
    assert tables(tmp_path / "mcp.json", text, encoding) == {"notes": NOTES}


def test_opencode_entries_keep_their_meaning(tmp_path):
    local = {"type": "local", "command": ["{env:HOME}/run", "-v"], "environment": {"PORT": 80}}
    remote = {"type": "remote", "url": "https://a.example/mcp", "enabled": False, "oauth": False}
    document = {"mcp": {"local": local | {"timeout": 5000}, "remote": remote}}
    assert tables(tmp_path / "opencode.jsonc", json.dumps(document)) == {
        "local": {
            "type": "stdio",
            "command": "${HOME}/run",
            "args": ["-v"],
            "env": {"PORT": "80"},
            "startupTimeout": 5,
        },
        "remote": {"url": "https://a.example/mcp", "enabled": False},
    }


def test_codex_entries_keep_their_meaning(tmp_path):
    text = """
        [mcp_servers.local]
        command = "notes"
        env_vars = ["KEY"]
        enabled_tools = ["read"]
        startup_timeout_sec = 12
        tool_timeout_sec = 90
        [mcp_servers.remote]
        url = "https://a.example/mcp"
        bearer_token_env_var = "TOKEN"
        http_headers = { Region = "eu" }
        env_http_headers = { Team = "TEAM" }
    """
    found = tables(tmp_path / "config.toml", text)
    assert found["local"] == {
        "command": "notes",
        "env": {"KEY": "${KEY:-}"},
        "allowedTools": ["read"],
        "startupTimeout": 12,
        "callTimeout": 90,
    }
    headers = {"Region": "eu", "Team": "${TEAM:-}", "Authorization": "Bearer ${TOKEN}"}
    assert found["remote"]["headers"] == headers


def test_vs_code_inputs_become_variables_and_its_folder_is_the_files_own(tmp_path):
    entry = {"command": "node", "args": ["${workspaceFolder}/a.js", "${input:api-key}", "${env:X}"]}
    text = json.dumps({"servers": {"owner/notes": entry}})
    found = tables(tmp_path / ".vscode" / "mcp.json", text)
    assert found["owner-notes"]["args"] == [f"{tmp_path}/a.js", "${API_KEY}", "${X}"]


def test_a_file_for_every_project_takes_each_clients_folder(tmp_path):
    text = json.dumps({"mcpServers": {"notes": {"command": "x", "args": ["${workspaceFolder}"]}}})
    entry = tables(tmp_path / ".cursor" / "mcp.json", text, env={"HOME": str(tmp_path)})["notes"]
    assert route(**entry).target.args == ("/project",)


@pytest.mark.parametrize(("timeout", "seconds"), [(600, 600), (60000, 60), ("45", 45)])
def test_a_timeout_may_be_in_seconds_or_milliseconds(timeout, seconds):
    assert route(command="x", timeout=timeout).entry.settings.call_timeout == seconds


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({}, "either `command` or `url`"),
        ({"command": "x", "url": "http://localhost"}, "either `command` or `url`"),
        ({"type": "sse", "command": "x"}, "needs `url`"),
        ({"type": "carrier-pigeon", "command": "x"}, "`type`"),
        ({"command": "x", "args": [{}]}, "`args[0]`"),
        ({"command": "x", "compressionLevel": "most"}, "`compressionLevel`"),
        ({"command": "x", "disabledTools": ["{a,b"]}, "unmatched bracket"),
        ({"command": "x", "args": ["\ud800"]}, "surrogate"),
        ({"url": "localhost:80"}, "must start with http"),
        ({"url": "http://"}, "not a valid"),
        ({"url": "http://localhost", "headers": {"A": "b\nc"}}, "header A"),
        ({"command": "${A}", "args": ["${B}", "${A}"]}, "A and B are not set"),
        ({"command": "x", "envFile": "/no/such/file"}, "/no/such/file"),
    ],
)
def test_a_bad_entry_says_why(entry, reason):
    assert reason in route(**entry).problem


@pytest.mark.parametrize(
    "words",
    [
        ["subagent-cockpit-mcp"],
        ["/opt/bin/cockpit", "mcp", "--router"],
        ["npx", "-y", "subagent-cockpit-mcp@latest"],
        ["sh", "-c", "exec cockpit mcp"],
    ],
)
def test_the_cockpit_itself_is_refused(words):
    assert "the cockpit itself" in route(command=words).problem


def test_a_folder_named_like_the_cockpit_is_not_the_cockpit():
    assert not route(command="files", args=["/src/subagent-cockpit-mcp"]).problem


@pytest.mark.parametrize(
    "key", ["disableTools", "allowTools", "blockedTools", "denylist", "enable", "readOnly", "arg"]
)
def test_an_unknown_key_that_may_restrict_turns_its_entry_off(key):
    assert f"`{key}` is not a known key" in route(command="x", **{key: ["a"]}).problem


def test_any_other_unknown_key_is_pointed_out():
    found = route(command="x", descripton="a", autoApprove=["a"], alwaysAllow=[])
    assert not found.problem
    assert found.entry.notes[:2] == (
        "`descripton` is ignored; did you mean `description`?",
        "`autoApprove` is ignored",
    )


def test_a_second_list_of_tools_never_replaces_the_first(tmp_path):
    assert "again" in route(command="x", disabledTools=["a"], excludeTools=["b"]).problem
    text = '{"mcpServers": {"a": {"command": "a", "disabledTools": ["a"], "disabledTools": []}}}'
    with pytest.raises(CockpitError, match="comes twice"):
        tables(tmp_path / "mcp.json", text)


@pytest.mark.parametrize(
    ("around", "restriction"),
    [
        ({"tools": {"notes_put*": False, "bash": False}}, {"disabledTools": ["put*"]}),
        ({"permission": {"notes*": "deny"}}, {"disabledTools": ["*"]}),
        ({"projects": {"/here": {"disabledMcpServers": ["notes"]}}}, {"enabled": False}),
    ],
)
def test_a_restriction_elsewhere_in_the_file_holds(tmp_path, around, restriction):
    text = json.dumps({"mcpServers": {"notes": NOTES}} | around)
    assert tables(tmp_path / "mcp.json", text, cwd="/here") == {"notes": NOTES | restriction}


@pytest.mark.parametrize("text", ["{", "[]", '{"theme": "dark"}', ""])
def test_a_file_without_servers_is_refused_by_name(tmp_path, text):
    with pytest.raises(CockpitError, match=r"mcp\.json"):
        tables(tmp_path / "mcp.json", text)


def test_variables_take_defaults_and_an_empty_header_is_left_out():
    headers = {"Authorization": "${KEY:-}", "Team": "${TEAM:-none}", "Cost": "$5 ${EMPTY:-x}"}
    target = route({"HOST": "localhost", "EMPTY": ""}, url="http://${HOST}", headers=headers).target
    assert (target.url, target.headers) == ("http://localhost", {"Team": "none", "Cost": "$5 x"})
    assert target.uses_oauth


def test_a_value_is_never_expanded_twice(tmp_path):
    (tmp_path / "key").write_text("${B}\n")
    env = {"A": "${B}{file:key}", "B": "no"}
    target = route(env, str(tmp_path), command="x", args=["${A}", "{file:key}"]).target
    assert target.args == ("${B}{file:key}", "${B}")


def test_an_env_file_lies_under_the_entrys_own_variables(tmp_path):
    (tmp_path / ".env").write_text("# keys\nexport A='x # y'\nB=2 # two\nC=\"3\"\n")
    target = route(cwd=str(tmp_path), command="x", envFile=".env", env={"C": "4"}).target
    assert target.env == {"A": "x # y", "B": "2", "C": "4"}


@pytest.mark.parametrize(
    ("keys", "exposed"),
    [
        ({}, "get_a get_b put_a"),
        ({"allowedTools": []}, ""),
        ({"disabledTools": "get_a, {get_b,x}"}, "put_a"),
        ({"Disabled-Tools": ["get_*"]}, "put_a"),
        ({"tools": ["put_a"]}, "put_a"),
        ({"allowedTools": ["{get,put}_a"]}, "get_a put_a"),
        ({"allowedTools": ["get_?"], "disabledTools": ["*_[b-c]"]}, "get_a"),
    ],
)
def test_tools_are_filtered_by_globs_and_deny_wins(keys, exposed):
    entry = route(command="x", **keys).entry
    assert list(filter(entry.exposes, ["get_a", "get_b", "put_a"])) == exposed.split()


def test_secrets_are_masked_for_showing_and_variables_are_not():
    entry = route(
        url="https://me:pw@a.example/mcp?key=abc&team=${TEAM}",
        headers={"A": "Bearer abc", "B": "Bearer ${TOKEN}", "C": "${TOKEN:-abc}"},
        oauth={"clientId": "id", "clientSecret": "abc"},
    ).entry
    assert entry.masked() == {
        "url": "https://***@a.example/mcp?key=***&team=${TEAM}",
        "headers": {"A": "***", "B": "Bearer ${TOKEN}", "C": "***"},
        "oauth": {"clientId": "id", "clientSecret": "***"},
    }


def test_secrets_among_arguments_are_masked_too():
    arguments = [
        "--api-key",
        "abc",
        "--token=abc",
        "pg://me:abc@db/x",
        "--token",
        "${T}",
        "--port=1",
    ]
    entry = route(command="x", args=arguments).entry
    masked = ["--api-key", "***", "--token=***", "pg://***@db/***", "--token", "${T}", "--port=1"]
    assert entry.masked()["args"] == masked
    assert "abc" not in entry.address


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"A=1\n\nREAD_ONLY true\n", ".env, line 3: this is not an assignment"),
        ("A=hasło".encode("cp1250"), ".env, line 1: this is not UTF-8"),
    ],
)
def test_an_env_file_that_cannot_be_read_whole_turns_its_entry_off(tmp_path, data, said):
    (tmp_path / ".env").write_bytes(data)
    assert said in route(cwd=str(tmp_path), command="x", envFile=".env").problem


@pytest.mark.parametrize(
    "entry",
    [
        {"url": "https://a.example/api/mcp/s/hunter2/mcp"},
        {"url": "https://a.example/hunter2"},
        {"url": "https://a.example/mcp?hunter2"},
        {"url": "https://a.example/mcp?hunter2=="},
        {"url": "https://a.example/mcp#hunter2"},
        {"url": "https://a.example/mcp;key=hunter2"},
        {"url": "https://me:x/hunter2#@a.example/mcp"},
        {"url": "${URL:-https://a.example/hunter2}"},
        {"url": "https://a.example", "headers": {"Authorization: Bearer hunter2": ""}},
        {"url": "https://a.example", "headers": {"Authorization": "Bearer hunter2"}},
        {"url": "https://a.example", "oauth": {"clientSecret": "hunter2"}},
        {"command": "npx -y server --api-key hunter2"},
        {"command": "TOKEN=hunter2 server"},
        {"command": "x", "args": ["hunter2"]},
        {"command": "x", "args": ["-k", "hunter2"]},
        {"command": "x", "args": ["--license=hunter2"]},
        {"command": "x", "args": ["-e", "GITHUB_PAT=hunter2"]},
        {"command": "x", "args": ["--header", "X-Id:hunter2"]},
        {"command": "x", "args": ["--config", '{"id": "hunter2"}']},
        {"command": "x", "args": ["mcp-remote", "https://a.example/hunter2/sse"]},
        {"command": "sh", "args": ["-c", "ID=hunter2 exec server"]},
        {"command": "x", "env": {"DATABASE": "pg://me:hunter2@db/x"}},
    ],
)
def test_a_credential_is_neither_shown_nor_repeated_wherever_it_stands(entry):
    found = route(**entry)
    assert "hunter2" not in f"{found.entry.address} {found.entry.masked()} {found.problem}"
    assert found.problem or "hunter2" not in found.target.scrub("refused hunter2")


@pytest.mark.parametrize(
    "line",
    [
        "npx -y @modelcontextprotocol/server-filesystem . /srv/files ~/notes",
        "uv --directory ${workspaceFolder}/tools run server.py --port 8080",
        "docker run -i --rm ghcr.io/github/github-mcp-server",
        "npx mcp-remote@0.1.2 https://a.example:8443/v1/sse",
    ],
)
def test_an_ordinary_command_line_is_shown_whole(line):
    assert route(command=line.split()).entry.address == line
