"""The examples in docs/approvals.md hold."""

import re
from pathlib import Path

from cockpit_core.config.source import ConfigSource
from cockpit_core.model.calls import ToolCall
from cockpit_core.policy.rules import parse_rule
from cockpit_core.policy.verdict import Policy, judge

PAGE = (Path(__file__).parents[2] / "docs" / "approvals.md").read_text()


def test_the_table_of_verdicts_follows_from_the_example_config(tmp_path):
    (tmp_path / "config.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    config = ConfigSource(tmp_path).current()
    assert not config.warnings
    team = [config.subagents[name] for name in ("coder", "reviewer", "nightly")]
    policies = [Policy(each.approvals, each.allow, each.deny) for each in team]
    rows = re.findall(r"^\| `(.*)` \| (allow|ask|deny) \| (\w+) \| (\w+) \|$", PAGE, re.MULTILINE)
    assert len(rows) == 12
    for command, *effects in rows:
        call = ToolCall(kind="execute", command=command)
        assert [judge(call, str(tmp_path), each).effect for each in policies] == effects, command


def test_every_rule_on_the_page_is_well_formed():
    rules = re.findall(r"`((?:shell|edit|read|fetch|mcp)\(.*?\))`", PAGE)
    assert rules and [parse_rule(rule).text for rule in rules] == rules
