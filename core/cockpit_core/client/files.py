"""Files of this machine that a person names in a prompt."""

import itertools
import os
import stat

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import Image, check_images
from cockpit_core.model.limits import IMAGE_BYTES
from cockpit_core.model.text import can_be_written

_MOST_ENTRIES = 20_000  # read from one folder, since this runs at every key


def paths(typed: str, cwd: str, *, folders_only: bool = False) -> list[str]:
    """Paths that begin with `typed`, written as it is written. Folders end with a slash."""
    folder, start = typed[: typed.rfind("/") + 1], typed[typed.rfind("/") + 1 :]
    try:
        with os.scandir(os.path.join(cwd, os.path.expanduser(folder))) as entries:
            found = [
                folder + entry.name + ("/" if os.path.isdir(entry) else "")
                for entry in itertools.islice(entries, _MOST_ENTRIES)
                if entry.name.startswith(start)
                and (start or not entry.name.startswith("."))
                and (not folders_only or os.path.isdir(entry))
            ]
    except (OSError, ValueError):
        return []
    return sorted(path for path in found if can_be_written(path))


def read_image(path: str, folder: int | None = None) -> Image:
    """With `folder`, a descriptor, `path` is a name in it and must not be a link."""
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if folder is None else os.O_NOFOLLOW)
    try:
        with open(path, "rb", opener=lambda name, _: os.open(name, flags, dir_fd=folder)) as file:
            is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            image = Image(os.path.basename(path), file.read(IMAGE_BYTES + 1) if is_file else b"")
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        raise CockpitError(Code.INVALID_OPTION, f"Cannot read {path[:500]}: {why}.") from None
    check_images([image])
    return image
