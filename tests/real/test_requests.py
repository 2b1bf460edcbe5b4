"""What a real agent's request shows: every field of its input, and real line numbers."""

import re

import pytest

from tests.real.conversation import Conversation
from tests.real.vendors import call, whole

PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n line 8.\n-line 9.\n+nine\n*** End Patch\n"
EDIT = {"file_path": "a.txt", "old_string": "line 9.", "new_string": "nine", "replace_all": True}
EDITS = {
    "codex": {"tool": "apply_patch", "input": PATCH},
    "claude": call("Edit", **EDIT),
    "grok": call("search_replace", **EDIT),
    "opencode": call("edit", path="a.txt", oldString="line 9.", newString="nine"),
    "pi": call("edit", path="a.txt", edits=[{"oldText": "line 9.", "newText": "nine"}]),
    "gemini": call(
        "replace", file_path="a.txt", old_string="line 9.", new_string="nine", instruction="Spell"
    ),
    "copilot": call("edit", path="a.txt", old_str="line 9.", new_str="nine"),
    "qwen": call("edit", **EDIT | {"file_path": whole("a.txt")}),
}


@pytest.mark.parametrize("adapter", EDITS)
def test_an_edit_at_line_9_says_so_and_an_overwrite_is_no_new_file(real, adapter):
    (real.project / "a.txt").write_text("".join(f"line {n}.\n" for n in range(1, 20)))
    vendor = real.subagent("coder", adapter, approvals="ask")
    talk = Conversation(real, "coder")
    read = [call("Read", file_path="a.txt")] if adapter == "claude" else []
    read += [call("read_file", file_path=whole("a.txt"))] if adapter == "qwen" else []
    turn = talk.play(*read, EDITS[adapter], vendor.write("a.txt", "all new"), "Done.")

    approval = turn["approval"]
    first, before = re.search(r"@@ -(\d+).*\n((?: .*\n)*)-line 9\.", approval["diff"]).groups()
    assert int(first) + before.count("\n") == 9
    if adapter in ("claude", "grok"):
        assert approval["input"]["replace_all"] is True

    overwrite = talk.decide("approve", turn)["approval"]["diff"]
    assert "+all new" in overwrite and "/dev/null" not in overwrite
    assert "-nine" in overwrite or "replaces all of the existing file" in overwrite
