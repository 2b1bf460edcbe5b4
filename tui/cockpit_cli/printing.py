"""All that commands print goes through here, so no control character of an agent's gets out.

Colour is added after the text is made safe, and only on a terminal.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TextIO, TypeVar

import click
import msgspec

from cockpit_core.model.text import one_line, plain

F = TypeVar("F", bound=Callable[..., Any])  # a command's function, for its decorators
Style = Literal["", "bold", "dim", "good", "warning", "error", "accent", "added", "removed"]

WANTS_JSON = "cockpit.json"  # a key of the click context's `meta`

_CODES: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "good": "32",
    "warning": "1;33",
    "error": "1;31",
    "accent": "36",
    "added": "32",
    "removed": "31",
}
# JSON leaves these as they are, and a terminal would act on them.
_UNSAFE_IN_JSON = re.compile(
    r"[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_ASCII_SIGNS = str.maketrans("✓✗●○⊘│─−·…→↵", "+x*o/|---~>$")
_NARROWEST_COLUMN = 12


class Styled(NamedTuple):
    text: str
    style: Style


Part = str | Styled
Line = Sequence[Part]


def say(*parts: Part, end: str = "\n") -> None:
    """Print data, on stdout."""
    write(sys.stdout, parts, end)


def note(*parts: Part, end: str = "\n") -> None:
    """Print progress, a hint or a warning, on stderr."""
    write(sys.stderr, parts, end)


def warn(message: str) -> None:
    note(Styled("Warning: ", "warning"), message)


def say_lines(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    colour = takes_colour(stream)
    _put(stream, "".join(_painted(line, colour) + "\n" for line in lines))


def write(stream: TextIO, parts: Line, end: str = "\n") -> None:
    _put(stream, _painted(parts, takes_colour(stream)) + end)


def json_option(command: F) -> F:
    """`--json`, passed as `as_json`. With it, a failure is printed as `{"error": ...}` too."""

    def remember(ctx: click.Context, _: click.Parameter, value: bool) -> bool:
        if value:
            ctx.meta[WANTS_JSON] = True
        return WANTS_JSON in ctx.meta  # also when it stood ahead of a subcommand

    option = click.option("--json", "as_json", is_flag=True, callback=remember, help="Print JSON.")
    return option(command)


def wants_json() -> bool:
    ctx = click.get_current_context(silent=True)
    return ctx is not None and WANTS_JSON in ctx.meta


def say_done(sentence: str, as_json: bool, **facts: object) -> None:
    """The result of a command that only acts."""
    print_json(facts) if as_json else say(sentence)


def print_json(value: object, *, compact: bool = False) -> None:
    _put(sys.stdout, json_text(value, compact=compact) + "\n")


def json_text(value: object, *, compact: bool = False) -> str:
    """Structs have all of their fields, so that a script can rely on each."""
    text = json.dumps(value, default=fields, ensure_ascii=not takes_unicode(sys.stdout))
    if not text.isascii() or "\x7f" in text:
        text = _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    try:  # ten times faster than json's own indenting
        return text if compact else msgspec.json.format(text, indent=2)
    except msgspec.DecodeError:  # half of a surrogate pair, from a path that is not UTF-8
        return text


def fields(value: object) -> dict[str, Any]:
    if not isinstance(value, msgspec.Struct):
        raise TypeError(f"{type(value).__name__} is not JSON")
    config = value.__struct_config__
    tag = {config.tag_field: config.tag} if config.tag_field else {}
    return tag | msgspec.structs.asdict(value)


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Part]],
    *,
    right: Sequence[str] = (),
    shrink: Sequence[str] = (),
) -> None:
    """One line a row. The `shrink` columns are cut to fit a terminal, but never in a pipe."""
    table = [[(header.upper(), _CODES["dim"]) for header in headers]]
    table += [[_cell(part) for part in row] for row in rows]
    widths = [max(width_of(text) for text, _ in column) for column in zip(*table, strict=True)]
    if sys.stdout.isatty():
        _fit(widths, [headers.index(header) for header in shrink])
    columns = [(width, header in right) for width, header in zip(widths, headers, strict=True)]
    colour = takes_colour(sys.stdout)
    _put(sys.stdout, "".join(_row(row, columns, colour) for row in table))


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def cut(text: str, width: int) -> str:
    """At most `width` columns of one line."""
    if width_of(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, max(width - 1, 0)) + "…"


def _cell(part: Part) -> tuple[str, str]:
    """Safe text on one line, and its colour's code."""
    text, code = (part, "") if isinstance(part, str) else (part.text, _CODES.get(part.style, ""))
    return text if text.isprintable() else one_line(text, 4096), code


def _fit(widths: list[int], shrinkable: list[int]) -> None:
    excess = sum(widths) + 2 * (len(widths) - 1) - shutil.get_terminal_size().columns
    for _ in range(excess if shrinkable else 0):
        widest = max(shrinkable, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST_COLUMN:
            return
        widths[widest] -= 1


def _row(cells: list[tuple[str, str]], columns: list[tuple[int, bool]], colour: bool) -> str:
    padded = []
    for (text, code), (width, to_right) in zip(cells, columns, strict=True):
        if (spare := width - width_of(text)) < 0:
            text, spare = cut(text, width), 0
        if colour and code and text:
            text = f"\x1b[{code}m{text}\x1b[0m"
        padded.append(" " * spare + text if to_right else text + " " * spare)
    return "  ".join(padded).rstrip(" ") + "\n"


def _put(stream: TextIO, text: str) -> None:
    stream.write(text if takes_unicode(stream) else text.translate(_ASCII_SIGNS))
    stream.flush()


def takes_unicode(stream: TextIO) -> bool:
    return (stream.encoding or "").lower() == "utf-8"


def takes_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _painted(parts: Line, colour: bool) -> str:
    painted = []
    for part in parts:
        if isinstance(part, str):
            painted.append(plain(part))
        elif colour and part.style:
            painted.append(f"\x1b[{_CODES[part.style]}m{plain(part.text)}\x1b[0m")
        else:
            painted.append(plain(part.text))
    return "".join(painted)
