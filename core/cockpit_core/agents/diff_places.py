"""Find where in its file an agent's diff belongs, so that its line numbers are real or absent.

ACP's diff holds a whole file for some agents and a fragment for others, and does not say which.
"""

import os
import stat
from itertools import groupby

from cockpit_core.model.calls import FINISHED
from cockpit_core.model.loose import Json, as_dicts, as_text

_LARGEST_FILE = 8 * 2**20  # bytes; the file is read on the engine's loop
_MOST_DIFFS = 200  # in one call
_REMEMBERED_CALLS = 100
_OURS = ("old_line", "new_line", "replaces")


class DiffPlaces:
    """Adds `old_line`, `new_line` and `replaces` to the diffs of one agent's calls."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._open: dict[str, list[Json]] = {}  # the content of unfinished calls that have diffs

    def mark(self, call: Json, *, asking: bool) -> None:
        """Only while the agent is asking is it certain that the edit has not been made yet."""
        call_id = as_text(call.get("toolCallId"))
        earlier = self._open.pop(call_id, [])
        # The file may have been half written when we first looked at it.
        looks_again = call.get("status") == "completed" and _is_unplaced(_diffs(earlier))
        # Codex sends its diffs before it asks.
        if (asking or looks_again) and earlier and call.get("content") is None:
            call["content"] = [dict(block) for block in earlier]
        content = earlier if call.get("content") is None else as_dicts(call["content"])
        diffs = _diffs(content)
        if diffs and content is not earlier:
            self._place(diffs, [] if looks_again else _diffs(earlier), asking)
        if diffs and as_text(call.get("status")) not in FINISHED:
            self._open[call_id] = content
            if len(self._open) > _REMEMBERED_CALLS:
                del self._open[next(iter(self._open))]

    def forget(self) -> None:
        """A new turn may use the id of a call that the last one left unfinished."""
        self._open.clear()

    def _place(self, diffs: list[Json], earlier: list[Json], asking: bool) -> None:
        for diff in diffs:
            for name in _OURS:
                diff.pop(name, None)
        if not asking and list(map(_change, diffs)) == list(map(_change, earlier)):
            for diff, before in zip(diffs, earlier, strict=True):
                diff |= {name: before[name] for name in _OURS if name in before}
        elif len(diffs) <= _MOST_DIFFS:
            for path, group in groupby(sorted(diffs, key=_path), _path):
                _place_in(os.path.join(self._cwd, path), list(group), asking)


def _is_unplaced(diffs: list[Json]) -> bool:
    return len(diffs) == 1 and bool(diffs[0].get("oldText")) and "old_line" not in diffs[0]


def _place_in(path: str, diffs: list[Json], asking: bool) -> None:
    text, (_, old, new) = _read(path), _change(diffs[0])
    if len(diffs) == 1 and not old:
        if asking and new and text != "" and os.path.lexists(path):
            diffs[0]["replaces"] = True  # Claude and Grok call every write a new file
    elif len(diffs) == 1 and (text == old or (text == new != "" and not asking)):
        diffs[0] |= {"old_line": 1, "new_line": 1}
    elif asking and text:
        _place_fragments(text, diffs)


def _place_fragments(text: str, diffs: list[Json]) -> None:
    """Each moves those below it, so either all of a file's fragments get a line or none does."""
    starts = [text.find(old) if old else -1 for _, old, _ in map(_change, diffs)]
    placed: list[tuple[Json, int, int]] = []
    end = shift = 0
    for start, diff in sorted(zip(starts, diffs, strict=True), key=lambda each: each[0]):
        _, old, new = _change(diff)
        if start < end or text.find(old, start + 1) != -1:
            return
        line = text.count("\n", 0, start) + 1
        placed.append((diff, line, line + shift))
        end, shift = start + len(old), shift + new.count("\n") - old.count("\n")
    for diff, old_line, new_line in placed:
        diff |= {"old_line": old_line, "new_line": new_line}


def _read(path: str) -> str | None:
    try:
        facts = os.stat(path)
        if not stat.S_ISREG(facts.st_mode) or facts.st_size > _LARGEST_FILE:
            return None
        if not facts.st_size:  # also the files of /proc, where a read may never end
            return ""
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            return file.read(_LARGEST_FILE)
    except (OSError, ValueError):
        return None


def _diffs(content: list[Json]) -> list[Json]:
    return [block for block in content if block.get("type") == "diff"]


def _path(diff: Json) -> str:
    return as_text(diff.get("path"))


def _change(diff: Json) -> tuple[str, str, str]:
    return _path(diff), as_text(diff.get("oldText")), as_text(diff.get("newText"))
