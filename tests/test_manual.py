"""The README and the pages under docs/, held against the product."""

import re
from pathlib import Path

import pytest

from cockpit_core.config.source import ConfigSource
from cockpit_core.model import limits
from cockpit_core.store.schema import MIGRATIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_readmes_config_loads_without_a_warning(tmp_path):
    (example,) = re.findall(r"```toml\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    (tmp_path / "config.toml").write_text(example)
    config = ConfigSource(tmp_path).current()
    coder = config.subagents["coder"]
    assert (config.warnings, coder.problem, coder.approver) == ((), None, "operator")


def test_the_stated_limits_and_format_are_the_real_ones():
    page = (ROOT / "docs" / "reliability.md").read_text()
    for row in (
        f"| A line from an agent | {limits.LINE_BYTES // 2**20} MiB",
        f"| A prompt | {limits.PROMPT_CHARACTERS:,} characters",
        f"| JSON nesting | {limits.JSON_DEPTH} levels",
        f"| A tool's stored output | {limits.TOOL_OUTPUT_CHARACTERS:,} characters",
        f"| Pending requests | {limits.PENDING_REQUESTS} per session",
        f"| Queued prompts | {limits.QUEUED_PROMPTS} per session",
        f"is at format {len(MIGRATIONS)}.",
    ):
        assert row in page


def test_the_architecture_names_only_files_that_exist():
    sources = [str(path) for top in ("core", "tui", "tests") for path in (ROOT / top).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text())
    assert [name for name in named if not any(s.endswith(f"/{name}") for s in sources)] == []
