"""Turn a value as someone wrote it into the type that its key needs, or say what is wrong."""

import math
import os
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from cockpit_core.config.tool_scopes import scope_rule
from cockpit_core.model import limits
from cockpit_core.model.text import is_sound, one_line

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_SETTINGS = ("model", "reasoning_effort", "mode")
_LARGEST = 2**53


class BadValueError(ValueError):
    def __init__(self, cause: str, *inside: str | int) -> None:
        super().__init__(cause)
        self.inside = inside  # the element or member at fault


def squashed(word: str) -> str:
    """A word without its letter case and separators: `roleFile` and `role-file` are one key."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", word).casefold())


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    names = {squashed(name): name for name in known}
    typed = squashed(word)[:100]
    import difflib

    swapped = [name for name in names if sorted(name) == sorted(typed)]  # difflib ranks these low
    found = difflib.get_close_matches(typed, swapped or names, n=1, cutoff=cutoff)
    return names[found[0]] if found else None


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return f'"{one_line(value, 60)}"'
    return one_line(str(value).lower(), 60)


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadValueError(f"expected text in quotes, found {_shown(value)}.")
    if not is_sound(str(value)):
        raise BadValueError("it holds an escape that is not a character. Remove it.")
    return str(value).strip()


def word(value: object) -> str:
    return unicodedata.normalize("NFKC", text(value)).lower()


def flag(value: object) -> bool:
    found = _FLAGS.get(str(value).strip().lower())
    if found is None:
        raise BadValueError(f"expected true or false, found {_shown(value)}.")
    return found


def choice(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if value == "":
            return ""
        for candidate in choices:
            if isinstance(value, str) and squashed(value) == squashed(candidate):
                return candidate
        listed = ", ".join(f'"{candidate}"' for candidate in choices)
        raise BadValueError(f"expected one of {listed}, found {_shown(value)}.")

    return read


def seconds(value: object) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e-?\d+)?) *([smh]?)", str(value).strip().lower())
    found = float(match[1]) * _UNITS[match[2]] if match else math.inf
    if found > _LARGEST:
        raise BadValueError(
            f'expected seconds, such as 600 or "10m" (0 is never), found {_shown(value)}.'
        )
    return found


def _whole(value: object, least: int, most: int, expected: str) -> int:
    # "5.000" is five thousand to some people, so only a single zero may follow the point.
    match = re.fullmatch(r"([0-9]{1,16})(?:\.0)?", str(value).strip())
    if not match or not least <= int(match[1]) <= most:
        raise BadValueError(f"expected {expected}, found {_shown(value)}.")
    return int(match[1])


def count(value: object) -> int:
    return _whole(value, 1, _LARGEST, "a whole number above 0")


def time_limit(value: object) -> float:
    if not (found := seconds(value)):
        raise BadValueError('expected a time above 0, such as 600 or "10m".')
    return found


def rounds(value: object) -> int:
    return _whole(value, 1, limits.ROUNDS, f"a whole number from 1 to {limits.ROUNDS}")


def money(value: object) -> float:
    match = re.fullmatch(r"\$? ?([0-9]{0,9}\.?[0-9]{1,9})", str(value).strip())
    if not match or not float(match[1]):
        raise BadValueError(f"expected an amount above 0, such as 2.50, found {_shown(value)}.")
    return float(match[1])


def tokens(value: object) -> int:
    expected = 'a number of tokens above 0, such as 500000, "500k" or "2M"'
    if match := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,2})?) ?([kKmM])", str(value).strip()):
        value = round(float(match[1]) * (10**3 if match[2] in "kK" else 10**6))
    return _whole(value, 1, _LARGEST, expected)


def repeat_delay(value: object) -> int:
    return _whole(value, 0, 2000, "milliseconds from 0 to 2000, such as 660")


def port(value: object) -> int:
    return _whole(value, 0, 65535, "a port from 0 to 65535")


def page_url(value: object) -> str:
    """An origin as a browser writes it. Only loopback may go without TLS."""
    if not (given := text(value).lower()):
        return ""
    found = re.fullmatch(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?", given)
    if found is None or int(found[3] or 0) > 65535:
        raise BadValueError('expected an address with no path, such as "https://box.example.net".')
    scheme, host, number = found.groups()
    if scheme == "http" and host not in ("127.0.0.1", "localhost", "[::1]"):
        raise BadValueError("expected https://, since a device's key must not travel in the clear.")
    is_usual = number in (None, "443" if scheme == "https" else "80")
    return f"{scheme}://{host}" if is_usual else f"{scheme}://{host}:{number}"


def push_url(value: object) -> str:
    """No message shows the value, as it is a secret."""
    given = text(value) if isinstance(value, str) else "?"
    if given and not re.fullmatch(r"(?i:https?)://[^\s/?#]*[\w\]]([/?]\S*)?", given):
        raise BadValueError(
            'expected a whole address, such as "https://ntfy.sh/YOUR-TOPIC" or a webhook\'s.'
        )
    return given


def _each(value: object, read: Callable[[object], str]) -> tuple[str, ...]:
    found = []
    for index, element in enumerate(value if isinstance(value, list) else [value]):
        try:
            found.append(read(element))
        except BadValueError as error:
            raise BadValueError(str(error), index) from None
    return tuple(found)


def texts(value: object) -> tuple[str, ...]:
    return _each(value, text)


def arguments(value: object) -> tuple[str, ...]:
    """A list as it is, or one string split as a shell would."""
    if not isinstance(value, str):
        return _each(value, _argument)
    try:
        return tuple(shlex.split(text(value)))
    except ValueError as error:
        raise BadValueError(f'{error}. Write a list, such as ["--flag", "value"].') from None


def _argument(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text(value)
    return str(value)


def names(value: object) -> tuple[str, ...]:
    """A list, or one string with commas; those in parentheses, as in `Agent(a, b)`, stay."""
    found = texts(value)
    if isinstance(value, str):
        found = tuple(re.findall(r"(?:\([^()]*\)|[^,])+", found[0]))
    return tuple(dict.fromkeys(name.strip() for name in found if name.strip()))


def inner_paths(value: object) -> tuple[str, ...]:
    for path in (found := names(value)):
        if path.startswith(("/", "~")) or ".." in path.split("/"):
            raise BadValueError(f'expected paths within the project, such as ".env", not {path!r}.')
    return found


def paths(value: object) -> tuple[str, ...]:
    for path in (found := tuple(filter(None, texts(value)))):
        if re.search(r"[*?$\x00-\x1f]|^~[^/]", path):
            cause = f'expected plain paths, such as "~/.cache/app", not {_shown(path)}.'
            raise BadValueError(f"{cause} A folder includes all that it holds.")
    return found


def hosts(value: object) -> tuple[str, ...]:
    expected = 'expected a list of hosts, such as ["pypi.org", "*.npmjs.org", "localhost:5432"]'
    if isinstance(value, bool) or str(value).strip().lower() in (*_FLAGS, "none", "open", "all"):
        raise BadValueError(f"{expected}. [] allows only the model; without the key, all is open.")
    for host in (found := tuple(name.lower() for name in names(value))):
        match = re.fullmatch(r"(?:[a-z0-9_*.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?", host)
        if not match or host.startswith(".") or not 0 < int(match[1] or 1) < 2**16:
            raise BadValueError(f"{expected}, found {_shown(host)}.")
    return found


def destination(value: object) -> str:
    if (found := text(value)) and not re.fullmatch(r"[^\s\x00-\x1f-][^\s\x00-\x1f]*", found):
        raise BadValueError(
            'expected what ssh takes for a destination, such as "ann@box" or "ssh://box:2222", '
            f"found {_shown(value)}. Options belong in ~/.ssh/config, or in `command`."
        )
    return found


def far_folders(value: object) -> dict[str, str]:
    expected = 'expected full paths here and there, such as { "~/src/app" = "/srv/app" }.'
    if not isinstance(value, dict):
        raise BadValueError(expected)
    for here, there in value.items():
        if not all(isinstance(p, str) and re.match(r"/|~(/|$)", text(p)) for p in (here, there)):
            raise BadValueError(expected, here)
    return {os.path.expanduser(text(here)): os.path.normpath(text(value[here])) for here in value}


def tools(value: object) -> tuple[str, ...]:
    """A scope must make a rule, or its agent would get the whole tool."""
    for tool in (found := names(value)):
        try:
            rules(scope_rule(tool) or "")
        except BadValueError as error:
            raise BadValueError(f"{tool} cannot be enforced. {error}") from None
    return found


def pins(value: object) -> tuple[str, ...]:
    """Settings by our name or by the agent's own id; a near miss would pin nothing."""
    found = []
    for name in names(value):
        meant = "reasoning_effort" if name == "effort" else nearest(name, _SETTINGS, 0.75)
        if meant and squashed(name) not in (squashed(meant), "effort"):
            raise BadValueError(f'"{name}" would pin nothing. Did you mean "{meant}"?')
        found.append(meant or name)
    return tuple(found)


def rules(value: object) -> tuple[str, ...]:
    return () if value in ("", []) else _each(value, rule)


def rule(value: object) -> str:
    # Deferred: the cockpit loads this module at start, and most files have no rules.
    from cockpit_core.policy.rules import RuleError, parse_rule

    written = text(value)
    try:
        parse_rule(written)
    except RuleError as error:
        raise BadValueError(str(error)) from None
    return written


def variables(value: object) -> dict[str, Any]:
    """Environment variables. No message shows a value, as it may be a secret."""
    if not isinstance(value, dict) or any("=" in name for name in value):
        raise BadValueError('expected a table, such as { NAME = "value" }.')
    for name in value:
        if not name or not is_sound(name):
            raise BadValueError("this cannot be the name of a variable.", name)
    return {name: _variable(entry, name) for name, entry in value.items()}


def _variable(value: object, name: str) -> Any:
    if isinstance(value, dict):
        return {_variable(key, name): _variable(entry, name) for key, entry in value.items()}
    if isinstance(value, list):
        return [_variable(entry, name) for entry in value]
    if value is None or isinstance(value, int | float):
        return value
    if not is_sound(str(value)):
        raise BadValueError("it holds an escape that is not a character. Remove it.", name)
    return str(value)  # text, or a TOML date
