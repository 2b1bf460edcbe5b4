"""Turn a session's confinement into the words that start a program inside it."""

import json
import os
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sandbox import Confinement
from cockpit_core.sandbox import (
    denials,
    network,
    support,
    variables,
)
from cockpit_core.sandbox.locations import Locations
from cockpit_core.sandbox.mounts import Mounts
from cockpit_core.sandbox.plants import Moved
from cockpit_core.sandbox.view import PACKAGES, Needs, View

# With these, root could take a mask away or look behind it.
_UNMASKING = ("CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH")


@dataclass(frozen=True)
class Enclosure:
    words: tuple[str, ...]  # they go ahead of the program
    guarded: Mapping[str, int]  # the inodes that its mounts rest on
    denied: tuple[denials.Denied, ...]
    warnings: tuple[str, ...] = ()


class Sandbox:
    def __init__(self, confinement: Confinement, env: Mapping[str, str]) -> None:
        self._at = Locations(confinement, env)

    @property
    def reach(self) -> list[str]:
        return self._at.reach

    def enclose(self, needs: Needs) -> Enclosure:
        try:
            program = support.bubblewrap(self._at.env, self._at.reach)
            return (
                self._hiding(program) if self._at.terms.only_hides else self._whole(program, needs)
            )
        except (OSError, support.NoSandboxError) as error:
            message = f"The sandbox cannot be made: {str(error).rstrip('.')}."
            advice = "To run without one, set `sandbox = false` for the subagent."
            raise CockpitError(Code.INVALID_STATE, f"{message} {advice}") from None

    def denied(self) -> list[denials.Denied]:
        kinds = ("read",) if self._at.terms.only_hides else ("read", "edit")
        rules = denials.path_rules(self._at.terms.deny, kinds)
        found = denials.find(rules, self._at.directory, self._at.home) if rules else []
        if floating := [rule for rule in rules if rule.floating]:
            for place in self._at.added:
                found += denials.find(floating, place.directory, place.home)
        return list(dict.fromkeys(found))

    def disable_plants(self, *, is_over: bool) -> list[Moved]:
        """Once it `is_over`, nothing runs inside any more, and new files are the user's again."""
        at = self._at
        if at.terms.worktree:
            moved = at.watch.take_back(at.repository, at.terms.base, at.folder / "disabled")
        else:
            moved = at.watch.rename_new(at.repository)
        for place in at.added:
            moved += place.watch.rename_new(place.repository)
        for place in (at, *at.added) if is_over else ():
            place.watch.end()
        return moved

    def accept_settings(self, *, own: bool = True) -> bool:
        """Nothing of the agent's can have changed them. Returns whether any are new.

        Without `own`, those of its own worktree stay watched.
        """
        are_new = False
        for place in (self._at, *self._at.added):
            if place.terms.worktree and own:
                place.watch.accept(by_content=True)
            elif not place.terms.worktree and place.watch.appeared():
                place.watch.accept(by_content=False)
                are_new = True
        return are_new

    def has_gaps(self, enclosure: Enclosure) -> bool:
        """A mount ends when its file is replaced from outside, and covers no file made since."""
        was_replaced = _inodes(enclosure.guarded) != enclosure.guarded
        return bool(was_replaced or set(self.denied()) - set(enclosure.denied))

    def as_script(self, needs: Needs) -> str:
        """The path of a program that runs its arguments inside."""
        words = self.enclose(needs).words
        return self._at.kept(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', 0o700)

    def _hiding(self, program: str) -> Enclosure:
        mounts = Mounts("write")
        denied, warnings = self._deny(mounts)
        words = [program, "--die-with-parent", "--dev-bind", "/", "/", *mounts.arguments()]
        for name in _UNMASKING if os.getuid() == 0 else ():
            words += ["--cap-drop", name]
        return Enclosure((*words, "--"), _inodes(each.path for each in denied), denied, warnings)

    def _whole(self, program: str, needs: Needs) -> Enclosure:
        terms = self._at.terms
        self._at.check_grants()
        self._at.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        view = View(self._at, needs)
        denied, warnings = self._deny(view.mounts)

        def is_kept(name: str) -> bool:
            is_named = name in terms.variables or name in needs.variables
            return is_named or variables.names_a_path_in(self._at.env[name], self._at.granted)

        values = variables.replaced(self._at.env, is_kept)
        warnings += tuple(
            f"The password in ${name} is withheld. To pass it on, name that variable in `env`."
            for name in values
            if "://" in values[name]
        )
        words = ["/usr/bin/env"]  # bubblewrap's own environment can be read from inside
        for name in dict.fromkeys([*variables.withheld(self._at.env, is_kept), *values]):
            words += ["-u", name]
        words += [program, "--die-with-parent", *support.ISOLATION, *view.mounts.arguments()]
        entry = [sys.executable, "-I", "-S", str(Path(__file__).with_name("entry.py")), "0", ""]
        if terms.network is not None:
            plan = network.plan(terms, needs.hosts)
            values |= variables.for_proxy(network.PROXY_PORT, plan.direct)
            proxy = [sys.executable, "-I", "-c", _PROXY, _SEARCH_PATH, json.dumps(plan.settings)]
            words = [*proxy, *words, "--unshare-net"]
            entry[-2:] = network.SOCKET_WORD, ",".join(plan.addresses)
        for name, value in values.items():
            words += ["--setenv", name, value]
        guarded = _inodes([*view.guarded, *(each.path for each in denied)])
        return Enclosure((*words, "--", *entry), guarded, denied, (*view.warnings, *warnings))

    def _deny(self, mounts: Mounts) -> tuple[tuple[denials.Denied, ...], tuple[str, ...]]:
        denied = self.denied()
        for each in sorted(denied, key=lambda each: (each.kind, each.path), reverse=True):
            if each.kind == "read":
                mounts.hide(each.path, with_exceptions=False)
            else:
                mounts.protect(each.path)
            if not each.anywhere:
                mounts.pin(each.path)
        hidden = [each.path for each in denied if each.kind == "read"]
        if not (tracked := self._at.repository.tracked(hidden)):
            return tuple(denied), ()
        if (
            self._at.terms.worktree
        ):  # or git would take them for changed, and refuse to add anything
            given = "".join(f"{path}\0" for path in tracked)
            self._at.repository.git("update-index", "--skip-worktree", "-z", "--stdin", given=given)
        warning = (
            f"A read deny hides {tracked[0]}{' and more' if tracked[1:] else ''}, but git tracks "
            "it, so the agent can still read what was committed. Keep secrets out of git."
        )
        return tuple(denied), (warning,)


# It runs outside, so nothing in the client's PYTHONPATH or the session's directory may be loaded.
_SEARCH_PATH = ":".join([PACKAGES, *filter(os.path.isabs, sys.path)])
_PROXY = (
    "import sys; sys.path += sys.argv[1].split(':'); "
    "from cockpit_core.sandbox.proxy import main; main(*sys.argv[2:])"
)


def _inodes(paths: Iterable[str]) -> dict[str, int]:
    return {path: os.stat(path).st_ino for path in paths if os.path.exists(path)}
