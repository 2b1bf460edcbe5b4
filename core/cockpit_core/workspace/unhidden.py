"""Find the files that `read` deny rules name, for a session with no sandbox to hide them."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sandbox import Unhidden
from cockpit_core.policy.paths import is_within
from cockpit_core.policy.rules import PathRule
from cockpit_core.sandbox import denials
from cockpit_core.workspace.checkouts import repository_of
from cockpit_core.workspace.git import NO_HOOKS, Git, terminated

_GIT_SECONDS = 10


def unhidden_in(
    folders: Sequence[str], rules: Sequence[PathRule], env: Mapping[str, str]
) -> tuple[Unhidden, ...]:
    """A folder with too much to list stands for all that it holds."""
    found: dict[str, Unhidden] = {}
    for folder in map(os.path.realpath, folders):
        try:
            denied = denials.find(rules, folder, env.get("HOME") or os.path.expanduser("~"))
        except CockpitError:
            denied = [denials.Denied(folder, rules[0].text, "read", anywhere=False)]
        ignored = _ignored(folder, [each.path for each in denied], env)
        for each in denied:
            found.setdefault(each.path, Unhidden(each.path, each.rule, each.path in ignored))
    return tuple(found.values())


def _ignored(folder: str, paths: list[str], env: Mapping[str, str]) -> set[str]:
    top = repository_of(folder)
    if top and (inside := [path for path in paths if is_within(path, top)]):
        with suppress(CockpitError):
            git = Git.at(top, env, _GIT_SECONDS).setting(NO_HOOKS)
            found = git.attempt("check-ignore", "-z", "--stdin", given=terminated(inside))
            return set(found.output.split("\0"))
    return set()
