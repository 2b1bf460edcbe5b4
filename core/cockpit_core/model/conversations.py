"""A vendor's own record of a session: as it is listed, forked, or open in the vendor's program."""

from msgspec import Struct

from cockpit_core.model.sandbox import Confinement
from cockpit_core.model.sessions import Worktree

CLEAR = "/clear"


class Conversation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """As its vendor lists it."""

    id: str
    cwd: str
    title: str = ""
    updated_at: int = 0  # epoch milliseconds; 0 if the vendor does not say
    subagent: str = ""  # whose agent listed it


class Origin(Struct, frozen=True):
    """The session that a fork copies."""

    native_id: str  # "" if its model has been told nothing
    cwd: str
    private: str = ""  # the folder of its sandbox, which holds the conversation if it has one
    worktree: Worktree | None = None
    sandbox: Confinement | None = None
    recap: str = ""  # what was said in it, for an agent that cannot copy a conversation


class Away(Struct, frozen=True):
    """A session is open in its vendor's own program, on someone's terminal."""

    launch_id: str  # in the environment of that program, and of all that it starts
    pid: int  # of that program
    parent_pid: int  # of the face that waits for it


def is_clear(text: str) -> bool:
    return text.strip() == CLEAR
