"""Say why a call is risky: it could do harm that only a person should agree to."""

import os.path
import re
from collections.abc import Iterator

from cockpit_core.model.text import one_line
from cockpit_core.policy import programs, wrappers
from cockpit_core.policy.acts import READ_KINDS, Act
from cockpit_core.policy.expansions import Expansions, matches_on_disk
from cockpit_core.policy.git import Git
from cockpit_core.policy.mentions import mentioned
from cockpit_core.policy.paths import is_usable, is_within
from cockpit_core.policy.places import Places, is_stream
from cockpit_core.policy.routes import Move
from cockpit_core.policy.shell import MAX_BYTES, Script, Step
from cockpit_core.policy.words import Word, Words, option_values
from cockpit_core.policy.wrappers import program_of

_MOST = 5  # reasons for one call
_TOO_LONG = "The command is too long to be checked."
_OUTSIDE = "outside the session's directory"
_AS_ANOTHER_USER = frozenset({"sudo", "sudoedit", "doas", "pkexec", "run0", "su", "runuser"})
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|deno|bun|pwsh")
_PRINTS_A_SECRET = re.compile(
    r"gh auth (token|status .*(-t|--show-token))|git credential(-\w+)? (fill|get)"
    r"|security (find-\w+-password|dump-keychain)|secret-tool lookup|pass show|op (read|item get)"
    r"|gcloud auth .*print-\w+-token|az account get-access-token|gpg2? .*--export-secret"
    r"|aws (configure (export-credentials|get \S*(secret|token))|secretsmanager get-secret-value)"
    r"|kubectl (get secrets? .*-o|config view .*--raw)|vault (read|kv get)"
    r"|(printenv |(echo|printf) .*\$\{?)[A-Z_]*(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)\b(?!:?\+)"
)
_FETCHED = re.compile(r'"?(\$\(|<\(|`)\s*(curl|wget)\b')
_PATH_IN_TEXT = re.compile(r"""(?:~|\$\{?HOME\}?)?/[^\s'"(),:;]+""")
# They use a key without showing it, or only look at its name.
_KEEP_SECRETS = frozenset({"ssh", "ssh-add", "ssh-keygen", "sftp", "git", "kubectl", "helm"})


def risks_of(
    act: Act, root: str, worktree: str = "", folders: tuple[str, ...] = (), *, guess: bool = True
) -> tuple[str, ...]:
    """Plain sentences; none for an ordinary call. `root` is the session's real directory.

    With `guess`, a program that we do not know is taken to act on what its arguments name.
    """
    places = Places(root, worktree, folders)
    found = list(_of_tool(act, places))
    if act.script and is_usable(act.folder):
        found += _ScriptRisks(act.script, act.folder, places).all(guess)
    return tuple(dict.fromkeys(found))[:_MOST]


def _of_tool(act: Act, places: Places) -> Iterator[str]:
    call = act.call
    if len(call.command.encode(errors="replace")) > MAX_BYTES:
        yield _TOO_LONG
    paths = [path for path in act.paths if is_usable(path)]
    if call.kind == "search" and not paths and not act.script and is_usable(act.folder):
        paths = [act.folder]
    for path in paths:
        if call.kind == "delete":
            yield from _of_removal(path, places)
        elif act.edits:
            yield from _of_write(Word(path), places)
        elif call.kind in READ_KINDS and not act.script:
            yield from _of_read(path, places, deep=call.kind == "search")
        elif "permissions" in act.extras.lower():
            real = os.path.realpath(path)
            if not places.is_inside(real) and not places.is_scratch_folder(real):
                yield f"It asks for access to {places.shown(real)}, {_OUTSIDE}."


