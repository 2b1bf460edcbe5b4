"""Which lines a comment is about, and the one prompt that a review's comments become."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cockpit_core.model.changes import FileChange
from cockpit_core.model.review import (
    QUOTED_CHARACTERS,
    QUOTED_LINES,
    Comment,
    Lines,
    ReviewSheet,
    Scope,
)
from cockpit_core.model.text import exact_line
from cockpit_core.views.comparison import Comparison, Hunk
from cockpit_core.views.figures import plural

OPENING = "I reviewed your changes. Please address each comment, and say what you did about it."


class Line(NamedTuple):
    """A line of a diff. Its number is 0 on a side that lacks it."""

    sign: str
    old: int
    new: int
    text: str

    def is_among(self, lines: Lines) -> bool:
        sides = ((self.old, lines.old), (self.new, lines.new))
        return any(number and span and span[0] <= number <= span[1] for number, span in sides)


def lines_of(hunk: Hunk) -> Iterator[Line]:
    old, new = hunk.old_line, hunk.new_line
    for before, after, same in hunk.stretches:
        if same:
            yield from (Line(" ", old + n, new + n, text) for n, text in enumerate(after))
        else:
            yield from (Line("-", old + n, 0, text) for n, text in enumerate(before))
            yield from (Line("+", 0, new + n, text) for n, text in enumerate(after))
        old, new = old + len(before), new + len(after)


def spanning(old: Sequence[int], new: Sequence[int]) -> Lines:
    """The lines that reach from the least to the greatest of these numbers. 0 is no line."""
    sides = ([number for number in side if number] for side in (old, new))
    return Lines(*((min(side), max(side)) if side else None for side in sides))


def paths_of(change: FileChange) -> tuple[str, ...]:
    return (change.old_path, change.path) if change.old_path else (change.path,)


def comment_on(path: str, comparison: Comparison, lines: Lines) -> Comment:
    """One that has no text yet."""
    chosen = [line for hunk in comparison.hunks for line in lines_of(hunk) if line.is_among(lines)]
    quote = (line.sign + quotable(line.text) for line in chosen[:QUOTED_LINES])
    return Comment(path=path, lines=lines, quote=tuple(quote))


def quotable(text: str) -> str:
    return text.rstrip("\r\n")[:QUOTED_CHARACTERS]


def relocated(comment: Comment, old: dict[int, str], new: dict[int, str]) -> Lines | None:
    """Where its lines are now, among these by number. None if they have changed or gone."""
    if comment.lines.new:
        span, known, other = comment.lines.new, new, "-"
    elif comment.lines.old:
        span, known, other = comment.lines.old, old, "+"
    else:
        return comment.lines
    quoted = [line[1:] for line in comment.quote if not line.startswith(other)]
    starts = [
        start
        for start in (known if quoted else [span[0]])
        if all(known.get(start + n) == text for n, text in enumerate(quoted))
    ]
    if not starts:
        return None
    start = min(starts, key=lambda number: abs(number - span[0]))
    found = (start, start + span[1] - span[0])
    return Lines(new=found) if comment.lines.new else Lines(old=found)


def numbered(content: bytes) -> dict[int, str]:
    """A file's lines, as a quote has them."""
    lines = content.decode(errors="backslashreplace").split("\n")
    return dict(enumerate(map(quotable, lines), 1))


def place(path: str, lines: Lines) -> str:
    path = exact_line(path)
    if (span := lines.new or lines.old) is None:
        return path
    numbers = str(span[0]) if span[0] == span[1] else f"{span[0]}-{span[1]}"
    if lines.new:
        return f"{path}:{numbers}"
    return f"{path}, removed line{'' if span[0] == span[1] else 's'} {numbers}"


def in_order(comments: Sequence[Comment]) -> list[Comment]:
    return sorted(comments, key=lambda each: (each.path, each.lines.new or each.lines.old or ()))


def fenced(text: str, language: str = "diff") -> str:
    """A block of Markdown that nothing in the text can end."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text}{fence}"


def prompt(comments: Sequence[tuple[Comment, Lines | None]], note: str) -> str:
    """Each comment comes with where its lines are now, as `relocated` gives it."""
    parts = [OPENING]
    for number, (comment, now) in enumerate(comments, 1):
        since = "" if now else " (these lines have changed since)"
        parts.append(f"## {number}. {place(comment.path, now or comment.lines)}{since}")
        if comment.quote:
            parts.append(fenced("".join(f"{line}\n" for line in comment.quote)))
        if len(comment.quote) == QUOTED_LINES:
            parts.append(f"(At most {QUOTED_LINES} lines are quoted.)")
        parts.append(comment.text)
    return "\n\n".join([*parts, "## Overall", note] if note else parts)


def scope_name(scope: Scope) -> str:
    names: dict[Scope, str] = {"all": "all changes", "new": "new since your last look"}
    return names.get(scope, f"turn {scope}")


def why_no_files(sheet: ReviewSheet) -> str:
    if sheet.gaps:
        return "No changed file is known."
    if sheet.scope == "new":
        return "Nothing has changed since your last look."
    return "No file differs now." if sheet.scope == "all" else "That turn changed no files."


def unsent(comments: Sequence[Comment]) -> str:
    return f"{plural(len(comments), 'comment')} to send" if comments else ""
