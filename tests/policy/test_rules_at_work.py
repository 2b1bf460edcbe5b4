"""Rules decide a real session's requests, judged by the files on disk."""

import json

import pytest

from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from tests.support.lab import ToolError, script, until


def audit(office, session):
    return json.loads(office.run("audit", session.id, "--json").stdout)


def test_global_profile_and_subagent_rules_all_hold(office, delegate):
    office.configure('deny = ["shell(touch no)"]\n[profiles.p]\nallow = ["shell(touch *)"]\n')
    coder = delegate(profile="p", approvals="ask", allow=["edit(*.md)"])
    turn = coder.prompt("run touch yes; write a.md; run env touch no")
    assert turn["status"] == "done" and coder.files() == ["a.md", "yes"]
    assert "shell(touch no)" in coder.agent.prompts()[-1], "the agent is told which rule refused"
    assert coder.prompt("run touch a && mkdir b")["status"] == "approval_needed"


def test_rules_are_read_again_at_each_request(office, delegate):
    coder = delegate(approvals="auto")
    running = coder.start("prompt", text="run touch a; gate go; run touch b")
    coder.agent.reached()
    office.configure('deny = ["shell(touch *)"]')
    coder.agent.release()
    running.result()
    assert coder.files() == ["a"]


def test_a_malformed_rule_is_named_and_the_last_good_rules_stay(office, delegate):
    coder = delegate(approvals="auto", deny=["shell(touch *)"])
    office.configure('deny = ["shell(curl * | sh)"]')
    coder.prompt("run touch a")
    assert not coder.files()
    assert "shell(curl * | sh)" in office.run("doctor", "--json").stdout


def test_while_the_config_is_broken_nothing_passes_unasked_and_everyone_is_told(office, delegate):
    alone, allowed = delegate(approvals="auto"), delegate(allow=["shell(touch *)"])
    free = delegate(adapter="claude", approvals="agent")
    office.configure('deny = ["Bash(touch:*)"]')
    assert "config.toml, line 1" in alone.prompt("run touch a")["config_problem"]
    assert allowed.prompt("run touch a")["status"] == "approval_needed"
    assert not alone.files() and not allowed.files()
    free.prompt("say hi")
    assert free.call("status")["config"]["mode"] == "default"
    for command in (["ls"], ["pending"], ["rules"], ["audit"]):
        assert office.run(*command).stderr.count("config.toml, line 1") == 1
    office.configure()
    assert "config_problem" not in alone.prompt("run touch a")
    assert alone.files() == ["a"]


def test_a_new_deny_reaches_a_session_whose_subagent_has_gone(office, delegate):
    coder = delegate(approvals="auto")
    office.reset_config()
    office.configure('deny = ["shell(touch *)"]')
    coder.prompt("run touch a")
    assert not coder.files()


def test_a_scoped_tool_lets_nothing_else_of_its_kind_run(delegate):
    coder = delegate(adapter="claude", approvals="auto", tools=["Bash(touch a:*)", "Write"])
    for step in ("run touch a", "run touch b", "run touch a && touch c", "write d"):
        coder.prompt(step)
    assert coder.files() == ["a", "d"]
    assert any("limited to shell(touch a *)" in prompt for prompt in coder.agent.prompts())


def test_read_only_lets_a_read_through_and_stops_edits_and_writing_commands(delegate):
    reviewer = delegate(approvals="read-only", allow=["shell(*)", "edit(**)"])
    assert "PERMISSION: allow" in reviewer.prompt("run ls -l")["output"]
    for step in ("write a", "run echo x > b", "run touch c"):
        assert reviewer.prompt(step)["status"] == "done"
        assert "read-only" in reviewer.agent.prompts()[-1]
    assert not reviewer.files()


def test_an_agent_that_tries_again_after_each_refusal_is_stopped_at_the_third(delegate):
    coder = delegate(deny=["shell(echo *)"])
    coder.agent.vary(before={"prompt": "ask echo"})
    with pytest.raises(ToolError, match=r"FORBIDDEN.*shell\(echo \*\)"):
        coder.prompt("say hello")
    assert len(coder.agent.prompts()) == len(coder.agent.answers()) == 3
    coder.agent.vary(before={})
    assert coder.prompt("say next")["outcome"] == "done"


def test_an_allowed_call_starts_the_count_of_refusals_again(delegate):
    coder = delegate(approvals="auto", deny=["shell(false)"])
    turn = coder.prompt("ask false; ask false; ask true; ask false; ask false")
    assert turn["outcome"] == "done"


