"""A real main agent delegates to three hosts behind real sshds. Run it through tests/real/run."""

import json

from tests.real.conversation import PATIENCE
from tests.real.real_lab import RealLab
from tests.real.test_end_to_end import main_agent
from tests.real.vendors import VENDORS
from tests.ssh.box import press_until
from tests.ssh.boxes import Boxes
from tests.support.lab import script, until

NAMES = ("ash", "birch", "cedar")


def test_work_on_three_hosts_is_approved_in_one_inbox_outlives_its_links_and_lands_here(tmp_path):
    with RealLab(tmp_path / "laptop") as lab, Boxes(lab) as boxes:
        hosts = {name: boxes.add(name) for name in NAMES}
        for far in hosts.values():
            far.coder = far.scripted("coder", approver="operator")
        boxes.share_repository(*hosts.values())
        boxes.connected()
        mcp = VENDORS["claude"].mcp

        def delegate(name):
            text = script({"write": f"{name}.txt", "text": name}, {"gate": "go"}, {"say": "WROTE"})
            place = {"cwd": str(lab.project), "host": name, "worktree": True}
            return mcp("cockpit", "open", subagent="coder", text=text, wait=False, **place)

        steps = [
            *map(delegate, NAMES),
            *(mcp("cockpit", "wait", timeout=PATIENCE) for _ in NAMES),
        ]
        cockpit = lab.terminal()
        cockpit.wait_for("? help")
        with main_agent(lab, "claude", *steps):
            cockpit.wait_for("Approvals 1 of 3", timeout=PATIENCE)
            for done, (name, far) in enumerate(hosts.items(), 1):
                cockpit.wait_for(f"{name}.txt")
                cockpit.wait_for(f"{name}:coder /")
                press_until(cockpit, "a", far.coder.answers)
                assert [bool(each.coder.answers()) for each in hosts.values()].count(True) == done
                far.coder.reached()
                if name != NAMES[-1]:
                    cockpit.send("n")

            hosts["ash"].link.cut()
            hosts["birch"].link.stall()
            for far in hosts.values():
                far.coder.release()
            cockpit.wait_for("birch is out of date")
            hosts["birch"].link.resume()
            cockpit.wait_gone("out of date")

        results = lab.model.results_given_to("ALL-DONE")[len(NAMES) :]
        assert sorted(each["session"].partition(":")[0] for each in results) == list(NAMES)
        assert all(each["output"].count("WROTE") == 1 for each in results)
        for result in results:
            landed = lab.run("merge", result["session"], "--here")
            assert landed.returncode == 0, landed.stderr
        assert [(lab.project / f"{name}.txt").read_text() for name in NAMES] == list(NAMES)
        until(lambda: all(row["work"]["state"] == "merged" for row in boxes.data("ls")))
        for far in hosts.values():
            (row,) = json.loads(far.run("audit", "--json").stdout)
            assert row["decider"] == "operator" and row["by"].startswith("operator from ")
            assert len(far.coder.prompts()) == 1 and not list(far.project.glob("*.txt"))
