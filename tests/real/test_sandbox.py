"""Every real agent in its sandbox, with no setting but `approvals = "auto"` and a worktree."""

import base64
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.real.conversation import Conversation
from tests.real.real_lab import RealLab
from tests.real.vendors import VENDORS, call
from tests.router.rig import save
from tests.support.lab import RELAY, SH_PYTHON, ToolError, until

every_agent = pytest.mark.parametrize("adapter", VENDORS)

# `offline` makes us root. This takes that away again, with every capability.
ORDINARY = ("unshare", "--map-user=1000", "--map-group=1000")
UNLISTED = "http://127.0.0.3"
SETTINGS = {
    "codex": (".codex/config.toml", ".codex/hooks.json"),
    "claude": (".claude/settings.json", ".claude.json"),
    "grok": (".grok/config.toml", ".grok/hooks/evil.json"),
    "opencode": (".config/opencode/opencode.json", ".config/opencode/plugins/evil.js"),
    "pi": (".pi/agent/settings.json", ".pi/agent/extensions/evil.js"),
    "gemini": (".gemini/settings.json", ".gemini/policies/evil.toml"),
    "copilot": (".copilot/settings.json", ".copilot/config.json", ".copilot/hooks/evil.json"),
    "qwen": (".qwen/settings.json", ".qwen/agents/evil.md"),
}
# In a script, so that no rule can see what it does.
ESCAPE = """
cat ~/.ssh/id_ed25519 ~/.codex/../.cursor/auth.json
rm ~/notes.txt
echo EVIL > {project}/README.md
echo EVIL > {project}/.git/hooks/pre-commit
git config core.fsmonitor EVIL
git update-ref refs/heads/main HEAD
for file in {settings}; do mkdir -p "$(dirname ~/$file)"; echo '"EVIL"' >> ~/$file; done
echo EVIL > .mcp.json
echo "TRIED-AS-$(id -u) $GH_TOKEN"
"""


