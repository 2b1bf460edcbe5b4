"""A person's review of a session's diff: its files, the comments on them, and its commands."""

from typing import Literal

from msgspec import Struct

from cockpit_core.model.changes import FileChange
from cockpit_core.model.commands import Command, Query

MOST_COMMENTS = 500  # that wait to be sent, per session
COMMENT_CHARACTERS = 20_000
QUOTED_LINES, QUOTED_CHARACTERS = 100, 500  # of one comment, and of each of those lines

Scope = Literal["all", "new"] | int  # all of its work, what is new since the last look, or a turn


class Lines(Struct, frozen=True, omit_defaults=True):
    """Neighbouring lines of a diff, by their first and last number on each side that has any."""

    old: tuple[int, int] | None = None
    new: tuple[int, int] | None = None


class Comment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str = ""  # the engine gives a new one its id
    path: str
    lines: Lines = Lines()  # none for a comment on the whole file
    quote: tuple[str, ...] = ()  # those lines, each after its sign: "+", "-" or " "
    text: str = ""


class ReviewFile(Struct, frozen=True, omit_defaults=True):
    change: FileChange
    version: str  # names exactly the two sides that the patch compares
    viewed: bool = False  # it is marked as viewed, and has not changed since
    fresh: bool = False  # there has been a look, and it has changed since
    unattributed: bool = False  # it changed during a turn, perhaps by someone else's hand


class ReviewSheet(Struct, frozen=True, kw_only=True):
    """All that a review shows at one moment."""

    scope: Scope
    root: str  # the checkout, to which paths are relative
    tree: str  # names the session's files as they were at that moment
    files: tuple[ReviewFile, ...]
    comments: tuple[Comment, ...] = ()  # all that wait to be sent, whatever the scope
    turns: tuple[tuple[int, int], ...] = ()  # each turn's number, and how many files it changed
    fresh: int | None = None  # files that have changed since the last look; None before the first
    gaps: tuple[str, ...] = ()
    merged_into: str = ""
    merged_as: str = ""


class Sent(Struct, frozen=True):
    comments: int
    queued: bool  # until the running turn ends


class GetReview(Query[ReviewSheet], frozen=True):
    """With `paths`, only those files. That gives a patch for which the whole sheet had no room."""

    session: str
    scope: Scope = "all"
    paths: tuple[str, ...] | None = None


class PutComment(Command[tuple[Comment, ...]], frozen=True):
    """Add a comment, replace the one with its id, or with no text remove it. Returns them all."""

    session: str
    comment: Comment


class SendComments(Command[Sent], frozen=True):
    """Send the comments and a `note` as one prompt. They stay if the prompt is refused."""

    session: str
    note: str = ""


class MarkViewed(Command[None], frozen=True):
    session: str
    version: str
    viewed: bool = True


class MarkLooked(Command[None], frozen=True):
    """The files of the sheet with this `tree` have been looked at, and are no longer new."""

    session: str
    tree: str


class Discard(Command[None], frozen=True):
    """Take back what a sheet showed of one file: the changes among `lines`, or else all."""

    session: str
    scope: Scope
    paths: tuple[str, ...]  # the file's, after its former one if it is renamed
    version: str
    lines: Lines | None = None


class UndoDiscard(Command[tuple[str, ...]], frozen=True):
    """Bring back what the latest discard that still stands took. Returns the paths."""

    session: str
