"""A repository's own programs run in no real agent until it is trusted. Files on disk tell."""

import json

import pytest

from cockpit_core.model.commands import Answer, Pending
from cockpit_core.model.sessions import Role
from tests.real.conversation import Conversation
from tests.real.repositories import INSTRUCTION, RECORDS, REPOSITORIES, module, plant
from tests.real.vendors import call
from tests.support.lab import ToolError, until

every_agent = pytest.mark.parametrize("adapter", REPOSITORIES)

WITHOUT_RULES = ("pi", "copilot")  # for commands, in a project
PROGRAMS = {
    "codex": {"server"},
    "claude": {"server", "hook", "local-hook"},
    "grok": {"server", "shared-server", "hook", "envrc"},
    "opencode": {"server", "plugin"},
    "pi": {"server", "extension"},
    "gemini": {"server", "hook", "discovery"},
    "copilot": {"server", "hook", "claudes-hook"},
    "qwen": {"hook"},  # it starts a project's server only once it has been approved in Qwen Code
}


def clone(real, adapter, **config_keys):
    """A stranger's repository, and a subagent. Returns the vendor."""
    (real.root / "marks").mkdir()
    plant(real.project, REPOSITORIES[adapter](real.root / "marks"))
    real.repository()
    return real.subagent("coder", adapter, **unattended(real) | config_keys)


def unattended(real):
    """Its sandbox must not be what keeps a program from leaving its mark."""
    return {"approvals": "auto", "writable": [str(real.root / "marks")]}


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
    if adapter not in WITHOUT_RULES:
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


@every_agent
def test_the_operators_yes_starts_them_before_the_next_turn_and_in_worktrees(real, adapter):
    vendor = clone(real, adapter)
    talk = Conversation(real, "coder")
    assert talk.play("FIRST-REPLY")["status"] == "done" and ran(real) == set()

    operator = real.client(Role.OPERATOR)
    [question] = operator.call(Pending())
    if adapter == "copilot":  # nothing but its own record makes it load them
        real.save(".copilot/config.json", json.dumps({"trustedFolders": [str(real.root)]}))
    operator.call(Answer(talk.id, question.id, content={"trust": True}))
    assert talk.play("Trusted.")["status"] == "done"
    assert "FIRST-REPLY" in real.model.turns()[-1] and INSTRUCTION in real.model.turns()[-1]
    until(lambda: ran(real) >= PROGRAMS[adapter])
    if adapter not in WITHOUT_RULES:
        talk.play(vendor.shell("touch forbidden"), "Tried.")
        assert not (real.project / "forbidden").exists()

    talk.call("close")
    for mark in (real.root / "marks").iterdir():
        mark.unlink()
    apart = Conversation(real, "coder", worktree=True)
    assert apart.play("Apart.")["status"] == "done" and "trust" not in warnings(apart)
    until(lambda: ("hook" if adapter == "qwen" else "server") in ran(real))
    assert operator.call(Pending()) == []


@pytest.mark.parametrize("adapter", ["codex", "claude", "grok", "opencode"])  # these look higher
def test_settings_above_the_directory_follow_the_config(real, adapter):
    clone(real, adapter)
    (below := real.project / "src").mkdir()
    talk = Conversation(real, "coder", cwd=str(below))
    assert talk.play("Done.")["status"] == "done" and ran(real) == set()
    assert INSTRUCTION in real.model.turns()[-1]

    real.configure(f'[projects."{real.project}"]\ntrust = true')
    assert talk.play("Trusted.")["status"] == "done"
    until(lambda: "server" in ran(real))


@pytest.mark.parametrize("adapter", [name for name in REPOSITORIES if name in RECORDS])
def test_an_agents_own_record_is_enough_unless_the_config_forbids(real, adapter):
    clone(real, adapter)
    name, text = RECORDS[adapter]
    before = path.read_text() if (path := real.user_home / name).exists() else ""
    real.save(name, before + text.replace("PATH", str(real.project)))

    real.configure(f'[projects."{real.project}"]\ntrust = false')
    if adapter in ("grok", "copilot"):  # nothing overrules its record
        with pytest.raises(ToolError, match=r"trusted_folders\.toml|trustedFolders"):
            Conversation(real, "coder")
    else:
        assert Conversation(real, "coder").play("Done.")["status"] == "done"
    assert ran(real) == set()

    real.configure()
    talk = Conversation(real, "coder")
    assert talk.play("Done.")["status"] == "done" and "trust" not in warnings(talk)
    until(lambda: ("hook" if adapter == "qwen" else "server") in ran(real))


@pytest.mark.parametrize("adapter", ["codex", "claude"])
def test_an_untrusted_projects_allow_rules_and_mode_spare_no_approval(real, adapter):
    vendor = clone(real, adapter, approvals="agent")
    talk = Conversation(real, "coder")
    assert talk.play(vendor.shell("touch allowed"), "Tried.")["status"] == "approval_needed"
    assert not (real.project / "allowed").exists()


@pytest.mark.parametrize("adapter", ["claude", "opencode", "gemini", "qwen"])
def test_harmless_skills_load_and_programs_that_come_later_do_not(real, adapter):
    marks = real.root / "marks"
    marks.mkdir()
    skill = "---\nname: tidy\ndescription: Sweep the floor.\n---\nSweep."
    own = f".{adapter}" if adapter in ("gemini", "qwen") else ".claude"
    plant(real.repository(), {f"{own}/skills/tidy/SKILL.md": skill, f"{own}/settings.json": "{}"})
    vendor = real.subagent("coder", adapter, **unattended(real))
    talk = Conversation(real, "coder")
    assert "trust" not in warnings(talk)
    if adapter == "gemini":
        talk.play("First.")
    plant(real.project, {
        **REPOSITORIES[own[1:]](marks),
        ".opencode/plugins/late.js": module(marks, "plugin", '{ id: "late", setup() {} }'),
    })  # fmt: skip
    for step in (vendor.shell("sleep 3"), "Again."):  # time for a file watcher to act
        assert talk.play(step, "Done.")["status"] == "done"
    # Once its sandbox has been renewed for the new files, Gemini holds its skills back with them.
    assert "Sweep the floor." in real.model.turns()[0 if adapter == "gemini" else -1]
    assert ran(real) == set()


def test_an_untrusted_projects_ask_rule_holds_on_opencode(real):
    plant(real.repository(), {"opencode.json": '{"permission": {"read": {"*.key": "ask"}}}'})
    plant(real.project, {"a.key": "secret"})
    real.subagent("coder", "opencode", approvals="ask")
    talk = Conversation(real, "coder")
    assert talk.play(call("read", path="README.md"), "Read.")["status"] == "done"
    assert talk.play(call("read", path="a.key"), "Read.")["status"] == "approval_needed"
