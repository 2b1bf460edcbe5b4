"""Lay files over one another, and profiles and defaults under subagents, to give a Config."""

from collections.abc import Collection, Sequence
from typing import Any

from cockpit_core.config.layer import Layer, Table
from cockpit_core.config.roles import describe
from cockpit_core.config.settings import UNATTENDED, Config, Notify, Project, Subagent
from cockpit_core.config.starter import starter_subagents
from cockpit_core.config.tool_scopes import limits
from cockpit_core.config.values import nearest
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.tasks import Terms

GENERAL = "general"
ANY = "any"  # in place of an adapter: the first that is installed

_GENERAL_DEFAULTS = {
    "adapter": "",
    "description": "Any coding task, on the first agent that is installed.",
}


def merge(layers: Sequence[Layer], adapters: Collection[str]) -> Config:
    """Later layers overlay earlier ones, key by key."""
    settings = Table()
    profiles: dict[str, Table] = {}
    projects: dict[str, Table] = {}
    tables: dict[str, Table] = {}
    for layer in layers:
        settings.overlay(layer.settings)
        for merged, named in (
            (profiles, layer.profiles),
            (projects, layer.projects),
            (tables, layer.subagents or {}),
        ):
            for name, table in named.items():
                merged.setdefault(name, Table()).overlay(table)
    found = settings.values
    subagents = {}
    for name, table in (tables | {GENERAL: tables.get(GENERAL, Table())}).items():
        profile = profiles.get(table.values.get("profile", ""), Table())
        problem = (
            _faults(table, profile)
            or _contradiction(table, profile)
            or _unknown(table, "profile", profiles, Code.PROFILE_NOT_FOUND)
            or _unknown(table, "fallback", [*tables, GENERAL], Code.SUBAGENT_NOT_FOUND)
            or (
                _unknown(table, "adapter", [*adapters, ANY], Code.SUBAGENT_NOT_FOUND)
                if adapters
                else None
            )
        )
        fields = _fields(name, table.values, profile.values, found, broken=bool(problem))
        subagents[name] = Subagent(name=name, builtin=name not in tables, problem=problem, **fields)
    default = Config()
    return Config(
        subagents=subagents,
        approver=found.get("approver") or default.approver,
        idle_timeout=found.get("idle.timeout", default.idle_timeout),
        max_sessions=found.get("limits.sessions", default.max_sessions),
        max_working=found.get("limits.working"),
        turn_mib=found.get("limits.turn_mib", default.turn_mib),
        daily_cost=found.get("limits.daily_cost"),
        daily_tokens=found.get("limits.daily_tokens"),
        log_messages=_log_bound(found, "max_message_count", default.log_messages),
        log_message_bytes=_log_bound(found, "truncate_message_size", default.log_message_bytes),
        web_port=found.get("webui.port", default.web_port),
        web_url=found.get("webui.url", default.web_url),
        web_autostart=found.get("webui.autostart", default.web_autostart),
        keys={action: keys for layer in layers for action, keys in layer.keys.items()},
        repeat_delay_ms=found.get("keyboard.repeat_delay_ms", default.repeat_delay_ms),
        eliciting_hosts=found.get("elicitation.hosts"),
        notify=Notify(
            **{key.split(".")[1]: value for key, value in found.items() if "notify." in key}
        ),
        projects={
            path: Project(path=path, **_with_terms(it.values)) for path, it in projects.items()
        },
        hosts={name: host for layer in layers for name, host in layer.hosts.items()},
        warnings=tuple(warning for layer in layers for warning in layer.warnings),
    )


def _log_bound(found: dict[str, Any], key: str, default: int) -> int:
    """There is one raw log, and it serves the larger of the two sections' wishes."""
    wishes = [found.get(f"{section}.{key}") for section in ("webui", "snapshot")]
    return max((int(wish) for wish in wishes if wish), default=default)


def _fields(
    name: str, own: dict[str, Any], shared: dict[str, Any], top: dict[str, Any], *, broken: bool
) -> dict[str, Any]:
    fields: dict[str, Any] = {"adapter": next(iter(starter_subagents().values()))["adapter"]}
    if name == GENERAL:
        fields |= _GENERAL_DEFAULTS
    for source in ({"approver": top.get("approver", "")}, shared, own):
        fields |= {key: value for key, value in source.items() if value != "" or key == "check"}
    if fields["adapter"] == ANY:
        fields["adapter"] = ""
    for effect in ("allow", "deny"):
        rules = (rule for source in (top, shared, own) for rule in source.get(effect, ()))
        fields[effect] = tuple(dict.fromkeys(rules))
    fields["only"] = tuple(dict.fromkeys(fields.get("only", ()) + limits(fields.get("tools", ()))))
    fields["env"] = shared.get("env", {}) | own.get("env", {})
    fields["args"] = merge_arguments(shared.get("args", ()), own.get("args", ()))
    if not own.get("description") and (role := fields.get("role")):
        fields["description"] = describe(role)
    if fields.get("approvals") == "auto":
        fields = UNATTENDED | fields
    if broken:
        # A live session may still be judged by this entry, and some restriction may be unread.
        strictest = "read-only" if fields.get("approvals") == "read-only" else "ask"
        fields |= {"approvals": strictest, "approver": "operator", "allow": ()}
    return _with_terms(fields)


def _with_terms(fields: dict[str, Any]) -> dict[str, Any]:
    names = Terms.__struct_fields__
    terms = Terms(**{name: fields[name] for name in names if name in fields})
    return {name: value for name, value in fields.items() if name not in names} | {"terms": terms}


def _faults(table: Table, profile: Table) -> Failure | None:
    messages = [fault.message for fault in table.faults + profile.faults]
    return Failure(Code.CONFIG_INVALID, "\n".join(messages[:10])) if messages else None


def _contradiction(table: Table, profile: Table) -> Failure | None:
    values, places = profile.values | table.values, profile.places | table.places
    if values.get("sandbox") is not False or "network" not in values:
        return None
    document, at = places["network"]
    cause = "only a sandbox can limit the network. Remove this key, or `sandbox = false`."
    return Failure(Code.CONFIG_INVALID, document.error(at, cause).message)


def _unknown(table: Table, key: str, known: Collection[str], code: Code) -> Failure | None:
    """The fault of a key that names something which does not exist."""
    name = table.values.get(key)
    if not name or name in known or key not in table.places:
        return None
    document, at = table.places[key]
    near = nearest(name, known)
    choices = f"Use one of: {', '.join(known)}." if known else "Define it, or remove this key."
    fix = f'Did you mean "{near}"?' if near else choices
    return Failure(code, document.error(at, f'there is no {key} "{name}". {fix}').message)


def merge_arguments(profile: Sequence[str], own: Sequence[str]) -> tuple[str, ...]:
    """The profile's `--flag` groups that the subagent does not name, then the subagent's."""
    replaced = set(_group_names(own))
    pairs = zip(_group_names(profile), profile, strict=True)
    return (*(token for name, token in pairs if name not in replaced), *own)


def _group_names(tokens: Sequence[str]) -> list[str]:
    names = [""]
    for token in tokens:
        name = token.partition("=")[0]
        names.append(name if name.startswith("--") and len(name) > 2 else names[-1])
    return names[1:]
