from cockpit_core.engine.peers import Peer
from cockpit_core.model.commands import Rules
from cockpit_core.model.requests import RuleEntry
from cockpit_core.model.sessions import Role
from tests.engine.puppet import CONFIG, Stage


def test_a_rule_for_every_subagent_is_listed_for_each_and_shown_once(tmp_path):
    with Stage(tmp_path, f'deny = ["shell(git push *)"]\n{CONFIG}') as stage:
        entries = stage.call(Peer(Role.SCRIPT, "script"), Rules())
        subagents = list(stage.engine.parts.config.current().subagents)
    assert [entry.subagent for entry in entries if "push" in entry.text] == subagents
    assert list(dict.fromkeys(entry.shown for entry in entries)) == [
        RuleEntry("deny", "shell(git push *)", "config"),
        RuleEntry("deny", "shell(rm *)", "config", "ruled"),
        RuleEntry("allow", "shell(ls)", "config", "ruled"),
    ]
