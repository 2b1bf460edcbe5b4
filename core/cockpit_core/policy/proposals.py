"""The rules that may be proposed for what was approved, each as narrow as its evidence."""

import ipaddress
import os.path
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from cockpit_core.policy.acts import Act
from cockpit_core.policy.addresses import read_address
from cockpit_core.policy.programs import only_reads
from cockpit_core.policy.reach import reaches_far
from cockpit_core.policy.words import Words
from cockpit_core.policy.wrappers import is_wrapper

LEAST = 3  # approvals, below which there is no habit to speak of
_FEW = 2  # forms of one command, up to which each gets a rule of its own
_LONGEST = 200  # characters of a rule that a person can still check at a glance

_RUNNER = r"((uv|poetry|pdm|pipenv) run |npx |(pnpm|bundle) exec |(\./)?\.?venv/bin/)?"
# Only these may be followed by `*`: their arguments choose files, tests or a way of printing.
_TAKES_ANY_ARGUMENTS = re.compile(
    r"(git (status|diff|log|show|blame|add|commit -m|rev-parse|ls-files)|ls|cd|pwd|mkdir|echo"
    r"|cargo (test|check|build|clippy|fmt)|go (test|build|vet)|gofmt|(dotnet|mix) (test|build)"
    r"|(npm|pnpm|yarn|bun) (run )?(test|lint|build|typecheck|check|format)(:[\w-]+)?"
    rf"|{_RUNNER}(python3? -m )?(pytest|unittest|mypy|pyright|ruff (check|format)|black|flake8"
    r"|tsc|eslint|prettier|jest|vitest|rspec|rubocop))(?= |$)"
)
# An edit of one of these changes what runs, or what agents are told.
_STEERING = re.compile(
    r"package\.json|.*\.(sh|toml|lock|gradle|kts|mk|tf|ya?ml|ini|cfg|pem|key)|[^.]*"
    r"|(AGENTS|CLAUDE|GEMINI)(\.\w+)?\.md|setup\.py|build\.rs|requirements.*\.txt|.*\.config\.\w+"
)
_INTERPRETER = re.compile(
    r"python[\d.]*|node|deno|tsx|ruby|perl|php|awk|sed|find|source|exec|dlx|x|-c|-e|--eval"
    r"|.*\.(sh|py|[cm]?js|ts|rb)"
)
_LOOKS = re.compile(r"(get|list|search|find|read|describe|view)([_-].*|[A-Z].*)?")
_PRIVATE = re.compile(r"secret|token|cred|passw|key|env|file|auth|cookie|fetch|url", re.IGNORECASE)
_LOCAL_HOST = re.compile(r"[^.]*|.*\.(local|localhost|internal|lan|home|corp)|[\d.]+|0x.*")

Accept = Callable[[str], bool]  # takes a rule, unless it must be narrower


class Piece(NamedTuple):
    """A part of a call that one rule covers: a command, a file, a host or a tool."""

    kind: str
    family: tuple[str, ...]  # pieces of one family may share a rule; () for one that shares none
    steps: tuple[str, ...]  # its words, or the names in its path


def pieces_of(act: Act, root: str) -> Iterator[Piece]:
    """Those for which a rule may be proposed at all."""
    call = act.call
    if act.kind == "shell" and act.script and not act.script.doubt:
        yield from filter(None, map(_command, act.script.commands))
    elif act.kind in ("edit", "read") and call.kind not in ("delete", "move"):
        for path in act.paths:
            names = tuple(os.path.relpath(os.path.realpath(path), root).split("/"))
            if not _STEERING.fullmatch(names[-1]) and all(map(_is_plain_name, names)):
                family = (names[0], os.path.splitext(names[-1])[1]) if len(names) > 1 else ()
                yield Piece(act.kind, family, names)
    elif act.kind == "fetch" and (address := read_address(call.url)):
        if _is_public(address.host):
            yield Piece("fetch", (), (address.host,))
    elif act.kind == "mcp":
        looks = _LOOKS.fullmatch(call.mcp.partition("/")[2])
        if looks and "*" not in call.mcp and not _PRIVATE.search(call.mcp):
            yield Piece("mcp", (), (call.mcp,))


def propose(pieces: Iterable[Piece], accept: Accept) -> None:
    """Offer rules for these pieces, the most frequent first."""
    families: dict[object, list[Piece]] = defaultdict(list)
    for piece in pieces:
        families[(piece.kind, piece.family) if piece.family else piece].append(piece)
    for family in sorted(families.values(), key=len, reverse=True):
        _narrow(family, accept)


def _narrow(pieces: list[Piece], accept: Accept) -> None:
    """One rule for all that they have in common, or else rules for smaller groups of them."""
    if len(pieces) < LEAST:
        return
    forms = list(dict.fromkeys(piece.steps for piece in pieces))
    kind = pieces[0].kind
    if len(forms) == 1:
        if len(body := _written(kind, forms[0])) <= _LONGEST:
            accept(f"{kind}({body})")
        return
    shared = tuple(
        step[0] for step in takewhile(lambda step: len(set(step)) == 1, zip(*forms, strict=False))
    )
    rest = " *" if kind == "shell" else f"/**/*{pieces[0].family[1]}"
    if len(forms) > _FEW and accept(f"{kind}({_written(kind, shared)}{rest})"):
        return
    groups: dict[tuple[str, ...], list[Piece]] = defaultdict(list)
    for piece in pieces:
        groups[piece.steps[: len(shared) + 1]].append(piece)
    for group in groups.values():
        _narrow(group, accept)


def _command(words: Words) -> Piece | None:
    texts = tuple(word.text for word in words)
    known = _TAKES_ANY_ARGUMENTS.match(shlex.join(texts))
    family = tuple(known[0].split()) if known else ()
    # A test's name may hold any word, so there only the options are judged.
    judged = [w for at, w in enumerate(words) if at < len(family) or w.text.startswith("-")]
    if reaches_far(tuple(judged) if family and texts[0] != "git" else words):
        return None
    if not family and (any(word.form != "literal" for word in words) or _runs_any_code(words)):
        return None
    return Piece("shell", family, texts)


def _runs_any_code(words: Words) -> bool:
    """Whether it fetches a package by name, or runs a script or code that an agent can write."""
    texts = [word.text for word in words]
    if only_reads(words):
        return False
    installs = any(text in ("install", "add", "get", "i") for text in texts[1:-1])
    interprets = any(_INTERPRETER.fullmatch(text) for text in texts)
    return installs or interprets or "/" in texts[0] or is_wrapper(texts[0])


def _written(kind: str, steps: tuple[str, ...]) -> str:
    return shlex.join(steps) if kind == "shell" else "/".join(steps)


def _is_plain_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w .@+()\[\]-]*", name) is not None


def _is_public(host: str) -> bool:
    with suppress(ValueError):
        ipaddress.ip_address(host)
        return False
    return not _LOCAL_HOST.fullmatch(host)
