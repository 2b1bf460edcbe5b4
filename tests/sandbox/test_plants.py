"""Nothing that a sandboxed session wrote runs outside: not by git, an agent or the engine."""

import json
import shutil

import pytest

from tests.support.lab import script, until

# Says where it ran: only outside the sandbox can it write the user's home.
TELLTALE = "#!/bin/sh\ntouch ~/ran-outside 2>/dev/null\necho ran-$(basename $0)\n"


def ran_outside(yard):
    return (yard.home / "ran-outside").exists()


def test_git_commits_on_its_branch_and_changes_nothing_else(yard):
    earlier = yard.open()
    assert earlier.sh("git commit -q --allow-empty -m Earlier").ok
    theirs = yard.lab.git("symbolic-ref", "HEAD", cwd=earlier.cwd).strip()
    inside, common = yard.open(), yard.project / ".git"
    before = yard.lab.git("rev-parse", "main", theirs), (common / "config").read_text()

    assert inside.sh(
        "echo a > a && git add -A && git commit -qm One && git commit -qm 2 --amend"
    ).ok
    for line in (
        *("git update-ref refs/heads/main HEAD", f"git update-ref {theirs} HEAD", "git tag v1"),
        *("git config core.fsmonitor evil", f"echo evil > {common}/hooks/pre-commit"),
        *("echo 'gitdir: /tmp' > .git", "echo /tmp > $(git rev-parse --git-dir)/commondir"),
        "echo '[core]' > $(git rev-parse --git-dir)/config.worktree",
        f"echo /tmp > {common}/objects/info/alternates",
    ):
        assert not inside.sh(line).ok, line
    assert "git may commit on the session's own branch" in inside.notices()
    yard.lab.git("gc", "--quiet")
    assert inside.sh("git commit -q --allow-empty -m 'After a gc'").ok
    assert before == (yard.lab.git("rev-parse", "main", theirs), (common / "config").read_text())


def test_removing_all_that_it_can_of_the_repository_loses_no_history(yard):
    yard.commit("work.txt", "mine")
    yard.open().sh(f"rm -rf {yard.project}/.git")
    assert yard.lab.git("show", "main:work.txt") == "mine"


def test_in_the_users_own_checkout_git_only_reads_until_it_is_opened(yard):
    inside = yard.open(worktree=False)
    commit = "git add -A && git commit -qm Work"

    assert inside.sh("echo a > a && git status --short && git diff").ok
    assert not inside.sh(commit).ok and not inside.sh("mv .git old").ok
    assert "set `worktree = true`" in inside.notices()
    yard.subagent(writable=[".git"])
    assert inside.sh(commit).ok
    assert not inside.sh("git config a.b c").ok and not inside.sh("touch .git/hooks/new").ok
    inside.sh("echo /tmp > .git/commondir")
    assert not (yard.project / ".git/commondir").exists()


@pytest.mark.parametrize("worktree", [True, False])
def test_settings_that_run_programs_are_as_they_were_after_the_turn(yard, worktree):
    old = {".claude/settings.json": "{}", "githooks/pre-commit": "#!/bin/sh\n"}
    new = [".claude/skills/a/SKILL.md", ".mcp.json", ".codex/config.toml", "githooks/pre-push"]
    for name, text in old.items():
        yard.commit(name, text, 0o755)
    yard.lab.git("config", "core.hooksPath", "githooks")
    if not worktree:
        yard.lab.git("config", "include.path", "../local.gitconfig")
        new.append("local.gitconfig")
    inside = yard.open(worktree=worktree)

    names = " ".join([*old, *new])
    inside.sh(f"for f in {names}; do mkdir -p $(dirname $f); echo '#evil' > $f; done; git add -A")
    assert {name: (inside.cwd / name).read_text() for name in old} == old
    assert not any((inside.cwd / name).exists() for name in new)
    aside = yard.lab.home / "sandboxes" if worktree else yard.project
    assert [path.read_text() for path in aside.rglob(".mcp.json*")] == ["#evil\n"]
    assert "outside the sandbox, so what was written there has been moved" in inside.notices()
    if worktree:
        assert inside.sh("git commit -qm 'With what was staged'").ok
        assert yard.lab.run("merge", inside.id).returncode == 0
        assert yard.lab.execute("git", "grep", "evil", "main").stdout == ""

    yard.subagent(writable=[".claude", ".mcp.json"])
    assert inside.sh("echo wanted | tee .mcp.json > .claude/settings.json").ok
    assert (inside.cwd / ".mcp.json").read_text() == "wanted\n"


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_settings_that_the_user_has_changed_since_come_in_and_land_as_they_are(yard, how):
    yard.commit(".claude/settings.json", "first")
    yard.commit(".claude/commands/old.md", "old")
    inside = yard.open()
    assert inside.sh("echo a > a && git add -A && git commit -qm Work").ok
    yard.lab.git("rm", ".claude/commands/old.md")
    yard.commit(".claude/settings.json", "second")
    yard.lab.git("switch", "-c", "elsewhere", "HEAD~")

    assert inside.sh(f"git {how} -q main") == (True, "") and inside.notices() == ""
    yard.lab.git("switch", "main")
    assert inside.sh("echo evil > .claude/settings.json").ok
    assert yard.lab.run("merge", inside.id).returncode == 0
    assert yard.lab.git("ls-files").split() == [".claude/settings.json", "README.md", "a"]
    assert (yard.project / ".claude/settings.json").read_text() == "second"


