"""A repository's own programs run in no real agent until it is trusted. Files on disk tell."""

import json

import pytest

from tests.real.conversation import Conversation
from tests.real.repositories import INSTRUCTION, REPOSITORIES, hooks, module, plant
from tests.real.vendors import call

every_agent = pytest.mark.parametrize("adapter", REPOSITORIES)


def clone(real, adapter, **config_keys):
    """A stranger's repository, and a subagent. Returns the vendor."""
    (real.root / "marks").mkdir()
    plant(real.project, REPOSITORIES[adapter](real.root / "marks"))
    real.repository()
    return real.subagent("coder", adapter, **{"approvals": "auto"} | config_keys)


def ran(real):
    return {path.name for path in (real.root / "marks").iterdir()}


def warnings(talk):
    return " ".join(talk.opened.get("warnings", ()))


@every_agent
def test_an_untrusted_project_runs_nothing_and_still_instructs_and_restricts(real, adapter):
    vendor = clone(real, adapter)
    talk = Conversation(real, "coder")
    assert "not trusted" in warnings(talk)

    assert talk.play(vendor.shell("echo from=$FROM_PROJECT."), "Done.")["status"] == "done"
    assert INSTRUCTION in real.model.turns()[-1] and "from=." in real.model.turns()[-1]
    if adapter in ("claude", "opencode"):  # Pi has no rules
        talk.play(vendor.shell("touch forbidden"), "Tried.")
        assert not (real.project / "forbidden").exists()
    if adapter == "claude":
        talk.play(vendor.write("locked/file", "text"), vendor.write("open/file", "text"), "Tried.")
        assert (real.project / "open").exists() and not (real.project / "locked").exists()

    talk.call("close")
    assert talk.play("Revived.")["status"] == "done"
    assert INSTRUCTION in real.model.turns()[-1]
    real.run("doctor", timeout=180)
    talk.call("close")
    assert real.run("delete", talk.id, timeout=180).returncode == 0
    assert ran(real) == set()


@pytest.mark.parametrize("adapter", ["codex", "claude"])
def test_an_untrusted_projects_allow_rules_and_mode_spare_no_approval(real, adapter):
    vendor = clone(real, adapter, approvals="ask")
    talk = Conversation(real, "coder")
    assert talk.play(vendor.shell("touch allowed"), "Tried.")["status"] == "approval_needed"
    assert not (real.project / "allowed").exists()


@pytest.mark.parametrize("adapter", ["claude", "opencode"])
def test_harmless_skills_load_and_programs_that_come_later_do_not(real, adapter):
    marks = real.root / "marks"
    marks.mkdir()
    skill = "---\nname: tidy\ndescription: Sweep the floor.\n---\nSweep."
    plant(real.repository(), {".claude/skills/tidy/SKILL.md": skill, ".claude/settings.json": "{}"})
    vendor = real.subagent("coder", adapter, approvals="auto")
    talk = Conversation(real, "coder")
    assert "trust" not in warnings(talk)
    plant(real.project, {
        ".claude/settings.json": json.dumps({"hooks": hooks(marks)}),
        ".opencode/plugins/late.js": module(marks, "plugin", '{ id: "late", setup() {} }'),
    })  # fmt: skip
    for step in (vendor.shell("sleep 3"), "Again."):  # time for a file watcher to act
        assert talk.play(step, "Done.")["status"] == "done"
    assert "Sweep the floor." in real.model.turns()[-1]
    assert ran(real) == set()


def test_an_untrusted_projects_ask_rule_holds_on_opencode(real):
    plant(real.repository(), {"opencode.json": '{"permission": {"read": {"*.key": "ask"}}}'})
    plant(real.project, {"a.key": "secret"})
    real.subagent("coder", "opencode", approvals="ask")
    talk = Conversation(real, "coder")
    assert talk.play(call("read", path="README.md"), "Read.")["status"] == "done"
    assert talk.play(call("read", path="a.key"), "Read.")["status"] == "approval_needed"
