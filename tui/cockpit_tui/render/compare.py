"""Work out what a diff shows, from two texts or from a patch, in close to linear time."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from cockpit_tui.render.blocks import MOST_CHARACTERS

CONTEXT = 3
NO_NEWLINE = "\n"  # ends the text of a last line that has no line break; no other can hold it
_PAIRS_IN_A_RUN = 40
_SMALL = 10_000  # lines by lines: difflib is quadratic, or worse
_HUNK = re.compile(r"@@ -(\d{1,15})(?:,\d+)? \+(\d{1,15})(?:,\d+)? @@")
_WORD = re.compile(r"\w+|\s+|[-+*/<>=!&|]+|.")

Ranges = list[tuple[int, int]]


class Side(NamedTuple):
    number: int  # 0 on the later parts of a very long line
    text: str


class Pair(NamedTuple):
    """A line before and after."""

    old: Side | None
    new: Side | None
    same: bool = False


class Run(NamedTuple):
    """As many pairs as are drawn at once."""

    pairs: list[Pair]
    skipped: int  # unchanged lines left out before it
    text: str


@dataclass(frozen=True)
class Comparison:
    runs: list[Run]
    added: int
    removed: int
    digits: int  # of the highest line number


def compare(old: str, new: str) -> Comparison:
    before, after = _lines(old), _lines(new)
    if not (old.endswith("\n") or new.endswith("\n")):  # a fragment of a file, as some agents send
        for lines in (before, after):
            lines[-1:] = [line.removesuffix(NO_NEWLINE) for line in lines[-1:]]
    hunks: list[list[Pair]] = [[]]
    i = j = 0
    for a, b, size in [*_matches(before, after), (len(before), len(after), 0)]:
        hunks[-1] += _paired(
            [Side(n + 1, before[n]) for n in range(i, a)],
            [Side(n + 1, after[n]) for n in range(j, b)],
        )
        i, j = a + size, b + size
        lead = CONTEXT if hunks[-1] else 0
        trail = CONTEXT if i < len(before) or j < len(after) else 0
        kept = [range(size)]
        if size > lead + trail + 1:
            kept = [range(lead), range(size - trail, size)]
        for index, offsets in enumerate(kept):
            hunks += [[]] if index else []
            for n in offsets:
                text = before[a + n]
                hunks[-1].append(Pair(Side(a + n + 1, text), Side(b + n + 1, text), True))
    return _comparison(hunks if old != new else [])


def read_patch(patch: str) -> Comparison:
    """The hunks of one file's unified diff."""
    hunks: list[list[Pair]] = []
    removed: list[Side] = []
    added: list[Side] = []
    i = j = 0
    for line in [*patch.removesuffix("\n").split("\n"), "@@ -0 +0 @@"]:
        sign, text = line[:1], line[1:]
        if hunks and sign not in ("+", "-", "\\"):
            hunks[-1] += _paired(removed, added)
            removed, added = [], []
        if header := _HUNK.match(line):
            hunks.append([])
            i, j = int(header[1]), int(header[2])
        elif not hunks:
            continue
        elif sign == "-":
            removed.append(Side(i, text))
            i += 1
        elif sign == "+":
            added.append(Side(j, text))
            j += 1
        elif sign == " ":
            hunks[-1].append(Pair(Side(i, text), Side(j, text), True))
            i, j = i + 1, j + 1
        elif sign == "\\" and (sides := added or removed):
            sides[-1] = Side(sides[-1].number, sides[-1].text + NO_NEWLINE)
    return _comparison(hunks)


def changed_words(old: str, new: str) -> tuple[Ranges, Ranges]:
    """The characters that differ in each of two lines; none when they have little in common."""
    a, b = _WORD.findall(old), _WORD.findall(new)
    if len(a) * len(b) > _SMALL or _likeness(old, new) < 0.3:
        return [], []
    codes = SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    changes = [code for code in codes if code[0] != "equal"]
    return _ranges(a, [code[1:3] for code in changes]), _ranges(b, [code[3:] for code in changes])


def _ranges(words: list[str], changes: Ranges) -> Ranges:
    ranges: Ranges = []
    line = "".join(words)
    for first, last in changes:
        start, end = len("".join(words[:first])), len("".join(words[:last]))
        if start < end:
            if ranges and line[ranges[-1][1] : start].isspace():
                start = ranges.pop()[0]
            ranges.append((start, end))
    return ranges


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [*lines, last + NO_NEWLINE] if last else lines


