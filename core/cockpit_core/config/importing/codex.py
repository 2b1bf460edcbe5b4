"""Codex's roles: agents/*.toml, those declared in its config.toml, and the agents.toml registry."""

import os
from pathlib import Path

from cockpit_core.config import values
from cockpit_core.config.documents import Document, load_document
from cockpit_core.config.importing.found import Fields, Finding, Role, attempt, tool_names
from cockpit_core.config.roles import read_role_file, role_path
from cockpit_core.config.text_files import FileError
from cockpit_core.config.tool_scopes import limits
from cockpit_core.model.loose import as_dict

_SANDBOXES = values.choice("read-only", "workspace-write", "danger-full-access")


def read_codex(path: Path, declared: set[str]) -> list[Finding]:
    """`declared` gathers the role files that a config.toml has claimed, by their real paths."""
    document = load_document(path)
    top = Fields.at(document, (), document.data)
    roles = {
        name: table
        for name, table in as_dict(top.raw("agents")).items()
        if isinstance(table, dict)  # the rest are settings, such as max_threads
    }
    if roles or path.name == "config.toml":
        return [attempt(_declared, document, name, roles[name], declared) for name in roles]
    if top.raw("developer_instructions") is not None or isinstance(top.raw("name"), str):
        return [_standalone(path, top)]
    tables = [Fields.at(document, (), v) for v in document.data.values() if isinstance(v, dict)]
    if not any(fields.raw("prompt") or fields.raw("prompt_file") for fields in tables):
        raise FileError(path, "it has no developer_instructions or prompt, so it is not an agent.")
    return [attempt(_registered, document, name) for name in document.data]


def _standalone(path: Path, fields: Fields, name: str = "", description: str = "") -> Role:
    if not (name := fields.text("name") or name):
        cause = "it has no name. If a config.toml declares this role, import that file instead."
        raise FileError(path, cause)
    if not fields.text("developer_instructions"):
        raise fields.error("developer_instructions", "a role needs this text.")
    role = Role(
        name=name,
        adapter="codex",
        source=path,
        prompt=fields.text("developer_instructions"),
        description=fields.text("description") or description,
        model=fields.text("model"),
        reasoning_effort=fields.read("model_reasoning_effort", values.word) or "",
    )
    for key in fields.spellings("sandbox_mode", "sandbox"):
        sandbox = fields.read(key, _SANDBOXES)
        role.read_only |= sandbox == "read-only"
        if sandbox == "danger-full-access":
            role.notes.append(f"Not carried over: sandbox_mode {sandbox}. It will ask instead.")
    role.take_the_rest(fields)
    return role


def _declared(document: Document, name: str, table: object, declared: set[str]) -> Role:
    fields = Fields.at(document, ("agents", name), table)
    if not fields.text("config_file"):
        raise document.error(("agents", name), "it has no config_file, so it has no prompt.")
    path = role_path(document.path.parent, fields.text("config_file"))
    declared.add(os.path.realpath(path))
    try:
        role = load_document(path)
        found = _standalone(path, Fields.at(role, (), role.data), name, fields.text("description"))
    except FileError as error:
        raise fields.error("config_file", error.message) from None
    found.take_the_rest(fields)
    return found


def _registered(document: Document, name: str) -> Role:
    fields = Fields.at(document, (name,), document.data[name])
    prompt = fields.text("prompt")
    if file_name := fields.text("prompt_file"):
        try:
            prompt = read_role_file(document.path.parent, file_name)
        except FileError as error:
            raise fields.error("prompt_file", error.message) from None
    if not prompt or not name.strip():
        raise document.error((name,), "an agent needs a name, and a prompt or a prompt_file.")
    role = Role(name, "codex", document.path, prompt, fields.text("description"))
    role.model = fields.text("model")
    for key in fields.spellings("tools"):
        role.limit_tools(fields.read(key, tool_names) or ())
        role.only, role.tools = list(limits(role.tools or ())), None
        role.cannot_enforce("its list of tools: Codex takes none")
    for key in fields.spellings("permissions"):
        if values.squashed(permissions := fields.text(key)) == "readonly":
            role.read_only = True
        else:
            role.cannot_enforce(f'permissions "{permissions}". It will ask instead')
    role.take_the_rest(fields)
    return role
