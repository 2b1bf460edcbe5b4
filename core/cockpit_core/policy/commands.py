"""Match one simple command against shell rules: strictly to allow, generously to deny."""

import os.path
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import takewhile

from cockpit_core.policy import wildcards
from cockpit_core.policy.rules import ShellRule
from cockpit_core.policy.wildcards import Glob
from cockpit_core.policy.words import Word, Words


class AllowedCommands:
    """Word for word: `./git` is not `git`, and no option is skipped."""

    def __init__(self, rules: Iterable[ShellRule]) -> None:
        self._by_start: dict[tuple[str, ...], list[ShellRule]] = defaultdict(list)
        for rule in rules:
            fixed = takewhile(lambda glob: glob and glob.literal is not None, rule.words)
            self._by_start[tuple(glob.parts[0] for glob in fixed if glob)].append(rule)
        self._longest = max(map(len, self._by_start), default=0)

    def covering(self, words: Words) -> str | None:
        texts = tuple(word.text for word in words)
        for length in range(min(len(texts), self._longest), -1, -1):
            for rule in self._by_start.get(texts[:length], ()):
                if wildcards.matches(rule.words, [_value(word, rule) for word in words]):
                    return rule.text
        return None


def _value(word: Word, rule: ShellRule) -> str | None:
    """A glob fits a lone `*`, or the same glob in the rule."""
    if word.form == "literal" or (word.form == "glob" and Glob.of(word.text) in rule.words):
        return word.text
    return None


class _Denial:
    """A rule whose options may come anywhere, among others, and with more arguments after."""

    def __init__(self, rule: ShellRule) -> None:
        program, *rest = rule.words
        self.text = rule.text
        self.program = Glob.of("*")
        if program is None:
            rest.insert(0, None)
        else:
            self.program = Glob.of(os.path.basename("*".join(program.parts)).lower())
        self.options = [glob for glob in rest if glob and _is_option(glob.parts[0])]
        self.operands = tuple(glob for glob in rest if glob not in self.options)
        self.anywhere = program is None
        self.action = self.operands[0].literal if self.operands and self.operands[0] else None
        self.needs = frozenset(glob.literal for glob in self.operands if glob and glob.literal)

    def matches(self, words: Words, guessing: bool) -> bool:
        """With `guessing`, whether it could match once the shell has expanded the words."""
        arguments = words if self.anywhere else words[1:]
        return self._has_operands(arguments, guessing) and all(
            _has_option(option, arguments, guessing) for option in self.options
        )

    def _has_operands(self, arguments: Words, guessing: bool) -> bool:
        pattern = self.operands
        places, skippable = wildcards.advance(pattern, {0}), False
        for word in arguments:
            if len(pattern) in places or not places:
                break
            after = wildcards.step(pattern, places, word.text)
            if guessing and word.form != "literal":
                after |= places
                for place, glob in enumerate(pattern):
                    if place in after and (glob is None or _may_become(word, glob)):
                        after.add(place + 1)
            if skippable or word.text.startswith("-"):
                after |= places
            # What follows an option may be its value, as in `git -C folder push`.
            skippable = _is_option(word.text) and "=" not in word.text
            places = after
        return len(pattern) in places


def _is_option(text: str) -> bool:
    return text.startswith("-") and text not in ("-", "--")


def _may_become(word: Word, glob: Glob) -> bool:
    if word.form == "glob" and glob.literal is not None:
        return "[" in word.text or fnmatchcase(glob.literal, word.text)
    return word.form != "literal"


def _has_option(option: Glob, arguments: Words, guessing: bool) -> bool:
    for word in arguments:
        if option.matches(word.text) or option.matches(word.text.partition("=")[0]):
            return True
        if guessing and _may_become(word, option):
            return True
    letters = (option.literal or "")[1:]
    given = "".join(word.text for word in arguments if word.text[:1] == "-" != word.text[1:2])
    return letters.isalpha() and set(letters) <= set(given)  # -rf is also -fr and -r -f


class DeniedCommands:
    def __init__(self, rules: Iterable[ShellRule]) -> None:
        self._all = [_Denial(rule) for rule in rules]
        self._by_program: dict[str | None, list[_Denial]] = defaultdict(list)
        for denial in self._all:
            self._by_program[denial.program.literal].append(denial)

    @property
    def first(self) -> str | None:
        return self._all[0].text if self._all else None

    def names(self, program: str) -> bool:
        """Whether a rule is about this program."""
        return any(not denial.anywhere for denial in self._about(program))

    def matching(self, program: str, words: Words) -> str | None:
        texts = {word.text for word in words}
        for denial in self._about(program):
            if denial.needs <= texts and denial.matches(words, guessing=False):
                return denial.text
        return None

    def possibly_matching(self, program: str, words: Words) -> str | None:
        if words[0].form != "literal":
            return self.first
        if all(word.form == "literal" for word in words):
            return None
        # After `git add` nothing can make it `git push`, which spares most rules a closer look.
        fixed = words[1].form == "literal" and not words[1].text.startswith("-")
        for denial in self._about(program):
            if fixed and denial.action not in (None, words[1].text):
                continue
            if denial.matches(words, guessing=True):
                return denial.text
        return None

    def _about(self, program: str) -> list[_Denial]:
        wild = self._by_program.get(None, ())
        named = self._by_program.get(program, [])
        return named + [denial for denial in wild if denial.program.matches(program)]
