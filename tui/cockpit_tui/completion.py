"""What a half-typed path, slash command or @name may become."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.sessions import SlashCommand
from cockpit_core.model.text import one_line

_QUOTES = ('"', "'", "`")


class Offer(NamedTuple):
    text: str
    note: str = ""


def openers(
    word: str, commands: Iterable[SlashCommand], subagents: Iterable[SubagentInfo]
) -> list[Offer]:
    """For the first word of a draft."""
    found = [Offer(f"/{one_line(each.name)} ", one_line(each.description)) for each in commands]
    found += [Offer(f"@{one_line(each.name)} ", "start a new session") for each in subagents]
    return [offer for offer in found if word and offer.text.startswith(word)]


def mentions(word: str, paths: Iterable[str]) -> list[Offer]:
    """A folder leaves the word open, so that its files are offered next."""
    return [Offer(text) for text in map(_mention, paths) if text != word]


def typed_path(word: str) -> str:
    """What follows the @, and the quote that may open it."""
    return word[2:] if word[1:2] in _QUOTES else word[1:]


def _mention(path: str) -> str:
    """White space would end the word, so such a path gets a quote that it does not hold."""
    if not (any(map(str.isspace, path)) or path[0] in _QUOTES):
        return f"@{path}{'' if path.endswith('/') else ' '}"
    if quote := next((each for each in _QUOTES if each not in path), None):
        return f"@{quote}{path}{quote} "
    escaped = re.sub(r"(?=\s)", r"\\", path)
    return f"@./{escaped} " if path[0] in _QUOTES else f"@{escaped} "
