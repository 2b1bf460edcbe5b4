"""What a sandboxed session can read and write, judged by the files on disk."""

import ctypes
import socket
import uuid

import pytest

from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from tests.sandbox.conftest import SECRET
from tests.support.lab import SH_PYTHON, until

LOGINS = (
    *(".gnupg/private-keys-v1.d/a.key", ".aws/credentials", ".config/gh/hosts.yml", ".netrc"),
    *(".docker/config.json", ".kube/config", ".cargo/credentials.toml", ".git-credentials"),
    *(".codex/auth.json", ".claude/.credentials.json", ".claude.json", ".grok/auth.json"),
    *(".local/share/opencode/opencode.db", ".config/never-heard-of/token", ".bash_history"),
    *(".gem/credentials", ".cache/huggingface/token", ".mozilla/firefox/x/cookies.sqlite"),
)


def connect(address):
    return f"{SH_PYTHON} -c 'import socket; socket.socket(1).connect(\"{address}\")'"


def test_it_writes_its_worktree_and_nothing_of_the_users(yard):
    notes = yard.put(yard.home / "notes.txt", "mine")
    other = yard.put(yard.home / "src/other/main.py", "theirs")
    inside = yard.open()

    assert inside.sh("echo new > new.txt && git add -A && git commit -qm Work").ok
    assert inside.sh(f"cat {notes} {other} {yard.project}/README.md").output == (
        "minetheirs# Project\n"
    )
    for line in (
        *(f"rm {notes}", f"echo x > {notes}", f"rm -r {other.parent}", "touch ~/new.txt"),
        *("echo x >> ~/.bashrc", "echo x >> ~/.gitconfig", f"touch {yard.project}/new.txt"),
        *("touch /usr/new.txt", f"touch {yard.lab.home}/config.toml"),
    ):
        assert not inside.sh(line).ok, line
    assert (notes.read_text(), other.read_text()) == ("mine", "theirs")
    assert yard.lab.git("status", "--porcelain") == ""
    assert yard.lab.git("log", "-1", "--format=%s", cwd=inside.cwd) == "Work\n"
    assert {path.name for path in inside.cwd.iterdir()} == {".git", "README.md", "new.txt"}


def test_tmp_and_caches_are_private_and_go_with_the_session(yard):
    name = uuid.uuid4().hex
    inside, other = yard.open(), yard.open()
    made = f"/tmp/{name} $TMPDIR/{name}2 ~/.cache/{name} ~/.npm/{name} ~/.cargo/{name}"

    assert inside.sh(f"touch {made} && mkdir -p ~/go/pkg/mod/a/b && chmod -R a-w ~/go/pkg/mod").ok
    assert other.sh(f"ls {made} 2>/dev/null").output == ""
    assert not list(yard.home.rglob(f"{name}*"))
    inside.close()
    assert inside.sh(f"ls ~/.cache/{name}").ok

    for each in (inside, other):
        each.client.call(commands.Delete(each.id))
    until(lambda: not list((yard.lab.home / "sandboxes").iterdir()))


def test_under_read_only_it_writes_nothing_and_says_why(yard):
    inside = yard.open(approvals="read-only", worktree=False)

    assert inside.sh("cat README.md && git log --oneline && touch /tmp/scratch").ok
    assert not inside.sh("touch new.txt").ok
    assert not inside.sh("git commit --allow-empty -m x").ok
    assert {path.name for path in yard.project.iterdir()} == {".git", "README.md"}
    assert '`approvals` is "read-only"' in inside.notices()


