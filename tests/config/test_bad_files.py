"""Config files as people really save and mistype them."""

import json
import os

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.config import schema
from cockpit_core.config.documents import parse_json
from cockpit_core.config.source import ConfigSource, build
from cockpit_core.model.errors import CockpitError, Code

CLEAN = {
    "subagents": {"a": {"adapter": "grok", "role": "Café – one.\nTwo.", "args": ["--x", "a b"]}}
}


def fault(load, **files):
    """The message of a whole file's fault, or of subagent a's."""
    try:
        problem = load(**files).subagents["a"].problem
    except CockpitError as error:
        problem = error.failure
    assert problem.code == Code.CONFIG_INVALID
    return problem.message


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("kind", ["toml", "json"])
def test_any_byte_order_mark_and_line_ends_give_the_same_config(load, kind, encoding, newline):
    text = tomli_w.dumps(CLEAN, multiline_strings=True)
    if kind == "json":
        text = json.dumps(CLEAN, indent=1, ensure_ascii=False)
    saved = load(**{kind: ("\ufeff" + text).replace("\n", newline).encode(encoding)})
    assert saved == load(**{kind: text})
    assert saved.subagents["a"].role == "Café – one.\nTwo."


@pytest.mark.parametrize("encoding", ["cp1250", "iso8859-2", "utf-16-le", "utf-16-be", "utf-32"])
def test_no_other_encoding_is_guessed_at(load, encoding):
    message = fault(load, toml='deny = ["read(hasła/**)"]'.encode(encoding))
    assert "config.toml, line 1: this is not UTF-8" in message
    assert message.endswith("Save it as UTF-8.")


def test_loosely_written_values_give_the_clean_result(load):
    config = load(
        json="""{ // a comment
        "$schema": "x", "Idle": {"timeout": "90"}, limits: {"sessions": " 7 "},
        "subagents": {"a": {
            "adapter": " Grok ", "args": "--x 'a b'", "reasoningEffort": "high", "goal": null,
            "approvals": "Read_Only", "Deny": "shell(rm *)", "worktree": "yes", "model": 4,
            "pin": "model, effort", "tools": "Read, Agent(a, b)", /* another */
        },},}"""
    )
    a = config.subagents["a"]
    assert (config.idle_timeout, config.max_sessions, config.warnings) == (90, 7, ())
    assert (a.adapter, a.args, a.reasoning_effort, a.model) == ("grok", ("--x", "a b"), "high", "4")
    assert (a.approvals, a.deny, a.worktree) == ("read-only", ("shell(rm *)",), True)
    assert (a.pin, a.tools) == (("model", "reasoning_effort"), ("Read", "Agent(a, b)"))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"toml": "[subagents.a]\nadapter = codex"}, ["line 2", "Put text in quotes"]),
        ({"toml": "[subagents.a]\nrole = “x”"}, ["line 2", "straight quotes"]),
        ({"toml": "[subagents.a]\n\nisolate = True"}, ["line 3", "lower case"]),
        ({"toml": "[subagents.a]\n[subagents.a]"}, ["line 2", "twice"]),
        ({"toml": "[[subagents]]\nname = 'a'"}, ["line 1", "[subagents.NAME]"]),
        ({"toml": "[subagents.a]\nargs = [\n'x',\n{},\n]"}, ["line 4: subagents.a.args"]),
        ({"toml": '[subagents.a]\nargs = "--x \'y"'}, ["line 2", "closing quotation"]),
        ({"toml": "[subagents.a]\nrole_file = 'no.md'"}, ["line 2", "No such file"]),
        ({"toml": '[subagents.a]\nrole = "\\u0000"'}, ["line 2", "not a character"]),
        ({"toml": "[subagents.a]\nstall_timeout = -1"}, ["line 2", "expected seconds"]),
        ({"toml": "[subagents.a]\nturn_timeout = nan"}, ["line 2", "expected seconds"]),
        ({"json": '{\n"a": 1\n"b": 2}'}, ["config.json, line 3", "not valid JSON"]),
        ({"json": '{"subagents": {"a": {\n"env": ["A=1"]}}}'}, ["line 2: subagents.a.env"]),
        ({"json": "[]"}, ["one JSON object"]),
        ({"json": ""}, ["empty"]),
        ({"json": "[" * 100000}, ["nested too deeply"]),
    ],
)
def test_a_fault_names_its_file_line_and_cause(load, files, expected):
    message = fault(load, **files)
    assert all(part in message for part in expected), message


