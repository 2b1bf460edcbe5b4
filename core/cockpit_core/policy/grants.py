"""Rules made from a request: exactly the call that was shown, or a pattern to edit."""

import json
import os.path
import re
import shlex
from dataclasses import dataclass

from cockpit_core.model.calls import ToolCall
from cockpit_core.policy.acts import (
    EDIT_KINDS,
    READ_KINDS,
    SHELL_KINDS,
    Act,
    extras_of,
    folder_of,
    paths_of,
)
from cockpit_core.policy.addresses import read_address
from cockpit_core.policy.allowing import cover
from cockpit_core.policy.paths import Resolve, is_usable, is_within
from cockpit_core.policy.rulebook import Rulebook
from cockpit_core.policy.rules import RuleError, parse_rule
from cockpit_core.policy.words import Words
from cockpit_core.policy.wrappers import is_wrapper, program_of

# With any arguments these do anything at all, so the offer is the command as it stands.
_OPEN_ENDED = re.compile(r"python[\d.]*|node|ruby|perl|php|deno|awk|sed|find|rm|dd|ssh|curl|wget")
_HAS_ACTIONS = re.compile(
    r"git|gh|npm|pnpm|yarn|bun|cargo|go|uv|pip3?|poetry|make|just|docker|kubectl|helm|terraform"
    r"|aws|gcloud|az|brew|apt(-get)?|systemctl|dotnet|mvn|gradle|ruff"
)
_RUN_SOMETHING = frozenset({"run", "exec", "dlx", "-m"})


@dataclass(frozen=True)
class Grant:
    text: str
    is_pattern: bool = False  # the text is a rule
    identity: tuple[str, ...] = ()  # of an exact grant; empty when it covers nothing
    by_operator: bool = True  # anyone else's rule never covers a risky call

    @property
    def empty(self) -> bool:
        """Whether it covers nothing, so that there is no point in keeping it."""
        return not self.is_pattern and not self.identity

    def covers(self, call: ToolCall, cwd: str, resolve: Resolve = os.path.realpath) -> bool:
        if self.is_pattern:
            rules = Rulebook((self.text,), resolve(cwd), denying=False)
            return bool(cover(Act.of(call, cwd), rules, resolve).rules)
        return not self.empty and self.identity == exact_grant(call, cwd, resolve).identity


def pattern_grant(text: str) -> Grant:
    """Raises RuleError."""
    return Grant(parse_rule(text).text, is_pattern=True)


def exact_grant(call: ToolCall, cwd: str, resolve: Resolve = os.path.realpath) -> Grant:
    """The same command in the same folder, the same act on the same files, or the same input."""
    folder, written = folder_of(call, cwd), paths_of(call, cwd)
    if not all(map(is_usable, (folder, *written))):
        return Grant("nothing more, because the call names a path that is not valid")
    folder, paths = resolve(folder), sorted({resolve(path) for path in written})
    root, extras = resolve(cwd), extras_of(call)
    also, more = (f" with {extras}", (extras,)) if extras else ("", ())
    if call.command and not call.diffs and call.kind in SHELL_KINDS:
        where = "" if folder == root else f" in {folder}"
        return Grant(
            f"exactly `{call.command}`{where}{also}",
            identity=("shell", call.command, folder, *more),
        )
    if paths and call.kind in EDIT_KINDS | READ_KINDS and not (call.command or call.mcp):
        names = ", ".join(_relative(path, root) for path in paths)
        return Grant(
            f"any {call.kind} of {names}{also}", identity=("paths", call.kind, *paths, *more)
        )
    if not (call.input or paths or call.command or (call.mcp and call.input is not None)):
        return Grant("nothing more, because the call shows no command, paths or input")
    given = json.dumps(call.input, sort_keys=True, ensure_ascii=False, default=str)
    changes = (f"{diff.path}\0{diff.old}\0{diff.new}" for diff in call.diffs)
    names = call.mcp or call.title or call.name or "this call"
    return Grant(
        f"{names} with exactly this input: {given if len(given) <= 200 else given[:199] + '…'}",
        identity=("input", call.kind, names, call.name, call.command, given, *paths, *changes),
    )


def suggest_pattern(call: ToolCall, cwd: str) -> str:
    """A rule a little wider than the call, or "" when no single rule would cover it."""
    act = Act.of(call, cwd)
    body = ""
    if act.kind == "shell" and act.script and act.script.commands:
        body = _wider_command(act.script.commands[0])
    elif act.kind == "mcp":
        body = call.mcp
    elif act.kind == "fetch" and (address := read_address(call.url)):
        body = address.host
    elif act.kind in ("edit", "read") and act.paths and all(map(is_usable, act.paths)):
        body = _wider_path([os.path.realpath(path) for path in act.paths], os.path.realpath(cwd))
    return _if_it_covers(act, body, cwd)


def exact_rule(call: ToolCall, cwd: str) -> str:
    """The rule that names this call and no other, to be saved; "" when no rule can say that."""
    act, root = Act.of(call, cwd), os.path.realpath(cwd)
    body = ""
    if not all(map(is_usable, (act.folder, *act.paths))):
        return ""
    if act.kind == "shell" and act.script and len(act.script.commands) == 1:
        if is_within(os.path.realpath(act.folder), root):
            body = shlex.join(word.text for word in act.script.commands[0])
    elif act.kind == "fetch" and "://" in call.url and "*" not in call.url:
        body = call.url if call.url.count("/") > 2 else f"{call.url}/"
    elif act.kind in ("edit", "read"):
        paths = {_relative(os.path.realpath(path), root) for path in act.paths}
        body = "".join(paths) if len(paths) == 1 and "*" not in "".join(paths) else ""
    return _if_it_covers(act, body, cwd)


def _if_it_covers(act: Act, body: str, cwd: str) -> str:
    try:
        grant = pattern_grant(f"{act.kind}({body})")
    except RuleError:
        return ""
    return grant.text if grant.covers(act.call, cwd) else ""


def _wider_command(words: Words) -> str:
    texts, program = [word.text for word in words], program_of(words)
    second = "".join(texts[1:2])
    if second in _RUN_SOMETHING and len(texts) > 2:
        keep = 3
    elif is_wrapper(program) or _OPEN_ENDED.fullmatch(program):
        return shlex.join(texts)
    elif not _HAS_ACTIONS.fullmatch(program):
        keep = 1
    elif second[:1].isalpha():
        keep = 2
    else:
        return shlex.join(texts)
    return shlex.join(texts[:keep]) + " *"


def _wider_path(paths: list[str], root: str) -> str:
    folder = os.path.commonpath([os.path.dirname(path) for path in paths])
    if folder != root and is_within(folder, root):
        return f"{_relative(folder, root)}/**"
    return _relative(paths[0], root)


def _relative(path: str, root: str) -> str:
    return os.path.relpath(path, root) if is_within(path, root) else path
