"""Write a file whole or not at all, and make it last through a power cut."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def write_whole(
    path: Path, data: bytes, *, mode: int = 0o600, sync: bool = True, prefix: str = "tmp_"
) -> None:
    """Without `sync`, a power cut may leave the file empty. `prefix` begins the draft's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix=prefix, dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if mode != 0o600:  # which it has, and a file system without modes refuses the call
                os.fchmod(descriptor, mode)
            if sync:
                file.flush()
                os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    if sync:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # some file systems cannot, and the file itself is written
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
