"""Find the commands that a command runs: behind `sudo`, `env`, `xargs`, `bash -c` and the like."""

import os.path
import re
from collections.abc import Iterator

from cockpit_core.policy.words import UNKNOWN, Word, Words, option_values

SHELLS = frozenset({"bash", "sh", "zsh", "dash", "ksh", "ash", "fish"})
SYSTEM_FOLDERS = frozenset({"", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"})

# How many operands come between a wrapper's options and its command.
_WRAPPERS = {
    **dict.fromkeys(("env", "sudo", "doas", "pkexec", "command", "builtin", "exec", "time"), 0),
    **dict.fromkeys(("nice", "ionice", "nohup", "setsid", "stdbuf", "unbuffer", "unshare"), 0),
    **dict.fromkeys(("xargs", "parallel", "watch", "busybox", "strace", "ltrace", "coproc"), 0),
    **dict.fromkeys(("caffeinate", "fakeroot", "npx", "bunx", "uvx", "noglob", "!"), 0),
    **dict.fromkeys(("timeout", "gtimeout", "flock", "chroot", "chrt", "taskset"), 1),
}
_RUNNERS = frozenset({"uv", "poetry", "pipenv", "pdm", "npm", "pnpm", "yarn", "bundle", "conda"})
_RUN_AFTER_DASHES = frozenset({"mise", "rtx", "aws-vault", "doppler", "op", "dotenv", "devbox"})
_TAKE_A_SCRIPT = frozenset({"su", "runuser", "script", "flock", "sg"})
# These evaluate `a[$(command)]` in an argument, even a quoted one.
_EVALUATE_NAMES = frozenset({"test", "[", "[[", "printf", "read", "let", "declare", "unset"})
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_MAX_INNER = 64


def program_of(words: Words) -> str:
    """In lower case, because macOS finds `GIT` too."""
    return os.path.basename(words[0].text).lower()


def is_wrapper(program: str) -> bool:
    return any(program in names for names in (_WRAPPERS, SHELLS, _TAKE_A_SCRIPT, ("eval",)))


def is_understood(words: Words) -> bool:
    """Whether it is a wrapper that `unwrap` sees through."""
    program = program_of(words)
    return program in _WRAPPERS or any(True for _ in _inside(program, words[1:]))


def runs_its_input(words: Words) -> bool:
    """Whether it is a shell that takes its script from standard input."""
    return program_of(words) in SHELLS and UNKNOWN in _shell_scripts(words[1:])


def folders_entered(words: Words) -> list[Word]:
    """The folder in which `env -C FOLDER` runs its command."""
    return option_values(words[:3], "-C", "--chdir") if program_of(words) == "env" else []


def plain_shell_line(words: Words) -> str | None:
    """The script of `bash -lc SCRIPT`, when the command is that and nothing more."""
    folder, name = os.path.split(words[0].text)
    if name not in ("bash", "sh", "zsh", "dash") or folder not in SYSTEM_FOLDERS:
        return None
    flags = " ".join(word.text for word in words[1:-1])
    if flags in ("-c", "-lc", "-cl", "-l -c") and all(word.form == "literal" for word in words):
        return words[-1].text
    return None


def unwrap(words: Words) -> Iterator[Words | Word]:
    """The command, each command that it may run, and as a single Word each script that it runs."""
    seen, waiting = {words}, [words]
    while waiting:
        if len(seen) > _MAX_INNER:
            yield UNKNOWN
            return
        command = waiting.pop()
        yield command
        for inner in _inside(program_of(command), command[1:]):
            if isinstance(inner, Word):
                yield inner
            elif inner and inner not in seen:
                seen.add(inner)
                waiting.append(inner)
                if len(seen) > _MAX_INNER:
                    break


def _inside(program: str, arguments: Words) -> Iterator[Words | Word]:
    texts = [word.text for word in arguments]
    if program in SHELLS:
        yield from _shell_scripts(arguments)
    elif program == "eval":
        yield _joined(arguments)
    elif program == "trap":
        yield from [word for word in arguments if not word.text.startswith("-")][:1]
    elif program == "alias":
        yield from (Word(word.text.partition("=")[2], word.form) for word in arguments)
    elif program in ("source", ".") and arguments and _is_piped(arguments[0]):
        yield UNKNOWN
    elif program == "find":
        yield from _found(arguments)
    elif program in _RUNNERS and texts[:1] in (["run"], ["exec"], ["dlx"]):
        if texts[0] != "run" or program not in ("npm", "pnpm", "yarn"):
            yield from _wrapped(program, arguments[1:], 0)
    elif program in _RUN_AFTER_DASHES and "--" in texts:
        yield arguments[texts.index("--") + 1 :]
    elif program in _EVALUATE_NAMES and any(map(_has_subscript_command, texts)):
        yield UNKNOWN
    if program in _TAKE_A_SCRIPT:
        for flag, script in zip(texts, arguments[1:], strict=False):
            if re.fullmatch(r"-[a-z]*c|--command", flag):
                yield script
    if program in _WRAPPERS and not (program == "command" and texts[:1] in (["-v"], ["-V"])):
        yield from _wrapped(program, arguments, _WRAPPERS[program])


def _wrapped(program: str, arguments: Words, operands: int) -> Iterator[Words | Word]:
    """A word after an option may be its value or the command, so both readings are followed."""
    after_option = False
    for index, word in enumerate(arguments):
        if word.text.startswith("-"):
            if program == "env" and (split := re.match("(-S|--split-string=)(?=.)", word.text)):
                yield _joined((Word(word.text[split.end() :], word.form), *arguments[index + 1 :]))
            after_option = word.text != "--" and "=" not in word.text
            continue
        if _ASSIGNMENT.match(word.text):
            after_option = False
            continue
        command = arguments[index:]
        if program == "watch" or (" " in word.text and word.form == "literal"):
            yield _joined(command)
        yield (*command, UNKNOWN) if program in ("xargs", "parallel") else command
        if not after_option:
            if not operands:
                return
            operands -= 1
        after_option = False


def _shell_scripts(arguments: Words) -> Iterator[Word]:
    flags, takes_value = "", False
    for word in arguments:
        if word.text in ("--version", "--help"):
            return
        if takes_value:
            takes_value = False
        elif word.text.startswith(("-", "+")) and word.form == "literal":
            flags += "" if word.text.startswith("--") else word.text
            takes_value = bool(re.fullmatch(r"[-+][a-z]*[oO]|--rcfile|--init-file", word.text))
        elif "c" in flags:
            yield word
            return
        elif "s" in flags or _is_piped(word):
            break
        else:
            return  # a script in a file is a program like any other
    yield UNKNOWN


def _found(arguments: Words) -> Iterator[Words]:
    command: list[Word] | None = None
    for word in (*arguments, Word(";")):
        if command is None:
            command = [] if word.text in ("-exec", "-execdir", "-ok", "-okdir") else None
        elif word.text in (";", "+"):
            yield tuple(command)
            command = None
        else:
            command.append(UNKNOWN if word.text == "{}" else word)


def _is_piped(script: Word) -> bool:
    return script.form == "unknown" or script.text.startswith(("/dev/", "/proc/"))


def _has_subscript_command(text: str) -> bool:
    name, _, subscript = text.partition("[")
    return bool(re.search(r"\w$", name)) and ("$(" in subscript or "`" in subscript)


def _joined(words: Words) -> Word:
    known = all(word.form == "literal" for word in words)
    return Word(" ".join(word.text for word in words)) if known else UNKNOWN
