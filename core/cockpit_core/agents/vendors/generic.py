"""Any ACP program that we know nothing about. What cannot be told to be safe is not assumed."""

import re
import shutil
from dataclasses import replace

from cockpit_core.agents import patches
from cockpit_core.agents.child import Command
from cockpit_core.agents.modes import asking_value, asks, is_unasked, only_plans
from cockpit_core.agents.port import Brief, Ending, Listener
from cockpit_core.agents.running_total import turns_share
from cockpit_core.agents.vendor import UNGUARDED, Installation, Vendor
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text, dig
from cockpit_core.model.sessions import ConfigOption, Setting

_LEAD = r"(?:(?:Run|Running|Execute|Shell|Bash|bash|shell):? +|\$ )?"
_TITLE = re.compile(rf"{_LEAD}(`?)(.+)\1", re.S)
# "find the old logs" begins with a program too, but is not quoted as code and has no flag next.
_PLAINLY_CODE = re.compile(rf"\$ .+|{_LEAD}(?:`[^`]+`|\S+ +--?\w.*)", re.S)
_BUILT_IN = re.compile(r"cd|export|source|for|if|while|\w+=.*|[.~(].*|.*/.*")
_SHORTENED = re.compile(r"…|\.\.\.\s*$")
_RUNNING_TOTALS = ("@mistralai/mistral-vibe", "Copilot")  # by the name in their handshake


class Generic(Vendor):
    def __init__(self, brief: Brief, listener: Listener) -> None:
        super().__init__(brief, listener)
        self._descriptions: dict[str, str] = {}  # by mode
        self._totals: dict[str, int] = {}
        self._path = ""

    def command(self, found: Installation) -> Command:
        self._path = found.env.get("PATH", "")
        return super().command(found)

    def session_reply(self, result: Json) -> Json:
        modes = as_dicts(dig(result, "modes", "availableModes"))
        for option in as_dicts(result.get("configOptions")):
            if "mode" in (option.get("category"), option.get("id")):
                modes += as_dicts(option.get("options"))
        for mode in modes:
            if description := as_text(mode.get("description")):
                self._descriptions[as_text(mode.get("id") or mode.get("value"))] = description
        return result

    def settings(self) -> dict[str, Setting]:
        settings = dict(self.brief.settings)
        if not self.subagent.must_ask:
            return settings
        option = self.opening_mode
        for each in self.opening_options:
            if each is not option and (value := asking_value(each)) is not None:
                settings[each.id] = value
        if option and option.options:
            wanted = settings.pop(option.id, None) or settings.get("mode")
            settings["mode"] = self._mode(option, str(wanted or ""))
        return settings

    def guard(self, mode: str) -> str:
        enforced = UNGUARDED if is_unasked(mode) else super().guard(mode)
        if self.subagent.approvals == "read-only" or self.subagent.deny or self.subagent.only:
            enforced += "; a forbidden call that it reports unasked stops the turn, afterwards"
            if self.brief.confinement:
                enforced += ", unless the sandbox held it"
        return enforced

    def tool(self, call: Json) -> None:
        given = as_dict(call.get("rawInput"))
        if "title" in call:
            title = as_text(call["title"]).strip()
            call["title_command"] = self._command_in(title)
            call["title_guessed"] = not _PLAINLY_CODE.fullmatch(title)
        if "command" not in given and as_text(given.get("cmd")):
            call["rawInput"] = given | {"command": given["cmd"]}
        if call.get("kind") == "other" and as_text(given.get("path")) and "content" in given:
            call["kind"] = "edit"
        if call.get("kind") in ("edit", "move") and (named := _paths_in(given)):
            call["locations"] = [*as_dicts(call.get("locations")), *({"path": p} for p in named)]
        # Cline 3.0 gives a patch as a call of no kind, and the files that it reads as a list.
        texts = map(as_text, (call.get("rawInput"), given.get("input"), given.get("patch")))
        if patch := next((text for text in texts if patches.is_patch(text)), ""):
            patches.describe(call, patch)
        elif paths := [file["path"] for file in as_dicts(given.get("files")) if "path" in file]:
            call["locations"] = call.get("locations") or [{"path": path} for path in paths]

    def ending(self, result: Json) -> Ending:
        ending = super().ending(result)
        if dig(self.hello, "agentInfo", "name") not in _RUNNING_TOTALS:
            return ending
        return replace(ending, usage=turns_share(ending.usage, self._totals))

    def _mode(self, option: ConfigOption, wanted: str) -> str:
        """The mode that is wanted if it may stand, else the one that asks."""
        offered, configured = [choice.value for choice in option.options], self.subagent.mode
        asking = [m for m in offered if asks(m, self._descriptions.get(m, ""), offered)]
        if wanted and not is_unasked(wanted):
            # One that the agent lacks is left to be refused: `plna` was not meant to be `default`.
            is_safe = wanted in asking or only_plans(wanted)
            if is_safe or wanted == configured or wanted not in offered:
                return wanted
        if configured and not (asking and is_unasked(configured)):
            return configured
        if asking:
            return str(option.current_value) if option.current_value in asking else asking[0]
        raise CockpitError(
            Code.CONFIG_INVALID,
            f"Subagent {self.subagent.name} has the modes {', '.join(offered):.500}, "
            "and it cannot be told which of them asks before it acts. Set its `mode` to the one "
            'that does. To run it with no policy, set `approvals = "agent"` and no `deny` or '
            "`approver`.",
        )

    def _command_in(self, title: str) -> str:
        """A title may as well be "Run the tests", which no rule should take for the command."""
        line = match[2] if (match := _TITLE.fullmatch(title)) else ""
        first = next(iter(line.split()), "")
        if not first or "\0" in first or _SHORTENED.search(line) or line in ("bash", "sh"):
            return ""
        is_known = _BUILT_IN.fullmatch(first) or shutil.which(first, path=self._path)
        return line if is_known and not first.istitle() else ""


def _paths_in(given: Json) -> list[str]:
    names = ("path", "file_path", "from", "to", "source", "destination")
    return [path for name in names if (path := as_text(given.get(name)))]
