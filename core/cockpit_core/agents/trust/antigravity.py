"""Antigravity has no known way to start without a project's programs, so it does not start."""

from cockpit_core.agents.own_settings import parse_json, users_file
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.model.loose import as_list

_FOLDERS = (".agents", ".agent", "_agents", "_agent")


class AntigravitySurvey(Survey):
    def look(self) -> None:
        for folder in (folder / name for folder in self.folders for name in _FOLDERS):
            self.note_present(folder, "hooks.json", "plugins", "plugins.json")
            self.note_servers(folder / "mcp_config.json")
            self.note_prompts(folder / "agents")
        if self.programs:
            self.obstacle = f"Antigravity cannot be started without its {self.summary()}"

    def vendor_trusts(self) -> bool:
        path = self.user_home / ".gemini" / "antigravity-cli" / "settings.json"
        trusted = as_list(users_file(path, parse_json).get("trustedWorkspaces"))
        return any(str(folder) in trusted for folder in self.place.spellings)
