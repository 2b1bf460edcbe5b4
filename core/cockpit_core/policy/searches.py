"""Tell which files a search of whole folders would read, though it names none of them."""

import os.path
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from cockpit_core.model.loose import as_dict, as_text
from cockpit_core.model.sandbox import Unhidden
from cockpit_core.policy import programs
from cockpit_core.policy.acts import Act
from cockpit_core.policy.git import Git
from cockpit_core.policy.paths import Resolve, absolute, is_usable, is_within
from cockpit_core.policy.words import Words, option_values
from cockpit_core.policy.wrappers import program_of

_LISTS_NAMES = re.compile(r"glob|find|list\w*|ls", re.IGNORECASE)
_FILTER_KEYS = ("glob", "include", "include_pattern")


class _Search(NamedTuple):
    folders: Sequence[str]
    filters: Sequence[str] = ()  # patterns for the names to read; with `!`, for those to skip
    reads_ignored: bool = False
    reads_dotted: bool = True


def first_read(act: Act, files: Sequence[Unhidden], resolve: Resolve) -> Unhidden | None:
    for search in _searches(act) if files else ():
        paths = (absolute(folder, act.folder) for folder in search.folders)
        for folder in map(resolve, filter(is_usable, paths)):
            for file in files:
                if is_within(file.path, folder) and _reads(search, file, folder):
                    return file
    return None


def _searches(act: Act) -> Iterator[_Search]:
    call = act.call
    if act.script:
        yield from filter(None, (_of_command(step.words) for step in act.script.steps))
    elif call.kind == "search" and not (call.mcp or _LISTS_NAMES.fullmatch(call.name)):
        filters = (as_text(as_dict(call.input).get(key)) for key in _FILTER_KEYS)
        yield _Search(act.paths or ["."], list(filter(None, filters)))


def _of_command(words: Words) -> _Search | None:
    program = program_of(words)

    def has(flag: str) -> bool:
        return any(re.match(flag, word.text) for word in words[1:])

    def joined(option: str) -> list[str]:
        found = (word.text.partition("=") for word in words)
        return [value for name, _, value in found if re.fullmatch(option, name)]

    folders = [word.text for word in programs.files_read(words)] or ["."]
    if program in ("grep", "egrep", "fgrep") and has(r"-[a-zA-Z]*[rR]|--(deref\S*)?recursive"):
        skipped = [f"!{name}" for name in joined("--exclude(-dir)?")]
        return _Search(folders, joined("--include") + skipped, reads_ignored=True)
    if program in ("rg", "ag") and not has("--files$"):
        filters = [word.text for word in option_values(words, "-g", "--glob")]
        unrestricted = has(r"-[a-zA-Z]*u|--no-ignore|--unrestricted")
        return _Search(folders, filters, unrestricted, unrestricted or has(r"--hidden|-\."))
    if program == "git" and Git.of(words).action == "grep":
        skipped = [f"!{word.text[2:]}" for word in words if word.text.startswith((":!", ":^"))]
        return _Search(["."], skipped, reads_ignored=has("--no-index|--no-exclude"))
    return None


def _reads(search: _Search, file: Unhidden, folder: str) -> bool:
    names = os.path.relpath(file.path, folder).split("/")
    skipped = [each[1:].removeprefix("**/") for each in search.filters if each.startswith("!")]
    if any(fnmatchcase(name, each) for each in skipped for name in (*names, "/".join(names))):
        return False
    wanted = [os.path.basename(each) for each in search.filters if not each.startswith("!")]
    if wanted and not os.path.isdir(file.path):  # a filter also picks what git ignores
        return any(fnmatchcase(names[-1], re.sub(r"\{.*\}", "*", each)) for each in wanted)
    is_dotted = any(name.startswith(".") for name in names if name != ".")
    return (search.reads_ignored or not file.ignored) and (search.reads_dotted or not is_dotted)
