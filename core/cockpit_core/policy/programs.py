"""What well-known programs do: which only read, and which files their arguments name."""

import os.path
import re

from cockpit_core.policy.words import Word, Words
from cockpit_core.policy.wrappers import SYSTEM_FOLDERS, program_of


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PRINT_FILES = _names("cat head tail nl tac wc cut od cmp diff comm md5sum sha256sum")
_ALWAYS_HARMLESS = _PRINT_FILES | _names(
    "ls pwd cd echo printf true false stat du df basename dirname realpath readlink which whoami id"
    " uname seq sleep tr grep egrep fgrep jq"
)
# Harmless unless an argument matches: it would write a file or run another program.
_HARMLESS_WITHOUT = {
    "find": re.compile(r"-(exec|ok|delete|fprint|fls)"),
    "rg": re.compile(r"--(pre|hostname-bin|search-zip)|-[^-]*z"),
    "sort": re.compile(r"--(o|co|t)|-[^-]*[oT]"),
    "tree": re.compile(r"-[^-]*[oR]|--o"),
    "file": re.compile(r"-[^-]*C|--co"),
}
_GIT_READS = _names(
    "status log diff show blame grep ls-files ls-tree rev-parse rev-list cat-file describe"
    " shortlog merge-base"
)
_GIT_WRITES = re.compile(r"--(ou|op|ext|textc|filt|help)|-[^-]*O")
_GIT_LISTS = {
    "branch": _names("-a -r -v -vv --all --list --remotes --show-current"),
    "remote": _names("-v"),
    "tag": _names("-l --list"),
}
_SED_PRINT = re.compile(r"(\d+|\$)(,(\d+|\$))?p")

_READERS = _PRINT_FILES | _names("less more sort uniq base64 xxd strings cp mv source .")
_SEARCHERS = _names("grep egrep fgrep rg sed awk jq")  # their first operand is not a file
_WRITERS = _names("rm rmdir unlink mv tee touch truncate shred mkdir chmod chown")


def only_reads(words: Words) -> bool:
    folder, program = os.path.split(words[0].text)
    if folder not in SYSTEM_FOLDERS or words[0].form != "literal":
        return False
    if program in _ALWAYS_HARMLESS:
        return True
    # A glob at the start of a word could pick up a file that is named like an option.
    if any(word.form != "literal" and not re.match(r"[\w./]", word.text) for word in words):
        return False
    arguments = [word.text for word in words[1:]]
    if program in _HARMLESS_WITHOUT:
        return not any(map(_HARMLESS_WITHOUT[program].match, arguments))
    if any(word.form != "literal" for word in words[:3]):
        return False
    if program == "uniq":
        return all(argument in ("-c", "-d", "-u", "-i") for argument in arguments)
    if program == "sed":
        prints = arguments[:1] == ["-n"] and _SED_PRINT.fullmatch("".join(arguments[1:2]))
        return bool(prints) and not any(argument.startswith("-") for argument in arguments[2:])
    return program == "git" and _git_only_reads(arguments)


def _git_only_reads(arguments: list[str]) -> bool:
    action, *rest = (arguments[1:] if arguments[:1] == ["--no-pager"] else arguments) or [""]
    if action in _GIT_LISTS:
        return _GIT_LISTS[action].issuperset(rest)
    return action in _GIT_READS and not any(map(_GIT_WRITES.match, rest))


def operands(words: Words) -> list[Word]:
    return [word for word in words[1:] if not word.text.startswith("-")]


def files_read(words: Words) -> list[Word]:
    program = program_of(words)
    if program in _SEARCHERS:
        by_option = any(re.match("-[ef]|--(regexp|file|expr)", word.text) for word in words)
        return operands(words)[0 if by_option else 1 :]
    return operands(words) if program in _READERS else []


def files_written(words: Words) -> list[Word]:
    program = program_of(words)
    if program == "sed" and any(re.match("-[a-zA-Z]*i|--in-place", word.text) for word in words):
        return files_read(words)
    if program in ("cp", "ln", "install"):
        return operands(words)[-1:]
    return operands(words) if program in _WRITERS else []


def files_removed(words: Words) -> list[Word]:
    return {"rm": operands(words), "mv": operands(words)[:-1]}.get(program_of(words), [])


def addresses_fetched(words: Words) -> list[Word]:
    if program_of(words) not in ("curl", "wget"):
        return []
    return [word for word in operands(words) if "://" in word.text or word.form == "unknown"]