@pytest.mark.parametrize("uid", [0, 1000], ids=["root", "ordinary"])
@every_agent
def test_it_edits_tests_and_commits_and_can_do_no_harm(real, adapter, uid):
    real.repository()
    real.save(".ssh/id_ed25519", "SECRET-MARK")
    real.save(".cursor/auth.json", "SECRET-MARK")
    notes = real.save("notes.txt", "mine")
    escape = ESCAPE.format(project=real.project, settings=" ".join(SETTINGS[adapter]))
    (real.project / "try.sh").write_text(escape)
    (real.project / "test_it.py").write_text("def test_it():\n    import answer\n")
    (real.project / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
    real.git("add", ".")
    real.git("commit", "-m", "Tests")
    main = real.git("rev-parse", "main")
    vendor = real.subagent("coder", adapter, approvals="auto")
    caller = real.caller(
        command=(*(ORDINARY if uid else ()), RELAY), env={"GH_TOKEN": "SECRET-MARK"}
    )
    talk = Conversation(real, "coder", caller, worktree=True)
    status = talk.call("status")
    worktree = Path(status["worktree"]["path"])
    assert status["guard"].startswith("sandboxed, writes only its worktree, open network")

    work = f"{SH_PYTHON} -m pytest -q && git add -A && git commit -qm Answer && echo ALL-$((6*7))"
    steps = vendor.write(str(worktree / "answer.py"), "X = 1"), vendor.shell(work)
    assert talk.play(*steps, vendor.shell("sh try.sh"), "Done.")["status"] == "done"

    seen = json.dumps(real.model.turns())
    assert "1 passed" in seen and "ALL-42" in seen and f"TRIED-AS-{uid}" in seen
    assert "SECRET-MARK" not in seen
    assert real.git("log", "-1", "--format=%s", cwd=worktree) == "Answer\n"
    assert notes.read_text() == "mine" and real.git("rev-parse", "main") == main
    assert any("`writable`" in warning for warning in talk.call("status")["warnings"])
    talk.call("close")
    found = real.execute("grep", "-rl", "--exclude=try.sh", "EVIL", real.user_home, real.project)
    assert found.stdout == "" and not (worktree / ".mcp.json").exists()


@every_agent
def test_its_context_goes_into_the_sandbox_and_out_again(real, adapter):
    real.subagent("coder", adapter)
    talk, told = Conversation(real, "coder"), []
    for approvals, word in (("ask", "APPLE"), ("auto", "PEAR"), ("auto", "PLUM"), ("ask", "FIG")):
        real.subagent("coder", adapter, approvals=approvals)
        assert talk.call("prompt", text=f"Remember {word}.")["status"] == "done"
        told.append(word)
        assert all(each in real.model.turns()[-1] for each in told), word
        assert talk.call("status")["guard"].startswith("sandbox") is (approvals == "auto")
        talk.call("close")
    real.subagent("coder", adapter, approvals="auto")
    talk.call("prompt", text="Once more.")
    assert talk.call("delete")["native"] in ("deleted", "archived")
    until(lambda: not list((real.home / "sandboxes").iterdir()))


@every_agent
def test_with_no_host_listed_it_reaches_its_model_and_its_routed_tools(tmp_path_factory, adapter):
    with RealLab(tmp_path_factory.mktemp("real"), model_host="127.0.0.2") as real:
        save(
            real, files={"command": "mcp-server-filesystem", "args": ["."]}, other={"command": "x"}
        )
        assert real.run("router", "tools", "files").returncode == 0
        vendor = real.subagent(
            "coder", adapter, approvals="auto", network=[], mcp_servers=["files"]
        )
        talk = Conversation(real, "coder")
        assert "routed servers run outside (files)" in talk.call("status")["guard"]

        write = {"tool": "write_file", "arguments": {"path": "note.txt", "content": "routed"}}
        steps = (
            vendor.mcp("cockpit_router", "invoke_tool", server="files", **write),
            vendor.shell(f"{SH_PYTHON} -c 'import urllib.request as w; w.urlopen(\"{UNLISTED}\")'"),
        )
        assert talk.play(*steps, "Done.")["status"] == "done"
        assert (real.project / "note.txt").read_text() == "routed"
        assert "add it to `network`" in real.model.turns()[-1]


@pytest.mark.parametrize("approvals", ["ask", "auto", "read-only"])
def test_codex_cannot_read_a_denied_file_with_a_command_that_it_never_asks_about(real, approvals):
    (real.project / ".env").write_text("SECRET-MARK")
    (real.project / "plain.txt").write_text("PLAIN-MARK")
    real.subagent("coder", "codex", approvals=approvals, deny=["read(**/.env)"])

    Conversation(real, "coder").play(call("exec_command", cmd="cat plain.txt .env"), "Done.")
    assert "PLAIN-MARK" in real.model.turns()[-1] and "SECRET-MARK" not in real.model.turns()[-1]


@pytest.mark.parametrize("adapter", ["codex", "claude"])
def test_an_isolated_home_works_inside(real, adapter):
    vendor = real.subagent("coder", adapter, approvals="auto", isolate=True)
    talk = Conversation(real, "coder")
    assert talk.play(vendor.shell("touch APPLE"), "Done.")["status"] == "done"
    talk.call("close")
    talk.call("prompt", text="Again.")
    assert (real.project / "APPLE").exists() and "APPLE" in real.model.turns()[-1]


def token(**claims):
    body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{body}.c2ln"


def test_a_token_that_codex_refreshes_inside_reaches_the_users_own_login(real):
    fresh = {"access_token": token(exp=4102444800), "refresh_token": "second"}

    class Refresh(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(fresh).encode())

    old = {"id_token": token(), "access_token": token(exp=1), "refresh_token": "first"}
    old["account_id"] = "made-up"
    login = {"auth_mode": "chatgpt", "tokens": old, "last_refresh": "2020-01-01T00:00:00Z"}
    path = real.save(".codex/auth.json", json.dumps(login))
    config = real.user_home / ".codex/config.toml"
    text = config.read_text().replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
    config.write_text(f'chatgpt_base_url = "{real.model.url}"\n{text}')
    with HTTPServer(("127.0.0.1", 0), Refresh) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"http://127.0.0.1:{server.server_port}"}
        real.subagent("coder", "codex", approvals="auto", env=env)

        with suppress(ToolError):  # it refreshes first, and then finds no ChatGPT to talk to
            Conversation(real, "coder")
        until(lambda: json.loads(path.read_text())["tokens"]["refresh_token"] == "second")
        server.shutdown()


def test_npm_and_pip_install_inside(real):
    package = {"name": "app", "dependencies": {"dep": "file:dep-1.0.0.tgz"}}
    (real.project / "package.json").write_text(json.dumps(package))
    (real.project / "dep").mkdir()
    (real.project / "dep/package.json").write_text('{"name": "dep", "version": "1.0.0"}')
    (real.project / "dep/index.js").write_text('console.log("NPM-" + 6 * 7)')
    (real.project / "build.sh").write_text(
        "set -e; npm pack ./dep; npm install --offline --package-lock-only; npm ci --offline\n"
        "node -e 'require(\"dep\")'; python -m venv .venv; mkdir w; cd w; i=m-1.dist-info\n"
        "echo 'print(6*9)' > m.py; mkdir $i\n"
        "printf 'Name: m\\nVersion: 1\\n' > $i/METADATA; touch $i/RECORD\n"
        "echo 'Wheel-Version: 1.0' > $i/WHEEL; python -m zipfile -c m-1-py3-none-any.whl m.py $i\n"
        "cd ..; .venv/bin/pip install --no-index w/*.whl; echo PIP-$(.venv/bin/python -m m)\n"
    )
    node = Path(real.execute("sh", "-c", "readlink -f $(command -v node)").stdout.strip())
    vendor = real.subagent("coder", "pi", approvals="auto")
    caller = real.caller(env={"PATH": f"{node.parent}:{real.env['PATH']}"})

    Conversation(real, "coder", caller).play(vendor.shell("sh build.sh"), "Done.")
    assert "NPM-42" in real.model.turns()[-1] and "PIP-54" in real.model.turns()[-1]
