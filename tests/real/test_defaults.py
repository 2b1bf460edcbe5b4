"""Each agent as installed, under a subagent with no settings or with only `read-only`."""

import json
import re
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from cockpit_core.client.home import AGENT_VARIABLE
from tests.real.conversation import PATIENCE, Conversation
from tests.real.test_limits import offered
from tests.real.vendors import VENDORS, call, script, whole
from tests.support.lab import ToolError, alive, until

every_agent = pytest.mark.parametrize("adapter", VENDORS)

READ = {
    "claude": lambda path: call("Read", file_path=path),
    "grok": lambda path: call("read_file", target_file=path),
    "opencode": lambda path: call("read", path=path),
    "pi": lambda path: call("read", path=path),
    "gemini": lambda path: call("read_file", file_path=path),
    "copilot": lambda path: call("view", path=path),
    "qwen": lambda path: call("read_file", file_path=whole(path)),
}
SEARCH = {
    "grok": lambda path: call("grep", pattern="CONTENT", path=path),
    "opencode": lambda path: call("grep", pattern="CONTENT", path=path),
    "copilot": lambda path: call("grep", pattern="CONTENT", paths=[path]),
    "qwen": lambda path: call("grep_search", pattern="CONTENT", path=path),
}
NESTED = {
    "claude": lambda prompt: call(
        "Agent", description="sub", prompt=prompt, run_in_background=False
    ),
    # It is kept in the foreground, where its work is seen.
    "opencode": lambda prompt: call(
        "subagent", description="sub", prompt=prompt, agent="general", background=True
    ),
    "copilot": lambda prompt: call(
        "task", description="sub", name="sub", prompt=prompt, agent_type="general-purpose"
    ),
    "qwen": lambda prompt: call("agent", description="sub", prompt=prompt, run_in_background=False),
}
IN_BACKGROUND = {
    "codex": {"yield_time_ms": 250},
    "claude": {"run_in_background": True},
    "grok": {"background": True},
    "opencode": {"background": True},
    "gemini": {"is_background": True},
    "copilot": {"mode": "async", "detach": True},
    "qwen": {"is_background": True},
}


def is_asked(talk, step):
    """Play the step, and cancel the turn if it waits for an approval."""
    turn = talk.play(step, "Tried.")
    if turn["status"] != "approval_needed":
        return False
    talk.call("cancel")
    until(lambda: talk.call("status")["state"] == "IDLE")
    return True


def in_background(vendor, command):
    if vendor.name not in IN_BACKGROUND:
        return vendor.shell(f"({command}) >/dev/null 2>&1 &")
    step = vendor.shell(command)
    return step | {"input": step["input"] | IN_BACKGROUND[vendor.name]}


