"""Find the images that a paste or a prompt names by their paths."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from cockpit_core.model.images import SUFFIXES

_LONGEST_DROP = 20_000
_ENDING = "(?:" + "|".join(map(re.escape, SUFFIXES)) + ")"
# After an @, a quote or a bracket within the path is part of it.
_QUOTED = r"""(?(at)(?!\2).|[^"'`\n])"""
_BARE = r"""(?:\\[^\S\n]|(?(at)\S|[^\s"'`(]))"""
_NAMED = re.compile(
    rf"""(?<![^\s(])(?P<at>@)?(?:(["'`])(?P<quoted>{_QUOTED}{{1,500}}{_ENDING})\2"""
    rf"""|(?!["'`])(?P<bare>{_BARE}{{1,500}}{_ENDING})(?=[.,;:?!)]*(?:\s|$)))""",
    re.IGNORECASE,
)


def is_whole(path: str) -> bool:
    """Such a path is on the cockpit's machine. Any other is in the session's directory."""
    return path.startswith(("/", "~/"))


def dropped(pasted: str) -> list[str]:
    """The files, if a paste is only paths of images, as a terminal gives for dropped files."""
    if len(pasted) > _LONGEST_DROP:
        return []
    readings = [pasted.strip().splitlines()]
    with suppress(ValueError):
        readings.append(shlex.split(pasted))
    for words in readings:
        paths = [os.path.expanduser(_from_address(word)) for word in words]
        if all(is_whole(p) and p.lower().endswith(SUFFIXES) and os.path.isfile(p) for p in paths):
            return paths
    return []


def named(text: str) -> Iterator[str]:
    """Whole paths, and others that follow an @."""
    for match in _NAMED.finditer(text):
        path = match["quoted"] or re.sub(r"\\(?=\s)", "", match["bare"])
        if match["at"] or is_whole(path):
            yield path


def _from_address(word: str) -> str:
    with suppress(ValueError):
        return unquote(urlsplit(word).path) if word.startswith("file://") else word
    return word
