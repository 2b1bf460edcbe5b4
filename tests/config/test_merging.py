"""What well-formed files mean."""

import json
import subprocess
import sys

import pytest

from cockpit_core.config.environment import overlay, require_references
from cockpit_core.config.merging import merge_arguments
from cockpit_core.config.roles import describe, role_in
from cockpit_core.model.errors import CockpitError, Code

VENDORS = ["codex", "claude", "grok", "opencode", "antigravity", "pi", "gemini", "copilot", "qwen"]


def test_a_new_home_gets_a_commented_file_with_agents_that_ask(home, load):
    config = load()
    assert list(config.subagents) == [*VENDORS, "reviewer", "general"]
    assert {(one.approvals, one.on_caller_exit) for one in config.subagents.values()} == {
        ("ask", "finish"),
        ("read-only", "finish"),
    }
    assert (config.idle_timeout, config.warnings) == (1800, ())
    assert [path.name for path in home.iterdir()] == ["config.toml"]
    assert (home / "config.toml").read_text().startswith("# ")


def test_config_json_alone_gets_no_toml(home, load):
    config = load(json="{}")
    assert [one.adapter for one in config.subagents.values()] == [*VENDORS, "", ""]
    assert not (home / "config.toml").exists()


@pytest.mark.parametrize(
    "files",
    [
        {"json": "{}"},
        {"json": '{"subagents": {"a": {"adapter": "pi", "approvals": ""}}}'},
        {"toml": "[notify]\nbell = false"},
        {"toml": '[profiles.p]\n[subagents.a]\nprofile = "p"'},
    ],
)
def test_with_no_settings_every_subagent_asks_and_finishes_its_turn(load, files):
    for one in load(**files).subagents.values():
        approvals = "read-only" if one.name == "reviewer" else "ask"
        assert (one.approvals, one.must_ask, one.on_caller_exit) == (approvals, True, "finish")


def test_an_agent_keeps_its_own_habit_only_when_told_to_and_nothing_restricts_it(load):
    subagents = load("""
        [subagents]
        free = {approvals = "agent"}
        ruled = {approvals = "agent", deny = ["shell(rm *)"]}
        watched = {approvals = "agent", approver = "operator"}
    """).subagents
    assert [one.must_ask for one in subagents.values()] == [False, True, True, True]


def test_naming_subagents_replaces_the_six_and_general_stays_last(load):
    subagents = load("[subagents.b]\n[subagents.a]").subagents
    assert [(name, one.adapter, one.builtin) for name, one in subagents.items()] == [
        ("b", "codex", False),
        ("a", "codex", False),
        ("general", "", True),
    ]


def test_general_can_be_overridden_and_still_takes_the_first_agent_found(load):
    general = load('[subagents.general]\nrole = "You are a tidy coder."').subagents["general"]
    assert (general.adapter, general.builtin, general.description) == ("", False, "tidy coder.")


def test_a_subagent_overlays_its_profile(load):
    profile = {
        "model": "m1",
        "mode": "plan",
        "role": "PR",
        "env": {"A": "1", "B": "2"},
        "args": ["--add-dir", "/p", "--debug"],
    }
    own = {"model": "m2", "mode": "", "env": {"B": "", "C": "3"}, "args": ["--add-dir", "/s"]}
    files = {"profiles": {"p": profile}, "subagents": {"g": {"profile": "p", **own}}}
    found = load(json=json.dumps(files)).subagents["g"]
    assert (found.model, found.mode, found.role) == ("m2", "plan", "PR")
    assert found.args == ("--debug", "--add-dir", "/s")
    assert overlay(found.env, {"B": "inherited"}) == {"A": "1", "C": "3"}


@pytest.mark.parametrize(
    ("profile", "own", "merged"),
    [
        ("--a=1 --b 2", "--a 3", "--b 2 --a 3"),
        ("lead -x --a 1 -v", "other", "--a 1 -v other"),
        ("lead --a 1 -v --a 2", "--a", "lead --a"),
        ("--a 1", "", "--a 1"),
    ],
)
def test_arguments_merge_by_flag(profile, own, merged):
    assert merge_arguments(profile.split(), own.split()) == tuple(merged.split())


