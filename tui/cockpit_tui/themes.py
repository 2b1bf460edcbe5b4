"""The themes on offer, the remembered choice, and what the terminal can show of them."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from textual.app import App
from textual.filter import LineFilter, Monochrome, NoColor

from cockpit_core.model.text import one_line
from cockpit_tui.render.glyphs import AsciiFilter
from cockpit_tui.render.look import CockpitTheme, Look
from cockpit_tui.theme_files import ThemeError, ThemeFile, read_built_in, read_users

BUILT_IN = ("dark", "light", "high-contrast", "colour-blind", "terminal")
ASCII_VARIABLE = "SUBAGENT_COCKPIT_ASCII"


class Themes:
    def __init__(self, home: Path, env: Mapping[str, str] = os.environ) -> None:
        self.problems: list[str] = []
        self._choice = home / "theme"
        self._no_color = bool(env.get("NO_COLOR"))
        self._ascii_only = _is_ascii_only(env)
        self._files = self._read(home / "themes")
        self.names = list(self._files)
        self.chosen = self._remembered() or ("dark" if _has_many_colors(env) else "terminal")
        self.filters: list[LineFilter] = []
        if self._no_color:
            self.filters.append(NoColor())
        if self._ascii_only:
            self.filters.append(AsciiFilter())

    def install(self, app: App[Any]) -> None:
        """Put these themes in the place of Textual's own, and apply the chosen one."""
        theirs = set(app.available_themes) - set(self.names)
        for name, file in self._files.items():
            # Only this one marks words and matches by attributes, which outlast NO_COLOR.
            shown = read_built_in("terminal") if self._no_color else file
            app.register_theme(_theme(name, shown, self._ascii_only))
        app.theme = self.chosen
        for name in theirs:
            app.unregister_theme(name)
        app.stylesheet.set_variables(app.get_css_variables())
        for line_filter in app.get_line_filters():
            if isinstance(line_filter, Monochrome):  # Textual's NO_COLOR still paints in greys
                line_filter.enabled = False

    def describe(self, name: str) -> str:
        return one_line(self._files[name].description)

    def remember(self, name: str) -> str | None:
        """Keep the choice for the next start. Returns a message if that failed."""
        self.chosen = name
        try:
            self._choice.write_text(name + "\n", encoding="utf-8")
        except OSError as error:
            return f"The theme holds until you quit: {self._choice}: {error.strerror}."
        return None

    def _read(self, folder: Path) -> dict[str, ThemeFile]:
        built_in = {name: read_built_in(name) for name in BUILT_IN}
        files = dict(built_in)
        for path in sorted(folder.glob("*.toml")):
            try:
                files[path.stem] = read_users(path, built_in)
            except ThemeError as error:
                advice = f"Fix it in {folder} and start again."
                message = f"The theme {path.name} is left out: {error}. {advice}"
                self.problems.append(one_line(message, 600))
        return files

    def _remembered(self) -> str:
        try:
            name = self._choice.read_text(encoding="utf-8", errors="replace").strip()
        except OSError:
            return ""
        if name and name not in self._files:
            self.problems.append(
                f"Your theme {one_line(name, 60)} is not available, so this is the default one. "
                "Pick another from the command palette."
            )
            return ""
        return name


def _is_ascii_only(env: Mapping[str, str]) -> bool:
    if forced := env.get(ASCII_VARIABLE):
        return forced != "0"
    character_type = env.get("LC_CTYPE", "")
    if sys.flags.utf8_mode and character_type in ("C.UTF-8", "C.utf8", "UTF-8"):
        character_type = ""  # Python sets this itself under LANG=C
    locale = env.get("LC_ALL") or character_type or env.get("LANG") or "utf8"
    few_glyphs = env.get("TERM", "").startswith(("linux", "vt", "dumb", "ansi"))
    return few_glyphs or "utf8" not in locale.lower().replace("-", "")


def _has_many_colors(env: Mapping[str, str]) -> bool:
    """Squeezed into 16 colours, a theme's shades merge and its quiet text can vanish."""
    term = env.get("TERM", "")
    return (
        env.get("COLORTERM", "").lower() in ("truecolor", "24bit")
        or term.endswith(("256color", "kitty"))
        or not term
    )


def _theme(name: str, file: ThemeFile, ascii_only: bool) -> CockpitTheme:
    css = {
        key: color if color.startswith("#") else f"ansi_{color}"
        for key, color in file.palette["colors"].items()
    }
    shaded = css["selection"] != "ansi_default"
    variables = {
        "muted": css["muted"],
        "faint": css["faint"],
        "selection": css["selection"],
        "text": css["foreground"],
        "text-muted": css["muted"],
        "border": css["primary"],
        "border-blurred": css["faint"],
        "block-cursor-foreground": css["foreground"],
        "block-cursor-background": css["selection"],
        "block-cursor-text-style": "bold" if shaded else "reverse",
        "block-cursor-blurred-foreground": css["foreground"],
        "block-cursor-blurred-background": css["surface"],
        "input-cursor-foreground": css["foreground"],
        "input-cursor-background": css["background"],
        "input-cursor-text-style": "reverse",
        "input-selection-background": css["selection"] if shaded else "ansi_bright_black",
        "footer-key-foreground": css["primary"],
        "scrollbar": css["faint"],
        "scrollbar-hover": css["primary"],
        "scrollbar-active": css["primary"],
        "scrollbar-background": css["background"],
        "scrollbar-background-hover": css["background"],
        "scrollbar-background-active": css["background"],
        "ansi-background": "ansi_black" if file.dark else "ansi_bright_white",
        "ansi-foreground": "ansi_white" if file.dark else "ansi_black",
    }
    return CockpitTheme(
        name=name,
        primary=css["primary"],
        secondary=css["secondary"],
        accent=css["accent"],
        success=css["success"],
        warning=css["warning"],
        error=css["error"],
        foreground=css["foreground"],
        background=css["background"],
        surface=css["surface"],
        panel=css["panel"],
        dark=file.dark,
        ansi=file.uses_terminal_colors,
        variables=variables,
        look=Look(file.palette, ascii_only=ascii_only),
        description=file.description,
    )
