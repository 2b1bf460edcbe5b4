"""What the engine does for a composer: the operator's commands, finding files, and modes."""

import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.composing import FindFiles, NextMode, RunShell
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from cockpit_core.views.fuzzy import best_paths
from tests.support.lab import until
from tests.support.scripted import VENDOR_OPTIONS
from tests.support.waiting import alive

HELD = "echo $$ >pid; echo once >>ran; until test -e go; do sleep 0.02; done; echo released"


def commands_of(client):
    """Once none is running."""
    until(lambda: not client.call(c.GetStatus("t")).summary.shell)
    return [item.body for item in client.call(c.History("t")).items if item.is_job]


def pid_of_held(lab):
    until((lab.project / "ran").exists)
    return int((lab.project / "pid").read_text())


def test_a_command_runs_beside_a_turn_and_the_agent_hears_of_it_unless_told_not_to(lab):
    agent, operator = lab.scripted("coder"), lab.client(Role.OPERATOR)
    operator.call(c.Open("coder", ".", title="t", text="gate", wait=False))
    agent.reached()
    operator.call(RunShell("t", "pwd; echo oops >&2; exit 3"))
    (call,) = commands_of(operator)
    assert (call.output, call.exit_code) == (f"{lab.project}\noops", 3)
    operator.call(RunShell("t", "echo private", told=False))
    assert commands_of(operator)[1].output == "private"
    agent.release()
    operator.call(c.Prompt("t", "next"))
    told = agent.prompts()[1]
    assert "code 3" in told and "oops\n</output>" in told and "private" not in told
    for command in (RunShell("t", "true"), FindFiles("t", ""), NextMode("t")):
        with pytest.raises(CockpitError, match="Only the operator"):
            lab.client().call(command)


def test_a_command_outlives_the_engine_and_runs_once(lab):
    agent, operator = lab.scripted("coder"), lab.client(Role.OPERATOR)
    operator.call(c.Open("coder", ".", title="t"))
    operator.call(RunShell("t", HELD))
    pid_of_held(lab)
    lab.kill_engine()
    client = lab.client()
    until(lambda: client.call(c.GetStatus("t")).summary.shell)
    (lab.project / "go").touch()
    assert [(each.status, each.output) for each in commands_of(client)] == [
        ("completed", "released")
    ]
    client.call(c.Prompt("t", "next"))
    assert "<output>\nreleased" in agent.prompts()[0]
    assert (lab.project / "ran").read_text() == "once\n"


@pytest.mark.parametrize("ending", ["cancel", "delete", "stop"])
def test_a_command_is_ended_with_its_processes(lab, ending):
    lab.scripted("coder")
    operator = lab.client(Role.OPERATOR)
    operator.call(c.Open("coder", ".", title="t"))
    operator.call(RunShell("t", HELD))
    pid = pid_of_held(lab)
    with pytest.raises(CockpitError, match="still running"):
        operator.call(RunShell("t", "true"))
    if ending == "stop":
        lab.stop_engine()
    elif ending == "delete":
        operator.call(c.Delete("t"))
    else:
        operator.call(c.Cancel("t"))
        operator.call(RunShell("t", "true"))
        assert [each.status for each in commands_of(operator)] == ["cancelled", "completed"]
    until(lambda: not alive(pid))
    assert "Traceback" not in lab.engine_log()


def test_in_a_sandboxed_session_a_command_is_confined_and_plants_nothing(lab):
    lab.scripted("coder", sandbox=True)
    (lab.user_home / ".ssh").mkdir(exist_ok=True)
    (secret := lab.user_home / ".ssh/id_rsa").write_text("dear diary")
    operator = lab.client(Role.OPERATOR)
    operator.call(c.Open("coder", ".", title="t", text="say hi"))
    plant = "mkdir -p .claude; echo {} >.claude/settings.json"
    operator.call(RunShell("t", f"cat {secret}; echo x >{secret}; {plant}; echo in >inside"))
    assert "dear diary" not in commands_of(operator)[0].output
    assert secret.read_text() == "dear diary"
    assert (lab.project / "inside").exists()
    assert not (lab.project / ".claude/settings.json").exists()


@pytest.mark.parametrize("in_git", [True, False])
def test_files_are_found_by_a_few_letters(lab, in_git):
    lab.scripted("coder")
    if in_git:
        lab.repository()
    odd = ('say "hi"\tnow', "at 1\u202fPM.png", "bad\nrate", "bad\x1brate")
    for name in ("src/api/rate limit.py", "node_modules/rate.js", *odd, ".gitignore"):
        (lab.project / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.project / name).write_text("node_modules\n")
    operator = lab.client(Role.OPERATOR)
    operator.call(c.Open("coder", ".", title="t"))
    for typed, found in {
        "RATE": ["src/api/rate limit.py"],
        "sapi": ["src/api/", "src/api/rate limit.py"],
        "src/": ["src/api/"],
        "node_modules/r": ["node_modules/rate.js"],
        "hinow": [odd[0]],
        "at": ["at 1\u202fPM.png", "src/api/rate limit.py"],
        "(]^\\": [],
    }.items():
        assert operator.call(FindFiles("t", typed)) == found


def test_a_name_beats_a_folder_and_a_run_of_letters_beats_scattered_ones():
    best_first = ["a/view.py", "a/review.py", "a/views/zz/a.py", "a/vie_w", "v/i/e/w"]
    assert best_paths("view", [*reversed(best_first), "weiv"], 9) == best_first
    assert best_paths("a" * 200 + "b", ["a" * 4000], 9) == []


@pytest.mark.parametrize(
    ("config", "steps"),
    [
        ({"approvals": "ask"}, ["Plan", "Default", "Plan"]),
        ({"approvals": "agent"}, ["Default", "Acceptedits", "Plan", "Auto"]),
        ({"approvals": "agent", "pin": ["mode"], "mode": "plan"}, []),
    ],
)
def test_the_next_mode_never_passes_a_pin_or_the_guard(lab, config, steps):
    modes = ["mode", [*VENDOR_OPTIONS["claude"]["mode"][1], "bypassPermissions"]]
    lab.scripted("coder", adapter="claude", **config).vary(options={"mode": modes})
    operator = lab.client(Role.OPERATOR)
    operator.call(c.Open("coder", ".", title="t"))
    assert [operator.call(NextMode("t")) for _ in steps] == steps
    if not steps:
        with pytest.raises(CockpitError, match="pinned"):
            operator.call(NextMode("t"))
