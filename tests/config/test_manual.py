"""docs/config.md and the starter file say what the code does."""

import re
import tomllib
from pathlib import Path

import msgspec

from cockpit_cli.mcp_hosts import DECIDING_TOOLS, WORKING_TOOLS
from cockpit_core.config import schema
from cockpit_core.config.starter import STARTER

MANUAL = (Path(__file__).parents[2] / "docs" / "config.md").read_text()


def table(heading):
    """Each key in the tables under a heading, with its default."""
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`[^|]+)\| (?:`(.+?)`)? ?\|", section, re.MULTILINE)
    return {key: default for keys, default in rows for key in re.findall(r"`([\w.]+)`", keys)}


def test_the_tables_list_exactly_the_known_keys():
    assert set(table("Subagents")) == set(schema.SUBAGENT)
    assert set(table("Projects")) == set(schema.PROJECT)
    sections = {f"{name}.{key}" for name, keys in schema.SECTIONS.items() for key in keys}
    assert set(table("Other settings")) == {*schema.POLICY, *sections}


def test_spelling_out_every_default_changes_nothing(load):
    def spelt_out(heading):
        return "".join(f"{key} = {value}\n" for key, value in table(heading).items() if value)

    bare = load("[subagents.a]")
    assert load(f"{spelt_out('Other settings')}[subagents.a]\n{spelt_out('Subagents')}") == bare
    values = msgspec.structs.asdict(bare.subagents["a"])
    assert not any(values.get(key) for key, value in table("Subagents").items() if not value)


def test_the_example_loads_cleanly(load):
    (example,) = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    config = load(example)
    assert config.warnings == ()
    assert [one.problem for one in config.subagents.values()] == [None] * 4
    assert config.subagents["coder"].approver == "operator"


def test_the_starter_file_loads_cleanly_with_its_examples_switched_on(load):
    text = re.sub(r"^# (\[\S+\]|\w+ = .*)$", r"\1", STARTER, flags=re.MULTILINE)
    config = load(text)
    assert config.warnings == ()
    assert set(tomllib.loads(text)["subagents"]) > {"reviewer", "gemini"}
    assert all(one.deny and not one.problem for one in config.subagents.values())


def test_the_pre_approved_tools_are_listed():
    for tools in (WORKING_TOOLS, DECIDING_TOOLS):
        assert ", ".join(f"`{tool}`" for tool in tools) + " |" in MANUAL
