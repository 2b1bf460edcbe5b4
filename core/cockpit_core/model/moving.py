"""The commands that move a session to its vendor's program and back, adopt one, or fork one."""

from msgspec import Struct

from cockpit_core.model.commands import Command
from cockpit_core.model.conversations import Conversation
from cockpit_core.model.results import Opened


class TerminalProgram(Struct, frozen=True):
    argv: tuple[str, ...]
    cwd: str
    env: dict[str, str]
    note: str  # for whoever is about to use it


class Outside(Struct, frozen=True):
    conversations: tuple[Conversation, ...]  # the newest first
    gaps: tuple[str, ...] = ()  # a sentence for each agent that could not list its own


class MoveOut(Command[TerminalProgram], frozen=True):
    """Close a session, for process `pid` to become the program that this returns.

    Nothing can act on the session until that process or its parent has ended.
    """

    session: str
    pid: int


class MoveBack(Command[None], frozen=True):
    """That program has ended: revive the session, with what was said there."""

    session: str


class ListOutside(Command[Outside], frozen=True):
    """The conversations of a directory that are no session's, of one subagent's agent or of all."""

    cwd: str
    subagent: str | None = None


class Adopt(Command[Opened], frozen=True):
    """Make a session of a conversation. It is named by its id, or by the start of that."""

    conversation: str
    cwd: str
    subagent: str | None = None
    title: str | None = None
    folders: tuple[str, ...] = ()


class Fork(Command[Opened], frozen=True):
    """A new session with this one's context and files, in a new worktree."""

    session: str
    title: str | None = None
