"""The catalog's levels and limit, and the search that finds what it leaves out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.router import catalog, search
from cockpit_core.router.catalog import Section
from cockpit_core.router.tools import ServerTool

ABOUT = "Read one of the many files that lie in a v1.2 folder. It may be long."
READ = ServerTool("read_file", ABOUT, {"properties": {"path": {}, "head": {}}})
PING = ServerTool("ping")


def many(count):
    return tuple(ServerTool(f"tool_{n}", ABOUT, READ.input_schema) for n in range(count))


@pytest.mark.parametrize(
    ("level", "listing"),
    [
        ("max", "read_file, ping"),
        ("high", "read_file(path, head)\nping()"),
        ("medium", "read_file(path, head): Read one of the many files that lie in a...\nping()"),
        ("low", f"<tool>read_file(path, head): {ABOUT}</tool>\n<tool>ping()</tool>"),
    ],
)
def test_each_level_lists_tools_in_its_own_way(level, listing):
    text = catalog.build([Section("files", level, "My files", tools=(READ, PING))]).text
    assert text.endswith(f"\n\n## files\nMy files\n{listing}")
    assert "shortened" not in text


def test_the_wordiest_server_steps_down_and_the_catalog_says_how_to_find_the_rest():
    built = catalog.build(
        [Section("big", "low", tools=many(40)), Section("small", "low", tools=(READ,))]
    )
    assert built.levels == {"big": "high", "small": "low"}
    assert "pass `query` to search" in built.text


def test_a_huge_server_is_counted_and_costs_a_small_one_nothing():
    built = catalog.build(
        [Section("big", "high", tools=many(900)), Section("small", "high", tools=(READ,))]
    )
    assert built.text.endswith("## big\n900 tools\n\n## small\nread_file(path, head)")


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(catalog.LEVELS[:4]), st.integers(0, 150)), max_size=30))
def test_any_catalog_stays_under_the_limit_and_names_its_servers(servers):
    sections = [
        Section(f"s{n}", level, "🧭" * 200, tools=many(count))
        for n, (level, count) in enumerate(servers)
    ]
    text = catalog.build(sections).text
    assert len(text.encode("utf-16-le")) // 2 < 2048
    assert text.count("\n## ") == len(servers)


def test_even_too_many_servers_to_name_stay_under_the_limit():
    assert len(catalog.build([Section(f"server-{n}", "high") for n in range(400)]).text) < 2048


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("list directories", ["listDirectory", "move"]),
        ("PING", ["ping"]),
        ("dir", ["listDirectory", "move"]),
        ("github issue", ["open_issue", "ping"]),
        ("検索", ["find"]),
        ("zebra", []),
    ],
)
def test_search_puts_names_before_descriptions(query, names):
    tools = [
        ("files", ServerTool("move", "Move a file or directory")),
        ("files", ServerTool("listDirectory", "Show what's there")),
        ("files", ServerTool("find", "ファイルを検索します")),
        ("github", PING),
        ("github", ServerTool("open_issue")),
    ]
    assert [tool.name for _, tool in search.rank(query, tools)] == names
