"""Work out the paths that a script's words stand for, as far as the script itself tells."""

import glob
import os.path
import re
import tempfile
from functools import cached_property
from itertools import islice

from cockpit_core.policy import programs
from cockpit_core.policy.checkouts import checkouts_around
from cockpit_core.policy.paths import absolute, is_usable
from cockpit_core.policy.routes import Route
from cockpit_core.policy.shell import Script
from cockpit_core.policy.words import Word

MAX_FILES = 1000
_MAX_VALUES = 64
_MAX_DEPTH = 4
_EXPANSION = re.compile(
    r"(\$\((?:[^()]|\([^()]*+\))*+\)|`[^`]*+`|\$\{[^}]*+\}|\$\w+|\$[@*$]|\{[^{},]*+,[^{}]*+\})"
)
_VARIABLE = re.compile(r"\$\{?(\w+)(?::?[-=]([^}]*))?")
_SUBSTITUTED = re.compile(r"(?:\$\(|`)\s*(.*?)[)`]", re.DOTALL)


class Expansions:
    """Each answer is a list of all that is possible, or None for "it could be anything"."""

    def __init__(self, script: Script, start: str) -> None:
        self._script = script
        self._start = start
        self._known: dict[Word, list[Word] | None] = {}
        self._folders: dict[Route, list[str] | None] = {}

    def paths(self, word: Word, route: Route) -> list[Word] | None:
        """Absolute, with globs left as they are."""
        return self._placed(word, self.folders(route))

    def folders(self, route: Route) -> list[str] | None:
        if not route:
            return [self._start]
        if route not in self._folders:
            self._folders[route] = self._after(route)
        return self._folders[route]

    def _after(self, route: Route) -> list[str] | None:
        before, (target, state) = self.folders(route[:-1]), route[-1]
        placed = self._placed(target, before)
        if placed is None:
            return None
        reached = [word.text for word in placed]
        if state == "done" or (state == "tried" and all(map(os.path.isdir, reached))):
            return reached
        return None if before is None else list(dict.fromkeys(before + reached))

    def _placed(self, word: Word, folders: list[str] | None) -> list[Word] | None:
        values = self._values(word, 0)
        if values is None:
            return None
        paths = []
        for value in values:
            text = os.path.expanduser(value.text) if is_usable(value.text) else value.text
            starts = ["/"] if text.startswith("/") else folders
            if starts is None:
                return None
            paths += [Word(absolute(text, start), value.form) for start in starts]
        return [path for path in paths if is_usable(path.text)] if len(paths) < MAX_FILES else None

    def _values(self, word: Word, depth: int) -> list[Word] | None:
        if word.form != "unknown":
            return [word]
        if word not in self._known and depth <= _MAX_DEPTH:
            self._known[word] = None  # for a variable that is made from itself
            self._known[word] = self._expand(word.text, depth) if word.text else self._listed
        return self._known.get(word)

    def _expand(self, source: str, depth: int) -> list[Word] | None:
        if source.startswith(("<(", ">(")):
            return []
        texts = [""]
        for index, piece in enumerate(_EXPANSION.split(source)):
            choices = self._choices(piece, depth) if index % 2 else [re.sub("[\"'\\\\]", "", piece)]
            if choices is None and "" in texts:
                return None
            # After a known start, such as build/, what is unknown is taken for a name in there.
            texts = [text + choice for text in texts for choice in choices or ["?*"]]
            if len(texts) > _MAX_VALUES:
                return None
        return [Word(text, "glob" if glob.has_magic(text) else "literal") for text in texts]

    def _choices(self, expansion: str, depth: int) -> list[str] | None:
        if expansion.startswith("{"):
            return expansion[1:-1].split(",")
        if variable := _VARIABLE.match(expansion):
            name, default = variable.groups()
            given = {"HOME": "~", "PWD": ".", "TMPDIR": tempfile.gettempdir()}.get(name)
            words = [*self._script.variables.get(name, ()), *([Word(given)] if given else [])]
            if words and default:
                words.append(Word(default, "unknown"))
        elif command := _SUBSTITUTED.match(expansion):
            words = self._printed_by(command[1].split())
        else:
            return None
        found = [self._values(word, depth + 1) for word in words]
        if not found or None in found:
            return None
        return [value.text for values in found for value in values or ()]

    def _printed_by(self, command: list[str]) -> list[Word]:
        if command[:1] == ["mktemp"]:
            return [Word(os.path.join(tempfile.gettempdir(), "tmp.new"))]
        if command == ["pwd"]:
            return [Word(".")]
        if command == ["git", "rev-parse", "--show-toplevel"]:
            return [Word(checkout.top) for checkout in checkouts_around(self._start)][:1]
        lists = command and programs.folders_listed(tuple(map(Word, command)))
        return [Word("", "unknown")] if lists else []

    @cached_property
    def _listed(self) -> list[Word] | None:
        """What `xargs`, `find -exec` or `read` is given: files that the script lists."""
        files = []
        for step in self._script.steps:
            if step.piped:  # a `grep` there only filters what another command has listed
                continue
            for folder in programs.folders_listed(step.words):
                values = self._values(folder, 0) if folder.text else []
                if values is None:
                    return None
                files += [Word(f"{value.text}/?*", "glob") for value in values]
        return list(dict.fromkeys(files)) or None


def matches_on_disk(pattern: str) -> list[str] | None:
    """One folder is quick to list; a glob over many might not be, and gives None."""
    if re.search(r"[*?\[].*/|\[[\^:]", pattern) or not is_usable(pattern):
        return None
    folder, name = os.path.split(pattern)
    names = islice(glob.iglob(name, root_dir=folder), MAX_FILES)
    return [os.path.join(folder, name) for name in names]
