"""What the real agents ask can be decided together, and rules learnt from it answer them."""

import pytest

from cockpit_core.model import commands
from cockpit_core.model.sessions import Role
from tests.real.conversation import PATIENCE
from tests.real.vendors import VENDORS, script


@pytest.mark.parametrize("adapter", VENDORS)
def test_three_worktrees_ask_once_and_a_fourth_not_at_all(real, adapter):
    vendor = real.subagent("coder", adapter)
    real.repository()
    client = real.client(Role.OPERATOR)

    def start():
        text = script(vendor.shell("touch made"), "Made.")
        opening = commands.Open("coder", str(real.project), text=text, worktree=True)
        return client.call(opening, PATIENCE).turn

    first, *others = (start().request.id for _ in range(3))
    together = client.call(commands.DecideTogether(first, tuple(others), approve=True))
    assert (together.decided, together.left) == ((first, *others), {})
    suggestions = client.call(commands.SuggestRules()).suggestions
    assert [each.rule for each in suggestions] == ["shell(touch made)"]
    client.call(commands.SaveRules(suggestions))
    assert start().changed_files == ("made",)
