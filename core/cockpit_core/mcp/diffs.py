"""The start of an edit as a unified diff, without comparing the whole of a large file."""

import re
from collections.abc import Iterable

from cockpit_core.model.calls import Diff

CHARACTERS = 6_000
_COMPARED_LINES = 1_000
_CONTEXT = 3
_HUNK = re.compile(r"^@@ -(\d+)(,\d+)? \+(\d+)", re.MULTILINE)


def bounded_diff(diffs: Iterable[Diff]) -> tuple[str, bool]:
    """The text, and whether some of the change is missing from it."""
    text, cut = "", False
    for diff in diffs:
        part, partial = _start_of(diff)
        text, cut = text + part, cut or partial
        if len(text) > CHARACTERS:
            return text[:CHARACTERS], True
    return text, cut


def _start_of(diff: Diff) -> tuple[str, bool]:
    old = (diff.old or "").splitlines(keepends=True)
    new = diff.new.splitlines(keepends=True)
    skipped = max(_shared(old, new) - _CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    if (tail := _shared(old[:_CONTEXT:-1], new[:_CONTEXT:-1]) - _CONTEXT) > 0:
        old, new = old[:-tail], new[:-tail]
    partial = max(len(old), len(new)) > _COMPARED_LINES
    before = None if diff.old is None else "".join(old[:_COMPARED_LINES])
    text = Diff(diff.path, before, "".join(new[:_COMPARED_LINES])).unified()
    hunks = [hunk.start() for hunk in _HUNK.finditer(text)]
    if partial and len(hunks) > 1:  # the last may only show where we stopped comparing
        text = text[: hunks[-1]]

    def renumber(hunk: re.Match[str]) -> str:
        return f"@@ -{int(hunk[1]) + skipped}{hunk[2] or ''} +{int(hunk[3]) + skipped}"

    return _HUNK.sub(renumber, text), partial


def _shared(old: list[str], new: list[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
