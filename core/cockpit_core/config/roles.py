"""A role's text: where a role file may lie, and the description that a role implies."""

import os
import re
from pathlib import Path

from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.model.text import one_line

LONGEST_ROLE = 2**20

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?](?=\s|$)|[。！？]")


def role_path(folder: Path, name: str) -> Path:
    path = folder / os.path.expanduser(name)
    typed_on_windows = "\\" in name and not os.path.lexists(path)
    return role_path(folder, name.replace("\\", "/")) if typed_on_windows else path


def read_role_file(folder: Path, name: str) -> str:
    """The role in a file that lies, symlinks resolved, inside `folder`. Raises FileError."""
    path = role_path(folder, name)
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(os.path.realpath(folder)):
        raise FileError(real, f"it lies outside {folder}. Copy it into that folder.")
    role = role_in(read_text(real))
    if not role:
        raise FileError(path, "it is empty. Write the role in it.")
    if len(role) > LONGEST_ROLE:
        raise FileError(path, f"a role may have at most {LONGEST_ROLE:,} characters.")
    return role


def role_in(text: str) -> str:
    """A role file's text, less any front matter, which is meant for another tool."""
    front, body, _ = split_front_matter(text := text.replace("\r\n", "\n"))
    return (body if front and re.match(r"\s*[\w-]+:", front) else text).strip()


def split_front_matter(text: str) -> tuple[str | None, str, int]:
    """A Markdown file's front matter if it has any, its body, and the front matter's line."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return None, text, 0
    return match[1] or "", text[match.end() :], text.count("\n", 0, text.index("---")) + 2


def describe(role: str) -> str:
    """The role's first sentence, less its "You are a"."""
    blocks = [block.strip() for block in re.split(r"\n\s*\n|^#+ .*$", role[:4000], flags=re.M)]
    block = next((block for block in blocks if block), role[:4000].lstrip("# "))
    first = re.split(r"\n(?=\s*(?:[A-Z*-]|\d+\.))", block)[0]  # a wrapped line goes on
    end = _SENTENCE_END.search(first)
    sentence = one_line(first[: end.end() if end else None])
    return re.sub(r"^You are (?:an? )?", "", sentence)
