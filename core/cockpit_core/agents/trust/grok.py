"""Grok holds back an untrusted project by itself, its instructions and deny rules included."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.own_settings import entries, parse_json, users_file
from cockpit_core.agents.trust import claude, denials
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_list, as_text, dig

_PROGRAMS = (
    *(".grok/hooks", ".grok/lsp.json", ".grok/plugins", ".grok/workflows"),
    *(".claude/plugins", ".cursor/hooks.json", ".envrc"),
)
_INSTRUCTIONS = (
    *("Agents.md", "Claude.md", "CLAUDE.md", "CLAUDE.local.md", "AGENT.md", "AGENTS.md"),
    *(".claude/CLAUDE.md", ".claude/CLAUDE.local.md"),
)


class GrokSurvey(Survey):
    _searches = True

    def look(self) -> None:
        for folder in self.folders:
            path = folder / ".grok" / "config.toml"
            config = self.read(path, tomllib.loads)
            rules = _rules(as_dict(config.get("permission")))
            allows = any(effect == "allow" for effect, _, _ in rules)
            self.note_keys(path, config, () if allows else ("permission",))
            for path in (folder / name for name in claude.SETTINGS_FILES):
                settings = self.read(path, parse_json)
                rules += _rules(as_dict(settings.get("permissions")))
                keys = claude.running_keys(settings)
                if keys := [k for k in keys if k.startswith(("hooks", "permissions.", "env"))]:
                    self.found(path, keys)
            for effect, tool, pattern in rules:
                self.asks |= effect == "ask"
                if effect == "deny":
                    self._deny(tool.lower(), pattern)
            self.note_present(folder, *_PROGRAMS)
            self.note_servers(folder / ".mcp.json")
            self.note_servers(folder / ".cursor" / "mcp.json")
            for name in (".grok/agents", ".grok/skills", ".claude/agents"):
                self.note_prompts(folder / name)
        if self.programs and self.vendor_trusts():  # and `trust = false` overrules that
            self.obstacle = "Grok would run its programs, as its trusted_folders.toml lists it"

    def vendor_trusts(self) -> bool:
        path = users_home(self.env, "GROK_HOME", ".grok") / "trusted_folders.toml"
        record = users_file(path, tomllib.loads)
        answers = (dig(record, "folders", str(p), "trusted") for p in self.place.spellings)
        return next((answer for answer in answers if answer is not None), None) is True

    def instruction_files(self) -> Iterator[Path]:
        for folder in self.folders:
            yield from (folder / name for name in _INSTRUCTIONS)
            for owner in (".grok", ".claude", ".cursor"):
                yield from (p for p in entries(folder / owner / "rules") if p.suffix == ".md")

    def command(self, command: Command) -> Command:
        gate = "0" if self.brief.trusted else "1"
        return replace(command, env={**command.env, "GROK_FOLDER_TRUST": gate})

    def session_fields(self, fields: Json) -> Json:
        if not (self._searches or self.brief.trusted):
            plain = {"name": "subagent-cockpit", "description": "A subagent"}
            profile = fields.setdefault("_meta", {}).setdefault("agentProfile", plain)
            profile["disallowedTools"] = [*profile.get("disallowedTools", ()), "web_search"]
        return fields

    def _deny(self, tool: str, pattern: str) -> None:
        """Grok skips a rule that names any other tool."""
        if tool in ("bash", "*"):
            self.deny.append(denials.of_command(pattern))
        if tool in ("read", "grep", "glob", "*"):
            self.deny.append(denials.of_path("read", pattern))
        if tool in ("edit", "write", "*"):
            self.deny.append(denials.of_path("edit", pattern))
        if tool in ("mcptool", "mcp", "*"):
            self.deny.append(denials.of_mcp_tool(pattern))
        if tool in ("webfetch", "*"):
            self.deny += denials.of_address(pattern)
        if tool in ("websearch", "*"):
            self._searches = False


def _rules(table: Json) -> list[tuple[str, str, str]]:
    """Each rule's effect, tool and pattern, from either of the two ways to write them."""
    rules = [
        (
            as_text(rule.get("action")),
            as_text(rule.get("tool")) or "*",
            as_text(rule.get("pattern")),
        )
        for rule in as_dicts(table.get("rules"))
    ]
    for effect in ("allow", "ask", "deny"):
        for text in map(as_text, as_list(table.get(effect))):
            tool, _, pattern = text.strip().removesuffix(")").partition("(")
            if tool.startswith("mcp__"):
                tool, pattern = "mcp", tool.removeprefix("mcp__")
            rules.append((effect, tool, pattern))
    return rules
