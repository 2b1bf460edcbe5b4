"""The role of each word of source code. Pygments loads only when some code is shown."""

import os
from functools import cache, lru_cache
from typing import Any

_ROLES = (
    ("Token.Comment", "comment"),
    ("Token.Keyword.Type", "type"),
    ("Token.Keyword.Constant", "number"),
    ("Token.Keyword", "keyword"),
    ("Token.Operator.Word", "keyword"),
    ("Token.Literal.String", "string"),
    ("Token.Literal.Number", "number"),
    ("Token.Name.Function", "function"),
    ("Token.Name.Decorator", "function"),
    ("Token.Name.Tag", "function"),
    ("Token.Name.Attribute", "function"),
    ("Token.Name.Class", "type"),
    ("Token.Name.Builtin", "type"),
    ("Token.Name.Exception", "type"),
    ("Token.Name.Variable", "type"),
    ("Token.Generic.Heading", "function"),
    ("Token.Generic.Subheading", "function"),
    ("Token.Generic.Inserted", "inserted"),
    ("Token.Generic.Deleted", "deleted"),
)
# Where several lexers claim an extension.
_USUAL = {".h": "c", ".m": "objective-c", ".pl": "perl", ".sql": "sql", ".html": "html"}
_USUAL |= {".xml": "xml", ".r": "r", ".s": "gas", ".txt": ""}
# Some lexers take seconds over a long line that is not in their language.
_LONGEST_LINE = 1000


def language_of(path: str) -> str:
    name = os.path.basename(path)
    extension = os.path.splitext(name)[1].lower()
    patterns = _index()[1]
    return patterns.get(name) or _USUAL.get(extension, patterns.get(f"*{extension}", ""))


@lru_cache(64)
def lex(text: str, language: str) -> list[tuple[str, str]]:
    """Exactly the characters of `text`, in runs that each have a role or ""."""
    lexer = _lexer(language.lower()) if language else None
    if lexer is None or max(map(len, text.split("\n"))) > _LONGEST_LINE:
        return [(text, "")]
    parts: list[tuple[str, str]] = []
    try:
        for _, token, part in lexer.get_tokens_unprocessed(text + "\n"):
            role = _role(token)
            if parts and (parts[-1][1] == role or part.isspace()):
                parts[-1] = (parts[-1][0] + part, parts[-1][1])
            elif part:
                parts.append((part, role))
    except Exception:  # any of six hundred lexers, on any text: go without colours
        return [(text, "")]
    if "".join(part for part, _ in parts) != text + "\n":
        return [(text, "")]
    parts[-1] = (parts[-1][0][:-1], parts[-1][1])
    return parts


@cache
def _role(token: object) -> str:
    return next((role for prefix, role in _ROLES if str(token).startswith(prefix)), "")


@lru_cache(32)
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    aliases, patterns = _index()
    name = language if language in aliases else patterns.get(f"*.{language}")
    return get_lexer_by_name(name) if name else None


@cache
def _index() -> tuple[set[str], dict[str, str]]:
    """Pygments' own lookups scan every installed package for plugins on each miss."""
    from pygments.lexers import get_all_lexers

    known: set[str] = set()
    patterns: dict[str, str] = {}
    for _, aliases, files, _ in get_all_lexers(plugins=False):
        known.update(aliases)
        for pattern in files if aliases else ():
            patterns.setdefault(pattern, aliases[0])
    return known, patterns