def test_env_values_become_text_and_empty_ones_are_removed():
    env = {"N": 3, "F": False, "NULL": None, "L": ["a", 2], "U": "${UNSET:-}", "D": "$VAR"}
    merged = overlay(env | {"O": {"k": "${VAR}"}}, {"VAR": 'a"b', "U": "old", "NULL": "old"})
    assert json.loads(merged.pop("O")) == {"k": 'a"b'}
    assert merged == {"VAR": 'a"b', "N": "3", "F": "false", "L": '["a",2]', "D": "$VAR"}


def test_a_variable_must_be_set_unless_it_has_a_default():
    env = {"A": "${SET}${EMPTY}", "B": ["${GONE}"], "C": "${MAYBE:-x}"}
    base = {"SET": "1", "EMPTY": ""}
    with pytest.raises(CockpitError, match="subagent 'a' needs GONE, which"):
        require_references("a", env, base)
    require_references("a", env, base | {"GONE": "2"})
    assert overlay(env, base)["C"] == "x"


def test_a_scoped_tool_confines_the_agent_unless_that_tool_is_also_named_whole(load):
    subagents = load("""
        [subagents]
        a = {approvals = "agent", tools = "Read, Bash(git diff:*), Bash(ls*), Edit(/docs/**)"}
        b = {tools = ["Bash(git diff:*)", "Bash"]}
    """).subagents
    assert subagents["a"].only == ("shell(git diff *)", "shell(ls* *)", "edit(docs/**)")
    assert subagents["a"].must_ask
    assert subagents["b"].only == ()


def test_toml_overlays_json_key_by_key(home, load):
    (home / "role.md").write_text("From the file.")
    under = {"adapter": "pi", "model": "m1", "role": "Old.", "env": {"A": "1"}}
    config = load(
        toml='[subagents.a]\nmodel = "m2"\nrole_file = "role.md"\nenv.B = "2"\n[subagents.b]',
        json=json.dumps({"idle": {"timeout": 5}, "subagents": {"a": under}}),
    )
    a = config.subagents["a"]
    assert (a.adapter, a.model, a.role, a.env) == (
        "pi",
        "m2",
        "From the file.",
        {"A": "1", "B": "2"},
    )
    assert (list(config.subagents), config.idle_timeout) == (["a", "b", "general"], 5)


def test_rules_of_every_level_are_folded_into_each_subagent(load):
    subagents = load("""
        deny = ["shell(git push *)"]
        approver = "operator"
        [profiles.p]
        deny = ["edit(.git/**)"]
        allow = ["shell(ls)"]
        [subagents.a]
        profile = "p"
        deny = ["shell(rm *)", "shell(git push *)"]
    """).subagents
    assert subagents["a"].deny == ("shell(git push *)", "edit(.git/**)", "shell(rm *)")
    assert subagents["a"].allow == ("shell(ls)",)
    general = subagents["general"]
    assert (general.deny, general.approver) == (("shell(git push *)",), "operator")


def test_only_an_unattended_subagent_has_timeouts_by_default(load):
    subagents = load("""
        [subagents]
        watched = {approvals = "ask"}
        alone = {approvals = "auto"}
        patient = {approvals = "auto", stall_timeout = 0, turn_timeout = "3h"}
    """).subagents
    timeouts = [(one.stall_timeout, one.turn_timeout) for one in subagents.values()]
    assert timeouts[:3] == [(0, 0), (600, 7200), (0, 10800)]


