"""OpenCode's agents, of versions 1 and 2, from Markdown files and from opencode.json."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cockpit_core.config import values
from cockpit_core.config.documents import Document, load_document
from cockpit_core.config.importing.found import Fields, Finding, Role, attempt, tool_names
from cockpit_core.config.roles import read_role_file
from cockpit_core.config.text_files import FileError
from cockpit_core.model.loose import as_dict

FOLDERS = ("agent", "agents", "mode", "modes")

_EFFECTS = values.choice("allow", "ask", "deny")
_ACTIONS = {"bash": "shell", "write": "edit", "patch": "edit", "task": "subagent"}
_RULE_KINDS = {"shell": "shell", "edit": "edit", "read": "read", "webfetch": "fetch"}
_EVERYTHING = ("*", "**", "**/*")
_ASKED = ("*", "shell", "edit")  # what every subagent asks about


class _Permission(NamedTuple):
    action: str
    resource: str
    effect: str


def looks_like_opencode(fields: Fields) -> bool:
    return (
        str(fields.raw("mode")).lower() in ("primary", "subagent", "all")
        or isinstance(fields.raw("tools"), dict)
        or any(fields.raw(key) for key in ("permission", "permissions", "steps"))
        or (not fields.raw("name") and "/" in str(fields.raw("model")))
    )


def read_opencode(path: Path, fields: Fields, body: str) -> Role:
    folders = [index for index, part in enumerate(path.parts) if part in FOLDERS]
    relative = path.parts[folders[-1] + 1 : -1] if folders else ()
    return _read(path, fields, "/".join([*relative, path.stem]), body)


def read_opencode_config(path: Path) -> list[Finding]:
    document = load_document(path)
    return [
        attempt(_configured, document, key, name)
        for key in ("agent", "agents")
        for name in as_dict(document.data.get(key))
    ]


def _configured(document: Document, key: str, name: str) -> Role:
    return _read(document.path, Fields.at(document, (key, name), document.data[key][name]), name)


def _read(path: Path, fields: Fields, name: str, body: str = "") -> Role:
    for key in ("disable", "disabled"):
        if fields.read(key, values.flag):
            raise fields.error(key, "the agent is switched off.")
    prompt = body or fields.text("system", "prompt")
    if not body:
        try:
            prompt = re.sub(r"\{file:(.+?)\}", lambda m: read_role_file(path.parent, m[1]), prompt)
        except FileError as error:
            raise fields.error("prompt", error.message) from None
    if not prompt or not name.strip():
        raise fields.error("prompt", "an agent needs a name and a prompt of its own.")
    model, _, variant = fields.text("model").partition("#")
    role = Role(
        name=fields.text("name") or name,
        adapter="opencode",
        source=path,
        prompt=prompt,
        description=fields.text("description"),
        model=model,
        reasoning_effort=variant or fields.text("variant", "reasoningEffort"),
    )
    permissions = [
        permission
        for reader, keys in ((_switches, ["tools"]), (_permissions, ["permission", "permissions"]))
        for key in fields.spellings(*keys)
        for permission in fields.read(key, reader) or ()
    ]
    _restrict(role, permissions)
    role.take_the_rest(fields)
    return role


def _permission(action: object, resource: object, effect: object) -> _Permission:
    name, pattern = values.word(action), values.text(resource)
    pattern = "*" if pattern in _EVERYTHING else pattern
    return _Permission(_ACTIONS.get(name, name), pattern, _EFFECTS(effect))


def _switches(value: object) -> list[_Permission]:
    if not isinstance(value, dict):
        if ":" in str(value):
            raise values.BadValueError("expected a map of tools to true or false.")
        value = {"*": False} | dict.fromkeys(tool_names(value), True)
    return [
        _permission(tool, "*", "allow" if values.flag(on) else "deny") for tool, on in value.items()
    ]


def _permissions(value: object) -> list[_Permission]:
    if isinstance(value, list):
        rules = [as_dict(rule) for rule in value]
        return [
            _permission(r.get("action"), r.get("resource", "*"), r.get("effect")) for r in rules
        ]
    return [
        _permission(action, resource, effect)
        for action, entry in (value if isinstance(value, dict) else {"*": value}).items()
        for resource, effect in (entry if isinstance(entry, dict) else {"*": entry}).items()
    ]


def _restrict(role: Role, permissions: list[_Permission]) -> None:
    """Only denials come across. There the last match wins, and here a deny has no exceptions."""
    for index, (action, resource, effect) in enumerate(permissions):
        if effect == "ask" and action not in _ASKED:
            role.cannot_enforce(f'asking before {action} "{resource}"')
        if effect != "deny":
            continue
        exceptions = [
            later
            for later in permissions[index + 1 :]
            if later.effect != "deny"
            and (fnmatchcase(later.action, action) or later.action == "*")
            and (fnmatchcase(later.resource, resource) or later.resource == "*")
        ]
        if action == "*":
            role.limit_tools(tuple(dict.fromkeys(_tool(later.action) for later in exceptions)))
            for kept in _RULE_KINDS:
                _confine(role, kept, [later for later in exceptions if later.action == kept])
        else:
            _deny(role, action, resource, exceptions)
    if any(effect == "allow" and resource != "*" for _, resource, effect in permissions):
        role.notes.append("Not carried over: its allow rules. Add those you trust to `allow`.")


def _deny(role: Role, action: str, resource: str, exceptions: list[_Permission]) -> None:
    origin = f'the denial of {action} "{resource}"'
    if any(later.resource == "*" for later in exceptions):
        role.cannot_enforce(f"{origin}, as a later line lifts it")
    elif exceptions and resource == "*" and action in _RULE_KINDS:
        _confine(role, action, exceptions)
    elif (action, resource) == ("edit", "*"):
        role.read_only = True
    elif (action, resource) == ("subagent", "*"):
        role.extra["nested_agents"] = False
    elif action in _RULE_KINDS:
        role.forbid(_rule(_RULE_KINDS[action], resource), origin)
    else:
        role.cannot_enforce(origin)
    if exceptions and (resource != "*" or action == "subagent"):
        role.notes.append(f"Not carried over: the exceptions to {origin}.")


def _confine(role: Role, action: str, exceptions: list[_Permission]) -> None:
    """Everything of this action is denied, but for these."""
    if exceptions and all(later.resource != "*" for later in exceptions):
        kind = _RULE_KINDS[action]
        # There a star at the end of a word goes on over further words.
        more = r"\1 *)" if kind == "shell" else r"\1)"
        rules = [re.sub(r"(\S\*)\)$", more, _rule(kind, later.resource)) for later in exceptions]
        role.confine(rules, _rule(kind, "*"))


def _tool(action: str) -> str:
    return "task" if action == "subagent" else action


def _rule(kind: str, resource: str) -> str:
    if kind in ("edit", "read"):  # there a * also crosses folders
        resource = re.sub(r"/\*$", "/**", re.sub(r"^\*(?!\*)", "**/*", resource))
    return f"{kind}({resource})"
