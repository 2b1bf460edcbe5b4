"""Make untrusted text safe to store and to put on a terminal."""

import itertools
import re
from collections.abc import Iterable

_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029"
_BIDI = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_INVISIBLE = r"\u00ad\u180e\u200b-\u200d\u2060-\u2064\ufeff\U000e0000-\U000e007f"
_SURROGATES = r"\ud800-\udfff"

_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][0-9A-Z])"
)
_LINE_BREAK = re.compile(r"\r\n?|[\u2028\u2029]")
_UNPRINTABLE = re.compile(f"[{_CONTROLS}{_BIDI}{_SURROGATES}]")
_HIDDEN = re.compile(f"[{_CONTROLS}{_BIDI}{_INVISIBLE}{_SURROGATES}]")


def plain(text: str) -> str:
    """For reading: escape sequences and controls go; line breaks and tabs stay."""
    if not _UNPRINTABLE.search(text):
        return text
    return _UNPRINTABLE.sub("", _LINE_BREAK.sub("\n", _ESCAPE_SEQUENCE.sub("", text)))


def one_line(text: str, limit: int = 200) -> str:
    """For titles and rows: plain text on a single line of at most `limit` characters."""
    line = " ".join(plain(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def readable(text: str) -> str:
    """For storing: bytes that are not UTF-8, as in a path, are spelt out so that JSON has them."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:  # half of a pair, which stands for no byte
        return text.encode(errors="backslashreplace").decode()


def visible(text: str) -> str:
    """For deciding: nothing goes, and whatever could hide or reorder text is spelt out."""
    return _HIDDEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def exact_line(text: str) -> str:
    """For deciding, on one line, so that two commands are not read as one."""
    return visible(text).replace("\n", "\\n")


def is_sound(text: str) -> bool:
    """Whether text can go into a command line or a database, which an escape may prevent."""
    return not re.search(rf"[\0{_SURROGATES}]", text)


def can_be_written(name: str) -> bool:
    """Whether a file's name can stand as it is on one line of a prompt."""
    return name.isprintable() or exact_line(name) == name


def shared_start(texts: Iterable[str]) -> str:
    columns = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in columns)
