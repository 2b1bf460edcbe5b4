"""A command that ssh runs reads no profile, and still finds what a login finds."""

import pytest

from tests.support.scripted import Scripted, write_program

# As Debian's ~/.bashrc is, with a version manager's lines at its end.
BASHRC = """\
case $- in *i*) ;; *) return ;; esac
echo Welcome
export PATH="$HOME/managed:$PATH" KEY=from-login KEPT=from-login
"""


@pytest.fixture
def found_at_login(lab):
    program = Scripted(lab.root / "far").program
    write_program(lab.user_home / "managed/far-agent", f'exec {program} "$@"')
    (lab.user_home / ".profile").write_text(". ~/.bashrc")
    (lab.user_home / ".bashrc").write_text(BASHRC)
    lab.configure('[subagents.far]\nadapter = "acp"\npath = "far-agent"')


@pytest.mark.parametrize("start", ["exec env", "env"])
def test_a_command_gets_the_agents_and_keys_of_a_login(box, found_at_login, start):
    command = f"{start} SHELL=/bin/bash KEPT=given cockpit run far 'env KEY; env KEPT'; exit $?"
    done = box.run(command)
    assert done.returncode == 0, done.stderr
    assert '"from-login"' in done.stdout and '"given"' in done.stdout
    assert "Welcome" not in done.stdout


def test_the_mcp_server_does_too_though_the_profile_runs_another_program(box, found_at_login):
    profile = 'PATH="$HOME/managed:$PATH"; cockpit ls --summary; case $- in *i*) exec cat; esac'
    (box.lab.user_home / ".profile").write_text(profile)
    caller = box.lab.caller("subagent-cockpit-mcp", command=box.ssh())
    assert caller.call("open", subagent="far", cwd=".")["session"]
