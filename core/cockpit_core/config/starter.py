"""The commented config.toml that a new home gets."""

import contextlib
import os
import tempfile
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

# Read with the code, so that an upgrade on disk cannot mix into a running engine.
STARTER = Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")


@cache
def starter_subagents() -> dict[str, dict[str, Any]]:
    """The subagents of a file that names none. The first one's adapter is the default."""
    return dict(tomllib.loads(STARTER)["subagents"])


def create_starter(path: Path) -> None:
    """Create the file whole, unless someone else has just done so. Raises OSError."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        draft.write(STARTER.encode())
        draft.flush()
        try:
            os.link(draft.name, path)
        except OSError:  # it exists, or the file system has no hard links
            with contextlib.suppress(FileExistsError), open(path, "xb") as file:
                file.write(STARTER.encode())
