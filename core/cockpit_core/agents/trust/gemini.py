"""Gemini CLI and Qwen Code, which grew out of it, hold back an untrusted folder by themselves.

There they also start no MCP server at all, not even the user's or ours. So a project with no
programs is passed off as trusted.
"""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from cockpit_core.agents.child import Command
from cockpit_core.agents.kit import write_kit
from cockpit_core.agents.own_settings import entries, parse_json, users_file
from cockpit_core.agents.trust import denials
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.agents.vendors.gemini_state import geminis_home
from cockpit_core.agents.vendors.qwen import qwens_home, with_settings
from cockpit_core.config.env_files import read_variables
from cockpit_core.config.text_files import FileError
from cockpit_core.model.loose import Json, as_dict, as_list, as_text, dig

_HARMLESS_KEYS = {
    *("$schema", "$version", "ui.theme", "model.name", "model.maxSessionTurns"),
    *("context.fileFiltering", "general.vimMode", "privacy.usageStatisticsEnabled"),
    *("tools.exclude", "tools.confirmationRequired", "permissions.ask", "permissions.deny"),
}
_TEXT_ONLY = ("config.yaml", "rules", "tmp", "worktrees")
_KINDS = {
    **dict.fromkeys(("run_shell_command", "shelltool", "shell", "bash"), "shell"),
    **dict.fromkeys(("read_file", "readfile", "read"), "read"),
    **dict.fromkeys(("write_file", "writefile", "write", "replace", "edit", "editfile"), "edit"),
    **dict.fromkeys(("web_fetch", "webfetch"), "fetch"),
}


class _Family(Survey):
    folder: ClassVar[str]
    instruction_names: ClassVar[tuple[str, ...]]

    def look(self) -> None:
        for folder in self.folders:
            # Any variable may name a program to run, or a host to send the key to.
            self.note_present(folder, ".env", f"{self.folder}/.env")
        for folder in self.folders[-1:]:  # for all else it looks in its directory alone
            self.note_prompts(folder / ".agents" / "skills")
            for path in entries(folder / self.folder):
                if path.name == "settings.json":
                    self._look_at_settings(path)
                elif path.name in ("skills", "agents"):
                    self.note_prompts(path)
                elif path.name not in (".env", *_TEXT_ONLY) and path.suffix != ".md":
                    self.note_present(path.parent, path.name)

    @property
    def is_held_back(self) -> bool:
        return bool(self.programs) and not self.brief.trusted

    def terminal(self, command: Command) -> Command:
        """Qwen Code trusts every folder unasked, and neither can save an answer in a sandbox."""
        return self.command(command)

    def instruction_files(self) -> Iterator[Path]:
        for folder in self.folders if self.is_held_back else ():
            yield from (folder / name for name in self.instruction_names)

    def warnings(self) -> list[str]:
        also = " Until then this agent has no MCP servers at all, not even routed ones."
        return [warning + also for warning in super().warnings()]

    def record_trusts(self, path: Path) -> bool:
        """The entry with the longest path decides."""
        record = users_file(path, parse_json)
        for name in sorted(record, key=len, reverse=True):
            folder = Path(name).parent if record[name] == "TRUST_PARENT" else Path(name)
            if any(p.is_relative_to(os.path.realpath(folder)) for p in self.place.spellings):
                return record[name] in ("TRUST_FOLDER", "TRUST_PARENT")
        return False

    def _look_at_settings(self, path: Path) -> None:
        settings = self.read(path, parse_json)
        self.note_keys(path, _flat(settings), _HARMLESS_KEYS)
        asks = dig(settings, "permissions", "ask") or dig(settings, "tools", "confirmationRequired")
        self.asks |= bool(asks)
        for table, key in (("tools", "exclude"), ("permissions", "deny")):
            for rule in as_list(dig(settings, table, key)):
                self.deny += _denials(as_text(rule))


class GeminiSurvey(_Family):
    folder = ".gemini"
    instruction_names = ("GEMINI.md",)

    def vendor_trusts(self) -> bool:
        if self.env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
            return True
        usual = geminis_home(self.env) / "trustedFolders.json"
        return self.record_trusts(Path(self.env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or usual))

    def command(self, command: Command) -> Command:
        if not self.is_held_back:
            return replace(command, env={**command.env, "GEMINI_CLI_TRUST_WORKSPACE": "true"})
        # It would skip the user's own file, and take a key from the project's `.env`.
        own = dict.fromkeys(("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT"), "")
        for path in (self.user_home / ".env", geminis_home(self.env) / ".env"):
            with suppress(FileError):
                own |= read_variables(path)
        return replace(command, env={**own, **command.env, "GEMINI_RESTRICTED_MODE": "true"})


class QwenSurvey(_Family):
    folder = ".qwen"
    instruction_names = ("QWEN.md", "AGENTS.md", ".qwen/QWEN.md")

    def look(self) -> None:
        super().look()
        for folder in self.folders[-1:]:
            self.note_servers(folder / ".mcp.json")
            self.note_present(folder, ".lsp.json")

    def vendor_trusts(self) -> bool:
        usual = qwens_home(self.env) / "trustedFolders.json"
        return self.record_trusts(Path(self.env.get("QWEN_CODE_TRUSTED_FOLDERS_PATH") or usual))

    def command(self, command: Command) -> Command:
        """As installed, it trusts every folder."""
        kits, word = self.brief.kits, "DO_NOT_TRUST" if self.is_held_back else "TRUST_FOLDER"
        record = write_kit(kits, {"folders.json": json.dumps({str(self.place.root): word})})
        env = with_settings(command.env, kits, {"security": {"folderTrust": {"enabled": True}}})
        env["QWEN_CODE_TRUSTED_FOLDERS_PATH"] = str(record / "folders.json")
        return replace(command, env=env)


def _flat(settings: Json) -> Json:
    """By "table.key", as far as the table may have harmless keys."""
    tables = {key.partition(".")[0] for key in _HARMLESS_KEYS if "." in key}
    flat = {key: value for key, value in settings.items() if not (key in tables and as_dict(value))}
    for table in tables & settings.keys() - flat.keys():
        flat |= {f"{table}.{key}": value for key, value in settings[table].items()}
    return dict(sorted(flat.items()))


def _denials(rule: str) -> Collection[str]:
    tool, _, pattern = rule.strip().removesuffix(")").partition("(")
    if tool.startswith("mcp__"):
        return [denials.of_mcp_tool(tool.removeprefix("mcp__"))]
    kind = _KINDS.get(tool.lower())
    if kind == "shell":
        return [denials.of_command(pattern)]
    if kind == "fetch":
        return denials.of_address(f"domain:{pattern.removeprefix('domain:')}" if pattern else "*")
    # With one slash a path starts at the project, and with two at the root.
    pattern = pattern[1:] if pattern.startswith("/") else pattern.removeprefix("./")
    return [denials.of_path(kind, pattern)] if kind else []