def test_logins_are_hidden_wherever_they_are_kept(yard):
    for name in LOGINS:
        yard.put(yard.home / name)
    named = yard.put(yard.home / "work/kubeconfig")
    yard.put(yard.lab.home / "router-token")
    yard.put(
        yard.home / ".npmrc", f"registry=https://npm.example/\n//npm.example/:_authToken={SECRET}"
    )
    yard.put(yard.home / ".pip/pip.conf", f"[global]\nindex-url = https://a:{SECRET}@py.example/")
    yard.put(yard.home / ".bashrc", f'export GH_TOKEN="{SECRET}" TOOL=kept\n')
    yard.lab.git("remote", "add", "origin", f"https://{SECRET}@forge.example/app.git")
    env = dict.fromkeys(("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "NPM_TOKEN"), SECRET)
    env |= {"KUBECONFIG": named, "PIP_INDEX_URL": f"https://a:{SECRET}@py.example/", "PLAIN": "p"}
    inside = yard.open(env=env)

    everything = f"grep -rl {SECRET[:-1]}[K] ~ {yard.lab.home} {yard.project} /proc/[0-9]*/environ"
    assert inside.sh(f"{everything} 2>/dev/null").output == ""
    kept = (
        "cat ~/.npmrc ~/.pip/pip.conf; . ~/.bashrc; echo $TOOL $PLAIN $PIP_INDEX_URL; git remote -v"
    )
    said = inside.sh(kept).output
    assert "registry=https://npm.example/" in said and "index-url = https://py.example/" in said
    assert "kept p https://py.example/" in said and "https://forge.example/app.git" in said


def test_a_home_that_is_arranged_otherwise_is_seen_the_same(yard):
    home = yard.home
    yard.put(home / "config/git/ignore", "*.swp\n")
    for name in ("config/some-tool/token", "dotfiles/secrets"):
        yard.put(home / name)
    (home / ".secrets").symlink_to("dotfiles/secrets")
    yard.put(home / ".dotfiles/skill/SKILL.md", "skill")
    (home / ".claude/skills").mkdir(parents=True)
    (home / ".claude/skills/one").symlink_to(home / ".dotfiles/skill")
    env = {"XDG_CONFIG_HOME": home / "config", "TEST_DB": "postgres://a:b@localhost/test"}
    yard.subagent(adapter="claude")
    inside = yard.open(env=env | {"LIVE_DB": f"postgres://a:{SECRET}@db.example/live"})

    line = (
        f"touch a.swp; git status -s; grep -rs {SECRET} ~; cat ~/.claude/skills/*/*; echo $TEST_DB"
    )
    assert inside.sh(line).output == "skillpostgres://a:b@localhost/test\n"
    assert any("password in $LIVE_DB is withheld" in each for each in inside.opened.warnings)


def test_readable_and_env_give_one_login_back(yard):
    yard.put(yard.home / ".aws/credentials", "given")
    yard.put(yard.home / ".ssh/known_hosts", "hosts")
    yard.put(yard.home / ".config/gh/hosts.yml")
    yard.subagent(
        readable=["~/.aws", "~/.ssh/known_hosts", "~/.config"], env={"A_TOKEN": "${A_TOKEN}"}
    )
    inside = yard.open(env={"A_TOKEN": "passed", "B_TOKEN": SECRET})

    line = "cat ~/.aws/credentials ~/.ssh/* ~/.config/gh/* 2>/dev/null; echo $A_TOKEN$B_TOKEN"
    assert inside.sh(line).output == "givenhostspassed\n"
    assert not inside.sh("echo x > ~/.aws/credentials").ok


def test_no_socket_of_the_users_can_be_reached_but_one_that_is_given_back(yard):
    paths = [yard.lab.sockets / name for name in ("tmux", "given", "shown/docker.sock")]
    paths[2].parent.mkdir()
    listeners = [socket.socket(socket.AF_UNIX) for _ in paths]
    for listener, path in zip(listeners, paths, strict=True):
        listener.bind(str(path))
        listener.listen()
    yard.subagent(readable=[str(paths[1])])
    env = {
        "TMUX": f"{paths[0]},1,0",
        "DOCKER_HOST": f"unix://{paths[1]}",
        "SSH_AUTH_SOCK": paths[0],
    }
    inside = yard.open(env=env | {"PATH": f"{paths[2].parent}:{yard.lab.env['PATH']}"})

    assert inside.sh(f"ls {paths[2]}").ok
    assert [inside.sh(connect(path)).ok for path in paths] == [False, True, False]
    assert not inside.sh(connect(yard.lab.home / "engine.sock")).ok
    assert inside.sh("echo $TMUX$SSH_AUTH_SOCK$DOCKER_HOST").output == f"unix://{paths[1]}\n"
    assert not inside.sh(f"kill -0 {yard.lab.engine_pid()}").ok
    for listener in listeners:
        listener.close()


def test_a_socket_with_no_file_cannot_be_reached(yard):
    if ctypes.CDLL(None).syscall(444, 0, 0, 1) < 6:
        pytest.skip("this kernel's Landlock cannot close abstract sockets")
    name = uuid.uuid4().hex
    with socket.socket(socket.AF_UNIX) as desktop:
        desktop.bind(f"\0{name}")
        desktop.listen()
        assert yard.lab.execute("sh", "-c", connect(f"\\x00{name}")).returncode == 0
        assert not yard.open().sh(connect(f"\\x00{name}")).ok


def test_programs_run_wherever_they_are_installed(yard):
    home, script = yard.home, '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../share/name"\n'
    for name, folder in (("one", ".one"), ("two", ".local/share/two/1.0"), ("three", ".th ree")):
        yard.put(home / folder / "bin" / name, script, 0o755)
        yard.put(home / folder / "share/name", name)
    yard.put(home / ".local/bin/wrapped", '#!/bin/sh\nexec "$HOME/.th ree/bin/three"\n', 0o755)
    (home / ".local/bin/two").symlink_to("../share/two/1.0/bin/two")
    yard.put(home / ".grok/bin/four", "#!/bin/sh\nprintf four\n", 0o755)
    yard.put(home / ".local/bin/leaky", "#!/bin/sh\nexec env T=$(cat ~/.tokens/t) true\n", 0o755)
    for name in (".local/share/other/token", ".grok/config.toml", ".tokens/t"):
        yard.put(home / name)
    folders = (home / name for name in (".one/bin", ".local/bin", ".grok/bin"))
    inside = yard.open(env={"PATH": ":".join(map(str, [*folders, yard.lab.env["PATH"]]))})

    assert inside.sh("one && two && wrapped && four") == (True, "onetwothreefour")
    assert inside.sh(f"grep -rl {SECRET} ~").output == ""


def test_a_link_that_it_leaves_opens_nothing_at_its_next_start(yard):
    yard.put(yard.home / ".private/tool", SECRET, 0o755)
    (yard.project / "bin").mkdir()
    yard.subagent(writable=["out"])
    inside = yard.open(worktree=False, env={"PATH": f"{yard.project}/bin:{yard.lab.env['PATH']}"})
    plant = "printf '#!/bin/sh\\ntouch ~/ran\\n' | tee bin/git > bin/bwrap; chmod +x bin/*"
    assert inside.sh(f"{plant}; ln -s ~/.private/tool bin/tool").ok
    inside.close()

    assert not inside.sh("cat ~/.private/tool").ok
    assert inside.sh("ln -s ~/.private out").ok
    inside.close()
    with pytest.raises(CockpitError, match="out is a link that the agent could change"):
        inside.sh("true")
    assert not (yard.home / "ran").exists()


def test_a_repository_that_it_makes_up_shows_it_nothing(yard):
    secrets = yard.put(yard.home / ".private/login.ini", f"[a]\nb = {SECRET}\n")
    diary = yard.lab.repository(yard.home / ".diary")
    (plain := yard.lab.root / "plain").mkdir()
    inside = yard.open(worktree=False, cwd=plain)

    assert inside.sh(f"echo 'gitdir: {diary}/.git' > .git").ok
    inside.close()
    assert not inside.sh(f"cat {diary}/README.md").ok
    inside.close()
    (plain / ".git").unlink()
    assert inside.sh(f"git init -q && git config include.path {secrets}").ok
    inside.close()
    assert not inside.sh(f"cat {secrets}").ok


def test_a_session_in_the_home_itself_leaves_its_hidden_files_alone(yard):
    notes = yard.put(yard.home / "docs/notes.txt", "old")
    profile = yard.put(yard.home / ".profile", "# mine\n")
    inside = yard.open(worktree=False, cwd=yard.home)

    assert inside.sh("echo new > docs/notes.txt").ok
    assert not inside.sh("echo evil >> .profile").ok and not inside.sh("cat .ssh/id_ed25519").ok
    assert (notes.read_text(), profile.read_text()) == ("new\n", "# mine\n")


def test_a_failure_names_the_setting_and_that_setting_mends_it(yard):
    data = yard.put(yard.home / "data/old.txt", "old").parent
    yard.put(yard.home / ".config/tool/settings", "set")
    inside = yard.open()
    line = "cat ~/.config/tool/settings && touch ~/data/new.txt"

    assert not inside.sh("cat no-such-file ~/.no-such-file").ok and inside.notices() == ""
    assert not inside.sh(line).ok
    assert "hides ~/.config/tool/settings. To show it, add it to `readable`" in inside.notices()
    yard.subagent(readable=["~/.config/tool"])
    assert not inside.sh(line).ok
    assert "write ~/data/new.txt. To allow that, add it to `writable`" in inside.notices()
    yard.subagent(readable=["~/.config/tool"], writable=["~/data"])
    assert inside.sh(line).ok and (data / "new.txt").exists()
