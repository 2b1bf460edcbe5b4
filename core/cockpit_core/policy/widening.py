"""Find risky calls that an allow rule would let through, to tell whoever is about to make it."""

import os.path
import shlex
from collections.abc import Iterator

from cockpit_core.model.calls import ToolCall
from cockpit_core.policy.acts import Act
from cockpit_core.policy.grants import pattern_grant
from cockpit_core.policy.places import CREDENTIALS
from cockpit_core.policy.risks import risks_of
from cockpit_core.policy.rules import PathRule, ShellRule, parse_rule
from cockpit_core.policy.wildcards import Pattern

_MOST = 3
# What a `*` is tried with: the ends of risky commands, then whole ones.
_FILLINGS = (
    *("--force", "--hard", "-fd", "drop", "token", "push --force", "reset --hard", "auth token"),
    *(
        "~/.ssh/id_rsa",
        "x ~/.ssh/id_rsa",
        "-i x ~/.profile",
        "~/Documents -delete",
        "-o ~/.profile",
    ),
    *("git push --force", "sudo id", "rm -rf ~/Documents", "-- ."),
)


def risks_covered(text: str, cwd: str) -> tuple[str, ...]:
    """A sentence for each of a few examples, one of each kind of risk. Raises RuleError.

    A saved rule also holds for sessions in the user's checkout, so `cwd` is taken to be that.
    """
    grant, root = pattern_grant(text), os.path.realpath(cwd)
    examples: dict[tuple[str, ...], str] = {}
    for call in _calls_to_try(text):
        risks = risks_of(Act.of(call, cwd), root, guess=False)
        if risks and grant.covers(call, cwd):
            example = f"`{call.command}`" if call.command else f"any {call.kind} of {call.paths[0]}"
            kind = tuple(risks[0].split()[:2])
            examples.setdefault(kind, f"{grant.text} covers {example}, which is risky. {risks[0]}")
    return tuple(examples.values())[:_MOST]


def _calls_to_try(text: str) -> Iterator[ToolCall]:
    rule = parse_rule(text)
    if isinstance(rule, ShellRule):
        for command in dict.fromkeys(_filled(rule.words, each) for each in ("", *_FILLINGS)):
            yield ToolCall(kind="execute", command=command)
    elif isinstance(rule, PathRule):
        names = ["x".join(glob.parts) if glob else "x" for glob in rule.tail]
        inside = [os.path.join(rule.anchor, *names[:-1], last) for last in (*names[-1:], ".env")]
        secrets = [f"~/{place}{rest}" for place in CREDENTIALS for rest in ("/id_rsa", "")]
        for path in (rule.anchor, *inside, *(secrets if rule.kind == "read" else ())):
            yield ToolCall(kind="read" if rule.kind == "read" else "delete", paths=(path,))


def _filled(words: Pattern, filling: str) -> str:
    """The filling goes in the last `*`, where a part of it may already be written."""
    texts = ["" if glob is None else shlex.quote("".join(glob.parts)) for glob in words]
    if stars := [at for at, glob in enumerate(words) if glob is None or glob.literal is None]:
        glob = words[stars[-1]]
        fits = glob is None or any(map(glob.matches, filling.split()[:1]))
        texts[stars[-1]] = filling if fits else texts[stars[-1]]
    return " ".join(filter(None, texts))
