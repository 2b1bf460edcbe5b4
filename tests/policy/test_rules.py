"""A malformed rule is an error that names it."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit_core.model.calls import ToolCall
from cockpit_core.policy.rules import RuleError, parse_rule
from cockpit_core.policy.verdict import Policy, judge


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "shell(git diff *)"),
        ("git push", "shell(git diff *)"),
        ("shell(git push", "shell(git diff *)"),
        ("Bash(git push *)", "use shell(git push *)"),
        ("shel(ls)", "use shell(ls)"),
        ("shell( )", "is empty"),
        ("shell('')", "names no program"),
        ("shell(curl * | sh)", "a rule for each command"),
        ("shell(ls) shell(pwd)", "a rule for each command"),
        ("shell(echo 'a)", "unfinished"),
        ("shell(CI=1 npm test)", "start it with the program"),
        ("shell(git push:*)", "shell(git push *)"),
        ("shell(a\nb)", "one line"),
        ("edit(*.{js,ts})", "a rule for each alternative"),
        ("edit(*.[ch])", "a rule for each alternative"),
        ("edit(!src/**)", "only *, **"),
        ("edit($HOME/x)", "leading ~/"),
        ("edit(src/**.py)", "src/**/*.py"),
        ("edit(*/../x)", "without it"),
        ("read(~ada/x)", "full path"),
        ("fetch(domain:example.com)", "fetch(*.example.com)"),
        ("fetch(example.com/?q=*)", "without a query"),
        ("mcp(github)", "mcp(github/*)"),
        ("mcp(github/a, b)", "mcp(github/*)"),
    ],
)
def test_a_malformed_rule_is_named_with_what_to_write(text, advice):
    with pytest.raises(RuleError) as refusal:
        parse_rule(text)
    assert repr(text) in str(refusal.value)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("rule", "covered", "other"),
    [
        ("shell(npm run test:*)", "npm run test:unit", "npm run test:unit --watch"),
        ("shell(git * --dry-run)", "git clean -x --dry-run", "git clean -x"),
        ("shell(echo '*')", "echo '*'", "echo x"),
        ("shell(echo 'a;  b')", 'echo "a;  b"', "echo 'a;' b"),
        ("shell(wc *.py)", "wc *.py", "wc *"),
    ],
)
def test_wildcards_and_quotes_mean_what_they_do_in_a_shell(rule, covered, other):
    calls = [ToolCall(kind="execute", command=command) for command in (covered, other)]
    assert [judge(call, "/", Policy(allow=(rule,))).effect for call in calls] == ["allow", "ask"]


TEXT = st.text("ab*/.~ '\\\"$()[]-:;\n\0\ud800é", max_size=10)


@given(
    st.sampled_from(["shell", "edit", "read", "fetch", "mcp"]),
    TEXT,
    st.sampled_from(["execute", "edit", "read", "fetch", "other"]),
    TEXT,
    st.sampled_from(["command", "cwd", "url", "mcp", "title"]),
)
def test_any_rule_that_parses_can_judge_any_call(kind, body, call_kind, text, field):
    try:
        rule = parse_rule(f"{kind}({body})").text
    except RuleError:
        rule = f"{kind}(*)"
    call = ToolCall(kind=call_kind, paths=(text,), **{"command": f"cat {text}", field: text})
    assert judge(call, "/project", Policy("auto", (rule,), (rule,))).effect != "ask"


def test_reading_rules_does_not_load_the_shell_parser():
    probe = "import sys, cockpit_core.policy.rules; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
