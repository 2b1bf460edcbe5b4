"""Set and remove keys in TOML text with tomlkit, which keeps comments and layout."""

import re
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.container import Container
from tomlkit.items import Comment, Item, Table, Whitespace


def edited(text: str, settings: Mapping[tuple[str, ...], Any]) -> str:
    """None removes a key. The text has plain line ends and no byte-order mark."""
    document = tomlkit.parse(text + "\n" if text and not text.endswith("\n") else text)
    on_top = {}
    for key, value in settings.items():
        if value is None:
            document = _without(document, key)
        elif len(key) == 1 and key[0] not in document and not isinstance(value, dict):
            on_top[key[0]] = value
        else:
            _set(document, key, value)
    text = document.as_string()
    if not on_top:
        return text
    # tomlkit would put these between the first heading and the comment above it.
    schema = "".join(re.findall(r"\A#:schema.*\n", text))  # editors want this line first
    rest = text.removeprefix(schema)
    return schema + tomlkit.dumps(on_top) + (f"\n{rest}" if rest else "")


def _set(table: Any, key: tuple[str, ...], value: Any) -> None:
    name, rest = key[0], key[1:]
    if rest and name in table:
        _set(table[name], rest, value)
        return
    for part in reversed(rest):
        value = {part: value}
    old = table.get(name)
    if isinstance(old, list) and isinstance(value, list) and value[: len(old)] == old:
        old.extend(value[len(old) :])  # so that its comments stay
    else:
        table[name] = value


def _without(document: tomlkit.TOMLDocument, key: tuple[str, ...]) -> tomlkit.TOMLDocument:
    if replaced := _replace_by_comments(document, key):
        document = tomlkit.parse(document.as_string())
    table: Any = document
    for part in key[:-1]:
        table = table.setdefault(part, {})  # `[a]` stays when its last `[a.b]` has gone
    if not replaced:
        del table[key[-1]]
    return document


def _replace_by_comments(container: Container, key: tuple[str, ...]) -> bool:
    """tomlkit's `del` would also take the comments above the heading of the next table."""
    found = False
    for index, (name, item) in enumerate(container.body):
        if name is None or name.key != key[0]:
            continue
        if not key[1:]:
            container.body[index], found = (None, Whitespace(_comments(item))), True
        elif isinstance(item, Table):
            found |= _replace_by_comments(item.value, key[1:])
    return found


def _comments(item: Item) -> str:
    if not isinstance(item, Table):
        return f"{item.trivia.comment}\n" if item.trivia.comment else ""
    inner = (part for _, part in item.value.body if isinstance(part, Comment | Table))
    return "".join(map(_comments, inner))
