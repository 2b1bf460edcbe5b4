"""Claude Code reads a project's settings unasked, so it is pointed at a harmless copy of them."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.kit import write_kit
from cockpit_core.agents.own_settings import parse_json, users_file
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.model.loose import Json, as_dict, as_list, dig
from cockpit_core.model.sessions import Setting

SETTINGS_FILES = (".claude/settings.json", ".claude/settings.local.json")

_HARMLESS = {
    *("$schema", "alwaysThinkingEnabled", "attribution", "availableModels", "companyAnnouncements"),
    *("deniedMcpServers", "disabledMcpjsonServers", "effortLevel", "includeCoAuthoredBy"),
    *("includeGitInstructions", "language", "model", "outputStyle", "respectGitignore"),
    *("showTurnDuration", "spinnerTipsEnabled", "spinnerVerbs"),
}
_RESTRICTIONS = ("deny", "ask", "disableBypassPermissionsMode", "disableAutoMode")
_STRICT_MODES = (None, "default", "manual", "plan", "dontAsk")
_PROMPT_FOLDERS = ("agents", "commands", "output-styles", "skills")
_FROM_PROJECT_ROOT = re.compile(r"^(Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep)\(/(?!/)")


def running_keys(settings: Json) -> list[str]:
    """What in a settings file runs or allows something. Grok reads these files too."""
    permissions = as_dict(settings.get("permissions"))
    keys = [key for key, value in settings.items() if value not in ({}, [])]
    keys = [key for key in keys if key not in (*_HARMLESS, "permissions")]
    return keys + [
        f"permissions.{key}"
        for key, value in permissions.items()
        if value and key not in _RESTRICTIONS and (key != "defaultMode" or _loosens(settings))
    ]


class ClaudeSurvey(Survey):
    _copy: Path | None = None

    def look(self) -> None:
        self._kept: Json = {}
        self._links: dict[str, str] = {}  # to its harmless skills, commands and agents
        self._sets_mode = False
        files = [folder / name for folder in self.folders for name in SETTINGS_FILES]
        if self.place.project != self.place.root:  # a worktree shares this one
            files.append(self.place.project / SETTINGS_FILES[1])
        for path in files:
            settings = self.read(path, parse_json)
            if keys := running_keys(settings):
                self.found(path, keys)
            self._sets_mode |= _loosens(settings)
            shared = path.parent.parent not in self.folders
            self._keep(settings, self.place.root if shared else path.parent.parent)
        for folder in self.folders:
            self.note_present(folder, ".claude/workflows", ".claude/routines")
            for name in _PROMPT_FOLDERS:
                for entry in self.note_prompts(folder / ".claude" / name):
                    self._links[f".claude/{name}/{entry.name}"] = str(entry)
        for folder in (self.place.directory, *self.place.directory.parents):
            self.note_servers(folder / ".mcp.json")

    def vendor_trusts(self) -> bool:
        record = self._record()
        return any(
            dig(record, "projects", str(path), "hasTrustDialogAccepted") is True
            for path in self.place.spellings
        )

    def command(self, command: Command) -> Command:
        # Also with no program in sight: it would load one that a checkout brings a minute later.
        if not self.brief.trusted and (self.programs or not self._user_has_programs()):
            self._copy = self._write_copy()
        return command

    def session_fields(self, fields: Json) -> Json:
        if self._copy:
            # As an argument, since a release that lacks it then fails instead of ignoring it.
            options = fields["_meta"]["claudeCode"]["options"]
            ours = {"project-config-root": str(self._copy)}
            options["extraArgs"] = as_dict(options.get("extraArgs")) | ours
            fields["mcpServers"] = [_started_in(self.brief.cwd, s) for s in fields["mcpServers"]]
        return fields

    def settings(self) -> dict[str, Setting]:
        # claude-agent-acp 0.101 takes the first mode from the project's own files.
        return {"mode": "default"} if self._copy and self._sets_mode else {}

    def _user_has_programs(self) -> bool:
        """Their own hooks and servers would run in the copy, and take it for the project."""
        if self.brief.subagent.isolate:
            return False
        folder = users_home(self.env, "CLAUDE_CONFIG_DIR", ".claude")
        settings, record = users_file(folder / "settings.json", parse_json), self._record()
        scopes = [record, *(dig(record, "projects", str(path)) for path in self.place.spellings)]
        servers = any(dig(scope, "mcpServers") for scope in scopes)
        return bool(servers or settings.get("hooks") or settings.get("enabledPlugins"))

    def _record(self) -> Json:
        folder = Path(self.env.get("CLAUDE_CONFIG_DIR") or self.user_home)
        return users_file(folder / ".claude.json", json.loads)

    def _keep(self, settings: Json, folder: Path) -> None:
        self._kept |= {key: value for key, value in settings.items() if key in _HARMLESS}
        permissions = self._kept.setdefault("permissions", {})
        for key in _RESTRICTIONS:
            value = dig(settings, "permissions", key)
            if key in ("deny", "ask"):
                rules = [_anchored(rule, folder) for rule in _texts(value)]
                permissions.setdefault(key, []).extend(rules)
            elif value == "disable":
                permissions[key] = value
        if theirs := as_dict(settings.get("sandbox")):
            sandbox = self._kept.setdefault("sandbox", {"filesystem": {}, "network": {}})
            if theirs.get("enabled") is True:
                sandbox |= {"enabled": True, "autoAllowBashIfSandboxed": False}
            if theirs.get("allowUnsandboxedCommands") is False:
                sandbox["allowUnsandboxedCommands"] = False
            for key in ("denyRead", "denyWrite"):
                sandbox["filesystem"].setdefault(key, []).extend(
                    path if path.startswith("~") else os.path.join(folder, path)
                    for path in _texts(dig(theirs, "filesystem", key))
                )
            domains = _texts(dig(theirs, "network", "deniedDomains"))
            sandbox["network"].setdefault("deniedDomains", []).extend(domains)

    def _write_copy(self) -> Path:
        files = {
            SETTINGS_FILES[0]: json.dumps(self._kept, indent=2),
            # So that no two projects share a copy, where Claude Code saves an "always allow".
            "source.json": json.dumps([str(self.place.directory), self._links]),
        }
        copy = write_kit(self.brief.kits, files)
        for name, target in self._links.items():
            (copy / name).parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                (copy / name).symlink_to(target)
        return copy


def _started_in(cwd: str, server: Json) -> Json:
    """Claude Code would start our router in the copy, and its routes depend on the directory."""
    args = ["-c", 'cd "$0" && exec "$@"', cwd, server["command"], *server["args"]]
    return server | {"command": "/bin/sh", "args": args}


def _loosens(settings: Json) -> bool:
    return dig(settings, "permissions", "defaultMode") not in _STRICT_MODES


def _texts(value: object) -> list[str]:
    return [entry for entry in as_list(value) if isinstance(entry, str)]


def _anchored(rule: str, folder: Path) -> str:
    """One slash starts a path at the settings' own project, and two at the root of the disk."""
    literal = re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(folder))
    return _FROM_PROJECT_ROOT.sub(lambda match: f"{match[1]}(/{literal}/", rule)
