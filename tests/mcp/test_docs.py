"""docs/mcp.md tells the truth."""

import json
import re
from pathlib import Path

from cockpit_core.model.errors import Code
from tests.mcp.stage import Stage

PAGE = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text()


def table(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line[:3] == "| `"]


def holds(result, shown):
    if not isinstance(shown, dict):
        return result == shown
    return all(holds(result.get(key), value) for key, value in shown.items())


def test_the_table_of_errors_has_every_code():
    assert sorted(code.strip("`") for code, _ in table("Errors")) == sorted(Code)


def test_the_table_of_tools_is_what_the_server_lists(stage):
    listed = []
    for tool in stage.caller.tools():
        schema = tool["inputSchema"]
        marks = {
            name: "" if name in schema.get("required", ()) else "?" for name in schema["properties"]
        }
        arguments = ", ".join(f"`{name}{mark}`" for name, mark in marks.items())
        listed.append((f"`{tool['name']}`", arguments, "annotations" in tool))
    assert [
        (name, takes, does.startswith("Reads")) for name, takes, does in table("Tools")
    ] == listed


def test_the_example_runs_as_shown(lab):
    lab.repository()
    edits = {"session_id": "coder", "on": [["limiting", "gate; write limits.py"]]}
    reviews = {"marker": False, "on": [["README", "say The README is clear."]]}
    coder = lab.scripted("coder", variant=edits)
    lab.scripted("reviewer", variant=reviews)
    caller = Stage(lab).caller
    calls = re.findall(r"^(\w+)  (\{.*\})\n   -> (\{.*\})$", PAGE, re.MULTILINE)
    assert len(calls) == 6
    for tool, arguments, shown in calls:
        result = caller.call(tool, **json.loads(arguments.replace("/repo", str(lab.project))))
        assert holds(result, json.loads(shown)), result
        if tool == "wait":
            coder.release()
        elif tool == "approve":
            assert Path(result["worktree"]["path"], "limits.py").exists()
