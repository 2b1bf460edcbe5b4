"""Any ACP program: finding it, its environment, its instructions and its older ways."""

import asyncio
import subprocess
import sys

import pytest
from acp import schema

from cockpit_core.agents import catalog
from cockpit_core.agents.instructions import Preface
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.config.settings import Subagent
from cockpit_core.model.errors import CockpitError
from tests.agents.running import brief_in, in_loop, running
from tests.support.scripted import Scripted, write_program


@pytest.fixture
def agent(lab):
    return Scripted(lab.root / "agent")


@in_loop
async def test_the_parent_agents_session_stays_behind_and_its_settings_pass(lab, agent):
    session_only = ("CLAUDECODE", "CLAUDE_CODE_MESSAGING_TOKEN", "CODEX_THREAD_ID", "PI_SESSION_ID")
    kept = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_HOME", "OPENCODE_CONFIG")
    env = lab.env | dict.fromkeys(session_only + kept, "1")
    subagent = {"env": {AGENT_VARIABLE: "forged"}}
    async with running(
        lab, "../agent/agent", client_env=env, launch_id=str(lab.root), subagent=subagent
    ):
        seen = agent.launches()[0]["env"]
    assert [name for name in session_only + kept if name in seen] == list(kept)
    assert seen[AGENT_VARIABLE] == str(lab.root)


@in_loop
async def test_with_no_channel_the_role_leads_the_first_prompt_and_the_goal_every_one(lab, agent):
    async with running(lab, agent.program, role="ROLE", goal="GOAL") as session:
        for text, goal in (("/help", "GOAL"), ("one", "GOAL"), ("two", "GOAL"), ("three", "")):
            await session.play(text, goal)
    async with running(lab, agent.program, native_id=session.id, role="ROLE", goal="GOAL") as again:
        await again.play("four", "GOAL")
    assert [("ROLE" in text, "GOAL" in text) for text in agent.prompts()] == [
        (False, False),
        (True, True),
        (False, True),
        (False, False),
        (False, True),
    ]


def test_a_goal_in_the_instructions_is_repeated_only_to_change_or_lift_it():
    preface = Preface(known_goal="OLD")
    assert preface.add_to("Go", "OLD") == "Go"
    assert "does not apply" in preface.add_to("Go", "")
    assert "NEW" in preface.add_to("/etc/hosts is wrong", "NEW")


@in_loop
async def test_an_agent_with_only_load_and_legacy_lists_is_revived_and_set(lab, agent):
    legacy = {
        "modes": {
            "currentModeId": "default",
            "availableModes": [{"id": "default"}, {"id": "plan"}],
        },
        "models": {"currentModelId": "a", "availableModels": [{"modelId": "a"}, {"modelId": "b"}]},
    }
    replies = {"load": legacy, "set_mode": {}, "set_model": {}}
    agent.vary(capabilities=["load"], replies=replies)
    async with running(lab, agent.program, native_id="old") as session:
        await session.agent.set_option("model", "b")
        await session.agent.set_option("mode", "plan")
    assert session.settings() == {"model": "b", "mode": "plan"}
    assert agent.methods()[1:] == ["session/load", "session/set_model", "session/set_mode"]
    assert agent.received("session/set_model")[0]["params"] == {"sessionId": "old", "modelId": "b"}


@in_loop
async def test_a_version_is_asked_for_once_until_the_program_changes(lab):
    def install(version):
        return write_program(lab.bin / "grok", f"echo x >> {lab.root}/asked; echo grok {version}")

    async def checked():
        checks = await catalog.check_program(brief_in(lab, "", "grok"))
        return checks[1].ok, len((lab.root / "asked").read_text().split())

    install("1.0.100")
    assert [await checked(), await checked()] == [(True, 1), (True, 1)]
    install("1.0.9")
    assert [await checked(), await checked()] == [(False, 2), (False, 3)]


@in_loop
async def test_an_acp_adapter_comes_from_path_then_the_home_and_else_names_its_fix(lab):
    program = write_program(lab.bin / "codex", "echo codex-cli 1.0.0")
    with pytest.raises(CockpitError, match=r"`cockpit setup`.*npm install.*codex-acp@"):
        async with running(lab, program, "codex"):
            pass
    for folder in (lab.home / "adapters/node_modules/.bin", lab.bin):
        adapter = write_program(folder / "codex-acp", "")
        assert catalog.describe(lab.env, lab.home)[0].package_path == str(adapter)


def test_the_built_in_subagent_takes_the_first_agent_on_the_clients_path(lab):
    general = Subagent(name="general")
    assert not catalog.is_installed(general, lab.env, "/")
    for name in ("pi", "agy"):
        write_program(lab.bin / name, "")
    assert catalog.is_installed(general, lab.env, "/")
    assert catalog.first_installed(lab.env) == "antigravity"


def test_the_catalog_does_not_load_the_slow_acp_package():
    check = "import sys, cockpit_core.agents.catalog; sys.exit('acp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@in_loop
async def test_all_that_we_send_is_what_the_acp_sdk_would_write(lab, agent):
    options = {"model": ["model", ["small", "large"]], "fast": ["other", [False, True]]}
    agent.vary(options=options)
    server = {"name": "notes", "command": "notes", "args": [], "env": []}
    async with running(lab, agent.program, mcp_servers=(server,)) as session:
        await session.agent.set_option("model", "large")
        await session.agent.set_option("fast", True)
        session.send("ask; ask; question; gate never")
        await session.until(lambda: len(session.asks) == 1)
        session.agent.choose(session.asks[0], "allow")
        await session.until(lambda: len(session.asks) == 2)
        session.agent.choose(session.asks[1], None)
        await session.until(lambda: len(session.asks) == 3)
        session.agent.answer(session.asks[2], "accept", {"colour": "red"})
        session.agent.cancel()
        await session.until(lambda: session.endings)
    async with running(lab, agent.program, native_id=session.id) as again:
        await again.agent.delete(session.id)

    models = (
        schema.InitializeRequest,
        schema.NewSessionRequest,
        schema.SetSessionConfigOptionSelectRequest,
        schema.SetSessionConfigOptionBooleanRequest,
        schema.PromptRequest,
        schema.RequestPermissionResponse,
        schema.RequestPermissionResponse,
        schema.AcceptElicitationResponse,
        schema.CancelNotification,
        schema.InitializeRequest,
        schema.ResumeSessionRequest,
        schema.DeleteSessionRequest,
    )
    for model, message in zip(models, agent.received(), strict=True):
        sent = message.get("params") or message["result"]
        assert model.model_validate(sent).model_dump(by_alias=True, exclude_unset=True) == sent


@in_loop
async def test_a_request_that_nobody_waits_for_any_more_is_taken_back(lab, agent):
    agent.vary(before={"set_config_option": "gate slow"})
    async with running(lab, agent.program) as session:
        setting = asyncio.create_task(session.agent.set_option("model", "large"))
        await session.until(lambda: agent.received("session/set_config_option"))
        setting.cancel()
        await session.until(lambda: agent.received("$/cancel_request"))
        agent.release("slow")
        await session.until(lambda: session.settings()["model"] == "large")
    request, withdrawal = agent.received()[-2:]
    assert withdrawal["params"] == {"requestId": request["id"]}
