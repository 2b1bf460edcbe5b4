"""codex-acp 2.13 tells Codex that every directory is trusted, so a filter corrects what it says."""

import json
import shlex
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.kit import write_kit
from cockpit_core.agents.own_settings import entries, users_file
from cockpit_core.agents.trust import denials
from cockpit_core.agents.trust.codex_filter import projects_setting
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.agents.vendors.codex_rules import parse_rules
from cockpit_core.model.loose import Json, as_text, dig

_HARMLESS = {
    *("compact_prompt", "developer_instructions", "file_opener", "hide_agent_reasoning", "model"),
    *("model_auto_compact_token_limit", "model_context_window", "model_reasoning_effort"),
    *("model_reasoning_summary", "model_verbosity", "personality", "plan_mode_reasoning_effort"),
    *("project_doc_max_bytes", "review_model", "tool_output_token_limit", "tui"),
}
_STRICT = {
    "approval_policy": ("untrusted", "on-request"),
    "sandbox_mode": ("read-only",),
    "web_search": ("disabled",),
}


class CodexSurvey(Survey):
    def look(self) -> None:
        self._overrides: Json = {}
        self._written: list[str] = []  # instructions in config.toml
        self._layers = [f / ".codex" for f in self.folders if entries(f / ".codex")]
        for layer in self._layers:
            self._look_at_config(layer / "config.toml")
            self.note_present(layer, "hooks.json")
            for path in entries(layer / "agents"):
                if path.suffix == ".toml":
                    role = self.read(path, tomllib.loads)
                    named = {"name", "description", "nickname_candidates"}
                    self.note_keys(path, role, _harmless(role) | named)
            for path in entries(layer / "rules"):
                if path.suffix == ".rules":
                    self._look_at_rules(path)
        if not self.programs:  # Codex then enforces them itself
            self.deny, self.asks = [], False

    def vendor_trusts(self) -> bool:
        path = users_home(self.env, "CODEX_HOME", ".codex") / "config.toml"
        record = users_file(path, tomllib.loads)
        levels = (dig(record, "projects", str(p), "trust_level") for p in self.place.spellings)
        return next(filter(None, levels), None) == "trusted"

    def instruction_files(self) -> Iterator[Path]:
        for folder in self.place.folders if self.programs else ():
            override = folder / "AGENTS.override.md"
            yield override if override.exists() else folder / "AGENTS.md"

    def instructions(self) -> str:
        written = self._written if self.programs and not self.brief.trusted else []
        return "\n\n".join(filter(None, [*written, super().instructions()]))

    def command(self, command: Command) -> Command:
        """Codex reads these files only as it starts, so what is harmless now may be loaded."""
        if not self._layers:
            return command
        config: Json = {"projects": self._levels()}
        if self._held_back:
            config |= self._overrides
        program = Path(__file__).with_name("codex_filter.py")
        words = (sys.executable, "-I", "-S", str(program), json.dumps(config))
        line = shlex.join([*words, command.env["CODEX_PATH"]])
        script = write_kit(self.brief.kits, {"codex": f'#!/bin/sh\nexec {line} "$@"\n'}) / "codex"
        script.chmod(0o700)
        return replace(command, env={**command.env, "CODEX_PATH": str(script)})

    def terminal(self, command: Command) -> Command:
        """In a sandbox it cannot save an answer on trust, and 0.177 then never gets past asking."""
        if self.brief.confinement is None or self.brief.confinement.only_hides:
            return command
        return replace(command, argv=(*command.argv, "-c", projects_setting(self._levels())))

    @property
    def _held_back(self) -> bool:
        return bool(self.programs) and not self.brief.trusted

    def _levels(self) -> Json:
        level = {"trust_level": "untrusted" if self._held_back else "trusted"}
        return dict.fromkeys([self.brief.cwd, *map(str, self.place.spellings)], level)

    def _look_at_config(self, path: Path) -> None:
        config = self.read(path, tomllib.loads)
        self.note_keys(path, config, _harmless(config))
        self._written.append(as_text(config.get("developer_instructions")))
        if config.get("web_search") == "disabled":
            self._overrides["web_search"] = "disabled"

    def _look_at_rules(self, path: Path) -> None:
        rules = self.read(path, parse_rules)
        if rules.get("allow"):
            self.found(path)
        self.deny += map(denials.of_words, rules.get("forbidden", ()))
        self.asks |= bool(rules.get("prompt"))


def _harmless(config: Json) -> set[str]:
    return _HARMLESS | {key for key, values in _STRICT.items() if config.get(key) in values}
