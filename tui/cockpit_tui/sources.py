"""What the panes draw from."""

from collections.abc import Callable
from dataclasses import dataclass

from cockpit_tui.drafts import Drafts
from cockpit_tui.keymap import Keymap
from cockpit_tui.link import Link
from cockpit_tui.mirror import Mirror
from cockpit_tui.transcript import Transcripts


@dataclass(frozen=True)
class Sources:
    link: Link
    mirror: Mirror
    transcripts: Transcripts
    drafts: Drafts
    keymap: Keymap
    now: Callable[[], int]  # in milliseconds
    notice: str = ""  # from a program that shows the cockpit as a part of itself, such as the demo
