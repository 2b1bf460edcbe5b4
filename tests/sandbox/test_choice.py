"""Which sessions get a sandbox, and what happens on a machine that has none."""

import pytest

from cockpit_core.model.errors import CockpitError

WRITE_HOME = "touch ~/outside"


@pytest.mark.parametrize(
    ("adapter", "approvals", "sandbox", "guard"),
    [
        (
            "claude",
            "auto",
            None,
            "sandboxed, writes only its worktree and `writable`, open network;",
        ),
        ("claude", "read-only", None, "sandboxed, writes only `writable`, open network;"),
        ("claude", "ask", None, "asks for"),
        ("claude", "ask", True, "sandboxed, "),
        ("claude", "auto", False, "no sandbox; "),
        ("acp", "auto", None, "no sandbox; "),
        ("acp", "auto", True, "sandboxed, "),
    ],
)
def test_the_guard_line_says_what_holds(yard, adapter, approvals, sandbox, guard):
    inside = yard.open(adapter=adapter, approvals=approvals, sandbox=sandbox)

    assert inside.guard().startswith(guard)
    assert inside.sh(WRITE_HOME).ok is not guard.startswith("sandbox")


def test_a_change_of_the_config_holds_from_the_next_turn(yard):
    inside = yard.open(adapter="claude", approvals="ask", sandbox=None)
    assert inside.sh(WRITE_HOME).ok
    yard.subagent(adapter="claude", approvals="auto", sandbox=None)
    assert not inside.sh(WRITE_HOME).ok
    yard.subagent(adapter="claude", approvals="auto", sandbox=False)
    assert inside.sh(WRITE_HOME).ok and inside.guard().startswith("no sandbox")


def test_with_no_bubblewrap_the_default_goes_without_and_doctor_has_the_fix(yard):
    yard.without_bubblewrap()
    assert yard.open(adapter="claude", sandbox=None).guard().startswith("no sandbox; ")
    said = yard.lab.run("doctor", "coder").stdout
    assert "warn sandbox" in said and "No permissions" in said and "user namespaces" in said


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"sandbox": True}, "sets `sandbox = true`"),
        ({"sandbox": None, "network": ["pypi.org"]}, "sets `network`"),
        ({"sandbox": None, "deny": ["read(.env)"]}, "`sandbox = false`"),
        ({"sandbox": None, "approvals": "ask", "deny": ["read(.env)"]}, "`sandbox = false`"),
    ],
)
def test_with_no_bubblewrap_a_session_that_needs_one_does_not_open(yard, config, named):
    yard.without_bubblewrap()
    with pytest.raises(CockpitError, match="there is no sandbox here") as refusal:
        yard.open(**config)

    assert named in refusal.value.message
    assert yard.lab.agents["coder"].launches() == []
    assert "FAIL sandbox" in yard.lab.run("doctor", "coder").stdout
    assert yard.open(sandbox=False, deny=["read(.env)"]).sh("true").ok


def test_a_session_that_had_a_sandbox_is_not_revived_without_one(yard):
    inside = yard.open(adapter="claude", sandbox=None)
    assert inside.sh("true").ok
    inside.close()
    yard.without_bubblewrap()

    with pytest.raises(CockpitError, match="has been working in a sandbox"):
        inside.sh(WRITE_HOME)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("network = false", "[] allows only the model"),
        ('network = ["https://pypi.org/simple"]', "expected a list of hosts"),
        ('network = ["pypi.org:99999"]', "expected a list of hosts"),
        ("network = []\nsandbox = false", "only a sandbox can limit the network"),
        ('writable = ["~/.cache/*"]', "expected plain paths"),
        ('sandbox = "workspace-write"', "expected true or false"),
        ("sandboxed = true", 'Did you mean "sandbox"?'),
        ('allowed_hosts = ["pypi.org"]', '"network"'),
    ],
)
def test_a_mistake_in_these_keys_opens_nothing(lab, line, said):
    lab.configure(f'[subagents.coder]\nadapter = "demo"\n{line}\n')
    done = lab.run("run", "coder", "Hello")
    assert done.returncode != 0 and said in done.stderr
