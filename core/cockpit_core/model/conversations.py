"""A vendor's own record of a session, and the commands that move one out, in or onto a fork."""

from msgspec import Struct


class Conversation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """As its vendor lists it."""

    id: str
    cwd: str
    title: str = ""
    updated_at: int = 0  # epoch milliseconds; 0 if the vendor does not say
    subagent: str = ""  # whose agent listed it


class Origin(Struct, frozen=True):
    """The conversation that a fork copies."""

    native_id: str
    cwd: str
    private: str = ""  # the folder of its sandbox, which holds it if it has one
