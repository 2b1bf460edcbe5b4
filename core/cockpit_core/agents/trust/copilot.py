"""Copilot CLI holds back a project that its own record does not list, except for one folder."""

from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.agents.own_settings import entries, parse_json, users_file
from cockpit_core.agents.trust import claude, denials
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.agents.vendors.copilot import PROJECT_SETTINGS, copilots_home
from cockpit_core.model.loose import as_list, as_text

_HARMLESS = {"$schema", "contextTier", "deniedUrls", "effortLevel", "includeCoAuthoredBy", "model"}


class CopilotSurvey(Survey):
    def look(self) -> None:
        for folder in self.folders:
            for path in (folder / name for name in PROJECT_SETTINGS):
                settings = self.read(path, parse_json, restricts=False)
                if path.parent.name == "copilot":
                    self.note_keys(path, settings, _HARMLESS)
                elif keys := [key for key in claude.running_keys(settings) if key == "hooks"]:
                    self.found(path, keys)
                for url in map(as_text, as_list(settings.get("deniedUrls"))):
                    self.deny += denials.of_address(url if "/" in url else f"domain:{url}")
            self.note_present(folder, ".github/hooks", ".github/extensions", ".github/lsp.json")
            self.note_servers(folder / ".mcp.json")
            self.note_servers(folder / ".github" / "mcp.json")
            self.note_prompts(folder / ".github" / "agents")
        hooks = (path for folder in self.folders for path in entries(folder / ".github" / "hooks"))
        if any(path.suffix == ".json" or path.is_dir() for path in hooks):
            # Over ACP, 1.0.102 runs these in any folder, and nothing turns off only them.
            self.obstacle = "Copilot CLI cannot be started without its .github/hooks"
        elif self.programs and self.vendor_trusts():  # and `trust = false` overrules that
            self.obstacle = "Copilot CLI would run its programs, as its `trustedFolders` list it"

    def command(self, command: Command) -> Command:
        if self.brief.trusted or command.env.get("COPILOT_ALLOW_ALL") != "true":
            return command
        # Exactly "true" also trusts the directory, and any other yes only allows the tools.
        return replace(command, env={**command.env, "COPILOT_ALLOW_ALL": "1"})

    def vendor_trusts(self) -> bool:
        files = (copilots_home(self.env) / name for name in ("config.json", "settings.json"))
        lists = (as_list(users_file(path, parse_json).get("trustedFolders")) for path in files)
        folders = [Path(name) for names in lists for name in names if as_text(name)]
        return any(p.is_relative_to(folder) for p in self.place.spellings for folder in folders)
