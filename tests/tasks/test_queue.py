import os
import signal
from pathlib import Path

from tests.support.lab import alive, script, until
from tests.tasks.conftest import write


def listing(shop, count, name="TODO.md", first=0):
    path = shop.lab.root / name
    path.write_text(
        "# Work\n\n" + "".join(f"- [ ] task {n}\n" for n in range(first, first + count))
    )
    return path


def gated(shop):
    return shop.agent(
        "coder", ["task|Go on", {"gate": "go"}, write("done.txt"), {"say": "One. All done."}]
    )


def test_a_queue_returns_at_once_works_a_few_at_a_time_and_holds_no_process_otherwise(shop):
    coder = gated(shop)
    made = shop.json(
        "queue", "coder", listing(shop, 5), "--parallel", "2", "--check", "test -e done.txt"
    )
    until(lambda: len(coder.prompts()) == 2)
    assert (
        shop.run("ls", "--summary").stdout == "2 working, 3 waiting\n" and len(coder.running()) == 2
    )
    shop.run("move", made[4]["id"], "first")
    shop.run("move", made[2]["id"], "later")
    assert [each["name"] for each in shop.json("digest")][2:] == ["task 4", "task 3", "task 2"]
    shop.run("cancel", made[3]["id"])
    coder.release()
    rows = shop.settled()
    assert sorted(coder.prompts()) == ["task 0", "task 1", "task 2", "task 4"]
    assert len({row["cwd"] for row in rows if row["worktree"]}) == 4
    until(lambda: not coder.running())
    line = next(each for each in shop.run("digest").stdout.splitlines() if "task 4" in each)
    assert all(part in line for part in ("project", "done", "passed", "+1 −0", "All done."))


def test_limits_working_caps_two_queues_and_single_runs_together(shop):
    coder = gated(shop)
    shop.lab.configure("[limits]\nworking = 2")
    shop.run("queue", "coder", listing(shop, 3), "--parallel", "3")
    shop.run("queue", "coder", listing(shop, 3, "more.md", 3), "--parallel", "3")
    until(lambda: len(coder.prompts()) == 2)
    single = shop.json("run", "coder", "--no-wait", "say alone")["session"]
    assert shop.row(single)["activity"] == "queued" and len(coder.launches()) == 2
    coder.release()
    assert shop.json("wait", single)["output"] == "alone"
    shop.settled()
    assert sorted(coder.prompts()) == ["say alone", *(f"task {n}" for n in range(6))]


def test_a_list_that_cannot_be_queued_queues_nothing(shop):
    (shop.lab.root / "ticked.md").write_text("# Done\n- [x] all\n")
    assert "ticked" in shop.run("queue", "coder", shop.lab.root / "ticked.md", code=1).stderr
    assert "has no task" in shop.run("queue", "coder", "-", code=1).stderr
    assert "limit is 1,000" in shop.run("queue", "coder", listing(shop, 10_000), code=1).stderr
    outside = shop.run("queue", "coder", listing(shop, 2), "-C", shop.lab.root / "tmp", code=1)
    assert "needs a git repository" in outside.stderr and not shop.rows()


def test_tasks_go_on_in_the_next_engine_each_once(shop):
    coder = gated(shop)
    shop.run("queue", "coder", listing(shop, 4), "--parallel", "2")
    until(lambda: len(coder.prompts()) == 2)
    os.kill(engine := shop.lab.engine_pid(), signal.SIGKILL)
    until(lambda: not alive(engine))
    coder.release()
    rows = shop.settled()
    assert [row["last_turn"]["outcome"] for row in rows] == ["done"] * 4
    assert sorted(p for p in coder.prompts() if p.startswith("task")) == [
        f"task {n}" for n in range(4)
    ]
    assert len(list((shop.lab.home / "worktrees").glob("*/done.txt"))) == 4
    shop.run("engine", "restart")
    assert {shop.json("wait")["session"] for _ in rows} == {row["id"] for row in rows}


