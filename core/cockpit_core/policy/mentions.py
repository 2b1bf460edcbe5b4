"""Find commands in the arguments of a program that we do not know, since it might run them."""

import os.path
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, pairwise

from cockpit_core.policy import programs, wrappers
from cockpit_core.policy.git import Git
from cockpit_core.policy.shell import Script, Step
from cockpit_core.policy.words import Word, Words

_MOST = 200
_LONGEST = 64  # words of one command
_TEXT_OPTION = re.compile(
    r"(-[a-z]?m|-k|--(message|body|title|description|comment|notes?|grep|reason))(=|$)"
)
_TAKES_PACKAGES = re.compile(
    r"(apt(-get|-cache)?|apk|dnf|yum|brew|conda|pip3?|uv|poetry|npm|pnpm|yarn|bun|cargo|gem)"
    r" ((un)?install|add|remove|search|info|show|list)"
)
_PRINT_OR_SEARCH = frozenset({"echo", "printf", "grep", "rg"})
_BETWEEN_COMMANDS = re.compile(r"[;&|()`\n]|\s=\s")
_TOKEN = re.compile(r"""[^\s'",\[\]]+""")
_SETTING = re.compile(r"^[\w.-]+=!?")
_DELETING_CALL = re.compile(
    r"""\b(?:rmtree|os\.remove|unlink|unlinkSync|rmSync|rm_rf)\((?:[\w.]++\()*+['"]([^'"]+)"""
)


def mentioned(script: Script, wanted: Callable[[str], bool], *, prose: bool) -> list[Step] | None:
    """The commands, of the programs that are `wanted`, that the script might run besides its own.

    With `prose`, also one in the middle of a quoted text, where it is more often just a word.
    None if there are too many to check.
    """
    found = list(islice(_mentioned(script, wanted, prose), _MOST + 1))
    return found if len(found) <= _MOST else None


def _mentioned(script: Script, wanted: Callable[[str], bool], prose: bool) -> Iterator[Step]:
    for step in script.steps:
        if not _might_run_arguments(step.words):
            continue
        for words, quoted in _word_lists(step.words):
            for index, word in enumerate(words):
                program = os.path.basename(word.text).lower()
                leads = not quoted or prose or not index or words[index - 1].text in ("--", "sudo")
                if leads and word.form == "literal" and wanted(program):
                    yield replace(step, words=words[index : index + _LONGEST])
                if program in _PRINT_OR_SEARCH:
                    break
    yield from (step for step in script.inputs if wanted(wrappers.program_of(step.words)))


def _might_run_arguments(words: Words) -> bool:
    program = wrappers.program_of(words)
    if program == "git":
        return Git.of(words).runs_commands
    takes_names = len(words) > 1 and _TAKES_PACKAGES.fullmatch(f"{program} {words[1].text}")
    return not (program in programs.TAKE_DATA or takes_names or wrappers.is_understood(words))


def _word_lists(words: Words) -> Iterator[tuple[Words, bool]]:
    """The arguments as they are, then the words inside each one that holds several."""
    yield words[1:], False
    for before, word in pairwise(words):
        is_text = _TEXT_OPTION.fullmatch(before.text) or _TEXT_OPTION.match(word.text)
        if is_text or not re.search(r"[\s(]", word.text):
            continue
        for piece in _BETWEEN_COMMANDS.split(_SETTING.sub("", word.text)):
            tokens = _TOKEN.findall(piece)
            yield (
                tuple(Word(text, "unknown" if "$" in text else "literal") for text in tokens),
                True,
            )
        for path in _DELETING_CALL.findall(word.text):
            yield (Word("rm"), Word(path)), True