@pytest.mark.parametrize("limit", ["0", "1.5", '"1MB"', '"5.000"', "true", "-1"])
def test_a_limit_must_be_a_positive_whole_number(load, limit):
    with pytest.raises(CockpitError, match=r"line 2: snapshot\.max_message_count"):
        load(json=f'{{"snapshot":\n{{"max_message_count": {limit}}}}}')


def test_a_bad_port_only_turns_the_page_off(load):
    config = load("[webui]\nport = 70000")
    assert config.web_port == 0
    assert "line 2: webui.port" in config.warnings[0]


def test_an_unknown_key_that_changes_nothing_is_a_warning_with_the_nearest_known_one(home, load):
    config = load(
        '[subagents.a]\ncolour = "red"\ndescripton = "x"\nalow = ["shell(ls)"]\n[notify]\nbel = 0'
    )
    assert config.subagents["a"].problem is None
    assert [warning.removeprefix(f"{home}/config.toml, ") for warning in config.warnings] == [
        "line 2: subagents.a.colour: unknown key. Remove it.",
        'line 3: subagents.a.descripton: unknown key. Did you mean "description"?',
        'line 4: subagents.a.alow: unknown key. Did you mean "allow"?',
        'line 6: notify.bel: unknown key. Did you mean "bell"?',
    ]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("worktre = true", "worktree"),
        ("use_worktree = true", "worktree"),
        ('tool = ["Read"]', "tools"),
        ('allowed_tools = ["Read"]', "tools"),
        ("isolated = true", "isolate"),
        ("nested_agent = false", "nested_agents"),
        ("timeout = 60", "turn_timeout"),
        ('pinned = ["model"]', "pin"),
        ('modle = "small"', "model"),
        ('rol = "Never push."', "role"),
        ('arg = ["--sandbox"]', "args"),
    ],
)
def test_a_misspelt_key_that_changes_what_an_agent_does_is_an_error(load, line, meant):
    assert fault(load, toml=f"[subagents.a]\n{line}").endswith(f'Did you mean "{meant}"?')


@pytest.mark.parametrize("key", sorted(set(schema.PROFILE) - {"allow"}))
def test_no_key_of_a_subagent_passes_with_one_letter_too_many(load, key):
    assert "line 2" in fault(load, toml=f"[subagents.a]\n{key}{key[-1]} = 1")


@pytest.mark.parametrize(
    "lines",
    [
        'dney = ["shell(rm *)"]',
        "denied = []",
        'never = ["shell(rm *)"]',
        'deny = ["shell(rm *"]',
        'deny = ["rm *"]',
        "deny = true",
        'deny = {shell = "rm *"}',
        'aprover = "operator"',
        'approver = "me"',
        'approver = ["operator"]',
        'approval = "ask"',
        'approval_policy = "untrusted"',
        'approvals = "aks"',
        "approvals = false",
        "read_only = true",
        'permissions = {deny = ["shell(rm *)"]}',
        'pin = ["modle"]',
        'env.deny = ["shell(rm *)"]',
        'env.approver = "operator"',
        "env.worktree = true",
        'env.tools = ["Read"]',
        "max_turns = 3",
        "network = false",
        'tools = ["Bash(git diff | head)"]',
    ],
)
@pytest.mark.parametrize("table", ["subagents.a", "profiles.p"])
def test_a_mistyped_restriction_stops_that_subagent_and_no_other(load, table, lines):
    uses = 'profile = "p"' if table == "profiles.p" else ""
    rest = f"[subagents.a]\n{uses}" if uses else ""
    subagents = load(f"[{table}]\n{lines}\n{rest}\n[subagents.b]").subagents
    assert f"line 2: {table}." in subagents["a"].problem.message
    assert (subagents["a"].approver, subagents["a"].allow) == ("operator", ())
    assert subagents["b"].problem is None


@pytest.mark.parametrize(
    "text",
    [
        '\ndenny = ["shell(rm *)"]',
        '\ndeny = ["shell()"]',
        '\napprovals = "read-only"',
        '[idle]\ndeny = ["shell(rm *)"]',
        '[keys]\napprover = "operator"',
        '[subagents]\ndeny = ["shell(rm *)"]',
        '[subagent.a]\napprover = "operator"',
        '[[rules]]\ndeny = "shell(rm *)"',
        "\nworktree = true",
        '\nmodel = "small"',
        '[notify]\ntools = ["Read"]',
        "[keys]\nisolate = true",
        "[limits]\nsession = 2",
        "\n[limit]\nsessions = 2",
        '[projects."/a"]\ntrusted = false',
    ],
)
def test_a_misplaced_restriction_stops_the_whole_file(load, text):
    with pytest.raises(CockpitError, match="line 2"):
        load(text)


