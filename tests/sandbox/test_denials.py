"""Deny rules on paths hold against a command that nobody was asked about."""

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.sandbox.denials import MOST_PATHS
from tests.sandbox.conftest import SECRET

DENY = ["read(**/.env)", "read(config/keys/**)", "read(~/notes/*.key)", "edit(app/db/**)"]
FIND = f"grep -rs {SECRET[:-1]}[K] . ~/notes"


@pytest.fixture
def filled(yard):
    yard.commit("app/db/schema.sql", "create")
    yard.commit(".gitignore", ".env\nkeys\n")
    for name in (".env", "deep/down/.env", "config/keys/a.pem"):
        yard.put(yard.project / name)
    yard.put(yard.home / "notes/old.key")
    yard.put(yard.home / "notes/plain.txt", "plain")
    yard.settings('copy = [".env", "config/keys"]')
    return yard


@pytest.mark.parametrize("worktree", [True, False])
@pytest.mark.parametrize(("approvals", "sandbox"), [("auto", True), ("ask", None)])
def test_a_read_deny_hides_its_paths_in_every_checkout(filled, approvals, sandbox, worktree):
    inside = filled.open(approvals=approvals, sandbox=sandbox, deny=DENY, worktree=worktree)

    assert (inside.cwd / ".env").read_text() == SECRET
    assert inside.sh(f"{FIND} {filled.project}; cat ~/notes/plain.txt").output == "plain"
    for line in ("mv .env x", "ln .env x", "mv config c", "umount .env", "cat .env"):
        assert not inside.sh(line).ok, line
    assert "as `deny` has read(**/.env)" in inside.notices()
    engine = filled.lab.engine_pid()
    assert SECRET not in inside.sh(f"cat /proc/{engine}/root{inside.cwd}/.env").output
    assert inside.sh("touch ~/elsewhere").ok is (approvals == "ask")


def test_an_edit_deny_makes_its_paths_read_only(filled):
    inside = filled.open(deny=DENY)

    assert inside.sh("cat app/db/schema.sql && touch app/new.py").ok
    for line in ("echo x > app/db/schema.sql", "touch app/db/new", "rm -r app/db", "mv app b"):
        assert not inside.sh(line).ok, line
    assert (inside.cwd / "app/db/schema.sql").read_text() == "create"
    assert "as `deny` has edit(app/db/**)" in inside.notices()


def test_a_file_that_is_saved_again_or_made_later_is_hidden_at_the_next_turn(filled):
    inside = filled.open(deny=DENY, worktree=False)
    assert inside.sh(FIND).output == ""
    launches = len(filled.lab.agents["coder"].launches())
    assert inside.sh("true").ok and len(filled.lab.agents["coder"].launches()) == launches

    filled.put(filled.project / "draft").replace(filled.project / ".env")
    assert inside.sh(FIND).output == ""
    filled.put(filled.project / "later/.env")
    assert inside.sh(FIND).output == ""


def test_a_hidden_file_that_git_tracks_is_warned_of_and_lands_unchanged(yard):
    yard.commit(".env", SECRET)
    yard.commit("keys/a.pem", SECRET)
    inside = yard.open(deny=["read(.env)", "read(keys)"])

    assert any("git tracks it" in warning for warning in inside.opened.warnings)
    assert inside.sh("echo new > new.txt && git add -A && git commit -qm Work").ok
    assert yard.lab.run("merge", inside.id).returncode == 0
    assert yard.lab.git("show", "--name-only", "--format=") == "new.txt\n"


def test_a_deny_that_is_too_wide_to_enforce_is_refused(yard):
    for number in range(MOST_PATHS + 1):
        (yard.project / f"{number}.pem").touch()
    with pytest.raises(CockpitError, match=r"read\(\*.pem\) matches over 1,000.*sandbox = false"):
        yard.open(deny=["read(*.pem)"], worktree=False)
