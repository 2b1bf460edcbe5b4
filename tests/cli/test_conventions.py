"""What every command has in common, and the words that the faces share."""

import json
import re

import click
import pytest

from cockpit_cli.main import ENTRIES, OTHER_WORDS, cockpit
from cockpit_core.model.commands import GetStatus
from cockpit_core.views.rows import standing_of

# They hold a terminal, serve until they are stopped, or print a file's own text.
WITHOUT_JSON = {
    *("demo", "setup", "resume", "completion", "web", "web pair", "router login"),
    *("engine run", "engine log"),
}
# As git, tail and docker have it, one letter serves these in different commands.
SHARED_LETTERS = {
    "-f": {"--force", "--follow", "--format"},
    "-m": {"--model", "--message"},
    "-n": {"--dry-run", "--limit", "--last", "--lines"},
    "-p": {"--parallel", "--port"},
    "-t": {"--timeout", "--transport"},
}


def walk(group, context):
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        own = click.Context(command, context, name)
        yield own.command_path.removeprefix("cockpit "), own
        if isinstance(command, click.Group):
            yield from walk(command, own)


ROOT = click.Context(cockpit, info_name="cockpit", terminal_width=80)
COMMANDS = {name: context for name, context in walk(cockpit, ROOT) if name != "mcp"}


def flags(name):
    params = COMMANDS[name].command.params
    return {flag: each for each in params for flag in each.opts if flag.startswith("--")}


def test_every_help_fits_80_columns_explains_each_option_and_ends_with_an_example():
    assert max(map(len, ROOT.get_help().splitlines())) <= 80
    for name, context in COMMANDS.items():
        text = context.get_help()
        assert max(map(len, text.splitlines())) <= 80, name
        assert not re.search(r"[a-z,]\.\.\.$|<=", text, re.MULTILINE), name
        assert f"cockpit {name}" in text.partition("\nExamples:\n")[2], name
        for flag, option in flags(name).items():
            assert option.hidden or option.help.endswith("."), (name, flag)


def test_a_flag_has_one_letter_wherever_it_has_any():
    letters, meanings = {}, {}
    for name in COMMANDS:
        for flag, option in flags(name).items():
            letter = next((each for each in option.opts if len(each) == 2), None)
            letters.setdefault(flag, set()).add(letter)
            meanings.setdefault(letter, set()).add(flag)
    # `adopt --last` takes no count, and the page's port has never had a letter.
    assert {flag for flag in letters if len(letters[flag]) > 1} == {"--last", "--port"}
    del meanings[None]
    assert {key: each for key, each in meanings.items() if len(each) > 1} == SHARED_LETTERS


def test_siblings_have_the_same_flags():
    assert {name for name in COMMANDS if "--json" not in flags(name)} == WITHOUT_JSON
    for name in COMMANDS.keys() - {"hosts add"}:  # which asks only before it installs
        assert "--yes" not in flags(name) or "--dry-run" in flags(name), name
    assert all("--host" in flags(name) for name in ("run", "queue", "ls", "digest", "pending"))
    assert flags("run").keys() >= flags("queue").keys() - {"--parallel", "--dry-run"}
    assert flags("run").keys() >= flags("prompt").keys() >= flags("wait").keys()


def test_a_group_with_no_command_shows_what_it_holds(lab):
    for group in ("rules", "hosts", "subagents", "router", "web devices"):
        listed = lab.run(*group.split(), "list", "--json").stdout
        assert json.loads(lab.run(*group.split(), "--json").stdout) == json.loads(listed), group
    assert json.loads(lab.run("engine", "--json").stdout)["pid"] == lab.engine_pid()


@pytest.mark.parametrize(
    ("words", "exit_code", "code"),
    [
        ("path nobody --json", 1, "SESSION_NOT_FOUND"),
        ("ls --host nowhere --json", 1, "INVALID_OPTION"),
        ("hosts --json remove nowhere", 1, "INVALID_OPTION"),
        ("ls --no-such-flag --json", 2, "INVALID_OPTION"),
        ("close --json", 2, "INVALID_OPTION"),
    ],
)
def test_every_failure_has_the_same_json(lab, words, exit_code, code):
    done = lab.run(*words.split())
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["code"]) == (exit_code, code)
    assert f"Error: {error['message']}" in done.stderr


def test_another_face_s_word_leads_to_the_command(lab):
    assert not OTHER_WORDS.keys() & ENTRIES.keys()
    for line in OTHER_WORDS.values():
        name, *rest = line.split()
        assert {word for word in rest if word.startswith("--")} <= flags(name).keys()
    assert "Did you mean 'merge'?" in lab.run("land").stderr
    assert lab.run("help", "merge").stdout == lab.run("merge", "--help").stdout != ""


def test_a_command_that_only_acts_says_in_json_what_it_did(desk):
    session = desk.open("say hi", title="acts")
    assert desk.json("path", "acts") == {
        "session": session,
        "host": "",
        "cwd": str(desk.lab.project),
    }
    assert desk.json("handover", "acts", "reviewer") == {"session": session, "subagent": "reviewer"}
    desk.json("router", "add", "spare", "true")
    assert desk.json("router", "disable", "spare") == {"name": "spare", "enabled": False}
    assert desk.json("router", "remove", "spare") == {"name": "spare"}


def test_a_state_has_the_same_word_in_ls_the_digest_and_a_row(desk):
    def words(*commands):
        row = standing_of(desk.call(GetStatus("job")).summary).words
        assert all(f"  {row}  " in desk.run(command).stdout for command in commands), row
        return row

    desk.run("run", "coder", "--title", "job", "ask make all", code=3)
    assert words("ls", "digest") == "needs approval"
    desk.run("cancel", "job")
    desk.run("wait", "job", code=1)
    assert words("ls", "digest") == "cancelled"
    desk.run("close", "job")
    assert words("ls") == "closed"
