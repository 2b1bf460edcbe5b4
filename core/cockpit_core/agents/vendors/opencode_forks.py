"""OpenCode 2.2 forks only within a directory, so we export a conversation and import a copy."""

import json
import re
import secrets
import subprocess
import tempfile
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.model.loose import as_dict, as_dicts, as_text

_SECONDS = 120
_RANDOM_END = 14  # characters of an id. What comes ahead of them keeps the messages in order
_ID = re.compile(r'"([a-z]+_\w+)"')


def copy_conversation(program: Command, native_id: str, shared: Path) -> str:
    """The copy's id, or "". `program` lacks only its arguments, and can read in `shared`."""
    try:
        with tempfile.NamedTemporaryFile(
            "w+", dir=shared, suffix=".json", encoding="utf-8"
        ) as file:
            _run(program, file.fileno(), "export", native_id)
            text = Path(file.name).read_text(encoding="utf-8")
            messages = as_dicts(as_dict(json.loads(text)).get("messages"))
            names = (native_id, *(as_text(message.get("id")) for message in messages))
            new = {old: old[:-_RANDOM_END] + secrets.token_hex(_RANDOM_END // 2) for old in names}
            text = _ID.sub(lambda found: f'"{new.get(found[1], found[1])}"', text)
            Path(file.name).write_text(text, encoding="utf-8")
            _run(program, subprocess.DEVNULL, "import", "--directory", program.cwd, file.name)
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
    return new[native_id]


def _run(program: Command, output: int, *arguments: str) -> None:
    subprocess.run(
        [*program.argv, "session", *arguments, "--standalone"],
        cwd=program.cwd,
        env=program.env,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.DEVNULL,
        timeout=_SECONDS,
        check=True,
    )