def _matches(a: list[str], b: list[str]) -> list[tuple[int, int, int]]:
    """Runs of equal lines, in order: patience diff, with difflib for the small gaps."""
    found: list[tuple[int, int, int]] = []
    gaps = [(0, len(a), 0, len(b), 0)]
    while gaps:
        i, i_end, j, j_end, depth = gaps.pop()
        while i < i_end and j < j_end and a[i] == b[j]:
            found.append((i, j, 1))
            i, j = i + 1, j + 1
        while i < i_end and j < j_end and a[i_end - 1] == b[j_end - 1]:
            i_end, j_end = i_end - 1, j_end - 1
            found.append((i_end, j_end, 1))
        if i == i_end or j == j_end:
            continue
        left, right = a[i:i_end], b[j:j_end]
        if len(left) * len(right) <= _SMALL:
            blocks = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
            found += [(i + x, j + y, size) for x, y, size in blocks if size]
        elif depth < 8 and (anchors := _anchors(left, right)):
            for x, y in [(i + x, j + y) for x, y in anchors]:
                found.append((x, y, 1))
                if i < x and j < y:
                    gaps.append((i, x, j, y, depth + 1))
                i, j = x + 1, y + 1
            gaps.append((i, i_end, j, j_end, depth + 1))
    merged: list[tuple[int, int, int]] = []
    for x, y, size in sorted(found):
        if merged and (last := merged[-1]) and (last[0] + last[2], last[1] + last[2]) == (x, y):
            merged[-1] = (last[0], last[1], last[2] + size)
        else:
            merged.append((x, y, size))
    return merged


def _anchors(a: list[str], b: list[str]) -> Ranges:
    """The longest chain of lines that occur once on each side, in the same order."""
    in_a, in_b = Counter(a), Counter(b)
    places = {line: y for y, line in enumerate(b) if in_b[line] == 1 == in_a[line]}
    shared = [(x, places[line]) for x, line in enumerate(a) if line in places]
    tops: list[int] = []
    piles: list[int] = []
    for _, y in shared:
        piles.append(pile := bisect_left(tops, y))
        tops[pile : pile + 1] = [y]
    chain: Ranges = []
    for pair, pile in zip(reversed(shared), reversed(piles), strict=True):
        if pile == len(tops) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def _likeness(old: str, new: str) -> float:
    a, b = (set(re.findall(r"\w+|\S", line[:500])) for line in (old, new))
    return len(a & b) / len(a | b) if a or b else 1


def _paired(removed: list[Side], added: list[Side]) -> list[Pair]:
    """Set each removed line beside the added one that most resembles it, keeping their order."""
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


def _comparison(hunks: list[list[Pair]]) -> Comparison:
    runs: list[Run] = []
    added = removed = last_old = last_new = 0
    for hunk in filter(None, hunks):
        first = hunk[0]
        skipped = first.old.number - last_old - 1 if first.old else 0
        for pair in hunk:
            if pair.old:
                last_old, removed = pair.old.number, removed + (not pair.same)
            if pair.new:
                last_new, added = pair.new.number, added + (not pair.same)
        for pairs in _batches(hunk):
            text = "\n".join(
                side.text for old, new, same in pairs for side in (old, not same and new) if side
            )
            runs.append(Run(pairs, max(skipped, 0), text))
            skipped = 0
    return Comparison(runs, added, removed, len(str(max(last_old, last_new))))


def _batches(hunk: list[Pair]) -> Iterator[list[Pair]]:
    batch: list[Pair] = []
    size = 0
    for pair in hunk:
        longest = max(len(pair.old.text) if pair.old else 0, len(pair.new.text) if pair.new else 0)
        parts = [pair]
        if longest > MOST_CHARACTERS:
            starts = range(0, longest, MOST_CHARACTERS)
            parts = [Pair(_part(pair.old, at), _part(pair.new, at), pair.same) for at in starts]
        for part in parts:
            if len(batch) >= _PAIRS_IN_A_RUN or size >= MOST_CHARACTERS:
                yield batch
                batch, size = [], 0
            batch.append(part)
            size += longest
    yield batch


def _part(side: Side | None, start: int) -> Side | None:
    if side is None or (start and start >= len(side.text)):
        return None
    return Side(0 if start else side.number, side.text[start : start + MOST_CHARACTERS])
