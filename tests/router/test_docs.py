"""docs/router.md says what the code does."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import msgspec

from cockpit_cli.router import router
from cockpit_core.model.commands import Subagents
from cockpit_core.router import catalog
from cockpit_core.router.dialects import translate
from cockpit_core.router.entries import KEYS, Settings
from cockpit_core.router.targets import Route
from cockpit_core.router.tools import ServerTool
from tests.router.rig import save

PAGE = (Path(__file__).parents[2] / "docs" / "router.md").read_text()
SHELL, SUBAGENT, SERVERS = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)


def table(first_heading):
    rows = PAGE.split(f"\n| {first_heading} |")[1].split("\n\n")[0].splitlines()[2:]
    return [[cell.strip().replace("`", "") for cell in row.split("|")[1:-1]] for row in rows]


def test_the_table_of_keys_has_every_key_and_its_default():
    defaults = dict(zip(KEYS, msgspec.structs.astuple(Settings()), strict=True))
    assert [key for key, *_ in table("Key")] == list(KEYS)
    for key, default, _ in table("Key"):
        assert json.loads(default) == defaults[key] if default else not defaults[key]


def test_the_table_of_commands_has_every_command():
    names = [name for row in table("`cockpit router ...`") for name in row[0].split(", ")]
    assert sorted(names) == sorted(router.commands)


def test_the_levels_look_as_shown():
    schema = {"properties": {"path": {}, "head": {}}}
    tool = ServerTool("read_file", "Read a file. It may be long.", schema)
    for level, shown in table("Level"):
        assert catalog.Section("files", level, tools=(tool,)).text(level) == f"## files\n{shown}"


def test_the_example_servers_are_sound():
    for name, entry in tomllib.loads(SERVERS)["servers"].items():
        route = Route.of(translate(name, entry, {}), None, {}, "/")
        assert (route.problem, route.entry.notes) == ("", ())


def test_the_example_commands_and_subagent_work(lab):
    save(lab)
    lab.configure(SUBAGENT)
    (lab.user_home / ".claude.json").write_text('{"mcpServers": {"mine": {"command": "mine"}}}')
    for line in SHELL.splitlines():
        done = lab.run(*shlex.split(line)[1:], env={"DOCS_TOKEN": "x"})
        assert done.returncode == 0, done.stderr
    rows = [line.split()[:2] for line in done.stdout.splitlines()[1:]]
    assert rows == [["mine", "stopped"], ["memory", "stopped"], ["docs", "stopped"]]
    subagents = {each.name: each.problem for each in lab.client().call(Subagents())}
    assert subagents["triage"] is None
