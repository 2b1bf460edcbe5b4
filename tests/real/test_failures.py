"""Real agents that are logged out, or that die behind their ACP adapter."""

from pathlib import Path

import pytest

from tests.real.conversation import PATIENCE, Conversation
from tests.real.vendors import script
from tests.support.lab import ToolError, until

NO_LOGIN = ("_KEY", "GEMINI_BASE_URL", "COPILOT_OFFLINE")


@pytest.mark.parametrize("adapter", ["codex", "claude", "grok", "pi", "gemini", "copilot", "qwen"])
def test_a_logged_out_agent_says_how_to_log_in(real, adapter):
    vendor = real.subagent("coder", adapter)
    for name in vendor.files(real.model.url):
        (real.user_home / name).unlink()
    if adapter == "grok":  # else it waits five seconds for a list of models
        real.save(".grok/config.toml", "[features]\nremote_fetch = false\n")
    real.env = {name: value for name, value in real.env.items() if not name.endswith(NO_LOGIN)}
    with pytest.raises(ToolError, match=f"(?s)AUTH_REQUIRED.*To log in, run `{adapter}"):
        Conversation(real, "coder", text="Hello")
    if adapter == "claude":  # the one that opens a session all the same
        report = real.run("doctor", timeout=PATIENCE)
        assert report.returncode == 1 and "claude auth login" in report.stdout


@pytest.mark.parametrize("adapter", ["codex", "claude"])
def test_the_session_outlives_the_program_behind_the_adapter(real, adapter):
    real.subagent("coder", adapter)
    talk = Conversation(real, "coder")
    talk.play("FIRST-MARK")
    turn = talk.caller.start("prompt", session=talk.id, text=script({"say": "x", "gate": "dying"}))
    until(lambda: "dying" in real.model.reached)
    for each in talk.processes():
        if each.name().startswith(adapter) and Path(each.exe()).name != "node":
            each.kill()
    with pytest.raises(ToolError, match=r"SUBAGENT_EXITED|AGENT_ERROR"):
        turn.result()
    assert talk.play("Back again.")["output"] == "Back again."
    assert "FIRST-MARK" in real.model.turns()[-1]
