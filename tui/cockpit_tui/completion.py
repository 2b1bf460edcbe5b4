"""What a half-typed path, slash command or @name may become."""

import itertools
import os
from collections.abc import Iterable
from typing import NamedTuple

from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.sessions import SlashCommand
from cockpit_core.model.text import one_line

_MOST_ENTRIES = 20_000  # read from one folder, since this runs at every key


class Offer(NamedTuple):
    text: str
    note: str = ""


def paths(typed: str, cwd: str, *, folders_only: bool = False) -> list[str]:
    """Paths that begin with `typed`, written as it is written. Folders end with a slash."""
    folder, start = typed[: typed.rfind("/") + 1], typed[typed.rfind("/") + 1 :]
    try:
        with os.scandir(os.path.join(cwd, os.path.expanduser(folder))) as entries:
            found = [
                folder + entry.name + ("/" if entry.is_dir() else "")
                for entry in itertools.islice(entries, _MOST_ENTRIES)
                if entry.name.startswith(start)
                and (start or not entry.name.startswith("."))
                and (entry.is_dir() or not folders_only)
            ]
    except (OSError, ValueError):
        return []
    return sorted(path for path in found if path.isprintable())


def offers(
    word: str,
    *,
    first: bool,
    cwd: str,
    commands: Iterable[SlashCommand],
    subagents: Iterable[SubagentInfo],
) -> list[Offer]:
    """For the word before the cursor, which may be the `first` of the draft."""
    found: list[Offer] = []
    if first and word.startswith("/"):
        found = [Offer(f"/{one_line(each.name)} ", one_line(each.description)) for each in commands]
    elif word.startswith("@"):
        if first:
            found = [Offer(f"@{one_line(each.name)} ", "start a new session") for each in subagents]
        found += [
            Offer(f"@{path}{'' if path.endswith('/') else ' '}") for path in paths(word[1:], cwd)
        ]
    return [offer for offer in found if offer.text.startswith(word) and offer.text != word]
