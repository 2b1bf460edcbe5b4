"""Read the patch format of OpenAI's models, for an agent that passes it on as it is."""

import re

from cockpit_core.model.loose import Json, as_dicts

_FILE = re.compile(r"\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)")


def is_patch(text: str) -> bool:
    return "*** Begin Patch" in text[:200]


def describe(call: Json, text: str) -> None:
    """Give the call every file that the patch names, and a diff for each hunk."""
    diffs, paths = _read(text)
    call["kind"] = "edit"
    call["locations"] = [*as_dicts(call.get("locations")), *({"path": path} for path in paths)]
    call["content"] = call.get("content") or diffs


def _read(text: str) -> tuple[list[Json], list[str]]:
    diffs: list[Json] = []
    paths: list[str] = []
    for line in text.split("\n"):
        if header := _FILE.match(line):
            paths.append(path := header[2].strip())
            if header[1] == "Move to" and diffs:
                diffs.pop()
            diffs.append(_diff(path, None if header[1] == "Add File" else "", ""))
        elif diffs and line.startswith("@@"):
            if diffs[-1]["oldText"] or diffs[-1]["newText"]:
                diffs.append(_diff(diffs[-1]["path"], "", ""))
        elif diffs and line.startswith((" ", "+", "-")):
            if line[0] != "+":
                diffs[-1]["oldText"] = f"{diffs[-1]['oldText'] or ''}{line[1:]}\n"
            if line[0] != "-":
                diffs[-1]["newText"] += f"{line[1:]}\n"
    return diffs, paths


def _diff(path: str, old: str | None, new: str) -> Json:
    return {"type": "diff", "path": path, "oldText": old, "newText": new}
