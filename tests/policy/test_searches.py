"""A search is judged by the denied files that it would read."""

import pytest

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.sandbox import Unhidden
from cockpit_core.policy.verdict import Policy, judge


def tool(name="grep", **given):
    return ToolCall(kind="search", name=name, input={"pattern": "KEY", **given})


@pytest.mark.parametrize(
    ("call", "unless_ignored", "if_ignored"),
    [
        (tool(), "deny", "allow"),
        (tool(path="app"), "deny", "allow"),
        (tool(path="docs"), "allow", "allow"),
        (tool(glob="**/*.py"), "allow", "allow"),
        (tool(glob="*"), "deny", "deny"),
        (tool(include="*.{py,env}"), "deny", "deny"),
        (tool("Glob"), "allow", "allow"),
        ("grep -rn KEY", "deny", "deny"),
        ("grep KEY app/main.py", "allow", "allow"),
        ("grep -R --include='*.py' KEY .", "allow", "allow"),
        ("grep -r --exclude=.env KEY app", "allow", "allow"),
        ("rg KEY", "allow", "allow"),
        ("rg --hidden KEY | head", "deny", "allow"),
        ("rg -uu KEY", "deny", "deny"),
        ("rg -uu -g '!.env' KEY", "allow", "allow"),
        ("git grep KEY", "deny", "allow"),
    ],
)
def test_under_auto_a_search_is_refused_only_if_it_would_read_the_file(
    tmp_path, call, unless_ignored, if_ignored
):
    call = ToolCall(kind="execute", command=call) if isinstance(call, str) else call
    policy, path = Policy("auto", deny=("read(.env)",)), str(tmp_path.resolve() / "app/.env")
    for ignored, effect in ((False, unless_ignored), (True, if_ignored)):
        verdict = judge(
            call, str(tmp_path), policy, unhidden=[Unhidden(path, "read(.env)", ignored)]
        )
        assert verdict.effect == effect, verdict.why
