"""What well-known programs do: which only read, and which files their arguments name."""

import os.path
import re
from itertools import pairwise, takewhile

from cockpit_core.policy.git import Git
from cockpit_core.policy.words import Word, Words, option_values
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
_UPLOAD = re.compile(r"(?:-[dF]|[\w-]+=)?@")
_SED_PRINT = re.compile(r"(\d+|\$)(,(\d+|\$))?p")

_COPIERS = _names("cp mv ln install rsync scp")
_READERS = _PRINT_FILES | _names(
    "< less more bat sort uniq base64 xxd hexdump strings source . tar zip gzip"
)
_SEARCHERS = _names("grep egrep fgrep rg ag sed awk jq")  # their first operand is not a file
_NO_FILE_FOLLOWS = re.compile(r"-[eABCmg]|--(regexp|expression|glob|include|exclude(-dir)?)")
_REMOVERS = _names("rm rmdir unlink shred rimraf trash trash-put")
MAKERS = _names("touch mkdir")  # they write, and never destroy anything
_WRITERS = _REMOVERS | MAKERS | _names("> mv tee truncate chmod chown chgrp wipefs mkfs")
_OUTPUT_OPTIONS = {
    "curl": ("-o", "--output"),
    "wget": ("-O", "--output-document"),
    "sort": ("-o", "--output"),
    "unzip": ("-d", ""),
}
DOWNLOADERS = _names("curl wget")
# Never more than a word behind a program that we do not know, as in `make install`.
_COMMON_WORDS = _names(". source install more less sort")
ON_FILES = (
    _READERS | _SEARCHERS | _WRITERS | _COPIERS | DOWNLOADERS | _names("find dd")
) - _COMMON_WORDS
# They take their arguments for text or for names, and run none of them.
TAKE_DATA = (_ALWAYS_HARMLESS | ON_FILES | _COMMON_WORDS | frozenset(_HARMLESS_WITHOUT)) - _names(
    "awk source . rsync"
) | _names("gh glab man type whereis test [ [[ export declare local unset read pgrep pkill ack")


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
    if program == "git":
        git = Git.of(words)
        start = words[: len(words) - len(git.arguments)]
        return all(word.form == "literal" for word in start) and git.only_reads
    if any(word.form != "literal" for word in words[:3]):
        return False
    if program == "uniq":
        return all(argument in ("-c", "-d", "-u", "-i") for argument in arguments)
    if program == "sed":
        prints = arguments[:1] == ["-n"] and _SED_PRINT.fullmatch("".join(arguments[1:2]))
        return bool(prints) and not any(argument.startswith("-") for argument in arguments[2:])
    return False


def operands(words: Words) -> list[Word]:
    if words[0].text in ("<", ">"):
        return list(words[1:])
    return [word for word in words[1:] if not word.text.startswith("-")]


def files_read(words: Words) -> list[Word]:
    program = program_of(words)
    if program in _SEARCHERS:
        by_option = any(re.match("-[ef]|--(regexp|file|expr)", word.text) for word in words)
        if program in ("jq", "awk"):  # there, the same letters are switches
            return operands(words)[0 if "-f" in (word.text for word in words) else 1 :]
        kept = [word for last, word in pairwise(words) if not _NO_FILE_FOLLOWS.fullmatch(last.text)]
        return operands((words[0], *kept))[0 if by_option else 1 :]
    if program in DOWNLOADERS:
        sent = [Word(w.text.partition("@")[2], w.form) for w in words if _UPLOAD.match(w.text)]
        return sent + option_values(words, "-T", "--upload-file")
    if program == "dd":
        return _settings(words, "if=")
    if program == "tar":
        written = files_written(words)
        return [word for word in operands(words) if word not in written]
    if program in _COPIERS:
        return [] if program == "ln" else copied(words)[0]
    return operands(words) if program in _READERS else []


def copied(words: Words) -> tuple[list[Word], list[Word]]:
    """The sources of `cp` and its like, and the destination, if it is one of them."""
    program, named = program_of(words), operands(words)
    if program not in _COPIERS:
        return [], []
    if program not in ("rsync", "scp") and (to := option_values(words, "-t", "--target-directory")):
        return [word for word in named if word not in to], to
    return named[:-1], named[-1:]


def files_written(words: Words) -> list[Word]:
    program, texts = program_of(words).partition(".")[0], [word.text for word in words]
    if program == "sed" and any(re.match("-[a-zA-Z]*i|--in-place", text) for text in texts):
        return files_read(words)
    if program == "perl" and any(re.match(r"-[0-9lnpaw]*i", text) for text in texts):
        return operands(words)[1:]
    if program == "dd":
        return _settings(words, "of=")
    if program == "tar" and re.match("-?[a-z]*x|--extract", "".join(texts[1:2])):
        return option_values(words, "-C", "--directory")
    if program in _OUTPUT_OPTIONS:
        return [w for w in option_values(words, *_OUTPUT_OPTIONS[program]) if w.text != "-"]
    if program in _WRITERS:
        return list(dict.fromkeys([*operands(words), *copied(words)[1]]))
    return copied(words)[1] or files_removed(words)


def files_removed(words: Words) -> list[Word]:
    program, texts = program_of(words), [word.text for word in words]
    if program == "find" and "-delete" in texts:
        chooses = any(re.match("-i?(name|path|regex)|-[acm](time|min)|-empty", t) for t in texts)
        inside = "/?*" if chooses else "/*"
        return [
            Word(start.text + inside, "unknown" if start.form == "unknown" else "glob")
            for start in folders_listed(words)
        ]
    if program == "rsync" and any(text.startswith("--del") for text in texts):
        return copied(words)[1]
    if program == "mv" or (program == "rsync" and "--remove-source-files" in texts):
        return copied(words)[0]
    return operands(words) if program in _REMOVERS else []


def folders_listed(words: Words) -> list[Word]:
    """Where the files are whose names it prints. Empty for a program that prints no such list."""
    program, here = program_of(words), [Word(".")]
    if program == "find":
        rest = [word for word in words[1:] if word.text not in ("-H", "-L", "-P")]
        return list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), rest)) or here
    if program == "git" and (git := Git.of(words)).action in ("ls-files", "diff", "grep"):
        return list(git.places[-1:]) or here
    if program in ("grep", "rg"):
        return files_read(words) or here
    if program in ("ls", "fd"):
        return operands(words)[program == "fd" :] or here
    return []


def _settings(words: Words, start: str) -> list[Word]:
    return [Word(w.text[len(start) :], w.form) for w in words if w.text.startswith(start)]


def addresses_fetched(words: Words) -> list[Word]:
    if program_of(words) not in DOWNLOADERS:
        return []
    return [word for word in operands(words) if "://" in word.text or word.form == "unknown"]