def test_a_policy_puts_the_agent_in_its_asking_mode_and_the_guard_says_so(delegate):
    free = delegate(adapter="claude", approvals="agent").call("status")
    guarded = delegate(adapter="claude").call("status")
    assert (free["config"]["mode"], guarded["config"]["mode"]) == ("auto", "default")
    assert "decides by itself" in free["guard"] and "asks" in guarded["guard"]


def test_a_session_rule_is_exact_listed_and_revocable(office, delegate):
    coder = delegate(approvals="ask")
    coder.decide("allow", coder.prompt("run mkdir -p made"))
    assert coder.prompt("run mkdir -p made")["status"] == "done"
    coder.decide("reject", coder.prompt("run mkdir -p made other"))
    [row] = [line for line in office.run("rules").stdout.splitlines() if coder.id in line]
    assert row.split()[:2] == ["allow", "session"] and "mkdir -p made" in row
    assert "Revoked" in office.run("rules", "revoke", "mkdir -p made").stdout
    assert coder.prompt("run mkdir -p made")["status"] == "approval_needed"


def test_a_session_rule_survives_an_idle_close_but_not_a_close(office, delegate):
    coder = delegate(approvals="ask")
    coder.decide("allow", coder.prompt("run true"))
    office.configure("[idle]\ntimeout = 1")
    until(lambda: coder.call("status")["state"] == "CLOSED")
    office.configure()
    assert coder.prompt("run true")["status"] == "done"
    coder.call("close")
    assert coder.prompt("run true")["status"] == "approval_needed"


def test_a_saved_pattern_needs_the_operator_and_holds_for_later_sessions(
    office, delegate, operator
):
    coder, other = delegate(approvals="ask"), delegate(approvals="ask")
    request = coder.prompt("run touch a")["approval"]["approval_id"]
    refused = office.run("allow", request, "--pattern", "shell(touch *)", "--save")
    assert refused.returncode == 1 and "Only the operator" in refused.stderr
    with pytest.raises(CockpitError, match=r"shell\(touch"):
        operator.call(commands.Allow(coder.id, request, pattern="shell(touch", save=True))
    assert not coder.files()

    operator.call(commands.Allow(coder.id, request, pattern="shell(touch *)", save=True))
    assert coder.open(text="run touch b")["status"] == "done"
    assert other.prompt("run touch b")["status"] == "approval_needed"
    [entry] = json.loads(
        office.run("rules", "revoke", "shell(touch *)", "--for", coder.name, "--json").stdout
    )
    assert entry["source"] == "saved"
    assert coder.prompt("run touch c")["status"] == "approval_needed"
    assert coder.files() == ["a", "b"]


def test_rules_check_explains_a_verdict(office, delegate):
    name = delegate(approvals="ask", allow=["shell(ls *)"], deny=["shell(git push *)"]).name
    assert office.run("rules", "check", name, "ls", "-l").stdout.startswith("allow: ")
    assert (
        office.run("rules", "check", name, "ls; pwd").stdout == "ask: No allow rule covers `pwd`.\n"
    )
    denied = json.loads(office.run("rules", "check", name, "sudo git push", "--json").stdout)
    assert (denied["effect"], denied["rule"]) == ("deny", "shell(git push *)")
    for arguments, words in [
        (("check", "nobody", "ls"), "no subagent"),
        (("revoke", "shell(ls *)"), "config file"),
        (("revoke", "nothing like it"), "`cockpit rules` lists"),
    ]:
        failed = office.run("rules", *arguments)
        assert failed.returncode == 1 and words in failed.stderr


def test_the_audit_has_every_decision_with_what_was_shown_and_who_decided(
    office, delegate, operator
):
    coder = delegate(approvals="ask", allow=["shell(true)"], deny=["shell(false)"])
    coder.prompt("run true; run false")
    request = coder.prompt(script({"write": "a.txt", "text": "one\n"}))["approval"]["approval_id"]
    operator.call(commands.Approve(coder.id, request))
    coder.decide("reject", coder.prompt(script({"ask": "echo \x1b[2J\rhidden"})), reason="No")
    question = coder.prompt("question")["question"]["question_id"]
    coder.call("answer", question_id=question, content={"colour": "red"})
    coder.prompt("ask last")
    coder.call("delete")

    rows = audit(office, coder)
    assert [(row["resolution"], row["decider"], row["by"]) for row in rows] == [
        ("auto", "rule", "shell(true)"),
        ("deny", "rule", "shell(false)"),
        ("approve", "operator", "operator"),
        ("reject", "caller", "test-caller"),
        ("accept", "caller", "test-caller"),
        ("cancelled", "engine", "engine"),
    ]
    assert str(coder.folder) in rows[0]["shown"] and "+one" in rows[2]["shown"]
    assert [row["at"] for row in rows] == sorted(row["at"] for row in rows)
    table, full = (office.run("audit", coder.id, *more).stdout for more in ([], ["--full"]))
    assert len(table.splitlines()) == 7 and "rule shell(false)" in table
    assert "+one" in full and "reason: No" in full
    assert all(r"echo \x1b[2J\rhidden" in text for text in (table, full))


