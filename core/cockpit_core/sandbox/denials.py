"""Find the files that `read` and `edit` deny rules name, so that mounts can enforce them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.policy import wildcards
from cockpit_core.policy.checkouts import checkouts_around
from cockpit_core.policy.paths import is_within
from cockpit_core.policy.rules import PathRule, parse_rule
from cockpit_core.policy.wildcards import Glob, Pattern

MOST_PATHS = 1000  # each is a mount
_MOST_FOLDERS = 300_000


class Denied(NamedTuple):
    path: str
    rule: str
    kind: str  # read or edit
    anywhere: bool  # the rule would find it in any folder


def path_rules(rules: Iterable[str], kinds: Iterable[str] = ("read", "edit")) -> list[PathRule]:
    parsed = map(parse_rule, rules)
    return [rule for rule in parsed if isinstance(rule, PathRule) and rule.kind in kinds]


def find(rules: Iterable[PathRule], directory: str, home: str) -> list[Denied]:
    """A rule on a path in a project holds in all its checkouts. Two of them are searched."""
    checkout = next(checkouts_around(directory), None)
    searched = [checkout.top, checkout.main or checkout.top] if checkout else []
    tops = list(dict.fromkeys([*searched, *(checkout.linked() if checkout else ())]))
    by_start: dict[str, list[tuple[Pattern, PathRule]]] = {}
    for rule in rules:
        anchor = rule.anchor.replace("~", home, 1) if rule.anchor.startswith("~") else rule.anchor
        start, pattern = os.path.normpath(os.path.join(directory, anchor)), rule.tail
        while pattern and pattern[-1] is None:  # a folder stands for all that it holds
            pattern = pattern[:-1]
        if rule.floating:
            name = () if rule.anchor == "." else (Glob.of(rule.anchor),)
            start, pattern = checkout.top if checkout else directory, (None, *name, *pattern)
        for each in _twins(start, tops, searched):
            by_start.setdefault(each, []).append((pattern, rule))
    found: dict[tuple[str, str], Denied] = {}
    for start, patterns in by_start.items():
        for count, (path, pattern, rule) in enumerate(_search(start, patterns)):
            if count >= MOST_PATHS:
                raise _too_wide(rule, f"matches over {MOST_PATHS:,} paths")
            for twin in filter(os.path.lexists, _twins(path, tops, tops)):
                anywhere = pattern[:1] == (None,) and len(pattern) <= 2
                found[twin, rule.kind] = Denied(twin, rule.text, rule.kind, anywhere)
    return list(found.values())


def _twins(path: str, tops: list[str], others: list[str]) -> list[str]:
    top = max((top for top in tops if is_within(path, top)), key=len, default=None)
    twins = [other + path[len(top) :] for other in others] if top else []
    return list(dict.fromkeys([path, *twins]))


def _search(
    start: str, patterns: list[tuple[Pattern, PathRule]]
) -> Iterator[tuple[str, Pattern, PathRule]]:
    """One walk for all the patterns, which enters a folder only while one of them could match."""
    first = [(pattern, rule, wildcards.advance(pattern, {0})) for pattern, rule in patterns]
    yield from ((start, pattern, rule) for pattern, rule, at in first if len(pattern) in at)
    waiting = [(start, [each for each in first if len(each[0]) not in each[2]])]
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder, live = waiting.pop()
        globs = [pattern[n] for pattern, _, places in live for n in places]
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries if live else ():
                enters = entry.is_dir(follow_symlinks=False) and entry.name != ".git"
                if not enters and not any(glob and glob.matches(entry.name) for glob in globs):
                    continue
                inner = []
                for pattern, rule, places in live:
                    after = wildcards.step(pattern, places, entry.name)
                    if len(pattern) in after:
                        yield entry.path, pattern, rule
                    elif after:
                        inner.append((pattern, rule, after))
                if enters and inner:
                    waiting.append((entry.path, inner))
    raise _too_wide(patterns[0][1], f"needs a search of over {_MOST_FOLDERS:,} folders in {start}")


def _too_wide(rule: PathRule, why: str) -> CockpitError:
    return CockpitError(
        Code.CONFIG_INVALID,
        f"The deny rule {rule.text} {why}, so the sandbox cannot enforce it. Name a folder "
        "instead, or set `sandbox = false` to have it hold only for what the agent asks.",
    )
