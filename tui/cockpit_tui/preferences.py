"""The cockpit's own part of the config: its keys and how it calls for attention."""

from pathlib import Path
from typing import NamedTuple

from cockpit_core.config.settings import Config, Notify
from cockpit_core.config.source import ConfigSource
from cockpit_core.model.errors import CockpitError
from cockpit_tui.keymap import Keymap, KeymapError


class Preferences(NamedTuple):
    keymap: Keymap
    repeat_delay: float  # seconds
    notify: Notify
    problems: list[str]


def read_preferences(home: Path) -> Preferences:
    try:
        config = ConfigSource(home).current()
    except (CockpitError, OSError):  # the engine reports it, and goes on doing so until it is fixed
        config = Config()
    try:
        keymap, problems = Keymap(config.keys), []
    except KeymapError as error:
        problem = f"{error} The default keys hold until it is fixed and the cockpit restarted."
        keymap, problems = Keymap(), [problem]
    return Preferences(keymap, config.repeat_delay_ms / 1000, config.notify, problems)
