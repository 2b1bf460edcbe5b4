"""What a git command does: only read, discard uncommitted work, or rewrite a remote."""

import re
from typing import NamedTuple

from cockpit_core.policy.words import Word, Words

_PLACES = ("-C", "--work-tree", "--git-dir")
_TAKE_A_VALUE = (*_PLACES, "-c", "--namespace", "--config-env")
_QUIET_OPTIONS = frozenset({"-C", "--no-pager", "-P", "--no-optional-locks", "--literal-pathspecs"})
_READS = re.compile(
    r"status|log|diff|show|blame|annotate|grep|ls-files|ls-tree|rev-parse|rev-list|cat-file"
    r"|describe|shortlog|merge-base|for-each-ref|show-ref|show-branch|name-rev|check-ignore"
    r"|check-attr|diff-(tree|index|files)|range-diff|cherry|count-objects|whatchanged|version"
)
_WRITING_OPTION = re.compile(r"--(ou|op|ext|textc|filt|help)|-[^-]*O")
# Actions that only read when one of these comes next; "" stands for nothing at all.
_READING_FORMS = {
    "stash": ("list", "show"),
    "worktree": ("list",),
    "remote": ("", "get-url"),
    "reflog": ("", "show", "list"),
    "submodule": ("", "status"),
    "notes": ("", "list", "show"),
}
_SELECTS_REFS = re.compile(r"-[arv]*l[arv]*|--(list|(no-)?(contains|merged)|points-at)(=.*)?")
_SHAPES_A_LIST = re.compile(
    r"-[arvi]+|-n\d*|--(all|remotes|verbose|show-current|ignore-case|no-abbrev)"
    r"|--(no-)?(color|column)(=.*)?|--(sort|format|abbrev)=.*"
)
_READS_CONFIG = re.compile(r"get|list|-l|--list|--get(-all|-regexp)?")
_SHAPES_CONFIG = re.compile(r"--(global|local|system|show-origin|show-scope|name-only|bool|int)")


class Git(NamedTuple):
    options: tuple[str, ...]  # the names of those that come before the action
    places: Words  # the folders that those options send it to, in order
    action: str
    arguments: Words

    @classmethod
    def of(cls, words: Words) -> "Git":
        options, places, at = [], [], 1
        while at < len(words) and words[at].text.startswith("-"):
            name, joined, text = words[at].text.partition("=")
            value = Word(text, words[at].form)
            at += 1
            if name in _TAKE_A_VALUE and not joined and at < len(words):
                value, at = words[at], at + 1
            options.append(name)
            if name in _PLACES:
                places.append(value)
        action = words[at].text if at < len(words) else ""
        return cls(tuple(options), tuple(places), action, words[at + 1 :])

    @property
    def flags(self) -> list[str]:
        return [word.text for word in self.arguments if word.text.startswith("-")]

    @property
    def operands(self) -> list[str]:
        return [word.text for word in self.arguments if not word.text.startswith("-")]

    def has(self, letters: str, *names: str) -> bool:
        """Whether it has one of these options. Git takes the start of a long one for all of it."""
        for flag in (flag.partition("=")[0] for flag in self.flags):
            if flag.startswith("--"):
                if len(flag) > 3 and any(name.startswith(flag[2:]) for name in names):
                    return True
            elif set(letters) & set(flag[1:]):
                return True
        return False

    @property
    def only_reads(self) -> bool:
        action, flags, operands = self.action, self.flags, self.operands
        if not action:
            return self.options == ("--version",)
        if not _QUIET_OPTIONS.issuperset(self.options) or any(map(_WRITING_OPTION.match, flags)):
            return False
        if _READS.fullmatch(action):
            return True
        if any(word.form != "literal" for word in self.arguments):
            return False
        if action in ("branch", "tag"):
            others = [flag for flag in flags if not _SELECTS_REFS.fullmatch(flag)]
            selects = len(others) < len(flags)  # then an operand is no name to create
            return all(map(_SHAPES_A_LIST.fullmatch, others)) and (selects or not operands)
        if action == "config":
            rest = [w.text for w in self.arguments if not _SHAPES_CONFIG.fullmatch(w.text)]
            if not rest or any(text.startswith("-") for text in rest[1:]):
                return False
            is_key = len(rest) == 1 and "." in rest[0] and not rest[0].startswith("-")
            return is_key or bool(_READS_CONFIG.fullmatch(rest[0]))
        if action == "stash":  # in `git stash -m list`, the word is a message
            operands = [word.text for word in self.arguments]
        return "".join(operands[:1]) in _READING_FORMS.get(action, ())

    @property
    def runs_commands(self) -> bool:
        """Whether an argument may be a command that git will run."""
        actions = ("rebase", "submodule", "bisect", "filter-branch", "difftool", "for-each-repo")
        return self.action in actions or "-c" in self.options

    @property
    def forces_a_push(self) -> bool:
        if self.action != "push" or self.has("n", "dry-run"):
            return False
        forced = self.has("fd", "force", "force-with-lease", "mirror", "delete", "prune")
        return forced or any(re.match(r"[+:].", operand) for operand in self.operands)

    @property
    def drops_stashes(self) -> bool:
        return self.action == "stash" and self.operands[:1] in (["drop"], ["clear"])

    @property
    def discards_changes(self) -> bool:
        """`git checkout NAME` does too if NAME is a file, which only the disk can tell."""
        match self.action:
            case "reset":
                return self.has("", "hard", "merge")
            case "clean":
                return not self.has("n", "dry-run")
            case "restore":
                return self.has("W", "worktree") or not self.has("S", "staged")
            case "checkout":
                names_files = "--" in self.flags[-1:] and self.arguments[-1].text != "--"
                from_commit = len(self.operands) > 1 and not self.has("bBt", "orphan", "track")
                forced = self.has("fp", "force", "patch", "ours", "theirs", "pathspec-from-file")
                return names_files or from_commit or forced
            case "switch":
                return self.has("f", "force", "discard-changes")
            case "rm" | "checkout-index":
                return self.has("f", "force") and not self.has("", "cached")
            case "read-tree":
                return self.has("u") and self.has("", "reset")
            case "submodule":
                return self.has("f", "force") and self.operands[:1] in (["update"], ["deinit"])
        return False
