"""What a composer asks of the engine, since a session's files may be on another machine."""

from cockpit_core.model.commands import Command, Query
from cockpit_core.model.images import Image, StoredImage


class FindFiles(Query[list[str]], frozen=True):
    """The paths in a session's directory that best fit `typed`. A folder ends with a slash."""

    session: str
    typed: str


class ReadImage(Query[Image], frozen=True):
    """An image file inside a session's directory."""

    session: str
    path: str


class GetImage(Query[Image], frozen=True):
    """An image that went with one of a session's prompts."""

    session: str
    digest: str


class TakeBack(Command[list[tuple[str, tuple[StoredImage, ...]]]], frozen=True):
    """Like `Unqueue`, but with each text come its images."""

    session: str


class RunShell(Command[None], frozen=True):
    """Start a command in a session's directory, and in its sandbox if it has one.

    It shows in the transcript, and `Cancel` stops it. If `told`, the agent is given the command
    and its output ahead of the next prompt.
    """

    session: str
    command: str
    told: bool = True


class NextMode(Command[str], frozen=True):
    """Go to the next mode that the session's pins and approval policy allow. Returns its name."""

    session: str