def test_a_call_id_that_comes_again_inherits_nothing(delegate):
    coder = delegate(allow=["shell(ls)"])
    listing = {"toolCallId": "c", "kind": "execute", "title": "ls", "rawInput": {"command": "ls"}}
    coder.prompt(script({"tool": listing}))
    turn = coder.prompt(script({"ask": {"toolCall": {"toolCallId": "c", "title": "Something"}}}))
    assert turn["status"] == "approval_needed" and not turn["approval"].get("command")
    assert len(coder.call("snapshot", types=["tool"])["sessions"][0]["items"]) == 2


def test_a_request_with_only_an_id_is_shown_and_judged_as_the_merged_call(delegate):
    call = {"toolCallId": "c", "kind": "execute", "rawInput": {"command": "git push origin"}}
    options = [
        {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
        {"optionId": "no", "name": "No", "kind": "reject_once"},
    ]
    steps = script(
        {"update": {"sessionUpdate": "tool_call", "title": "Run", **call}},
        {
            "request": "session/request_permission",
            "params": {"toolCall": {"toolCallId": "c"}, "options": options},
        },
    )
    assert delegate().prompt(steps)["approval"]["command"] == "git push origin"
    denied = delegate(approvals="auto", deny=["shell(git push *)"])
    denied.prompt(steps)
    assert denied.agent.answers()[0]["outcome"]["optionId"] == "no"


def test_a_pending_call_that_turns_into_a_denied_one_is_refused(delegate):
    coder = delegate(deny=["shell(git push *)"])
    call = {"toolCallId": "c", "rawInput": {"command": "git status"}}
    change = {"sessionUpdate": "tool_call_update", **call, "rawInput": {"command": "git push"}}
    coder.prompt(
        script({"ask": {"toolCall": call}, "background": True}, {"gate": "go"}, {"update": change})
    )
    coder.agent.release()
    assert until(coder.agent.answers)[0]["outcome"]["optionId"] == "reject"


def test_a_deny_added_to_an_open_session_makes_its_agent_ask(office, delegate):
    coder = delegate(adapter="claude")
    office.configure('deny = ["shell(git push *)"]')
    coder.prompt("say hello")
    assert coder.call("status")["config"]["mode"] == "default"


def test_with_no_sandbox_a_search_that_would_read_a_denied_file_does_not_pass(office, delegate):
    coder = delegate(deny=["read(.env)"], allow=["read(**)", "shell(*)"], sandbox=False)
    (coder.folder / "app").mkdir()
    (coder.folder / "docs").mkdir()
    (coder.folder / "app/.env").write_text("KEY=1")
    office.git("init", cwd=coder.folder)

    def asks(**call):
        turn = coder.prompt(script({"ask": {"toolCall": call}}))
        if turn["status"] == "approval_needed":
            coder.decide("reject", turn)
        return turn["status"] == "approval_needed"

    search = {"kind": "search", "rawInput": {"pattern": "KEY", "path": str(coder.folder)}}
    assert asks(**search)
    assert not asks(kind="search", rawInput={"pattern": "KEY", "path": "docs"})
    (coder.folder / ".gitignore").write_text(".env\n")
    assert not asks(**search)
    assert asks(kind="execute", rawInput={"command": "grep -rn KEY ."})


def test_a_slash_command_that_writes_by_itself_is_not_sent_under_read_only(office, delegate):
    reader = delegate(adapter="gemini", approvals="read-only", sandbox=False)
    for text in ("/init", " $ init now", "/extensions  install x"):
        with pytest.raises(ToolError, match="writes files without asking"):
            reader.prompt(text)
    reader.prompt("/extensions list")
    assert len(reader.agent.prompts()) == 1
