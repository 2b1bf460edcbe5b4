"""Tell a role from the look-alikes in a folder of anything: commands, skills, posts, templates."""

import os
from pathlib import Path

from cockpit_core.config.documents import load_document
from cockpit_core.config.importing import opencode
from cockpit_core.config.importing.found import Fields
from cockpit_core.config.importing.front_matter import read_markdown
from cockpit_core.config.text_files import FileError

_OTHER_FOLDERS = {"command", "commands", "issue_template", "output-styles", "rules", "skills"}
_OTHER_KEYS = (
    *("argument-hint", "allowed-tools", "keep-coding-instructions"),  # commands, skills, styles
    *("alwaysApply", "applyTo", "globs"),  # an editor's rules
    *("about", "on", "layout", "date", "slug", "sidebar_position"),  # templates, workflows, pages
)
_SETTINGS = ("tools", "disallowedTools", "model", "mode", "permission", "permissionMode")
_ANYWAY = "To import it anyway, give its own path."


def why_no_role(file: Path, top: Path) -> FileError | None:
    """For a file that was found under `top`. In a folder called `agents`, any file may be one."""
    folders = [folder for folder in file.parents if folder.is_relative_to(top)]
    if any(os.path.exists(folder / "SKILL.md") for folder in folders):
        return FileError(file, f"it is part of a skill, so it is not an agent. {_ANYWAY}")
    if any(folder.name in opencode.FOLDERS for folder in folders):
        return None
    if other := next((f.name for f in folders[:-1] if f.name.lower() in _OTHER_FOLDERS), ""):
        return FileError(file, f"it is in {other}/, so it is not an agent. {_ANYWAY}")
    try:
        why = (
            _in_markdown(read_markdown(file)[0]) if file.suffix.lower() == ".md" else _in_data(file)
        )
    except FileError as error:
        return error
    return FileError(file, f"{why}, so it is not an agent. {_ANYWAY}") if why else None


def _in_markdown(fields: Fields) -> str:
    if any(map(fields.raw, _SETTINGS)) and not fields.raw("argument-hint") and not fields.raw("on"):
        return ""
    if other := next(filter(fields.raw, _OTHER_KEYS), ""):
        return f"its front matter has `{other}`"
    return "" if fields.raw("description") else "its front matter has no description"


def _in_data(file: Path) -> str:
    """Many programs' TOML has a table with a `prompt`, which is all that a registry needs."""
    if file.suffix.lower() != ".toml" or file.name == "config.toml" or "agent" in file.name:
        return ""
    is_role = {"developer_instructions", "agents"} & load_document(file).data.keys()
    return "" if is_role else "it has no developer_instructions"
