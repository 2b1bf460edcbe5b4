"""Cut Markdown, as it streams, into pieces that can each be parsed alone.

A piece is a paragraph, a heading, a list item, a quote, a table or a stretch of code. Once it is
final no later text can change it, so it is parsed once and never moves.
"""

import re
from dataclasses import dataclass

from cockpit_tui.render.blocks import MOST_CHARACTERS, MOST_LINES, cut_point

_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
_BLANK_LINES = re.compile(r"(?:[ \t\r]*\n)*+")
_NOTHING_MORE = re.compile(r"[ \t\r]*+\Z")
_FENCE = re.compile(rf"([ \t]*(?:{_MARKER} +)?)(`{{3,}}(?=[^`]*$)|~{{3,}})[ \t]*([\w+#.-]*)")
_ITEM = re.compile(rf"[ \t]*{_MARKER}(?:\s|$)")
_HEADING = re.compile(r" {0,3}#{1,6}(?:\s|$)")


@dataclass(frozen=True, slots=True)
class Fence:
    start: int  # tells one code block from another
    marks: str
    indent: int
    language: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Piece:
    text: str
    end: int
    final: bool
    gap: bool
    indent: int = 0
    in_list: bool = False
    fence: Fence | None = None
    cut_short: bool = False  # the next piece carries it on
    mid_line: bool = False  # and on the same line
    table_head: str = ""


def next_piece(text: str, before: Piece | None) -> Piece | None:
    offset = before.end if before else 0
    if before and before.fence and before.cut_short:
        return _code(text, offset, before.fence, before) if offset < len(text) else None
    blank = _BLANK_LINES.match(text, offset)
    start = blank.end() if blank else offset
    if _NOTHING_MORE.match(text, start):
        return None
    line, after, whole = _line(text, start)
    if opening := _FENCE.match(line):
        fence = Fence(start, opening[2], len(opening[1].expandtabs(4)), opening[3])
        if not whole:
            return Piece(text="", end=len(text), final=False, gap=bool(before), fence=fence)
        return _code(text, after, fence, before)
    return _prose(text, start, before)


def _line(text: str, start: int) -> tuple[str, int, bool]:
    """A line, where the next starts, and whether more text could not change it."""
    end = text.find("\n", start, start + MOST_CHARACTERS)
    if end != -1:
        return text[start:end], end + 1, True
    if len(text) - start <= MOST_CHARACTERS:
        return text[start:], len(text), False
    end = cut_point(text, start)
    return text[start:end], end, True


def _dedent(line: str, indent: int) -> str:
    if not indent:
        return line
    bare = line.lstrip(" \t")
    return line[: len(line) - len(bare)].expandtabs(4)[indent:] + bare


def _code(text: str, start: int, fence: Fence, before: Piece | None) -> Piece:
    opens = not (before and before.fence is fence)
    lines: list[str] = []
    end, final, closed, mid_line = start, False, False, False
    while end < len(text):
        line, after, whole = _line(text, end)
        bare = line.strip()
        only_marks = bool(bare) and not bare.strip(fence.marks[0])
        nested = len(line) - len(line.lstrip()) > fence.indent + 3
        if only_marks and not nested and (len(bare) >= len(fence.marks) or not whole):
            end, final, closed = after, whole, True
            break
        if mid_line or len(lines) >= MOST_LINES or end - start >= MOST_CHARACTERS:
            final = whole
            break
        lines.append(_dedent(line, fence.indent).removesuffix("\r"))
        end, mid_line = after, whole and text[after - 1] != "\n"
    return Piece(
        text="\n".join(lines),
        end=end,
        final=final,
        gap=opens and before is not None,
        indent=fence.indent,
        in_list=fence.indent > 0,
        fence=fence,
        cut_short=not closed,
        mid_line=mid_line and not closed,
    )


def _prose(text: str, start: int, before: Piece | None) -> Piece:
    line, end, final = _line(text, start)
    carried = before if before and before.cut_short and start == before.end else None
    indent = len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(4))
    in_list = bool(_ITEM.match(line) or (indent and before and before.in_list))
    indent = indent if in_list else 0
    heading = bool(_HEADING.match(line))
    lines, cut_short = [line], False
    while not heading:
        if end == len(text):
            final = False
            break
        line, after, final = _line(text, end)
        mid_line = text[end - 1] != "\n"
        if not mid_line and _interrupts(line):
            break
        if mid_line or len(lines) >= MOST_LINES or end - start >= MOST_CHARACTERS:
            cut_short = True
            break
        lines.append(line)
        end = after
    body = "\n".join(_dedent(line, indent).removesuffix("\r") for line in lines)
    head = carried.table_head if carried else ""
    is_table = len(lines) > 1 and "|" in lines[1] and not lines[1].strip(" \t\r:|-")
    return Piece(
        text=head + body,
        end=end,
        final=final,
        gap=before is not None and (start > before.end or heading or before.fence is not None),
        indent=indent,
        in_list=in_list,
        cut_short=cut_short,
        table_head=head or (f"{lines[0].strip()}\n{lines[1].strip()}\n" if is_table else ""),
    )


def _interrupts(line: str) -> bool:
    return not line.strip(" \t\r") or any(
        pattern.match(line) for pattern in (_ITEM, _FENCE, _HEADING)
    )
