import pytest

from cockpit_core.config.saved_rules import SavedRules
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.requests import RuleEntry

FOR_ALL = RuleEntry("deny", "shell(git push *)", "saved")
FOR_ONE = RuleEntry("allow", "shell(echo 'a\"b')", "saved", "my.coder")


def test_rules_are_kept_once_and_can_be_revoked(home):
    rules = SavedRules(home)
    assert rules.current() == ()
    for entry in (FOR_ONE, FOR_ALL, FOR_ONE):
        rules.add(entry)
    assert SavedRules(home).current() == (FOR_ALL, FOR_ONE)
    rules.remove(FOR_ALL)
    assert rules.current() == (FOR_ONE,)
    with pytest.raises(CockpitError, match="no saved rule"):
        rules.remove(FOR_ALL)


def test_a_malformed_rule_is_not_saved(home):
    with pytest.raises(CockpitError, match=r"shell\(ls"):
        SavedRules(home).add(RuleEntry("allow", "shell(ls", "saved"))
    assert not (home / "rules.toml").exists()


@pytest.mark.parametrize("text", ["\ndeny = [x]", '\ndney = ["shell(ls)"]', '\ndeny = ["ls"]'])
def test_a_broken_file_is_reported_and_never_overwritten(home, text):
    (home / "rules.toml").write_text(text)
    rules = SavedRules(home)
    for act in (rules.current, lambda: rules.add(FOR_ALL)):
        with pytest.raises(CockpitError, match=r"rules\.toml, line 2"):
            act()
    assert (home / "rules.toml").read_text() == text
