"""Setting keys in a file that is someone else's."""

import json
import tomllib
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.config.editing import Revision, with_settings
from cockpit_core.model.errors import CockpitError

JSON, TOML = Path("host.json"), Path("host.toml")
SETTINGS = {("s", "us", "command"): "run", ("s", "us", "env", "A"): "1"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "",
            '{\n  "s": {\n    "us": {\n      "command": "run",\n'
            '      "env": {\n        "A": "1"\n      }\n    }\n  }\n}\n',
        ),
        ('{"n":1.50}', '{"n":1.50, "s": {"us": {"command": "run", "env": {"A": "1"}}}}'),
        (
            '{\r\n\t"s": {\r\n\t\t"us": {\r\n\t\t\t"command": "old" // why, and\r\n'
            "\t\t}\r\n\t}\r\n}",
            '{\r\n\t"s": {\r\n\t\t"us": {\r\n\t\t\t"command": "run", // why, and\r\n'
            '\t\t\t"env": {\r\n\t\t\t\t"A": "1"\r\n\t\t\t}\r\n\t\t}\r\n\t}\r\n}',
        ),
        ('{"s": null}', '{"s": {"us": {"command": "run", "env": {"A": "1"}}}}'),
    ],
)
def test_json_keeps_its_layout(before, after):
    assert with_settings(JSON, before, SETTINGS) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a = 1 # mine", 'a = 1 # mine\n\n[s.us]\ncommand = "run"\n\n[s.us.env]\nA = "1"\n'),
        (
            "[s.us] # ours\r\ncommand = 'old' # why\r\nenv = { B = '2' }\r\n[other]\r\n",
            "[s.us] # ours\r\ncommand = 'run' # why\r\nenv = { B = '2', A = \"1\"}\r\n[other]\r\n",
        ),
        ("s = {}\n", 's = {us = {command = "run",env = {A = "1"}}}\n'),
        ("[s]\nus.env.B = 2\n", '[s]\nus.env.B = 2\nus.env.A = "1"\nus.command = "run"\n'),
        (
            'x = """\n[s.us]\n"""\n',
            'x = """\n[s.us]\n"""\n\n[s.us]\ncommand = "run"\n\n[s.us.env]\nA = "1"\n',
        ),
    ],
)
def test_toml_keeps_its_layout(before, after):
    assert with_settings(TOML, before, SETTINGS) == after


def test_a_list_that_grows_keeps_its_comments():
    before = "a = [\n  'x', # first\n]\n"
    assert (
        with_settings(TOML, before, {("a",): ["x", "y"]}) == "a = [\n  'x', # first\n  \"y\",\n]\n"
    )


def test_a_top_level_toml_key_goes_above_every_heading():
    assert with_settings(TOML, "\ufeff[t]\nb = 1\n", {("a",): 2}) == "\ufeffa = 2\n\n[t]\nb = 1\n"


@pytest.mark.parametrize(
    "before",
    [
        "[s.a]\nx = 1\n[t]\n[s.b]\nx = 1\n[s.a.env]\nA = 1\n",
        "s.a.x = 1\ns.b.x = 1\n[t]\n",
        "s = {a = {x = 1}, b.x = 1}\n[t]\n",
        "[s]\na = {x = 1}\nb.x = 1\n[t]\n",
    ],
)
def test_toml_keys_are_removed_and_set_however_their_tables_are_written(before):
    after = with_settings(TOML, before, {("s", "a"): None, ("s", "b", "on"): False})
    assert tomllib.loads(after) == {"s": {"b": {"x": 1, "on": False}}, "t": {}}
    after = with_settings(TOML, after, {("s", "b", "on"): None, ("s", "c"): {"e": {"A": "1"}}})
    assert tomllib.loads(after) == {"s": {"b": {"x": 1}, "c": {"e": {"A": "1"}}}, "t": {}}


def test_a_value_of_another_kind_is_not_trampled():
    with pytest.raises(CockpitError, match="line 2: s: expected a table"):
        with_settings(JSON, '{\n"s": ["mine"]}', SETTINGS)


def test_a_file_keeps_its_encoding_mode_link_and_latest_content(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.write_text('{"a": "é"}', encoding="utf-16")
    real.chmod(0o640)
    link.symlink_to(real)
    revision = Revision(link, {("b",): 1})
    real.write_text('{"a": "è"}', encoding="utf-16")
    revision.apply()
    assert real.read_bytes() == '{"a": "è", "b": 1}'.encode("utf-16")
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640


NAMES = st.text("ab.#\"'[]{}=,/\\ \n", max_size=4)
TABLES = st.recursive(
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)
OTHERS = st.dictionaries(NAMES, TABLES, max_size=3)


@settings(max_examples=100)
@given(top=OTHERS, servers=OTHERS, indent=st.sampled_from([None, 2, "\t"]))
def test_adding_keys_only_ever_inserts_text(top, servers, indent):
    data = top | {"s": servers}
    wanted = top | {"s": servers | {"us": {"command": "run", "env": {"A": "1"}}}, "n": 1}
    files = [
        (JSON, json.dumps(data, indent=indent), json.loads),
        (TOML, tomli_w.dumps(data, multiline_strings=bool(indent)), tomllib.loads),
    ]
    for path, before, parse in files:
        after = with_settings(path, before, SETTINGS | {("n",): 1})
        assert parse(after) == wanted
        remaining = iter(after)
        assert all(character in remaining for character in before)