def test_a_task_whose_agent_cannot_start_fails_alone_and_a_prompt_tries_it_again(shop):
    shop.coder.vary(before={"new": "fail -32000"})
    (task,) = shop.json("queue", "coder", listing(shop, 1))
    assert shop.json("wait", task["id"], code=1)["error"]["code"] == "AUTH_REQUIRED"
    shop.coder.vary(before={})
    shop.run("prompt", task["id"], "go")
    assert shop.coder.prompts() == ["task 0\n\ngo"]


def test_a_callers_tasks_are_handed_to_it_and_outlive_it(shop):
    coder, cwd = gated(shop), str(shop.lab.project)
    caller = shop.lab.caller()
    made = caller.call(
        "queue", subagents=["coder"], cwd=cwd, tasks=["say a", "task 1", "task 2"], parallel=1
    )
    assert caller.call("wait")["session"] == made["sessions"][0]
    assert {each["outcome"] for each in caller.call("digest")["tasks"]} >= {"no changes", "queued"}
    caller.close()
    coder.release()
    assert [row["last_turn"]["outcome"] for row in shop.settled()] == ["done"] * 3


def test_a_race_gives_each_its_worktree_and_keep_discards_the_others(shop):
    shop.agent("one", ["", write("a.txt", "bad")], rounds=1)
    shop.agent("two", ["", write("a.txt", "good")])
    one, two = shop.json("run", "one,two", "--check", "grep good a.txt", "do it")
    assert [(r["subagent"], r["check"]["status"]) for r in (one, two)] == [
        ("one", "failed"),
        ("two", "passed"),
    ]
    assert "Nothing was changed" in shop.run("keep", two["session"], code=3).stdout
    assert "Nothing was changed" in shop.run("keep", two["session"], "-n", "--yes").stdout
    assert Path(one["worktree"]["path"]).exists()
    shop.run("keep", two["session"], "--yes")
    assert [row["id"] for row in shop.rows()] == [two["session"]]
    assert not Path(one["worktree"]["path"]).exists()
    shop.run("merge", two["session"])
    assert "no race" in shop.run("keep", shop.task({"say": "x"})["session"], code=1).stderr


def test_run_says_how_many_lines_it_took_from_stdin(shop):
    assert (
        "Took 2 lines from stdin" in shop.run("run", "coder", "-q", "first", input="b\nc\n").stderr
    )
    assert "stdin" not in shop.run("run", "coder", script({"say": "x"})).stderr


def test_keep_discards_rivals_that_still_work_or_are_being_checked(shop):
    slow = shop.agent("slow", ["", {"gate": "never"}])
    shop.agent("checked", check="sleep 600")
    made = shop.json("run", "coder,slow,checked", "--no-wait", "say hi")
    slow.reached("never")
    until(lambda: shop.row(made[2]["session"])["activity"].startswith("checking"))
    shop.run("keep", made[0]["session"], "--yes")
    assert len(shop.settled()) == len(os.listdir(shop.lab.home / "worktrees")) == 1


def test_a_race_with_no_terminal_says_who_waits_and_ctrl_c_cancels_one(shop):
    shop.agent("asker", ["", {"ask": "make"}])
    results = shop.json("run", "asker,coder", "say hi", code=3)
    assert [each["status"] for each in results] == ["approval_needed", "done"]
    terminal = shop.lab.terminal("run", "coder,coder", "gate never")
    until(lambda: len(shop.coder.prompts()) == 3)
    terminal.send("\x03")
    assert terminal.wait_exit() == 130
    until(lambda: [row["busy"] for row in shop.rows()[2:]] == [False, False])


def test_a_race_with_no_check_is_compared_with_every_diffstat(shop):
    shop.agent("one", ["", write("a.txt", "1\n" * 11)])
    shop.agent("two", ["", write("a.txt", "2\n" * 22)])
    for _ in range(3):
        table = shop.run("run", "one,two", "do it").stdout
        assert "+11" in table and "+22" in table