def test_the_cockpits_own_sections_are_read(load):
    config = load("""
        limits.sessions = 7
        notify = {bell = false, command = "say hi"}
        keys = {approve = "y", reject = ["d", "D"]}
        webui = {port = 0, max_message_count = 10}
        snapshot = {max_message_count = 20, truncate_message_size = 99}
    """)
    assert (config.max_sessions, config.web_port) == (7, 0)
    assert (config.log_messages, config.log_message_bytes) == (20, 99)
    assert (config.notify.bell, config.notify.title, config.notify.command) == (
        False,
        True,
        "say hi",
    )
    assert config.keys == {"approve": ("y",), "reject": ("d", "D")}


def test_a_missing_profile_is_that_subagents_problem_alone(load):
    subagents = load('[profiles.fast]\n[subagents.a]\nprofile = "fsat"\n[subagents.b]').subagents
    assert subagents["a"].problem.code == Code.PROFILE_NOT_FOUND
    assert "line 3" in subagents["a"].problem.message
    assert 'Did you mean "fast"?' in subagents["a"].problem.message
    assert subagents["b"].problem is None


@pytest.mark.parametrize(
    ("role", "description"),
    [
        ("You are an expert reviewer. Be strict.", "expert reviewer."),
        (
            "# Reviewer\n\nYou are a Node.js expert,\nwrapped here. More.",
            "Node.js expert, wrapped here.",
        ),
        ("Focus on:\n- speed\n- safety", "Focus on:"),
        ("Fix bugs, e.g. crashes. Then stop.", "Fix bugs, e.g. crashes."),
        ("コードを直す。それだけ。", "コードを直す。"),
        ("# Only a title", "Only a title"),
    ],
)
def test_a_description_is_the_roles_first_sentence(role, description):
    assert describe(role) == description


def test_a_role_file_loses_its_front_matter(home, load):
    (home / "r.md").write_bytes(b"\xef\xbb\xbf---\r\nname: r\r\n---\r\nOne.\r\nTwo.\r\n")
    assert load('[subagents.a]\nrole_file = "r.md"').subagents["a"].role == "One.\nTwo."


@pytest.mark.parametrize(
    ("front", "kept"),
    [
        ("IMPORTANT: never touch production.", "---\nIMPORTANT: never touch production.\n---\n"),
        ("note: be careful", "---\nnote: be careful\n---\n"),
        ("name: r\nIMPORTANT: never push.\nversion: 2", "IMPORTANT: never push.\n\n"),
        ("description: Reviews code.\nWARNING: never push.", "WARNING: never push.\n\n"),
        ("Never push.\nname: r", "Never push.\n\n"),
        ("name: r\ndescription: Use it.\nuser: do it now\ntags: [a b, c]", ""),
    ],
)
def test_an_instruction_between_the_dashes_stays_in_the_role(front, kept):
    assert role_in(f"---\n{front}\n---\nWork.") == f"{kept}Work."


def test_a_restriction_in_a_role_files_front_matter_is_pointed_out(home, load):
    (home / "r.md").write_text("---\nname: r\ntools: Read\n---\nWork.")
    (warning,) = load('[subagents.a]\nrole_file = "r.md"').warnings
    assert "tools in its front matter has no effect" in warning


@pytest.mark.parametrize("name", ["../outside.md", "link.md", "folder/outside.md", "{outside}"])
def test_a_role_file_must_lie_inside_its_configs_folder(home, load, name):
    outside = home.parent / "outside.md"
    outside.write_text("Private.")
    (home / "link.md").symlink_to(outside)
    (home / "folder").symlink_to(home.parent)
    found = load(f'[subagents.a]\nrole_file = "{name.format(outside=outside)}"').subagents["a"]
    assert found.role == ""
    assert "line 2: subagents.a.role_file" in found.problem.message
    assert "lies outside" in found.problem.message


def test_reading_a_new_homes_config_loads_no_slow_parser(home):
    code = (
        "import sys, pathlib; from cockpit_core.config.source import ConfigSource;"
        "ConfigSource(pathlib.Path(sys.argv[1])).current();"
        "print([m for m in ('yaml', 'json5', 'tree_sitter') if m in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", code, home], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
