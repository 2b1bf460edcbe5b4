"""Show an address, a command line or a value from a config without the credentials in it.

A credential can stand anywhere and look like anything, so only what is known to be something else
is shown: a variable's name, a host, a flag, a path, a package.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

HIDDEN = "***"

_SHORTEST_SECRET = 6  # a shorter piece would be found all over an error's text
_REFERENCE = r"\$?\{file:[^}]+\}|\$\{\w+(?::-)?\}"
_ONLY_REFERENCES = re.compile(rf"(?i:bearer |basic |token )?(?:{_REFERENCE})*")
_SECRET_NAME = re.compile(r"key|token|secret|pass|pwd|auth|cred|cookie|\b(pat|pin)\b", re.I)
_URL = re.compile(
    r"""(?P<scheme>[a-z][a-z0-9+.:-]*://)?
    (?:(?P<user>[^/:]*:(?!\d+(?:[/?\#]|$)).*|[^/?\#]*)@)?  # a password may hold any character
    (?P<host>[^/?\#]*)(?P<path>[^?\#]*)(?:\?(?P<query>[^\#]*))?(?:\#(?P<fragment>.*))?""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_HOST = re.compile(
    r"(?:[\w.-]|\$\{\w+(?::-[\w.-]*)?\})*(?::\d+|:\$\{\w+\})?|\[[\da-f:]+\](?::\d+)?"
)
_ENDPOINT = re.compile(r"mcp|sse|api|http|stream|messages?|servers?|v\d{1,2}")
_NAMED = re.compile(r"(--?[a-z][\w.-]{0,39}=|[\w.-]{1,40}(?:=(?!=|$)|: ))(.*)", re.I | re.DOTALL)
_FLAG = re.compile(r"-[A-Za-z]{1,3}|--[a-z-]{0,40}")
_PLAIN = re.compile(
    r"""\d{1,5}|true|false|run|exec|x|dlx|tool|start|serve|stdio
    |(?:[.~]|\.\.|\$\{\w+\})?(?:/[\w .@-]*)*""",
    re.VERBOSE,
)
_WORDS = re.compile(r"@?(?:[a-z]{1,24}\d{0,2}|\d{1,4})(?:[-_./@:](?:[a-z]{1,24}\d{0,2}|\d{1,4}))*")
_PROGRAM = re.compile(r"^@|mcp|server|\.(?:[cm]?js|ts|py|jar|sh|json|toml|ya?ml|db)$")


class Mask:
    """It remembers what it has hidden, so that the same can be taken out of an error's text."""

    def __init__(self) -> None:
        self._hidden: set[str] = set()

    @property
    def secrets(self) -> set[str]:
        """Each hidden text, and its parts, such as the token of "Bearer TOKEN"."""
        parts = (re.split(r"""[\s:=,@"'{}]+-?""", text) for text in self._hidden)
        found = self._hidden.union(*parts)
        return {text for text in found if len(text) >= _SHORTEST_SECRET}

    def value(self, text: str) -> str:
        """A value that is shown only if it merely names variables."""
        if _ONLY_REFERENCES.fullmatch(text):
            return text
        self._hidden.add(text)
        return HIDDEN

    def table(self, values: dict[str, str]) -> dict[str, str]:
        """Variables or headers. A name that is none may be a whole line, value and all."""
        return {
            name if re.fullmatch(r"[\w.-]+", name) else self.value(name): self.value(value)
            for name, value in values.items()
        }

    def url(self, text: str) -> str:
        match = _URL.fullmatch(text)
        assert match  # every part of it is optional
        scheme, user, host, path, query, fragment = match.groups()
        steps = (
            step if _ENDPOINT.fullmatch(step) else self.value(step) for step in path.split("/")
        )
        return "".join(
            [
                scheme or "",
                "" if user is None else f"{self.value(user)}@",
                host if scheme and _HOST.fullmatch(host) else self.value(host),
                "/".join(steps),
                "" if query is None else "?" + "&".join(map(self._assignment, query.split("&"))),
                "" if fragment is None else f"#{self.value(fragment)}",
            ]
        )

    def command(self, text: str) -> str:
        """Some hosts take a whole command line in place of a program."""
        if os.path.exists(text) or not (words := text.split()):
            return text
        program = self._assignment(words[0]) if "=" in words[0] else words[0]
        return " ".join([program, *self.arguments(words[1:])])

    def arguments(self, words: Sequence[str]) -> list[str]:
        return [self._argument(word, before) for before, word in pairwise(("", *words))]

    def _argument(self, word: str, flag: str) -> str:
        is_value = flag.startswith("-") and "=" not in flag and not word.startswith("--")
        if is_value and _SECRET_NAME.search(flag):
            return self.value(word)
        if _FLAG.fullmatch(word) or _PLAIN.fullmatch(word):
            return word
        if re.fullmatch(r"[\w+.:-]+://\S*", word):
            return self.url(word)
        if word.startswith("-") and (named := _NAMED.fullmatch(word)):
            return named[1] + self._argument(named[2], named[1].rstrip("="))
        is_program = _WORDS.fullmatch(word) and _PROGRAM.search(word)
        return word if is_program and not _SECRET_NAME.search(word) else self._assignment(word)

    def _assignment(self, text: str) -> str:
        named = _NAMED.fullmatch(text)
        return named[1] + self.value(named[2]) if named else self.value(text)


def launch_secrets(arguments: Sequence[str], variables: Mapping[str, str]) -> frozenset[str]:
    """What a subagent's `args` and its filled `env` may hold that its errors must not repeat."""
    mask = Mask()
    mask.arguments(arguments)
    for name, value in variables.items():
        if _SECRET_NAME.search(name):
            mask.value(value)
        elif "://" in value:
            mask.url(value)
    return frozenset(mask.secrets)


def without(secrets: Iterable[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
