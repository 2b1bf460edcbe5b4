"""Paired devices, which may act for the operator through the web page, and their commands."""

from msgspec import Struct

from cockpit_core.model.commands import Command, Query

LONGEST_NAME = 30
CODE_SECONDS = 300
NOT_PAIRED = "This browser is not paired, so it only reads. To act, run `cockpit web pair`."


class Device(Struct, frozen=True):
    id: str
    name: str
    paired_at: int
    acted_at: int | None = None


class Paired(Struct, frozen=True):
    """A new device and its two secrets, which are given out this once."""

    device: Device
    reading_key: str
    acting_key: str


class ServedPage(Struct, frozen=True):
    port: int
    token: str


class OfferPairing(Command[str], frozen=True):
    """A code that pairs one device within `CODE_SECONDS`, while this client stays connected.

    It replaces any earlier code.
    """


class AwaitPairing(Command[Device], frozen=True):
    """The device that has used this client's code. Cancelling the call withdraws the code."""


class ListDevices(Command[list[Device]], frozen=True):
    pass


class RevokeDevice(Command[Device], frozen=True):
    device: str  # its id or its name


class GetServedPage(Command[ServedPage | None], frozen=True):
    """The page that the engine serves under `webui.autostart`, once it listens."""


class NotePagePort(Query[None], frozen=True):
    """A page's server says where it listens. Pushes link there while it stays connected."""

    port: int


# The page's server is an observer, so these two are open to one. Their secret is the authority.


class Pair(Query[Paired], frozen=True):
    code: str
    name: str


class ActAsDevice(Query[Device], frozen=True):
    """From now on this connection may do what that device may, in its name."""

    acting_key: str