def _of_removal(path: str, places: Places) -> Iterator[str]:
    folder, name = os.path.split(path)
    # Removing a link leaves what it leads to, but `link/` and `..` go there.
    real = os.path.join(os.path.realpath(folder), name)
    if name in ("", ".", ".."):
        real = os.path.realpath(path)
    if places.is_disposable(real):
        return
    whole = os.path.dirname(real) if name in ("*", ".*", ".git") else real
    if not places.is_inside(real):
        yield f"It deletes or moves {places.shown(real)}, {_OUTSIDE}."
    elif is_within(places.home, places.root):
        yield f"It deletes or moves {places.shown(real)}, and the session is in your home folder."
    elif any(
        is_within(top, whole) or (is_within(real, f"{top}/.git") and ".lock" not in name)
        for top in (places.root, *places.folders)
    ):
        yield f"It deletes {places.shown(real)}, and any uncommitted work or history there."


def _of_write(path: Word, places: Places) -> Iterator[str]:
    real = os.path.realpath(path.text)
    if is_stream(path.text) or is_stream(real) or places.is_scratch(real):
        return
    if places.is_inside(real):
        if places.root == places.home and places.holds_settings(real):
            yield f"It changes {places.shown(real)}, one of your own settings."
    elif os.path.lexists(real) or path.form == "glob":
        yield f"It overwrites or changes {places.shown(real)}, {_OUTSIDE}."
    elif places.holds_settings(real) or places.is_in_project(real):
        yield f"It writes {places.shown(real)}, {_OUTSIDE}."


def _of_copies(sources: list[Word], folder: str, places: Places) -> Iterator[str]:
    for source in dict.fromkeys(sources):
        name = os.path.basename(source.text) if source.form == "literal" else ""
        # Without a name, it could replace any file that is there.
        copy = Word(f"{folder}/{name}") if name.strip(".") else Word(f"{folder}/?*", "glob")
        if is_usable(copy.text) and not places.is_scratch_folder(folder):
            yield from _of_write(copy, places)


def _of_read(path: str, places: Places, *, deep: bool) -> Iterator[str]:
    folder, name = os.path.split(path)
    real = os.path.realpath(path)
    spellings = (
        real,
        os.path.normpath(path),
        os.path.normpath(f"{os.path.realpath(folder)}/{name}"),
    )
    if secret := next(filter(places.is_credential, spellings), None):
        if not os.path.isdir(real) or places.is_credential_store(secret):  # .env may be a venv
            yield f"It reads credentials: {places.shown(secret)}."
    elif deep and places.holds_credentials(real):
        yield f"It reads all of {places.shown(real)}, which holds credentials."


