"""A theme as the styles that lines are drawn with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rich.style import Style
from textual.app import App
from textual.theme import Theme

from cockpit_core.views.items import Tone

Palette = Mapping[str, Mapping[str, str]]  # a theme file's tables: colors, syntax and diff


class Look:
    """Compared by identity, so that it can key a cache of drawn rows."""

    def __init__(self, palette: Palette, *, ascii_only: bool = False) -> None:
        colors, diff = palette["colors"], palette["diff"]
        self.ascii_only = ascii_only
        self.text = Style(color=colors["foreground"])
        self.strong = Style(color=colors["foreground"], bold=True)
        self.muted = _quiet(colors["muted"])
        self.faint = _quiet(colors["faint"])
        self.primary = Style(color=colors["primary"])
        self.secondary = Style(color=colors["secondary"])
        self.accent = Style(color=colors["accent"])
        self.success = Style(color=colors["success"])
        self.warning = Style(color=colors["warning"])
        self.error = Style(color=colors["error"])
        self.tones: dict[Tone, Style] = {
            "good": self.success,
            "warning": self.warning,
            "error": self.error,
            "accent": self.primary,
            "dim": self.muted,
        }
        self.surface = _ground(colors["surface"])
        self.selection = _ground(colors["selection"])
        self.match = Style(color=colors["warning"], bgcolor=colors["background"], reverse=True)
        self.syntax = {name: Style(color=color) for name, color in palette["syntax"].items()}
        self.syntax["comment"] = _quiet(palette["syntax"]["comment"])
        self.added = _ground(diff["added"])
        self.removed = _ground(diff["removed"])
        self.added_word = self._mark(diff["added_word"], self.success)
        self.removed_word = self._mark(diff["removed_word"], self.error)

    def _mark(self, color: str, otherwise: Style) -> Style:
        if color == "default":
            return otherwise + Style(reverse=True)
        return self.strong + Style(bgcolor=color)


def _quiet(color: str) -> Style:
    return Style(color=color, dim=True if color == "default" else None)


def _ground(color: str) -> Style:
    return Style() if color == "default" else Style(bgcolor=color)


@dataclass(kw_only=True)
class CockpitTheme(Theme):
    look: Look
    description: str


def look_of(app: App[Any]) -> Look:
    theme = app.current_theme
    assert isinstance(theme, CockpitTheme), "Themes.install comes before any drawing"
    return theme.look
