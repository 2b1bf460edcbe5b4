"""How far a call reaches: which paths it names, and whether it acts on the world outside."""

import re
from collections.abc import Iterator
from itertools import pairwise

from cockpit_core.policy.acts import Act
from cockpit_core.policy.expansions import matches_on_disk
from cockpit_core.policy.git import Git
from cockpit_core.policy.paths import Resolve, absolute, is_usable, is_within
from cockpit_core.policy.places import is_stream
from cockpit_core.policy.programs import only_reads
from cockpit_core.policy.words import Words
from cockpit_core.policy.wrappers import program_of, unwrap

_FAR_REACHING = re.compile(
    r"rm|rmdir|unlink|shred|rimraf|trash(-put)?|mv|dd|truncate|chmod|chown|chgrp|ln|mount"
    r"|kill|pkill|killall|systemctl|service|launchctl|crontab|reboot|shutdown"
    r"|curl|wget|ssh|scp|sftp|rsync|nc|ncat|socat|telnet|ftp|mail|sendmail|open|xdg-open"
    r"|docker(-compose)?|podman|kubectl|helm|terraform|tofu|pulumi|ansible(-playbook)?|cdk|sam"
    r"|aws|gcloud|gsutil|az|fly(ctl)?|heroku|vercel|netlify|wrangler|firebase|gh|glab|tea"
    r"|psql|mysql|mongosh|redis-cli|sqlite3|apt(-get)?|dnf|yum|pacman|brew|snap|cockpit"
    r"|env|printenv|set|export"
)
# As a part of a target's, a script's or an option's name.
_FAR_REACHING_WORD = re.compile(
    r"(?<![a-z])(deploy|publish|release|upload|push|ship|migrate|migration|rollback|upgrade"
    r"|destroy|delete|drop|purge|wipe|reset|prune|uninstall|login|prod|production|global|force"
    r"|clean|distclean|clobber)"
    r"(?![a-z])|^-g$",
    re.IGNORECASE,
)
_LOCAL_GIT = ("add", "commit", "fetch")


def reaches_far(words: Words) -> bool:
    """Whether a command is known, or named as if, to destroy things or act on other systems.

    It errs towards yes. A no is no promise: a script can do anything.
    """
    for command in unwrap(words):
        if not isinstance(command, tuple):  # a script given as text
            return True
        if only_reads(command):
            continue
        if program_of(command) == "git":
            git = Git.of(command)
            if git.action not in _LOCAL_GIT or git.options or git.has("", "amend", "no-verify"):
                return True
        elif _FAR_REACHING.fullmatch(program_of(command)) or any(
            _FAR_REACHING_WORD.search(word.text) for word in command
        ):
            return True
    return False


def named_paths(act: Act, *, programs: bool = False) -> Iterator[str]:
    """Its paths, and each argument that could be one, from each folder that the command enters.

    With `programs`, also the program if it is named by a path, and the files of `-m MODULE`.
    """
    yield from act.paths
    folders = [act.folder]
    for words in act.script.commands if act.script else ():
        texts = [word.text for word in words[0 if programs and "/" in words[0].text else 1 :]]
        enters = words[0].text in ("cd", "pushd")
        if enters and (len(texts) != 1 or texts[0].startswith("-")):
            texts = ["/"]  # the home or an earlier folder, which is not known here
        texts += [text.partition("=")[2] for text in texts]
        texts += [text[2:] for text in texts if re.match(r"-[A-Za-z][/~.]", text)]
        if programs:
            modules = [text.replace(".", "/") for flag, text in pairwise(texts) if flag == "-m"]
            texts += [module + end for module in modules for end in (".py", "/__main__.py")]
        is_glob = any(word.form == "glob" for word in words)
        for path in (absolute(text, folder) for text in texts if text for folder in folders):
            yield path
            if is_glob and is_usable(path):
                yield from matches_on_disk(path) or ()
        if enters:  # it may fail, and a later command then runs where this one did
            folders = [*folders[-3:], absolute(texts[0], folders[-1])]


def stays_inside(act: Act, root: str, resolve: Resolve, folders: tuple[str, ...] = ()) -> bool:
    """Whether it runs in the session's directory or `folders`, and names nothing outside them."""
    return all(
        is_usable(path)
        and (is_stream(path) or any(is_within(resolve(path), own) for own in (root, *folders)))
        for path in (act.folder, *named_paths(act))
    )
