"""Read a .env file."""

import io
from pathlib import Path

from cockpit_core.config.text_files import FileError, read_text


def read_variables(path: Path) -> dict[str, str]:
    """Its assignments, with no `${NAME}` filled in. Raises FileError."""
    from dotenv.parser import parse_stream  # deferred, as few people have such a file

    variables = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error:
            text, line = binding.original
            line += text.count("\n", 0, len(text) - len(text.lstrip()))  # blank lines above it
            raise FileError(path, "this is not an assignment. Write NAME=value.", line)
        if binding.key and binding.value is not None:
            variables[binding.key] = binding.value
    return variables
