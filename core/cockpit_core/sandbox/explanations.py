"""Tell from a program's output that the sandbox made it fail, and name the setting to change."""

import os
import re
from collections.abc import Mapping

from cockpit_core.model.sandbox import Confinement
from cockpit_core.model.text import one_line
from cockpit_core.policy.checkouts import checkouts_around
from cockpit_core.policy.paths import is_usable, is_within
from cockpit_core.policy.rulebook import rulebook
from cockpit_core.sandbox import denials

_UNWRITABLE = re.compile(r"Read-only file system|EROFS|resource busy|EBUSY", re.IGNORECASE)
_UNREADABLE = re.compile(r"No such file|ENOENT|not exist|Permission denied|EACCES", re.IGNORECASE)
_OTHERS = {
    r"no new privileges|must be owned by uid 0|sudo: .*not permitted": (
        "`sudo` does not work in the sandbox. Run that yourself, or set `sandbox = false`."
    ),
    r"Cannot connect to the Docker daemon|docker\.sock: connect": (
        "The sandbox hides Docker's socket, through which anything can be done. To give it back, "
        'set `readable = ["/run/docker.sock"]`.'
    ),
    r"Permission denied \(publickey|Host key verification failed|could not read Username"
    r"|gh auth login|ENEEDAUTH|Unable to locate credentials": (
        "The sandbox hides your logins. To give one back, name its file in `readable`, or its "
        "variable in `env`."
    ),
}
_WORD = re.compile(r"[^\s:'\"`‘’(),]*[/.][^\s:'\"`‘’(),]+|(?<=['\"‘`])[\w-]+(?=['\"’`])")
_LAST_CHARACTERS = 20_000
_MOST_LINES = 20


def explain(output: str, confinement: Confinement, env: Mapping[str, str]) -> str:
    """A sentence, or "" if nothing in the output points to the sandbox."""
    home = os.path.realpath(env.get("HOME") or os.path.expanduser("~"))
    output = output[-_LAST_CHARACTERS:]
    lines = [x for x in output.splitlines() if _UNWRITABLE.search(x) or _UNREADABLE.search(x)]
    for line in lines[-_MOST_LINES:]:
        if found := _about(line[:1000], confinement, home):
            return found
    others = list(_OTHERS.items())[: 1 if confinement.only_hides else None]
    return next((said for sign, said in others if re.search(sign, output)), "")


def _about(line: str, confinement: Confinement, home: str) -> str:
    directory = os.path.realpath(confinement.directory)
    # A line usually begins with the name of the program that failed.
    words = _WORD.findall(re.sub(r"^\S+: (?=.*: )", "", line))
    written = (home + word[1:] if word.startswith("~/") else word for word in words)
    paths = [os.path.normpath(os.path.join(directory, path)) for path in written]
    paths = sorted(filter(is_usable, paths), key=lambda path: not os.path.lexists(path))
    is_write = bool(_UNWRITABLE.search(line))
    for kind in ("read", "edit") if is_write else ("read",):
        texts = tuple(rule.text for rule in denials.path_rules(confinement.deny, [kind]))
        rules = rulebook(texts, directory, denying=True).paths[kind]
        for path, rule in zip(paths, rules.matching(paths, os.path.realpath), strict=True):
            if rule:
                return f"The sandbox keeps {_shown(path, home)} from it, as `deny` has {rule}."
    if confinement.only_hides:
        return ""
    if is_write:
        is_sure = "busy" not in line.lower() or any(map(os.path.lexists, paths))
        return _unwritable(paths, confinement, home) if is_sure else ""
    for path in paths:
        is_hidden = is_within(path, confinement.home) or path.startswith(
            (f"{home}/.", "/tmp/", "/var/tmp/", "/run/")
        )
        is_own = is_within(path, confinement.worktree or directory)
        if is_hidden and not is_own and os.path.exists(path):
            return f"The sandbox hides {_shown(path, home)}. To show it, add it to `readable`."
    return ""


def _unwritable(paths: list[str], confinement: Confinement, home: str) -> str:
    directory = confinement.worktree or os.path.realpath(confinement.directory)
    outside = [path for path in paths if not is_within(path, directory)]
    path = next(iter(outside or paths), "")
    checkout = next(checkouts_around(directory), None)
    if confinement.read_only and not outside:
        return 'The sandbox lets it write nothing here, since `approvals` is "read-only".'
    if checkout and is_within(path, checkout.store) and confinement.worktree:
        return (
            "In the sandbox git may commit on the session's own branch, and change no other "
            "branch, setting or hook, and it cannot fetch. To allow that, set `sandbox = false`."
        )
    if checkout and is_within(path, checkout.store):
        return (
            "In the sandbox git only reads your own checkout. To let the session commit, set "
            f'`worktree = true`, or add "{_shown(checkout.store, home)}" to `writable`.'
        )
    what = _shown(path, home) if path else "that path"
    return f"The sandbox does not let it write {what}. To allow that, add it to `writable`."


def _shown(path: str, home: str) -> str:
    return one_line("~" + path[len(home) :] if home and is_within(path, home) else path, 200)