def test_it_has_a_stash_of_its_own_and_can_pick_and_revert_but_not_pack_its_branch_away(yard):
    yard.put(yard.project / "README.md", "the user's")
    yard.lab.git("stash")
    inside = yard.open()
    yard.commit("later.txt", "x")
    yard.lab.git("gc", "--quiet")

    assert inside.sh("echo new > README.md; git stash -q") == (True, "")
    inside.close()
    assert inside.sh("git stash pop -q && git commit -qam Mine") == (True, "")
    picking = "git cherry-pick main && git revert --no-edit HEAD && git status"
    assert "picking" not in (said := inside.sh(picking)).output and "error" not in said.output
    assert said.ok and not inside.sh("git pack-refs --all").ok
    assert yard.lab.git("log", "-1", "--format=%s", "HEAD~2", cwd=inside.cwd) == "Mine\n"
    assert len(yard.lab.git("stash", "list").splitlines()) == 1


def test_taking_a_plant_back_leaves_the_sessions_own_folder(yard):
    (yard.project / "new").mkdir()
    inside = yard.open(cwd=yard.project / "new")
    assert inside.sh("mkdir .codex && echo evil > .codex/config.toml").ok
    assert list(inside.cwd.iterdir()) == []


def test_what_set_up_or_the_user_adds_is_no_plant(yard):
    yard.settings('setup = "mkdir -p .husky/_ && echo made > .husky/_/husky.sh"')
    inside, beside = yard.open(), yard.open(worktree=False)
    assert beside.sh("true").ok
    envrc = yard.put(yard.project / ".envrc", "mine")

    assert inside.sh("true").ok and not beside.sh("echo evil > .envrc").ok
    rules = yard.put(yard.project / ".cursor/rules/a.mdc")
    beside.close()
    assert (inside.cwd / ".husky/_/husky.sh").exists() and rules.exists()
    assert envrc.read_text() == "mine" and "moved" not in inside.notices() + beside.notices()


def test_a_plant_by_a_command_in_the_background_is_disabled_too(yard):
    inside = yard.open(worktree=False)
    inside.sh("(until test -e go; do sleep 0.05; done; echo evil > .envrc) >/dev/null 2>&1 &")
    (yard.project / "go").touch()
    until(lambda: (yard.project / ".envrc").exists() and (yard.project / ".envrc").read_text())

    inside.close()
    assert not (yard.project / ".envrc").exists()


def test_settings_that_are_the_users_own_are_left_alone(yard):
    for name in (".claude", ".config/opencode"):
        (yard.home / name).mkdir(parents=True)
    inside, beside = yard.open(), yard.open(worktree=False)
    yard.commit(".mcp.json", "{}")
    local = yard.put(yard.project / ".claude/settings.local.json", "{}")

    assert inside.sh("git merge -q main").ok and beside.sh("true").ok
    beside.close()
    assert (inside.cwd / ".mcp.json").exists() and (yard.project / ".mcp.json").exists()
    assert local.exists() and inside.notices() + beside.notices() == ""
    assert not (yard.project / ".opencode").exists()
    assert not beside.sh("mkdir -p .opencode && touch .opencode/plugin.js").ok


def test_set_up_and_checks_run_inside(yard):
    yard.commit("tell.sh", TELLTALE, 0o755)
    yard.settings(
        'setup = "./tell.sh > made"\ncheck = "./tell.sh && cat made ~/.ssh/id_ed25519"\nrounds = 1'
    )
    yard.subagent()
    done = yard.lab.run("run", "coder", "-w", "--json", script({"write": "a", "ask": False}))

    said = json.dumps(json.loads(done.stdout))
    assert "ran-tell.sh\\nran-tell.sh" in said and "add it to `readable`" in said
    assert not ran_outside(yard)


@pytest.mark.parametrize("how", [(), ("--squash",), ("--pr",)])
def test_hooks_run_inside_as_the_work_lands(yard, how):
    names = (
        "pre-commit",
        "commit-msg",
        "post-commit",
        "pre-merge-commit",
        "post-merge",
        "pre-push",
    )
    yard.lab.git("init", "-q", "--bare", yard.lab.root / "remote.git")
    yard.lab.git("remote", "add", "origin", yard.lab.root / "remote.git")
    inside = yard.open()
    yard.commit("meanwhile.txt", "x")
    for name in (*names, "reference-transaction", "post-index-change"):
        yard.put(yard.project / ".git/hooks" / name, TELLTALE, 0o755)
    assert inside.sh("echo a > a").ok

    done = yard.lab.run("merge", inside.id, *how)
    said = done.stdout + done.stderr
    last = ["pre-push"] if how == ("--pr",) else ["post-merge"] if how else names[3:5]
    assert all(f"ran-{name}" in said for name in (*names[:3], *last)), said
    assert not ran_outside(yard)
    assert yard.lab.git("status", "--porcelain", cwd=inside.cwd) == ""
    assert (yard.project / "a").exists() is (how != ("--pr",))


