"""docs/agents.md against the code. tests/real holds the real agents to its table of abilities."""

import re
from pathlib import Path

from cockpit_core.agents.catalog import ADAPTERS, VENDORS
from cockpit_core.config.source import ConfigSource
from tests.agents.manual import ABILITIES, TEXT, table
from tests.agents.running import in_loop, running
from tests.support.scripted import Scripted, write_program


def test_the_install_table_is_the_catalog():
    assert table("Install") == {
        f"`{vendor.name}`": {
            "Program": f"`{vendor.program}`",
            "Minimum": vendor.minimum,
            "ACP adapter": vendor.package and f"`{vendor.package}`",
            "To log in": vendor.login,
        }
        for vendor in VENDORS
    }


def test_a_key_is_a_no_in_the_table_exactly_where_it_is_refused():
    for row in ("`tools`", "`nested_agents = false`", "`isolate`"):
        key = row.strip("`").split()[0]
        for adapter, cell in ABILITIES[row].items():
            assert (cell != "no") == (key in ADAPTERS[adapter].features), (row, adapter)


def test_the_versions_named_as_tested_are_those_that_are_installed():
    script = (Path(__file__).parents[1] / "real" / "install").read_text()
    pinned = re.findall(r"^  @(?!modelcontext)\S+@([\d.]+)$", script, re.MULTILINE)
    sentence = re.search(r"scripted model on (.*?)\. Older", TEXT)[1]
    assert re.findall(r"\d+\.\d+\.\d+", sentence) == pinned


@in_loop
async def test_the_example_starts_its_program(lab):
    lab.configure(re.search(r"```toml\n(.*?)```", TEXT, re.DOTALL)[1])
    cline = ConfigSource(lab.home).current().subagents["cline"]
    agent = Scripted(lab.root / "agent")
    write_program(lab.bin / "cline", f'exec {agent.program} "$@"')
    async with running(lab, cline.path, cline.adapter, subagent={"args": cline.args}):
        assert agent.launches()[0]["args"] == ["--acp"]
