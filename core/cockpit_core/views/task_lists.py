"""Read a list of tasks as people write one: lines, bullets, numbers or checkboxes."""

import re
import textwrap
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

_BOX = r"(?:\[(?P<tick>[ xX✓✔-]?)\](?!\()|(?P<sign>[☐☑☒✅✓✔]))"
_MARKER = re.compile(rf"(?:(?:[-*+•–—‣◦]|\(?\d{{1,5}}[.)])(?:\s+|$))?(?:{_BOX}\s*)?")
_HEADING = re.compile(r"#+(\s.*)?|\*\*[^*]+\*\*:?")
_RULE = re.compile(r"([-=*_])(?: ?\1){2,}")
_TABLE_RULE = re.compile(r"(?=.*\|)[|:\s]*---[-|:\s]*")
_STRUCK = re.compile(r"~~[^~]+~~")
_UNFINISHED = re.compile(r"(,| (a|an|the|and|or|of|to|for|from|with|that))$")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_HIDDEN = re.compile(
    r"\A---\n(?:\w[\w -]*:.*\n|\s+.*\n)+?---\n|^ *<!--(?s:.*?)--> *$", re.MULTILINE
)
_WRAPPED = 60  # characters from which a line may have been wrapped by its editor


class TaskList(NamedTuple):
    tasks: list[str]
    ticked: int
    prose: list[str]  # lines that introduce the list, and were not taken for tasks


@dataclass
class _Entry:
    first: str
    indent: int
    marked: bool
    ticked: bool
    boxed: bool
    detail: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return f"{self.first}\n{textwrap.dedent(chr(10).join(self.detail))}".strip()


def read_list(text: str) -> TaskList:
    entries = _entries(_HIDDEN.sub("", re.sub(r"\r\n?", "\n", text)).expandtabs(4).split("\n"))
    first_marked = next((n for n, entry in enumerate(entries) if entry.marked), 0)
    tasks, prose = [], []
    for number, entry in enumerate(entries):
        leads_on = any(after.marked for after in entries[number + 1 : number + 2])
        is_apart = any(before.detail[-1:] == [""] for before in entries[number:first_marked])
        if not entry.marked and (is_apart or (leads_on and entry.text.endswith(":"))):
            prose.append(entry.first)
        elif entry.ticked:
            tasks += _still_open(entry)
        elif entry.text:
            tasks.append(entry.text)
    return TaskList(tasks, sum(entry.ticked for entry in entries), prose)


def _still_open(done: _Entry) -> list[str]:
    """The detail of a ticked item is done with it, but for a box of its own that is not ticked."""
    tasks, inner = [], _entries(done.detail)[::-1]  # a stack, since lists can nest very deep
    while inner:
        entry = inner.pop()
        if not entry.boxed or entry.ticked:
            inner += _entries(entry.detail)[::-1]
        elif entry.text:
            tasks.append(entry.text)
    return tasks


def _entries(lines: list[str]) -> list[_Entry]:
    entries: list[_Entry] = []
    current: _Entry | None = None
    fence = ""
    for line, following in zip_longest(lines, lines[1:], fillvalue=""):
        words, indent = line.strip(), len(line) - len(line.lstrip())
        opening = _FENCE.match(words)
        inside = current is not None and indent > current.indent + (1 if current.marked else 0)
        if fence or opening or inside or not words:
            if fence and words.startswith(fence):
                fence = ""
            elif opening and not fence:
                fence = opening[0]
            if current:
                current.detail.append(line.rstrip())
            continue
        marker = _MARKER.match(words)
        assert marker
        is_underlined = not marker[0] and re.fullmatch(r"={3,}|-{3,}", following.strip())
        heads_table = any(_TABLE_RULE.fullmatch(each) for each in (words, following))
        if _HEADING.fullmatch(words) or _RULE.fullmatch(words) or is_underlined or heads_table:
            if current:
                current.detail.append("")
            current = None
        elif current and not marker[0] and _is_wrapped(current, words):
            current.first += f"\n{words}"
        else:
            ticked = bool((marker["tick"] or "").strip()) or marker["sign"] not in (None, "☐")
            first, boxed = words[marker.end() :], marker["tick"] is not None or bool(marker["sign"])
            ticked |= bool(_STRUCK.fullmatch(first))
            entries.append(current := _Entry(first, indent, bool(marker[0]), ticked, boxed))
    return entries


def _is_wrapped(entry: _Entry, words: str) -> bool:
    last = entry.first.rpartition("\n")[2]
    goes_on = len(last) >= _WRAPPED or bool(words[0].islower() and _UNFINISHED.search(last))
    return entry.marked and not entry.detail and goes_on and not words.endswith(":")
