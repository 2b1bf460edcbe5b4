"""How two texts differ: the one comparison behind every diff that we show.

A comparison is exact while the lines of the longer text, times the lines that differ, stay within
`_WORK`. That covers a file of 30,000 lines however it changes, and a million lines with a thousand
changes. Beyond it, lines are compared by position and the result is marked `rough`: it still holds
every change, and may also hold lines that only moved.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, zip_longest
from typing import NamedTuple

from cockpit_core.model.calls import Diff

CONTEXT = 3
NO_NEWLINE = "\n"  # ends the text of a last line that has no line break; no other can hold it
ROUGH = "too large to compare exactly, so lines that only moved may show as changed"

_WORK = 10**9
_LARGEST_EXCERPTED = 4 * 2**20  # characters; the engine takes excerpts on its event loop
_HUNK = re.compile(r"@@ -(\d{1,15})(?:,\d+)? \+(\d{1,15})(?:,\d+)? @@")
_WORD = re.compile(r"\w+|\s+|[-+*/<>=!&|]+|.")

Ranges = list[tuple[int, int]]
_Match = tuple[int, int, int]  # where equal entries start on each side, and how many there are


class Side(NamedTuple):
    number: int
    text: str


class Pair(NamedTuple):
    """A line before and after."""

    old: Side | None
    new: Side | None
    same: bool = False


class Stretch(NamedTuple):
    """Lines that stay as they are, or lines that give way to others."""

    old: list[str]
    new: list[str]
    same: bool = False


class Hunk(NamedTuple):
    old_line: int
    new_line: int
    stretches: list[Stretch]

    def pairs(self) -> Iterator[Pair]:
        """Each removed line is set beside the added one that most resembles it."""
        old_line, new_line = self.old_line, self.new_line
        for old, new, same in self.stretches:
            before = [Side(number, text) for number, text in enumerate(old, old_line)]
            after = [Side(number, text) for number, text in enumerate(new, new_line)]
            if same:
                yield from (Pair(*sides, True) for sides in zip(before, after, strict=True))
            else:
                yield from _paired(before, after)
            old_line, new_line = old_line + len(old), new_line + len(new)


class Comparison(NamedTuple):
    hunks: list[Hunk]
    numbered: bool = True  # False: the numbers count from a fragment's start, and are never shown
    rough: bool = False

    @property
    def added(self) -> int:
        return sum(len(s.new) for hunk in self.hunks for s in hunk.stretches if not s.same)

    @property
    def removed(self) -> int:
        return sum(len(s.old) for hunk in self.hunks for s in hunk.stretches if not s.same)


def compare(diff: Diff) -> Comparison:
    old, new = diff.old or "", diff.new
    before, after = _lines(old), _lines(new)
    if not (old.endswith("\n") or new.endswith("\n")):  # a fragment may end within a line
        for lines in (before, after):
            lines[-1:] = [line.removesuffix(NO_NEWLINE) for line in lines[-1:]]
    matches, rough = _matches(before, after)
    old_line, new_line = diff.start or (1, 1)
    hunks = [Hunk(old_line, new_line, [])]
    i = j = 0
    for a, b, size in [*matches, (len(before), len(after), 0)]:
        stretches = hunks[-1].stretches
        if i < a or j < b:
            stretches.append(Stretch(before[i:a], after[j:b]))
        i, j = a + size, b + size
        lead = CONTEXT if stretches else 0
        trail = CONTEXT if i < len(before) or j < len(after) else 0
        if size > lead + trail + 1:
            stretches += _unchanged(before[a : a + lead])
            context = _unchanged(before[i - trail : i])
            hunks.append(Hunk(old_line + i - trail, new_line + j - trail, context))
        else:
            stretches += _unchanged(before[a:i])
    changed = [hunk for hunk in hunks if not all(stretch.same for stretch in hunk.stretches)]
    return Comparison(changed, diff.start is not None, rough)


def read_patch(patch: str) -> Comparison:
    """The hunks of one file's unified diff."""
    found: list[tuple[Hunk, list[str]]] = []
    for line in patch.removesuffix("\n").split("\n"):
        if header := _HUNK.match(line):
            found.append((Hunk(max(int(header[1]), 1), max(int(header[2]), 1), []), []))
        elif found and line.startswith((" ", "+", "-")):
            found[-1][1].append(line)
        elif found and line.startswith("\\") and (lines := found[-1][1]) and lines[-1][0] != " ":
            lines[-1] += NO_NEWLINE
    for hunk, lines in found:
        for same, group in groupby(lines, lambda line: line[0] == " "):
            signed = list(group)
            old = [line[1:] for line in signed if line[0] != "+"]
            new = [line[1:] for line in signed if line[0] != "-"]
            hunk.stretches.append(Stretch(old, new, same))
    return Comparison([hunk for hunk, _ in found])


