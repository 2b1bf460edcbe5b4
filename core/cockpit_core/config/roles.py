"""A role's text: where a role file may lie, and the description that a role implies."""

import os
import re
import textwrap
from pathlib import Path

from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.config.values import nearest, squashed
from cockpit_core.model.text import one_line

LONGEST_ROLE = 2**20

# Keys of front matter, squashed: those that hold prose, and all that the agents' tools define.
PROSE_KEYS = {"description", "prompt", "system", "initialprompt"}
RESTRICTING_FIELDS = (
    *("tools", "allowedtools", "disallowedtools", "readonly", "isolation"),
    *("permission", "permissions", "permissionmode"),
)
_KNOWN_KEYS = {
    *PROSE_KEYS,
    *RESTRICTING_FIELDS,
    *("name", "title", "model", "effort", "maxturns", "skills", "mcpservers", "hooks", "memory"),
    *("background", "color", "omitclaudemd", "mode", "steps", "maxsteps", "hidden", "imported"),
    *("temperature", "topp", "variant", "reasoningeffort", "disable", "disabled"),
}

_KEY = re.compile(r"([A-Za-z][\w-]*)[ \t\u00a0]*:(.*)", re.DOTALL)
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
    """A role file's text, less the settings in its front matter, which are for another tool.

    A line between the dashes may be an instruction too, such as "IMPORTANT: never push."
    """
    front, body, _ = split_front_matter(text := text.replace("\r\n", "\n"))
    entries = front_entries(textwrap.dedent(front or ""))
    if not any(squashed(key) in _KNOWN_KEYS for key, _ in entries):
        return text.strip()
    sentences = [
        f"{key}: {value.strip()}" if key else value.strip()
        for key, value in entries
        if squashed(key) not in _KNOWN_KEYS and re.match(r"[^\n[{]*\w \w", value)
    ]
    return "\n\n".join([*sentences, body.strip()]).strip()


def restrictions_in(text: str) -> list[str]:
    """The keys of a role file's front matter that restrict an agent in its own tool."""
    entries = front_entries(split_front_matter(text)[0] or "")
    return [key for key, _ in entries if squashed(key) in RESTRICTING_FIELDS]


def front_entries(front: str) -> list[tuple[str, str]]:
    """Each key at the margin, with its text. A line of prose between the keys has the key "".

    In a description only a known key starts an entry, as `user:` may be part of an example.
    """
    entries: list[tuple[str, list[str]]] = []
    in_prose = False
    for line in front.split("\n"):
        match = _KEY.match(line)
        if match and (not in_prose or _is_known(match[1])):
            entries.append((match[1], [value := match[2].strip()]))
            in_prose = squashed(match[1]) in PROSE_KEYS and not re.fullmatch(r"([\"']).*\1", value)
        elif line.startswith("#"):
            continue
        elif not entries or (not in_prose and re.match(r"[A-Z]\w* .*[.!]$", line)):
            entries.append(("", [line]))
        else:
            entries[-1][1].append(line)
    return [(key, "\n".join(lines)) for key, lines in entries]


def _is_known(key: str) -> bool:
    """A key in capitals is no example's, and a misspelt restriction must not pass for prose."""
    return (
        squashed(key) in _KNOWN_KEYS
        or key.isupper()
        or bool(nearest(key, RESTRICTING_FIELDS, 0.85))
    )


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
