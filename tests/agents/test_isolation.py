"""An isolated home shares the login, and a refreshed token never costs the user theirs."""

import json
import stat
import tomllib
from pathlib import Path

import pytest

from cockpit_core.agents.isolation import IsolatedHome
from tests.agents.recorder import brief
from tests.agents.running import in_loop, running
from tests.support.scripted import Scripted, write_program

OLD, REFRESHED, NEW_LOGIN = '{"token": 1}', '{"token": 2}', '{"token": 3}'


@pytest.mark.parametrize(
    ("theirs", "ours", "theirs_after", "ours_after"),
    [
        (OLD, REFRESHED, REFRESHED, REFRESHED),
        (NEW_LOGIN, OLD, NEW_LOGIN, NEW_LOGIN),
        (NEW_LOGIN, REFRESHED, NEW_LOGIN, NEW_LOGIN),
        (OLD, '{"tok', OLD, '{"tok'),
        (OLD, None, OLD, OLD),
        (None, REFRESHED, None, None),
    ],
    ids=["refreshed", "new-login", "both", "half-written", "copy-lost", "logged-out"],
)
def test_a_refresh_is_written_back_only_over_an_unchanged_login(
    tmp_path, theirs, ours, theirs_after, ours_after
):
    def home():  # a new one each time, as after a crash
        return IsolatedHome(brief(home=tmp_path / "home"), "codex", tmp_path, "auth.json")

    paths = tmp_path / "auth.json", home().path / "auth.json"
    paths[0].write_text(OLD)
    home().login.sync()
    assert stat.S_IMODE(paths[1].stat().st_mode) == 0o600
    for path, text in zip(paths, (theirs, ours), strict=True):
        path.write_text(text) if text else path.unlink()
    home().login.sync()
    assert [path.read_text() if path.exists() else None for path in paths] == [
        theirs_after,
        ours_after,
    ]


@in_loop
async def test_codex_keeps_the_provider_and_gives_a_refresh_back_when_it_stops(lab):
    theirs = lab.user_home / ".codex"
    theirs.mkdir()
    (theirs / "auth.json").write_text(OLD)
    (theirs / "config.toml").write_text('model_provider = "p"\nnotify = ["x"]\n[mcp_servers.a]\n')
    agent = Scripted(lab.root / "agent")
    write_program(lab.bin / "codex-acp", 'exec "$CODEX_PATH"')
    async with running(lab, agent.program, "codex", subagent={"isolate": True}):
        ours = Path(agent.launches()[0]["env"]["CODEX_HOME"])
        (ours / "auth.json").write_text(REFRESHED)
    config = tomllib.loads((ours / "config.toml").read_text())
    assert config["model_provider"] == "p" and not {"notify", "mcp_servers"} & config.keys()
    assert ours.is_relative_to(lab.home) and (theirs / "auth.json").read_text() == REFRESHED


@in_loop
async def test_claude_keeps_the_users_deny_rules_and_neither_their_allows_nor_hooks(lab):
    theirs = lab.user_home / ".claude"
    theirs.mkdir()
    settings = {"permissions": {"allow": ["Bash"], "deny": ["Read(.env)"]}, "hooks": {}}
    (theirs / "settings.json").write_text(json.dumps(settings))
    agent = Scripted(lab.root / "agent")
    write_program(lab.bin / "claude-agent-acp", 'exec "$CLAUDE_CODE_EXECUTABLE"')
    async with running(lab, agent.program, "claude", subagent={"isolate": True}):
        ours = Path(agent.launches()[0]["env"]["CLAUDE_CONFIG_DIR"])
    assert json.loads((ours / "settings.json").read_text()) == {
        "permissions": {"deny": ["Read(.env)"]}
    }