def patch_lines(diff: Diff, comparison: Comparison, path: str = "") -> Iterator[str]:
    """A unified diff, as it is needed. A hunk whose place is unknown opens with a bare `@@`."""
    path = path or diff.path
    # Programs that apply a patch pass over whatever comes before its header.
    remarks = [diff.remark if diff.replaces else "", ROUGH if comparison.rough else ""]
    yield from (f"# {path}: {remark}\n" for remark in remarks if remark)
    yield f"--- {'/dev/null' if diff.old is None and not diff.replaces else path}\n"
    yield f"+++ {path}\n"
    for old_line, new_line, stretches in comparison.hunks:
        before = _span(old_line, sum(len(stretch.old) for stretch in stretches))
        after = _span(new_line, sum(len(stretch.new) for stretch in stretches))
        yield f"@@ -{before} +{after} @@\n" if comparison.numbered else "@@\n"
        for old, new, same in stretches:
            for sign, lines in [(" ", old)] if same else [("-", old), ("+", new)]:
                for line in lines:
                    text = line.replace(NO_NEWLINE, "\n\\ No newline at end of file")
                    yield f"{sign}{text}\n"


def patch(diff: Diff, path: str = "") -> str:
    return "".join(patch_lines(diff, compare(diff), path))


def patch_start(diffs: Sequence[Diff], most: int) -> tuple[str, bool]:
    """At most so many characters of the edits' patches, and whether any were left out."""
    taken: list[str] = []
    room = most
    passed_over = False
    for diff in diffs:
        if len(diff.old or "") + len(diff.new) > _LARGEST_EXCERPTED:
            lines = iter([f"# {diff.path}: too large to show here; the transcript has the edit\n"])
            passed_over = True
        else:
            lines = patch_lines(diff, compare(diff))
        for line in lines:
            taken.append(line)
            if (room := room - len(line)) < 0:
                return "".join(taken)[:most], True
    return "".join(taken), passed_over


def changed_words(old: str, new: str) -> tuple[Ranges, Ranges]:
    """The characters that differ in each of two lines; none when they have little in common."""
    if _likeness(old, new) < 0.3:
        return [], []
    a, b = _WORD.findall(old), _WORD.findall(new)
    matches, _ = _matches(a, b)
    in_old = _outside(a, [(i, i + size) for i, _, size in matches])
    return in_old, _outside(b, [(j, j + size) for _, j, size in matches])


def _matches(old: list[str], new: list[str]) -> tuple[list[_Match], bool]:
    """The runs of equal entries in order, and whether they are only a rough choice."""
    if set(old).isdisjoint(new):
        return [], False
    from rapidfuzz.distance import Hamming, Indel, Levenshtein  # 25 ms that few commands need

    # The library would compare hashes, and two lines with one hash would hide a change.
    numbers = {text: number for number, text in enumerate(dict.fromkeys(old + new))}
    a, b = [numbers[text] for text in old], [numbers[text] for text in new]
    affordable = _WORK // max(len(a), len(b))
    distance = Levenshtein.distance(a, b, score_cutoff=affordable, score_hint=64)
    rough = distance > affordable
    # Levenshtein keeps a changed line in its place among repeating ones, so it wins a tie.
    # Indel keeps the most lines, as git does, but cannot be told that there are few changes.
    edits = [Hamming.editops(a, b) if rough else Levenshtein.editops(a, b, score_hint=distance)]
    if len(a) * len(b) <= _WORK:
        edits, rough = [*edits, Indel.editops(a, b)], False
    choices = ([(m.a, m.b, m.size) for m in each.as_matching_blocks() if m.size] for each in edits)
    return max(choices, key=lambda matches: sum(size for _, _, size in matches)), rough


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [*lines, last + NO_NEWLINE] if last else lines


def _unchanged(lines: list[str]) -> list[Stretch]:
    return [Stretch(lines, lines, True)] if lines else []


def _span(first: int, count: int) -> str:
    return str(first) if count == 1 else f"{first if count else first - 1},{count}"


def _outside(words: list[str], kept: Ranges) -> Ranges:
    """The characters of the words that are not kept. A space between two changes joins them."""
    line, offsets = "".join(words), [0, *accumulate(map(len, words))]
    ranges: Ranges = []
    taken = 0
    for first, last in [*kept, (len(words), len(words))]:
        start, end = offsets[taken], offsets[first]
        if start < end:
            if ranges and line[ranges[-1][1] : start].isspace():
                start = ranges.pop()[0]
            ranges.append((start, end))
        taken = last
    return ranges


def _likeness(old: str, new: str) -> float:
    a, b = (set(re.findall(r"\w+|\S", line[:500])) for line in (old, new))
    return len(a & b) / len(a | b) if a or b else 1


def _paired(removed: list[Side], added: list[Side]) -> list[Pair]:
    if len(removed) != len(added) and 0 < len(removed) * len(added) <= 64:
        likeness, x, y = max(
            (_likeness(old.text, new.text), -x, -y)
            for x, old in enumerate(removed)
            for y, new in enumerate(added)
        )
        if likeness >= 0.4:
            x, y = -x, -y
            rest = _paired(removed[x + 1 :], added[y + 1 :])
            return [*_paired(removed[:x], added[:y]), Pair(removed[x], added[y]), *rest]
    return [Pair(old, new) for old, new in zip_longest(removed, added)]
