"""The cockpit's own part of the config: its keys and how it calls for attention."""

from pathlib import Path

from cockpit_core.config.settings import Notify
from cockpit_core.config.source import ConfigSource
from cockpit_core.model.errors import CockpitError
from cockpit_tui.keymap import Keymap, KeymapError


def read_preferences(home: Path) -> tuple[Keymap, Notify, list[str]]:
    """The last item lists what is wrong with them."""
    try:
        config = ConfigSource(home).current()
    except (CockpitError, OSError):  # the engine reports it, and goes on doing so until it is fixed
        return Keymap(), Notify(), []
    try:
        return Keymap(config.keys), config.notify, []
    except KeymapError as error:
        problem = f"{error} The default keys hold until it is fixed and the cockpit restarted."
        return Keymap(), config.notify, [problem]
