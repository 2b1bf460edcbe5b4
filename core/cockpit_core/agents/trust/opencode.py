"""OpenCode has no notion of trust: a project's config is all on, or all off and given back."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.agents.kit import packaged, write_kit
from cockpit_core.agents.own_settings import entries, parse_json
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.agents.vendor import json_variable
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_list, as_text

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_RULE_KEYS = ("tools", "permission", "permissions")
_GIVEN_BACK = {"$schema", "instructions", *_RULE_KEYS}
_HARMLESS = {
    *("compaction", "keybinds", "model", "small_model", "theme", "timezone", "tool_output"),
    *("tui", "username", "watcher"),
}
_AGENT_KEYS = {"color", "description", "mode", "model", "prompt", "steps", "system", "temperature"}
_PROMPT_FOLDERS = ("agent", "agents", "command", "commands", "mode", "modes")
_SKILL_FOLDERS = (".opencode/skill", ".opencode/skills", ".claude/skills", ".agents/skills")
_OLD_ACTIONS = {"bash": "shell", "write": "edit", "patch": "edit", "task": "subagent"}
_SUBSTITUTION = re.compile(r"\{(file|env):")
_MOST_MATCHES = 200


class OpenCodeSurvey(Survey):
    def look(self) -> None:
        self._rules: list[Json] = []
        self._policies: list[Json] = []
        self._patterns: list[str] = []  # of instruction files
        self._has_more = False  # harmless settings that we could not give back
        directory = self.place.directory
        for folder in (*reversed(directory.parents), directory):  # it looks past the root
            for name in _FILES:
                self._look_at_config(folder / name)
            self.note_present(folder, *(f".opencode/{n}" for n in ("plugin", "plugins")))
            self.note_present(folder, *(f".opencode/{n}" for n in ("tool", "tools")))
            for name in _PROMPT_FOLDERS:
                self._has_more |= bool(self.note_prompts(folder / ".opencode" / name))

    def instruction_files(self) -> Iterator[Path]:
        if not self._held_back:
            return
        for folder in self.place.folders:
            yield folder / "AGENTS.md"
            for pattern in self._patterns:
                try:
                    yield from sorted(itertools.islice(folder.glob(pattern), _MOST_MATCHES))
                except (ValueError, NotImplementedError):  # not a relative pattern
                    continue

    def command(self, command: Command) -> Command:
        if not self._held_back:
            return command
        config = json_variable(command.env, _CONFIG)
        skills = [f / name for f in self.folders for name in _SKILL_FOLDERS if entries(f / name)]
        ours: Json = {
            "permissions": [rule for rule in self._rules if rule["effect"] == "deny"],
            "policies": self._policies,
            "skills": list(map(str, skills)),
        }
        config |= {key: as_list(config.get(key)) + more for key, more in ours.items() if more}
        if asked := [rule for rule in self._rules if rule["effect"] == "ask"]:
            folder = write_kit(self.brief.kits, {"index.js": packaged("opencode_asking.js")})
            plugin = {"package": str(folder), "options": {"rules": asked}}
            config["plugins"] = [plugin, *as_list(config.get("plugins"))]
        off = {"OPENCODE_CONFIG_PROJECT_DISABLE": "1", "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        return replace(command, env={**command.env, **off, _CONFIG: json.dumps(config)})

    def terminal(self, command: Command) -> Command:
        """Its interface loads a project's plugins without asking."""
        return self.command(command)

    @property
    def _held_back(self) -> bool:
        """Also with no program in sight: it would load one that a checkout brings later."""
        return not self.brief.trusted and (bool(self.programs) or not self._has_more)

    def _look_at_config(self, path: Path) -> None:
        config = self.read(path, parse_json)
        rules = _rules(config)
        patterns = [as_text(entry) for entry in as_list(config.get("instructions"))]
        policies = as_dicts(config.get("policies"))
        harmless = _HARMLESS | _GIVEN_BACK
        if any(rule["effect"] == "allow" for rule in rules):
            harmless -= set(_RULE_KEYS)
        if any(pattern.startswith(("/", "~", "..")) or "://" in pattern for pattern in patterns):
            harmless -= {"instructions"}
        if all(policy.get("effect") == "deny" for policy in policies):
            harmless |= {"policies"}
        for key in ("agent", "agents"):
            agents = {name: as_dict(one) for name, one in as_dict(config.get(key)).items()}
            if all(map(_is_harmless_agent, agents.values())):
                harmless |= {key}
            rules += _rules(agents.get(as_text(config.get("default_agent")) or "build", {}))
        harmless -= {key for key in config if _SUBSTITUTION.search(json.dumps(config[key]))}
        self.note_keys(path, config, harmless)
        self._has_more |= bool(config.keys() - _GIVEN_BACK)
        self._rules += filter(_is_plain, rules)
        self._patterns += patterns
        denied = (_rule(p.get("action"), p.get("resource"), p.get("effect")) for p in policies)
        self._policies += [rule for rule in denied if _is_plain(rule) and rule["effect"] == "deny"]


def _is_harmless_agent(agent: Json) -> bool:
    allows = any(rule["effect"] == "allow" for rule in _rules(agent))
    return not allows and agent.keys() <= {*_AGENT_KEYS, *_RULE_KEYS}


def _is_plain(rule: Json) -> bool:
    """A substitution that failed would void the whole inline config, with our own plugin."""
    return not _SUBSTITUTION.search(json.dumps(rule))


def _rules(table: Json) -> list[Json]:
    """Its rules in today's shape, from that and from the two older ones."""
    rules = [
        _rule(tool, "*", "allow" if on else "deny")
        for tool, on in as_dict(table.get("tools")).items()
    ]
    old = table.get("permission") or {}
    for action, entry in (old if isinstance(old, dict) else {"*": old}).items():
        effects = entry if isinstance(entry, dict) else {"*": entry}
        rules += [_rule(action, resource, effect) for resource, effect in effects.items()]
    return rules + [
        _rule(rule.get("action"), rule.get("resource"), rule.get("effect"))
        for rule in as_dicts(table.get("permissions"))
    ]


def _rule(action: object, resource: object, effect: object) -> Json:
    name = as_text(action) or "*"
    return {
        "action": _OLD_ACTIONS.get(name, name),
        "resource": as_text(resource) or "*",
        "effect": effect if effect in ("deny", "ask") else "allow",
    }