def test_a_misspelt_profile_key_does_not_drop_the_profiles_policy(load):
    text = '[subagents.a]\nprofil = "p"\n[profiles.p]\napprover = "operator"'
    assert 'line 2: subagents.a.profil: unknown key. Did you mean "profile"' in fault(
        load, toml=text
    )


def test_an_unknown_adapter_is_located_when_the_known_ones_are_given(home):
    (home / "config.toml").write_text('[subagents.a]\nadapter = "Claude Code"')
    problem = ConfigSource(home, ["codex", "claude"]).current().subagents["a"].problem
    assert problem.code == Code.SUBAGENT_NOT_FOUND
    assert "line 2" in problem.message
    assert 'Did you mean "claude"?' in problem.message


def test_a_malformed_rule_is_named(load):
    message = fault(load, toml='[subagents.a]\nallow = [\n"shell(ls)",\n"Bash(npm test)"]')
    assert "line 4" in message
    assert "Bash(npm test)" in message


def test_a_repeated_json_key_may_not_drop_a_restriction(load):
    twice = '{"subagents": {"a": {\n"%s": "%s",\n"%s": ""}}}'
    assert "line 2: subagents.a.deny" in fault(load, json=twice % ("deny", "shell(rm *)", "deny"))
    assert "line 2: subagents.a.model" in load(json=twice % ("model", "m", "model")).warnings[0]


def test_no_message_shows_a_variables_value(load):
    assert "s3cret" not in fault(load, toml='[subagents.a]\nenv = "TOKEN=s3cret"')
    assert "s3cret" not in fault(load, toml="[subagents.a]\nenv.TOKEN = s3cret")
    assert "s3cret" not in fault(load, toml='[subagents.a]\nenv."TOKEN=s3cret" = ""')


def test_a_pipe_in_place_of_a_file_is_refused_without_waiting(home, load):
    os.mkfifo(home / "role.md")
    assert "not a regular file" in fault(load, toml='[subagents.a]\nrole_file = "role.md"')


def test_edits_are_seen_at_once_and_a_bad_one_keeps_the_last_good_config(home):
    source = ConfigSource(home)
    for number in range(10):  # the same size, within one tick of the file system's clock
        (home / "config.toml").write_text(f'[subagents.a]\nmodel = "{number}"')
        assert source.current().subagents["a"].model == str(number)
    good = source.current()
    assert source.current() is good
    (home / "config.toml").write_text("[subagents.a")
    assert source.current() is good
    assert "line 1" in source.problem
    (home / "config.toml").write_text('[subagents.a]\nrole_file = "role.md"')
    assert source.current().subagents["a"].problem
    assert source.problem is None
    (home / "role.md").write_text("Here now.")
    assert source.current().subagents["a"].role == "Here now."


def test_a_file_caught_empty_in_mid_save_lifts_no_rule(home):
    source = ConfigSource(home)
    (home / "config.toml").write_text('deny = ["shell(rm *)"]')
    source.current()
    (home / "config.toml").write_text("")
    assert source.current().subagents["general"].deny == ("shell(rm *)",)
    assert "has become empty" in source.problem


def test_a_subagent_that_an_edit_breaks_keeps_its_policy_for_live_sessions(home):
    source = ConfigSource(home)
    (home / "config.toml").write_text('[subagents.a]\napprovals = "auto"\ndeny = ["shell(rm *)"]')
    source.current()
    (home / "config.toml").write_text('[subagents.a]\napprovals = "auto"\ndeny = ["shell(rm *"]')
    broken = source.current().subagents["a"]
    assert broken.problem
    assert (broken.approvals, broken.deny) == ("auto", ("shell(rm *)",))


KEYS = st.sampled_from([*schema.SUBAGENT, *schema.SECTIONS, *schema.NAMED, "port", "timeout", ""])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=150)
@given(top=st.dictionaries(KEYS, JUNK, max_size=2), own=st.dictionaries(KEYS, JUNK, max_size=5))
def test_any_value_under_any_key_gives_a_config_or_a_located_error(tmp_path_factory, top, own):
    text = json.dumps(top | {"subagents": {"a": own, "b": {}}})
    try:
        config = build([parse_json(tmp_path_factory.getbasetemp() / "config.json", text)])
    except CockpitError as error:
        assert "config.json, line 1" in error.message
    else:
        assert config.subagents["b"].problem is None
