"""A queue feeds whichever hosts have room, and each task runs once."""

import signal
from shutil import which

from tests.support.lab import until
from tests.support.scripted import write_program


def queue(machines, count, text, *options):
    lines = "".join(f"- {text}; say task-{n}\n" for n in range(count))
    done = machines.near.run("queue", "coder", "-", *options, input=lines)
    assert done.returncode == 0, done.stderr
    return [line.split()[0] for line in done.stdout.splitlines()]


def numbers(*agents):
    return sorted(int(text.rpartition("-")[2]) for agent in agents for text in agent.prompts())


def finished(machines, count):
    until(
        lambda: (
            sum(bool(row["last_turn"]) and not row["busy"] for row in machines.data("ls")) == count
        ),
        timeout=150,
    )
    rows = machines.data("ls")
    assert len(rows) == count
    return rows


def test_tasks_go_to_the_host_with_room_and_keep_answering_to_their_ids(machines, box):
    lab, busy = machines.near, machines.add("busy")
    machines.add("without", mapped=False)
    machines.share_repository(box, busy)
    machines.connected()
    box.coder.release()
    ids = queue(machines, 6, "gate", "--parallel", "1", "--model", "large")
    waiting = lab.terminal("wait", ids[-1])
    until(lambda: len(box.coder.prompts()) == 4)
    assert waiting.wait_exit() == 0 and "task-5" in waiting.text()
    assert len(busy.coder.prompts()) == len(lab.agents["coder"].prompts()) == 1
    for name in (ids[-1], ids[-1][:-8], ids[-1][-16:-8]):  # as `ls` shortens it, too
        assert "task-5" in lab.run("show", name).stdout, name
    options = machines.data("set", ids[-1])["options"]
    assert {each["id"]: each["current_value"] for each in options}["model"] == "large"

    busy.coder.release()
    lab.agents["coder"].release()
    rows = finished(machines, 6)
    assert numbers(box.coder, busy.coder, lab.agents["coder"]) == list(range(6))
    assert {row["repository"] for row in rows} == {str(each.project) for each in (lab, box, busy)}
    for command in ("ls", "digest"):
        listed = machines.data(command, "--host", "busy,local")
        assert sorted(row["host"] for row in listed) == ["", "busy"]


def test_each_task_runs_once_though_links_and_engines_die_meanwhile(machines, box):
    lab, other = machines.near, machines.add("other")
    lab.reset_config()  # this machine need not have the subagent
    machines.configure()
    machines.share_repository(box, other)
    machines.connected()
    queue(machines, 10, "say hi", "--host", "box,other", "--parallel", "1", "--check", "true")
    faults = (lambda: box.signal_bridges(signal.SIGKILL), lab.kill_engine, other.kill_engine)
    for started, fault in enumerate(faults * 2, 1):
        until(lambda: len(numbers(box.coder, other.coder)) >= started)  # noqa: B023
        fault()
    rows = finished(machines, 10)
    assert numbers(box.coder, other.coder) == list(range(10))
    assert all(row["check"]["command"] == "true" for row in rows)


def test_one_named_host_takes_the_whole_list_and_needs_no_link_for_it(machines, box):
    machines.share_repository(box)
    assert all(
        each.startswith("box:") for each in queue(machines, 3, "gate", "--host", "box", "-p", "1")
    )
    machines.near.stop_engine()
    box.coder.release()
    until(lambda: numbers(box.coder) == [0, 1, 2])


def test_a_host_that_cannot_take_the_tasks_says_so_before_any_is_queued(machines, box):
    lab = machines.near
    lab.repository()  # and the host's folder is none
    refused = lab.run("queue", "coder", "-", "--host", "local,box", input="say hi")
    assert "On box: A worktree needs a git repository" in refused.stderr
    assert machines.data("ls") == []
    done = lab.run("queue", "coder", "-", input="say hi")
    assert done.returncode == 0 and "No task goes to box" in done.stderr


def test_a_prompt_that_was_queued_behind_a_task_moves_with_it(machines, box):
    lab = machines.near
    machines.share_repository(box, other := machines.add("other"))
    machines.connected()
    last = queue(machines, 3, "gate", "--host", "box,other", "--parallel", "1")[-1]
    box.coder.reached()
    other.coder.reached()
    assert lab.run("prompt", last, "say and-then", "--no-wait").returncode == 0
    box.coder.release()
    until(lambda: box.coder.prompts()[1:] == ["gate; say task-2", "say and-then"])


def test_a_task_that_a_silent_host_may_have_taken_is_not_reported_as_cancelled(machines, box):
    lab = machines.near
    machines.share_repository(box, other := machines.add("other"))
    other.configure("[limits]\nworking = 1")
    machines.start("other", "gate")
    machines.connected()
    # The host's git holds its answer to the second offer, the first being only a check.
    counted, go = box.root / "counted", box.root / "go"
    hold = f"[ -e {counted} ] && touch {counted}2 && until [ -e {go} ]; do sleep 0.1; done"
    body = f'case "$*" in *for-each-ref*) {hold}; touch {counted};; esac; exec {which("git")} "$@"'
    write_program(box.bin / "git", body)
    (task,) = queue(machines, 1, "gate", "--host", "box,other")
    until((box.root / "counted2").exists)
    box.cut()
    machines.out_of_date("box")
    go.touch()
    assert "box may have taken this task" in lab.run("cancel", task).stderr
    box.mend()
    box.coder.reached()
    machines.connected()
    assert lab.run("cancel", task).returncode == 0
    until(lambda: box.coder.received("session/cancel"))
