"""Find the deny rules that a call meets, or might meet in a part that cannot be read."""

import os.path
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from cockpit_core.model.text import one_line
from cockpit_core.policy import programs
from cockpit_core.policy.acts import READ_KINDS, Act
from cockpit_core.policy.addresses import fetch_rule, mcp_rule, read_address
from cockpit_core.policy.expansions import MAX_FILES, Expansions, matches_on_disk
from cockpit_core.policy.mentions import mentioned
from cockpit_core.policy.paths import PathRules, Resolve, absolute, is_usable
from cockpit_core.policy.rulebook import Rulebook
from cockpit_core.policy.shell import Script, Step
from cockpit_core.policy.words import Word
from cockpit_core.policy.wrappers import program_of

_MAX_FOLDERS = 16


class Objection(NamedTuple):
    rule: str
    what: str  # what matches it; or, when not certain, what cannot be told
    certain: bool


def objection(act: Act, rules: Rulebook, resolve: Resolve) -> Objection | None:
    """The first certain objection, else the first possible one."""
    possible = None
    for found in _objections(act, rules, resolve):
        if found.certain:
            return found
        possible = possible or found
    return possible


def _objections(act: Act, rules: Rulebook, resolve: Resolve) -> Iterator[Objection]:
    call = act.call
    if call.mcp and (rule := mcp_rule(rules.mcp, call.mcp, denying=True)):
        yield Objection(rule, call.mcp, True)
    if act.script:
        yield from _to_script(act.script, act.folder, rules, resolve)
    elif call.kind == "execute" and not call.mcp:
        yield from _to_anything(rules, "the agent did not say which command it would run")
    if call.url or call.kind == "fetch":
        yield from _to_address(Word(call.url), rules)
    if act.edits:
        yield from _to_paths(act.paths, rules.paths["edit"], resolve)
        if call.kind in ("delete", "move"):
            yield from _to_removal(act.paths, rules.paths["edit"], resolve)
    elif call.kind in READ_KINDS and (act.paths or not act.script):
        searched = (act.folder,) if call.kind == "search" else ()
        yield from _to_paths(act.paths or searched, rules.paths["read"], resolve)
    elif act.paths and not act.script:
        for path_rules in rules.paths.values():
            for found in _to_paths(act.paths, path_rules, resolve):
                yield Objection(found.rule, "the agent did not say what it does to a path", False)


def _to_anything(rules: Rulebook, why: str) -> Iterator[Objection]:
    if first := rules.first_on_commands:
        yield Objection(first, why, False)


def _to_script(
    script: Script, folder: str, rules: Rulebook, resolve: Resolve
) -> Iterator[Objection]:
    yield from _to_commands(script.steps, folder, rules, resolve)
    if script.blind:
        yield from _to_anything(rules, f"the command holds {script.blind}")
    yield from _to_files(script, [*script.redirects, *script.steps], folder, rules, resolve)

    def is_ruled(program: str) -> bool:
        return program in programs.ON_FILES or rules.denied_commands.names(program)

    suspects = mentioned(script, is_ruled, prose=True)
    if suspects is None:
        yield from _to_anything(rules, "the command holds more than can be checked")
    elif suspects:
        on_files = _to_files(script, suspects, folder, rules, resolve)
        for found in chain(_to_commands(suspects, folder, rules, resolve), on_files):
            why = f"its arguments hold `{found.what}`, and it might act on them"
            yield Objection(found.rule, why, False) if found.certain else found


def _to_commands(
    steps: Sequence[Step], folder: str, rules: Rulebook, resolve: Resolve
) -> Iterator[Objection]:
    denied = rules.denied_commands
    for words in (step.words for step in steps):
        names = [program_of(words)]
        if "/" in words[0].text and is_usable(path := absolute(words[0].text, folder)):
            names.append(os.path.basename(resolve(path)).lower())
        shown = one_line(" ".join(word.text for word in words), 120)
        for program in dict.fromkeys(names):
            if rule := denied.matching(program, words):
                yield Objection(rule, shown, True)
            elif rule := denied.possibly_matching(program, words):
                yield Objection(rule, f"part of `{shown}` is only known when it runs", False)
        for url in programs.addresses_fetched(words):
            yield from _to_address(url, rules)


def _to_files(
    script: Script, steps: Sequence[Step], folder: str, rules: Rulebook, resolve: Resolve
) -> Iterator[Objection]:
    for kind, named in (("edit", programs.files_written), ("read", programs.files_read)):
        path_rules = rules.paths[kind]
        if not path_rules.first:
            continue
        folders, lost = _folders(script, folder)
        expansions = Expansions(script, folder)
        paths: list[str] = []
        for step, word in [(each, word) for each in steps for word in named(each.words)]:
            found = _expand(word, folders) if len(paths) < MAX_FILES else None
            if found is None or (lost and not word.text.startswith(("/", "~"))):
                why = f"which file it would {kind} is only known when it runs"
                yield Objection(path_rules.first, why, False)
                if len(paths) < MAX_FILES:  # $HOME, at least, is known now
                    paths += [path.text for path in expansions.paths(word, step.route) or ()]
            paths += found or ()
        if paths:
            yield from _to_paths(paths, path_rules, resolve)
        for step in steps if kind == "edit" and len(paths) < MAX_FILES else ():
            for word in programs.files_removed(step.words):
                yield from _to_removal(_expand(word, folders) or (), path_rules, resolve)


def _folders(script: Script, start: str) -> tuple[list[str], bool]:
    """Every folder that a `cd` may have left the script in, and whether there could be others."""
    folders, lost = [start], False
    for words in (step.words for step in script.steps):
        if program_of(words) in ("cd", "pushd"):
            target = next(iter(programs.operands(words)), Word("~"))
            if target.form != "literal" or words[-1].text == "-" or len(folders) > _MAX_FOLDERS:
                lost = True
            else:
                folders += [absolute(target.text, folder) for folder in folders]
    return list(dict.fromkeys(folders)), lost


def _expand(word: Word, folders: list[str]) -> list[str] | None:
    if word.form == "unknown" or re.match("~[^/]", word.text):
        return None
    paths = [absolute(word.text, folder) for folder in folders]
    if word.form == "literal":
        return paths
    for pattern in list(paths):
        if (matches := matches_on_disk(pattern)) is None:
            return None
        paths += matches
    return paths if len(paths) < MAX_FILES else None


def _to_paths(paths: Sequence[str], rules: PathRules, resolve: Resolve) -> Iterator[Objection]:
    if not rules.first:
        return
    usable = [path for path in paths if is_usable(path)]
    if not usable or len(usable) < len(paths):
        yield Objection(rules.first, "the agent did not name a valid path", False)
    for path, rule in zip(usable, rules.matching(usable, resolve), strict=True):
        if rule:
            yield Objection(rule, one_line(path), True)


def _to_removal(paths: Sequence[str], rules: PathRules, resolve: Resolve) -> Iterator[Objection]:
    for path in filter(is_usable, paths):
        if os.path.isdir(path) and (rule := rules.below(resolve(path), resolve)):
            yield Objection(rule, f"it removes all of {one_line(path)}", False)


def _to_address(url: Word, rules: Rulebook) -> Iterator[Objection]:
    if not rules.fetch:
        return
    address = None if url.form == "unknown" else read_address(url.text)
    if address is None:
        yield Objection(rules.fetch[0].text, "the address cannot be read", False)
    elif rule := fetch_rule(rules.fetch, address, denying=True):
        yield Objection(rule, one_line(url.text), True)
