"""Match files against edit and read rules, after `..` and symbolic links are resolved."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from cockpit_core.policy import wildcards
from cockpit_core.policy.checkouts import Checkout, checkouts_around
from cockpit_core.policy.rules import PathRule
from cockpit_core.policy.wildcards import Glob, Pattern

Resolve = Callable[[str], str]
_Tree = dict[str, "_Tree"]

_IGNORES_CASE = sys.platform == "darwin"
_FEW = 8  # with more names than this in one folder, listing it beats asking about each


def absolute(path: str, cwd: str) -> str:
    """Not normalised, because `link/..` is the parent of the link's target."""
    return os.path.join(cwd, os.path.expanduser(path) if path.partition("/")[0] == "~" else path)


def is_usable(path: str) -> bool:
    """Whether the system can be asked about this path at all."""
    try:
        return 0 < len(encoded := os.fsencode(path)) <= 4096 and b"\0" not in encoded
    except UnicodeError:
        return False


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class PathRules:
    """The rules of one kind and one effect, for the session whose real folder is `root`."""

    def __init__(self, rules: Iterable[PathRule], root: str, *, denying: bool) -> None:
        self.first: str | None = None
        self._root = root
        self._denying = denying
        self._folds = denying and _IGNORES_CASE
        self._anchored: dict[str, list[tuple[str, Pattern, str]]] = defaultdict(list)
        self._floating: list[tuple[str, Pattern, str]] = []
        self._anchors: _Tree = {}
        for rule in rules:
            self.first = self.first or rule.text
            self._add(rule)

    def _add(self, rule: PathRule) -> None:
        anchor = "/" + os.path.normpath(absolute(rule.anchor, self._root)).lstrip("/")
        # Denying a folder denies what is in it.
        tail = (*rule.tail, None) if self._denying else rule.tail
        self._anchored[self._fold(anchor)].append(self._entry(tail, rule))
        if self._denying and rule.floating:
            name = () if rule.anchor == "." else (Glob.of(rule.anchor),)
            self._floating.append(self._entry((None, *name, *tail), rule))
        # The agent can make links in its own folder, so those never widen an allow.
        if self._denying or not is_within(anchor, self._root):
            tree = self._anchors
            for part in filter(None, anchor.split("/")):
                tree = tree.setdefault(part, {})

    def _entry(self, pattern: Pattern, rule: PathRule) -> tuple[str, Pattern, str]:
        """A piece of text that every match holds, the pattern, and the rule's text."""
        if self._folds:
            pattern = tuple(glob and glob.lower() for glob in pattern)
        parts = (part for glob in pattern if glob for part in glob.parts)
        return max(parts, key=len, default=""), pattern, rule.text

    def _fold(self, path: str) -> str:
        return path.lower() if self._folds else path

    def matching(self, paths: Iterable[str], resolve: Resolve) -> Iterator[str | None]:
        """For each absolute path, the text of a rule that matches it."""
        spellings = _Spellings(self._root, self._anchors, resolve, self._denying)
        for path in paths:
            names = spellings.of(resolve(path))
            if self._denying:
                folder, name = os.path.split(path)
                names.append(os.path.normpath(path))
                names += spellings.of(os.path.normpath(f"{resolve(folder)}/{name}"))
            found = (self._match(self._fold(name)) for name in dict.fromkeys(names))
            yield next(filter(None, found), None)

    def below(self, folder: str, resolve: Resolve) -> str | None:
        """The text of a rule about something that exists in this real folder."""
        spellings = _Spellings(self._root, self._anchors, resolve, self._denying)
        for name in map(self._fold, spellings.of(folder)):
            for anchor, entries in self._anchored.items():
                if is_within(anchor, name) and os.path.lexists(folder + anchor[len(name) :]):
                    return entries[0][2]
        return None

    def _match(self, path: str) -> str | None:
        parts = list(filter(None, path.split("/")))
        for depth in range(len(parts), -1, -1):
            for hint, tail, text in self._anchored.get("/" + "/".join(parts[:depth]), ()):
                if hint in path and wildcards.matches(tail, parts[depth:]):
                    return text
        root = self._fold(self._root)
        below = path[len(root) :].split("/") if is_within(path, root) else parts
        for hint, pattern, text in self._floating:
            if hint in path and wildcards.matches(pattern, below):
                return text
        return None


class _Spellings:
    """The names that rules may have for a file: through a link, or in another checkout."""

    def __init__(self, root: str, anchors: _Tree, resolve: Resolve, denying: bool) -> None:
        self._root = root
        self._anchors = anchors
        self._links = list(_links(anchors, "/", resolve))
        self._denying = denying
        self._around = cache(lambda folder: list(checkouts_around(folder)))
        self._tops = cache(self._other_tops)

    def of(self, real: str) -> list[str]:
        """The path itself comes first."""
        folder = real if os.path.isdir(real) else os.path.dirname(real)
        around = self._around(folder)
        twins = [real, *(top + real[len(c.top) :] for c in around for top in self._tops(c))]
        return twins + [
            link + twin[len(to) :]
            for twin in twins
            for link, to in self._links
            if is_within(twin, to)
        ]

    def _other_tops(self, checkout: Checkout) -> list[str]:
        # An allow follows a session into its worktree, and never leads out of it.
        in_own_worktree = is_within(self._root, checkout.top) and checkout.top != checkout.main
        if not (self._denying or in_own_worktree):
            return []
        tops = [checkout.main, *filter(self._is_named, checkout.linked())]
        return [top for top in tops if top and top != checkout.top]

    def _is_named(self, top: str) -> bool:
        if any(is_within(to, top) or is_within(top, to) for _, to in self._links):
            return True
        tree: _Tree | None = self._anchors
        for part in filter(None, top.split("/")):
            tree = None if tree is None else tree.get(part)
        return tree is not None or is_within(self._root, top)


def _links(tree: _Tree, folder: str, resolve: Resolve) -> Iterator[tuple[str, str]]:
    """The paths that rules name which are really somewhere else, each with its real place."""
    for name in tree if len(tree) <= _FEW else _worth_a_look(tree, folder):
        path = os.path.join(folder, name)
        if os.path.islink(path):
            yield path, resolve(path)
        yield from _links(tree[name], path, resolve)


def _worth_a_look(tree: _Tree, folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            named = [entry for entry in entries if entry.name in tree]
            return [entry.name for entry in named if tree[entry.name] or entry.is_symlink()]
    except OSError:
        return []
