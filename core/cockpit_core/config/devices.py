"""The file of paired devices. It holds only digests, so reading it gives nobody a credential."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from cockpit_core.config.text_files import FileError, read_text, write_atomically
from cockpit_core.model.devices import Device

FILE = "devices.json"


class Pairing(Struct, frozen=True):
    device: Device
    reading: str  # the digests of its two keys
    acting: str


def digest(secret: str) -> str:
    """The secrets are long and random, so they need no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def read_pairings(home: Path) -> list[Pairing]:
    path = home / FILE
    if not path.exists():
        return []
    try:
        return msgspec.json.decode(read_text(path), type=list[Pairing])
    except (msgspec.DecodeError, RecursionError) as error:
        cause = f"it is damaged ({error}). Delete it, and pair each device again."
        raise FileError(path, cause) from None


def write_pairings(home: Path, pairings: Sequence[Pairing]) -> None:
    write_atomically(home / FILE, msgspec.json.format(msgspec.json.encode(pairings)).decode())
