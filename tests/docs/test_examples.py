"""Every example in the README, the manual and the help.

A shell example is run, and a file is read by the code that reads such files. The two tables list
the exceptions. Any other block fails, until it is given a reader or a row.
"""

import json
import re
import tomllib

import click
import pytest

from cockpit_cli.main import SECTIONS
from cockpit_core.config.saved_rules import SavedRules
from cockpit_core.config.source import ConfigSource
from cockpit_core.model.notices import Notice
from cockpit_core.router.dialects import translate
from cockpit_core.router.targets import Route
from cockpit_core.views.notices import push
from cockpit_core.views.task_lists import read_list
from cockpit_tui.preferences import read_preferences
from cockpit_tui.themes import Themes
from tests.docs.command_lines import calls_in, help_lines, lines_of, programs_in
from tests.docs.pages import PAGES, ROOT, blocks_of, spans_of
from tests.docs.scene import Scene

# Shell lines that are parsed but not run here: what they need, and where that feature is tested.
NOT_RUN = {
    r"^make (run|test|bench|soak|lint)\S*( \w+=\S+)*$": ("a checkout of its own", ".ci/run"),
    r"^(pipx|uv) ": ("a package index", "tests/packaging"),
    r"^ssh ": ("an sshd", "tests/ssh"),
    r"^tmux ": ("tmux", "tests/ssh/test_manual.py"),
    r"^(loginctl|systemctl) |engine run$": ("systemd", "tests/ssh/test_manual.py"),
    r"--command .docker": ("Docker", "tests/hosts/test_adding.py"),
    r"--pr\b|cockpit feedback": ("a forge", "tests/real/test_pull_requests.py"),
    r"cockpit web (pair|devices revoke)": ("a phone", "tests/web/test_pairing.py"),
    r"cockpit doctor --notify": ("a push service", "tests/real/test_ntfy.py"),
    r"cockpit router (login|logout|tools)": ("the server itself", "tests/router"),
    r"cockpit engine recover": ("a damaged database", "tests/store/test_damage.py"),
    r"completion zsh": ("zsh", "no test"),
    r"cockpit (show|engine log).* -f": ("an interrupt", "tests/cli/test_reading.py"),
}
# Blocks that are neither shell nor a file of ours, and the test that takes each from its page.
ELSEWHERE = {
    r"\A\w+ +\{.*\n +-> \{": "tests/mcp/test_docs.py",
    r'"mcpServers".*"ssh"|^set -g status-right|^ExecStart=': "tests/ssh/test_manual.py",
    r"^ *proxy_pass ": "tests/browser/proxy.py",
    r"─┐|─┤": "a diagram",
    r"\A! ap_\d+ |rules would have answered": "what a command prints",
    r"\Acockpit \w+ SESSION \[": "a synopsis",
}
WALKED = "docs/guide.md"  # by tests/real/test_guide.py, with real agents
# After these, the next example in the help gets a new session.
SPOILING = {"undo", "merge", "handover", "close", "delete", "prune", "move", "keep"}

BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def is_shell(block):
    return block.language in ("sh", "bash", "console") or block.text.startswith("$ ")


def runnable(lines):
    return [line for line in lines if not any(re.search(each, line) for each in NOT_RUN)]


def read_toml(text, home):
    tables = tomllib.loads(text)
    if "servers" in tables:
        for name, entry in tables["servers"].items():
            route = Route.of(translate(name, entry, {}), None, {}, "/")
            assert (route.problem, route.entry.notes) == ("", ())
    elif "extends" in tables:
        (home / "themes").mkdir()
        (home / "themes/mine.toml").write_text(text)
        assert Themes(home, {}).problems == []
    elif "allow_cautiously" in text:
        (home / "rules.toml").write_text(text)
        assert SavedRules(home).current()
    else:
        (home / "config.toml").write_text(text)
        config = ConfigSource(home).current()
        problems = [one.problem for one in config.subagents.values() if one.problem]
        assert [*config.warnings, *problems, *read_preferences(home).problems] == []