class _ScriptRisks:
    def __init__(self, script: Script, folder: str, places: Places) -> None:
        self._script = script
        self._places = places
        self._expansions = Expansions(script, folder)

    def all(self, guess: bool) -> Iterator[str]:
        steps = [*self._script.steps, *self._script.redirects]
        if guess:
            suspects = mentioned(self._script, _can_be_risky, prose=False)
            if suspects is None:
                yield _TOO_LONG
            steps += [step for step in suspects or () if len(step.words) > 1]
        if _runs_a_download(steps):
            yield "It runs a script straight from a download."
        for step in dict.fromkeys(steps):
            program = program_of(step.words)
            if program in _AS_ANOTHER_USER:
                yield f"It uses {program} to act as another user."
            if _PRINTS_A_SECRET.match(" ".join([program, *_texts(step.words[1:8])])[:300]):
                yield f"It reads credentials: `{_shown(step.words)}`."
            if program == "git":
                yield from self._of_git(step)
            yield from self._of_changes(step)
            yield from self._of_reads(step)
            if guess:
                yield from self._of_named_credentials(step)

    def _of_git(self, step: Step) -> Iterator[str]:
        git = Git.of(step.words)
        if git.forces_a_push:
            yield "It forces a push, which can overwrite or delete commits on the remote."
        if git.drops_stashes:  # the checkouts of a project share them
            yield "It discards stashed work, which is uncommitted."
        route = step.route + tuple(Move(place, "done") for place in git.places)
        discards, named = git.discards_changes, programs.operands((step.words[0], *git.arguments))
        if git.action == "worktree" and git.operands[:1] == ["remove"] and git.has("f", "force"):
            discards, route = True, (*route, Move(named[-1], "done"))
        elif git.action == "checkout" and not discards and not git.has("bB", "orphan"):
            paths = [path for word in named for path in self._expansions.paths(word, route) or ()]
            discards = any("*" in path.text or os.path.lexists(path.text) for path in paths)
        if not discards:
            return
        folders = self._expansions.folders(route)
        if folders is None:
            yield "It discards uncommitted work, in a folder that is only known when it runs."
        for real in map(os.path.realpath, folders or ()):
            if not self._places.is_disposable(real):
                yield f"It discards uncommitted work in your checkout, {self._places.shown(real)}."

    def _of_changes(self, step: Step) -> Iterator[str]:
        words, places = step.words, self._places
        if program_of(words) in programs.MAKERS:
            return
        removed = set(programs.files_removed(words))
        sources, destinations = programs.copied(words)
        for word in programs.files_written(words):
            paths = self._expansions.paths(word, step.route)
            if paths is None:
                verb = "deletes" if word in removed else "writes"
                unknown = f"What `{_shown(words)}` {verb} is only known when it runs"
                yield f"{unknown}, and may be {_OUTSIDE}."
            for path in paths or ():
                if word in removed:
                    yield from _of_removal(path.text, places)
                elif word in destinations and os.path.isdir(path.text):
                    yield from _of_copies(sources, path.text, places)
                elif not (os.path.isdir(path.text) and places.is_scratch_folder(path.text)):
                    yield from _of_write(path, places)

    def _of_reads(self, step: Step) -> Iterator[str]:
        keys = option_values(step.words, "-i") if program_of(step.words) == "scp" else []
        for word in dict.fromkeys(programs.files_read(step.words)):
            for path in () if word in keys else self._expansions.paths(word, step.route) or ():
                matches = matches_on_disk(path.text) if path.form == "glob" else ()
                for each in (path.text, *(matches or ())):
                    yield from _of_read(each, self._places, deep=True)

    def _of_named_credentials(self, step: Step) -> Iterator[str]:
        """A program that we do not know may read any key that its arguments name."""
        program, places = program_of(step.words), self._places
        if program in programs.TAKE_DATA | _KEEP_SECRETS or wrappers.is_understood(step.words):
            return
        for text in _PATH_IN_TEXT.findall(" ".join(_texts(step.words[1:]))):
            path = (
                os.path.expanduser(re.sub(r"^\$\{?HOME\}?", "~", text)) if is_usable(text) else ""
            )
            real = os.path.realpath(path) if is_usable(path) else ""
            if places.is_credential_store(real) and places.is_credential(real):
                yield f"It reads credentials: {places.shown(real)}."


def _can_be_risky(program: str) -> bool:
    others = ("git", "gh", "sudo", "doas", ">", "<")
    return program in programs.ON_FILES or program in others or program in wrappers.SHELLS


def _runs_a_download(steps: list[Step]) -> bool:
    downloads = [step.words for step in steps if program_of(step.words) in programs.DOWNLOADERS]
    if not downloads:
        return False
    saved = [word for words in downloads for word in programs.files_written(words)]
    saved += [word for words in downloads for word in programs.addresses_fetched(words)]
    saved += [step.words[1] for step in steps if step.words[0].text == ">"]
    names = {os.path.basename(word.text) for word in saved} - {""}
    for step in steps:
        program, named = program_of(step.words), programs.operands(step.words)
        is_shell = program in wrappers.SHELLS or program in ("eval", "source", ".")
        if "/" in step.words[0].text and os.path.basename(step.words[0].text) in names:
            return True
        if not is_shell and not _INTERPRETER.fullmatch(program):
            continue
        from_input = not named or "-" in _texts(step.words[1:2]) or named[0].text == "/dev/stdin"
        if step.piped and (from_input or wrappers.runs_its_input(step.words)):
            return True
        if named and (_FETCHED.match(named[0].text) or os.path.basename(named[0].text) in names):
            return True
    return False


def _texts(words: Words) -> list[str]:
    return [word.text for word in words]


def _shown(words: Words) -> str:
    return one_line(" ".join(_texts(words)), 80)
