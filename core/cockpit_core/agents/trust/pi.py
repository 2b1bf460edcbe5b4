"""Pi holds back an untrusted project by itself, and takes the answer as an argument."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.own_settings import parse_json, users_file
from cockpit_core.agents.trust.survey import Survey

_HARMLESS = {
    *("$schema", "branchSummary", "compaction", "defaultModel", "defaultProvider"),
    *("defaultThinkingLevel", "enabledModels", "followUpMode", "hideThinkingBlock", "markdown"),
    *("quietStartup", "retry", "steeringMode", "terminal", "theme", "thinkingBudgets"),
}


class PiSurvey(Survey):
    def look(self) -> None:
        for folder in self._own_folder():
            self.note_present(folder, "extensions")
            self.note_servers(folder / "mcp.json")
            path = folder / "settings.json"
            self.note_keys(path, self.read(path, parse_json, restricts=False), _HARMLESS)

    def vendor_trusts(self) -> bool:
        if {"--approve", "-a"} & set(self.brief.subagent.args):
            return True
        home = users_home(self.env, "PI_CODING_AGENT_DIR", ".pi/agent")
        record = users_file(home / "trust.json", parse_json)
        answers = (record.get(str(p)) for p in (*self.place.spellings, *self.place.project.parents))
        usual = users_file(home / "settings.json", parse_json).get("defaultProjectTrust")
        return next((each for each in answers if isinstance(each, bool)), usual == "always")

    def instruction_files(self) -> Iterator[Path]:
        for folder in self._own_folder():
            yield from (folder / "SYSTEM.md", folder / "APPEND_SYSTEM.md")

    def command(self, command: Command) -> Command:
        declined = {"--no-approve", "-na"} & set(self.brief.subagent.args)
        answer = "--approve" if self.brief.trusted and not declined else "--no-approve"
        return replace(command, argv=(*command.argv, answer))  # the last one counts

    def _own_folder(self) -> list[Path]:
        """It looks in its directory alone."""
        return [folder / ".pi" for folder in self.folders[-1:]]