def read_push(text, _):
    shown = json.loads(text)
    page, session = re.fullmatch(r"(.+)/sessions/(\d+).*", shown["url"]).groups()
    known = {"key": "", "at": 0, "session": int(session), "session_id": ""}
    assert push([Notice(**known, **e) for e in shown["events"]], page, details=False) == shown


def read_tasks(text, _):
    found = read_list(text)
    assert found.tasks and found.ticked == text.count("[x]") and not found.prose


READERS = {"toml": read_toml, "json": read_push, "markdown": read_tasks}


@pytest.mark.parametrize("block", [each for each in BLOCKS if not is_shell(each)], ids=str)
def test_each_file_in_the_manual_is_read_as_shown(block, tmp_path):
    if not any(re.search(pattern, block.text, re.MULTILINE) for pattern in ELSEWHERE):
        assert block.language in READERS, "No test covers this block"
        READERS[block.language](block.text, tmp_path)


def test_the_tests_that_the_exceptions_name_exist():
    named = [test for _, test in NOT_RUN.values()] + [*ELSEWHERE.values()]
    assert [path for path in named if " " not in path and not (ROOT / path).exists()] == []


def test_every_command_line_names_real_commands_and_options():
    in_help = [help_lines(entry.name) for entries in SECTIONS.values() for entry in entries]
    whole = [line for lines in (help_lines(), *in_help) for line in lines]
    whole += [line for block in BLOCKS if is_shell(block) for line in lines_of(block.text)]
    mentioned = [span for page in PAGES for span in spans_of(page)]
    others = [block for block in BLOCKS if block.language and not is_shell(block)]
    mentioned += [line for block in others for line in lines_of(block.text)]
    assert len(whole) > 150 and len(mentioned) > 150
    wrong = [line for line in whole if any(call.left_over for call in calls_in(line))]
    for line in set(mentioned) - {"cockpit link"}:  # only another engine runs that one
        try:
            calls_in(re.sub(r"[][]|\.\.\.|\bCOMMAND\b", "", line))
        except click.BadOptionUsage:  # a sentence may name an option without its value
            pass
        except click.UsageError as error:
            wrong.append(f"{line}: {error}")
    assert not wrong, "\n".join(wrong)


@pytest.fixture(scope="module")
def _scene(shared_lab):
    scene = Scene(shared_lab)
    yield scene
    scene.close()


@pytest.fixture
def scene(_scene):
    _scene.reset()
    return _scene


@pytest.mark.parametrize(
    "page", sorted({each.page for each in BLOCKS if is_shell(each)} - {WALKED})
)
def test_the_shell_examples_of_a_page_run_in_their_order(scene, page):
    examples = [runnable(lines_of(block.text)) for block in blocks_of(page) if is_shell(block)]
    failures = [failure for lines in examples if lines for failure in scene.run(lines)]
    assert not failures, "\n\n".join(failures)


@pytest.mark.parametrize("section", SECTIONS)
def test_the_examples_in_the_help_run(scene, section):
    shown = (block for block in BLOCKS if is_shell(block) and block.page != WALKED)
    failures, in_manual = [], {line for block in shown for line in lines_of(block.text)}
    for entry in SECTIONS[section]:
        for line in runnable(dict.fromkeys(help_lines(entry.name))):
            if line in in_manual:
                continue  # it runs with its page
            failures += scene.run([line])
            if entry.name in SPOILING:
                scene.reset()
    assert not failures, "\n\n".join(failures)


def test_a_line_with_a_program_that_the_scene_lacks_is_refused(scene):
    assert programs_in('id=$(cockpit ls | wc); cd "$(pwd)"') == {"cockpit", "wc", "cd", "pwd"}
    with pytest.raises(AssertionError, match="lacks"):
        scene.run(["true"])
    assert "exit 1" in scene.run(["cockpit rules check nobody ls"])[0]
