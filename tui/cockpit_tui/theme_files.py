"""Read and check the TOML files that themes are written in."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_BASIC = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_NAMES = {"default", *_BASIC, *(f"bright_{name}" for name in _BASIC)}
_HEX = re.compile(r"#[0-9a-fA-F]{6}")
_TABLES = ("colors", "syntax", "diff")


class ThemeError(ValueError):
    pass


@dataclass(frozen=True)
class ThemeFile:
    description: str
    dark: bool
    palette: dict[str, dict[str, str]]

    @property
    def uses_terminal_colors(self) -> bool:
        return any(color in _NAMES for table in self.palette.values() for color in table.values())


def built_in_folder() -> Path:
    """themes/ in a checkout, where an editable install's copy would go stale; else the wheel's."""
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "pyproject.toml").is_file() and (checkout / "themes/dark.toml").is_file():
        return checkout / "themes"
    package = find_spec("cockpit_themes")
    assert package and package.origin, "the wheel carries its themes"
    return Path(package.origin).parent


def read_built_in(name: str) -> ThemeFile:
    data = tomllib.loads((built_in_folder() / f"{name}.toml").read_text(encoding="utf-8"))
    return ThemeFile(data["description"], data["dark"], {table: data[table] for table in _TABLES})


def read_users(path: Path, built_in: Mapping[str, ThemeFile]) -> ThemeFile:
    """A user's theme takes what it leaves out from the built-in one that it `extends`."""
    if not re.fullmatch(r"[A-Za-z0-9_-]+", path.stem):
        raise ThemeError("name the file with letters, digits, - and _ only")
    if not path.is_file():
        raise ThemeError("it is not a file")
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ThemeError(error.strerror) from None
    except (ValueError, RecursionError) as error:
        raise ThemeError(f"it is not TOML in UTF-8: {error}") from None
    _check_keys(data, ("description", "dark", "extends", *_TABLES), "")
    extends = data.get("extends", path.stem if path.stem in built_in else "dark")
    if not isinstance(extends, str) or extends not in built_in:
        raise ThemeError(f"extends must be one of {', '.join(built_in)}")
    base = built_in[extends]
    description, dark = data.get("description", "Your own theme"), data.get("dark", base.dark)
    if not isinstance(description, str):
        raise ThemeError("description must be text")
    if not isinstance(dark, bool):
        raise ThemeError("dark must be true or false")
    palette = {name: _table(name, data.get(name, {}), base.palette[name]) for name in _TABLES}
    return ThemeFile(description, dark, palette)


def _table(name: str, given: object, base: dict[str, str]) -> dict[str, str]:
    if not isinstance(given, dict):
        raise ThemeError(f"{name} must be a table, such as [{name}]")
    _check_keys(given, tuple(base), f"{name}.")
    for key, color in given.items():
        if not isinstance(color, str) or not (color in _NAMES or _HEX.fullmatch(color)):
            raise ThemeError(f'{name}.{key} must be "#rrggbb" or a terminal colour such as "blue"')
    return base | given


def _check_keys(given: dict[str, Any], known: tuple[str, ...], prefix: str) -> None:
    for key in given:
        if key not in known:
            raise ThemeError(f"{prefix}{key} is not a key; there are {', '.join(known)}")
