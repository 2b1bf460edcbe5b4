"""Read one shell word: its value without quotes, and whether that is known before it runs."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    # A glob becomes names of files. An unknown word may become any number of any words.
    form: Literal["literal", "glob", "unknown"] = "literal"


Words = tuple[Word, ...]
UNKNOWN = Word("", "unknown")

_PLAIN = re.compile(r"[\w./:=@%+,^~-]+", re.ASCII)
_PIECE = re.compile(
    r"""'(?P<single>[^']*)'
    | \$'(?P<ansi>[^'\\]*)'
    | "(?P<double>(?:[^"\\$`]|\\.|\$(?=["\s]))*+)"
    | \\(?P<escaped>.)
    | (?P<bare>[^'"\\$`\x00-\x20;&|<>()]++)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:([$`"\\])|\n)')


def read_word(source: str) -> Word:
    if _PLAIN.fullmatch(source):
        return Word(source)
    value, unquoted, at = [], [], 0
    while at < len(source):
        piece = _PIECE.match(source, at)
        if not piece:
            return Word(source, "unknown")
        at, kind = piece.end(), piece.lastgroup or ""
        text = piece[kind]
        if kind == "double":
            text = _ESCAPE_IN_QUOTES.sub(r"\1", text)
        elif kind == "escaped" and text == "\n":
            continue
        elif kind == "bare":
            unquoted.append(text)
        value.append(text)
    bare = "".join(unquoted)
    braced = bare.partition("{")[2].rpartition("}")[0]
    if "," in braced or ".." in braced:
        return Word(source, "unknown")
    is_glob = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
    return Word("".join(value), "glob" if is_glob else "literal")


def option_values(words: Words, short: str, long: str = "") -> list[Word]:
    """The values given as `-o X`, `-sSo X`, `-oX`, `--output X` or `--output=X`."""
    values = []
    for word, following in zip(words[1:], (*words[2:], None), strict=False):
        text = word.text
        if long and text.startswith(f"{long}="):
            values.append(Word(text[len(long) + 1 :], word.form))
        elif (long and text == long) or re.fullmatch(f"-[a-zA-Z]*{short[1]}", text):
            values += [following] if following else []
        elif text.startswith(short):
            values.append(Word(text[2:], word.form))
    return values