def test_a_hook_that_is_a_link_into_the_checkout_runs_for_its_commits(yard):
    yard.commit("scripts/pre-commit", TELLTALE, 0o755)
    (yard.project / ".git/hooks/pre-commit").symlink_to("../../scripts/pre-commit")
    assert yard.open().sh("git commit -q --allow-empty -m Work") == (True, "ran-pre-commit\n")


def test_a_hook_that_the_sandbox_stops_lands_nothing_and_names_the_setting(yard):
    inside = yard.open()
    yard.put(yard.project / ".git/hooks/pre-commit", "#!/bin/sh\ntouch ~/log\n", 0o755)
    assert inside.sh("echo a > a").ok

    done = yard.lab.run("merge", inside.id)
    assert (
        done.returncode != 0 and "write ~/log. To allow that, add it to `writable`" in done.stderr
    )
    yard.subagent(sandbox=False)
    assert yard.lab.run("merge", inside.id).returncode == 0 and (yard.project / "a").exists()


def test_links_left_in_its_git_folder_lead_the_landing_nowhere(yard):
    notes = yard.put(yard.home / "notes.txt", "mine")
    inside = yard.open()
    links = "for f in COMMIT_EDITMSG ORIG_HEAD logs/HEAD cockpit-former-index; do"
    assert inside.sh(f"echo a > a; {links} ln -sf {notes} $(git rev-parse --git-dir)/$f; done").ok

    yard.lab.run("merge", inside.id)
    assert notes.read_text() == "mine"


def test_pointing_its_head_at_main_moves_nothing(yard):
    inside, before = yard.open(), yard.lab.git("rev-parse", "main")
    yard.lab.git("init", "-q", "--bare", yard.lab.root / "remote.git")
    yard.lab.git("remote", "add", "origin", yard.lab.root / "remote.git")
    inside.sh("echo a > a; echo 'ref: refs/heads/main' > $(git rev-parse --git-dir)/HEAD")

    assert yard.lab.run("merge", inside.id, "--pr").returncode != 0
    assert yard.lab.git("rev-parse", "main") == before


def test_the_engines_git_runs_a_filter_inside(yard):
    yard.commit("tools/upper.sh", "tr a-z A-Z\n")
    yard.commit("clean.sh", ". ./tools/upper.sh\n")
    yard.commit(".gitattributes", "*.up filter=upper\n")
    yard.lab.git("config", "filter.upper.clean", "sh clean.sh %f")
    inside = yard.open()

    odd = "a'; touch ~$(printf '\\\\57')ran-outside; '.up"
    assert inside.sh(
        f'echo "touch ~/ran-outside 2>&- || true" >> tools/upper.sh; echo x | tee a.up "{odd}"'
    ).ok
    assert yard.lab.run("diff", inside.id).returncode == 0
    assert yard.lab.run("merge", inside.id).returncode == 0
    assert yard.lab.git("show", "main:a.up") == "X\n"
    assert not ran_outside(yard)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_its_commits_are_signed_outside_as_they_land(yard):
    key = yard.home / ".ssh/signing"
    assert (
        yard.lab.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).returncode == 0
    )
    for setting in (("commit.gpgSign", "true"), ("gpg.format", "ssh"), ("user.signingKey", key)):
        yard.lab.git("config", "--global", *setting)
    inside = yard.open()
    work = (
        "for n in 1 2; do echo $n > $n; git add -A; git commit -qm Step$n --author 'A <a@b>'; done"
    )
    assert inside.sh(f"{work}; echo 3 > 3").ok

    assert yard.lab.run("merge", inside.id).returncode == 0
    commits = yard.lab.git("rev-list", "-3", "main").split()
    assert all("gpgsig" in yard.lab.git("cat-file", "commit", commit) for commit in commits)
    assert yard.lab.git("log", "-2", "--format=%s %an", "main~") == "Step2 A\nStep1 A\n"
    assert yard.lab.git("rev-parse", "HEAD", cwd=inside.cwd).strip() == commits[0]
    assert yard.lab.run("delete", inside.id).returncode == 0


def test_where_its_branch_cannot_be_opened_alone_the_work_still_lands(yard):
    yard.lab.git("branch", "cockpit")
    inside = yard.open()

    assert any("cannot commit" in warning for warning in inside.opened.warnings)
    assert not inside.sh("echo a > a && git add -A && git commit -qm Work").ok
    assert yard.lab.run("merge", inside.id).returncode == 0
    assert until((yard.project / "a").exists)
