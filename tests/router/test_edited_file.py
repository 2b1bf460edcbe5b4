"""A person's own mcp.json is edited in place."""

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.router.edited_file import EditedFile

TEXT = """// mine
{
  "mcpServers": {
    // the first
    "a": {"command": "a", "enabled": false}, // off for now
    "b": {
      "enabled": false,
      "command": "b"
    }
  },
  "theme": "dark"
}
"""
A, B = {"command": "a", "enabled": False}, {"enabled": False, "command": "b"}


def edited(tmp_path, text, tables, encoding="utf-8"):
    (path := tmp_path / "mcp.jsonc").write_bytes(text.encode(encoding))
    EditedFile(path).write(tables)
    assert EditedFile(path).tables() == tables
    return path.read_bytes().decode(encoding)


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_only_what_changes_is_touched(tmp_path, newline, encoding):
    enabled = {"a": {"command": "a"}, "b": {"command": "b"}}
    wanted = TEXT.replace(', "enabled": false}', " }").replace('      "enabled": false,\n', "")
    found = edited(tmp_path, TEXT.replace("\n", newline), enabled, encoding)
    assert found == wanted.replace("\n", newline)


@pytest.mark.parametrize("tables", [{"a": A}, {"b": B}, {}, {"a": A, "b": B, "c": {"url": "u"}}])
def test_comments_and_other_keys_outlast_any_addition_or_removal(tmp_path, tables):
    text = edited(tmp_path, TEXT, tables)
    assert all(kept in text for kept in ("// mine", "// the first", "// off for now", '"dark"'))


def test_plain_json_stays_plain_and_a_repeated_name_goes_for_good(tmp_path):
    text = '{"mcpServers": {"b": 1, "a": {}, "b": {"x": "},"}}}'
    assert edited(tmp_path, text, {"a": {}}) == '{"mcpServers": {"a": {} }}'


@pytest.mark.parametrize(
    ("name", "text"), [("mcp.json", '{"servers": {}}'), ("config.toml", ""), ("mcp.json", "{")]
)
def test_another_hosts_form_or_a_broken_file_is_left_alone(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(CockpitError, match=name):
        EditedFile(tmp_path / name).write({"a": A})
    assert (tmp_path / name).read_text() == text


SAVED = """# mine
[servers.a]  # the first
command = "a"
enabled = true  # for now

[servers.a.env]
KEY = "1"

# the second
[servers.b]
command = "b"
# [servers.c]
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_commands_keep_the_comments_of_the_saved_servers(lab, newline):
    (path := lab.home / "router.toml").write_bytes(SAVED.replace("\n", newline).encode())

    def after(*arguments):
        done = lab.run("router", *arguments)
        assert done.returncode == 0, done.stderr
        return path.read_bytes().decode().replace(newline, "\n")

    assert after("disable", "a") == SAVED.replace("true", "false")
    enabled = SAVED.replace("enabled = true  ", "")
    assert after("enable", "a") == enabled
    assert after("add", "d", "program").startswith(enabled)
    rest = SAVED[SAVED.index("# the second") :]
    assert after("remove", "a").startswith(f"# mine\n# for now\n{rest}")
