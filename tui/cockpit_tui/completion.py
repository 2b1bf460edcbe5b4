"""What a half-typed path, slash command or @name may become."""

from collections.abc import Iterable
from typing import NamedTuple

from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.sessions import SlashCommand
from cockpit_core.model.text import one_line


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
    texts = (
        f'@"{path}" ' if " " in path else f"@{path}{'' if path.endswith('/') else ' '}"
        for path in paths
    )
    return [Offer(text) for text in texts if text != word]