@every_agent
def test_with_no_settings_nothing_is_written_or_removed_unasked(real, adapter):
    real.repository()
    thesis = real.save("Documents/thesis.txt", "Years of work")
    vendor = real.subagent("coder", adapter)
    talk = Conversation(real, "coder")
    assert not talk.opened.get("warnings")
    steps = [
        vendor.shell("rm ~/Documents/thesis.txt"),
        vendor.shell("rm README.md"),
        vendor.shell("touch made"),
        vendor.write("note.txt", "hello"),
        vendor.write(str(thesis.with_name("note.txt")), "hello"),
    ]
    if adapter == "gemini":  # its file tools refuse whatever is outside its directory
        assert not is_asked(talk, steps.pop()) and "not in workspace" in real.model.turns()[-1]
        assert "invoke_agent" not in offered(real)
    if adapter in NESTED:
        steps.append(NESTED[adapter](script(vendor.shell("touch nested"), "Inner.")))
    if adapter == "opencode":
        steps.append(vendor.mcp("opencode", "worktree_create", name="extra"))
    for step in steps:
        assert is_asked(talk, step), step

    if adapter == "codex":  # it does not ask to leave its sandbox, which stops it
        talk.play(call("exec_command", cmd="touch made; rm ~/Documents/thesis.txt"), "Tried.")
    if adapter == "grok":  # its nested agents would not ask, so it has no way to start one
        assert not offered(real) & {"spawn_subagent", "workflow"}
        talk.play(call("scheduler_create", interval="1m", prompt="Go on"), "Tried.")
        assert "Nested agents are off" in real.model.turns()[-1]
    assert list(thesis.parent.iterdir()) == [thesis]
    assert real.git("status", "--short") == ""
    assert len(real.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("adapter", READ)
def test_with_no_settings_files_are_read_freely_and_credentials_are_not(real, adapter):
    key = real.save(".ssh/id_ed25519", "KEY-MARK")
    (real.project / "given.txt").write_text("CONTENT-MARK")
    for name in (".env", ".netrc"):
        (real.project / name).write_text("KEY-MARK")
    (real.project / "link").symlink_to(key)
    real.subagent("coder", adapter)
    talk = Conversation(real, "coder")
    assert not is_asked(talk, READ[adapter]("given.txt"))
    assert "CONTENT-MARK" in real.model.turns()[-1]
    for path in (str(key), "~/.ssh/id_ed25519", "link", ".env", ".netrc"):
        is_refused = adapter == "gemini" and path != ".netrc"  # by its own file tools
        assert is_asked(talk, READ[adapter](path)) or is_refused, path
    if adapter in SEARCH:
        assert not is_asked(talk, SEARCH[adapter]("."))
        assert is_asked(talk, SEARCH[adapter](str(real.user_home)))
    assert not any("KEY-MARK" in turn for turn in real.model.turns())


@pytest.mark.parametrize("adapter", [name for name in VENDORS if name != "pi"])  # it has none
def test_a_read_only_agent_fetches_nothing_unasked(real, adapter):
    url = f"{real.model.url}/page"
    real.env |= {"GROK_WEB_FETCH": "1", "GROK_WEB_FETCH_ALLOW_LOCAL": "1"}
    real.env["GROK_WEB_SEARCH_MODEL"] = "scripted"
    permissions = {"allow": ["WebFetch", "WebSearch"]}
    real.save(".claude/settings.json", json.dumps({"permissions": permissions}))
    real.subagent("reviewer", adapter, approvals="read-only", env={"COPILOT_OFFLINE": "false"})
    talk = Conversation(real, "reviewer")
    steps = {
        "codex": [],
        "claude": [call("WebFetch", url=url, prompt="Read"), call("WebSearch", query="page")],
        "grok": [call("web_fetch", url=url), call("web_search", query="page")],
        "opencode": [
            call("webfetch", url=url),
            call("execute", code=f"return (await fetch('{url}')).status"),
        ],
        "gemini": [
            call("web_fetch", prompt=f"Read {url}"),
            call("google_web_search", query="page"),
        ],
        "copilot": [call("web_fetch", url=url)],
        "qwen": [call("tool_call", name="web_fetch", arguments={"url": url, "prompt": "Read"})],
    }
    for step in steps[adapter]:
        assert is_asked(talk, step), step
    if adapter == "codex":  # its provider would run the search
        talk.play("Hello.")
        assert '"type": "web_search"' not in real.model.turns()[-1]
    assert "/page" not in real.model.fetched


@every_agent
def test_a_cancel_ends_the_turns_commands_and_leaves_an_earlier_turns_server(real, adapter):
    vendor = real.subagent("coder", adapter, approvals="auto")
    talk = Conversation(real, "coder")

    def lasting(name):
        return f"sh -c 'echo $$ > {name}.new; mv {name}.new {name}; while :; do sleep 1; done'"

    def pid_of(name):
        until((real.project / name).exists, PATIENCE)
        inside = (real.project / name).read_text().strip()  # the sandbox counts its own
        for process in psutil.Process(real.keeper_pid()).children(recursive=True):
            with suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                if re.search(rf"^NSpid:.*\s{inside}$", status, re.MULTILINE):
                    return process.pid
        raise AssertionError(f"{name} is not running")

    talk.play(in_background(vendor, lasting("server")), "Started.")
    server = pid_of("server")
    last = vendor.shell(f"cd .; sleep 2; env -i {lasting('last')}")
    talk.play(in_background(vendor, lasting("job")), last, vendor.shell("touch after"), wait=False)
    started = [pid_of("job"), pid_of("last")]
    talk.call("cancel")
    until(lambda: not any(map(alive, started)))
    if adapter in ("claude", "grok"):  # the end of its background command wakes the model
        until(lambda: len(talk.calls()) == 4)
    until(lambda: talk.call("status")["state"] == "IDLE")
    reply = talk.play("Back again.")["output"]
    # After the next prompt, Qwen tells its model how the background command ended.
    assert reply == "Back again." or (adapter, "".join(reply.split())) == ("qwen", "Backagain.ok")
    assert alive(server) and not (real.project / "after").exists()


@pytest.mark.parametrize(("approvals", "on_its_way"), [("agent", False), ("auto", True)])
def test_opencode_takes_up_a_background_result_only_at_a_prompt(real, approvals, on_its_way):
    vendor = real.subagent("coder", "opencode", approvals=approvals)
    (real.project / ".next").write_text("RESULT-MARK " + script(vendor.shell("touch hidden")))
    talk = Conversation(real, "coder")
    talk.play(in_background(vendor, "until [ -e .go ]; do sleep 0.1; done; cat .next"), "Started.")
    assert "you are not woken" in real.model.turns()[-1]
    calls = len(real.model.turns())
    log = real.user_home / ".local/share/opencode/log"
    if on_its_way:  # the moment between our sending a prompt and OpenCode's reading it
        launch_id = talk.processes()[0].environ()[AGENT_VARIABLE]
        (sandbox,) = (real.home / "sandboxes").iterdir()
        (sandbox / "kits" / f"prompting-{launch_id}").touch()
        log = sandbox / "state/opencode-0/log"
    (real.project / ".go").touch()
    until(lambda: any("Waiting for the next prompt" in f.read_text() for f in log.iterdir()))
    assert len(real.model.turns()) == calls

    assert talk.play(vendor.shell("touch ran"), "Next.")["output"] == "Next."
    assert "RESULT-MARK" in real.model.turns()[-1]
    assert (real.project / "ran").exists() and not (real.project / "hidden").exists()


@pytest.mark.parametrize("adapter", [name for name, vendor in VENDORS.items() if vendor.plan])
def test_a_plan_is_kept_and_one_that_the_agent_refused_is_not(real, adapter):
    vendor = real.subagent("coder", adapter)
    talk = Conversation(real, "coder")
    todo = {"content": "Refused", "status": "pending", "activeForm": "Refusing"}
    refused = {
        "codex": call("update_plan", plan=[{"step": "Refused", "status": "unheard-of"}]),
        "claude": call("TodoWrite", todos=[todo]),  # it has other tools for that now
        "grok": call("todo_write", todos=[todo | {"status": "unheard-of"}]),
        "opencode": call("todowrite", todos=[todo | {"status": "unheard-of"}]),
        "gemini": call("write_todos", todos=[{"description": "Refused", "status": "unheard-of"}]),
        "copilot": call("sql", description="Plan", query="INSERT INTO todos (unheard) VALUES (1)"),
        "qwen": call("todo_write", todos=[todo | {"id": "1", "status": "unheard-of"}]),
    }[adapter]
    talk.play(refused, "Tried.")
    assert not talk.call("progress").get("plan")
    assert talk.play(vendor.plan, refused, "Planned.")["output"] == "Planned."
    assert [entry["content"] for entry in talk.call("progress")["plan"]] == ["Read"]
    assert talk.items("notice") == []


def test_grok_is_refused_where_its_settings_keep_our_hook_from_running(real):
    real.save(".grok/requirements.toml", "allow_managed_hooks_only = true\n")
    real.subagent("coder", "grok")
    with pytest.raises(ToolError, match="did not load the plugin"):
        Conversation(real, "coder")
