"""A rule made from a request is never wider than what was shown."""

import pytest
from msgspec.structs import replace

from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.policy.grants import exact_grant, exact_rule, pattern_grant, suggest_pattern
from cockpit_core.policy.verdict import Policy, judge

CWD = "/project"


def run(command, **fields):
    return ToolCall(kind="execute", command=command, **fields)


def edit(*paths):
    return ToolCall(kind="edit", paths=paths)


def test_a_command_is_granted_as_the_same_text_in_the_same_folder():
    grant = exact_grant(run("npm test", input={"description": "one"}), CWD)
    assert grant.text == "exactly `npm test`"
    assert grant.covers(run("npm test", cwd=CWD, title="x", input={"description": "two"}), CWD)
    assert not grant.covers(run("npm test -- x"), CWD)
    assert not grant.covers(run("npm test", cwd="/elsewhere"), CWD)
    assert not grant.covers(run("npm test", diffs=(Diff("a", None, ""),)), CWD)


def test_a_star_in_a_granted_command_is_no_wildcard():
    assert not exact_grant(run("rm *"), CWD).covers(run("rm -rf /"), CWD)


def test_an_edit_is_granted_for_the_same_kind_on_the_same_files(tmp_path):
    cwd = str(tmp_path)
    grant = exact_grant(edit("a", "b"), cwd)
    assert grant.text == "any edit of a, b"
    assert grant.covers(edit(f"{cwd}/b", "./a"), cwd)
    assert not grant.covers(edit("a", "b", "c"), cwd)
    assert not grant.covers(ToolCall(kind="delete", paths=("a", "b")), cwd)
    (tmp_path / "a").symlink_to(tmp_path / "secret")
    assert not grant.covers(edit("a", "b"), cwd)


def test_any_other_call_is_granted_for_identical_input():
    call = ToolCall(kind="other", mcp="db/query", paths=("a",), input={"sql": "select", "n": 1})
    grant = exact_grant(call, CWD)
    assert grant.covers(replace(call, id="next", input={"n": 1, "sql": "select"}), CWD)
    assert not grant.covers(replace(call, input={"sql": "drop", "n": 1}), CWD)
    assert not grant.covers(replace(call, mcp="prod/query"), CWD)


@pytest.mark.parametrize(
    "call", [ToolCall(), ToolCall(kind="execute", title="ls"), ToolCall(input={}), edit("a\0")]
)
def test_a_call_that_shows_nothing_grants_nothing(call):
    grant = exact_grant(call, CWD)
    assert grant.empty and not grant.covers(call, CWD)
    assert judge(call, CWD, Policy(), [grant]).effect == "ask"


def test_deny_and_read_only_come_before_a_grant():
    call = run("git push")
    grants = [exact_grant(call, CWD), pattern_grant("shell(git *)")]
    assert judge(call, CWD, Policy(), grants).effect == "allow"
    assert judge(call, CWD, Policy(deny=("shell(git push)",)), grants).effect == "deny"
    assert judge(call, CWD, Policy("read-only"), grants).effect == "deny"


def test_only_an_exact_grant_settles_a_doubt():
    call, policy = run("git $X"), Policy(deny=("shell(git push)",))
    assert judge(call, CWD, policy, [pattern_grant("shell(git *)")]).effect == "ask"
    assert judge(call, CWD, policy, [exact_grant(call, CWD)]).effect == "allow"


def test_session_patterns_and_allow_rules_cover_a_list_together():
    policy, grants = Policy(allow=("shell(ls)",)), [pattern_grant("shell(make *)")]
    assert judge(run("ls && make all"), CWD, policy, grants).rule == "shell(ls), shell(make *)"


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (run("git diff --stat"), "shell(git diff *)"),
        (run("bash -lc 'npm run build -- -w'"), "shell(npm run build *)"),
        (run("python -m pytest -q"), "shell(python -m pytest *)"),
        (run("cat notes"), "shell(cat *)"),
        (run("touch marker"), "shell(touch *)"),
        (run("sudo make install"), "shell(sudo make install)"),
        (run("python -c 'print(1)'"), "shell(python -c 'print(1)')"),
        (run("git -C x log"), "shell(git -C x log)"),
        (run("make"), "shell(make)"),
        (run("make && ls"), ""),
        (run("ls > x"), ""),
        (edit("src/a/x.py", "src/b.py"), "edit(src/**)"),
        (edit("setup.py"), "edit(setup.py)"),
        (edit("/etc/hosts"), "edit(/etc/hosts)"),
        (ToolCall(kind="fetch", url="https://example.com/a"), "fetch(example.com)"),
        (ToolCall(mcp="github/get_issue"), "mcp(github/get_issue)"),
        (ToolCall(title="Something"), ""),
    ],
)
def test_the_pattern_on_offer_covers_the_call_and_little_more(call, pattern):
    assert suggest_pattern(call, CWD) == pattern


@pytest.mark.parametrize(
    "extra",
    [
        {"dangerouslyDisableSandbox": True},
        {"additionalPermissions": {"network": {"enabled": True}}},
        {"sandbox_permissions": "require_escalated"},
        {"url": "https://example.com"},
        {"env": {"NODE_OPTIONS": "-r ./x"}},
        {"never_seen_before": 1},
    ],
)
def test_no_rule_covers_input_that_it_did_not_show(extra):
    plain, wider = run("ls"), run("ls", input={"command": "ls", **extra})
    for policy in (Policy("ask", ("shell(*)",)), Policy("read-only")):
        verdict = judge(wider, CWD, policy, [exact_grant(plain, CWD)])
        assert verdict.effect == "ask" and next(iter(extra)) in verdict.why
    grant = exact_grant(wider, CWD)
    assert next(iter(extra)) in grant.text and grant.covers(wider, CWD)
    assert suggest_pattern(wider, CWD) == exact_rule(wider, CWD) == ""


def test_input_that_only_describes_or_times_a_command_changes_nothing():
    given = {"description": "x", "timeout": 5, "is_background": True, "variant": "Bash"}
    call = run("ls", input={**given, "dangerouslyDisableSandbox": False})
    assert exact_grant(run("ls"), CWD).covers(call, CWD)
    assert pattern_grant("shell(ls)").covers(call, CWD)


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        (run("git push origin my-feature"), "shell(git push origin my-feature)"),
        (run("bash -lc \"grep 'a *' x\""), "shell(grep 'a *' x)"),
        (edit("src/a.py"), "edit(src/a.py)"),
        (ToolCall(kind="fetch", url="https://example.com"), "fetch(https://example.com/)"),
        (run("rm *.o"), ""),
        (run("cd build && rm -r out"), ""),
        (run("rm -r out", cwd="/elsewhere"), ""),
        (edit("src/*"), ""),
        (ToolCall(mcp="db/query", input={"sql": "select"}), ""),
    ],
)
def test_the_rule_to_save_is_exactly_the_call_or_there_is_none(call, rule):
    assert exact_rule(call, CWD) == rule
