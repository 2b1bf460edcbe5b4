"""The survey that goes with each adapter."""

from dataclasses import replace

from cockpit_core.agents.installation import environment
from cockpit_core.agents.port import Brief
from cockpit_core.agents.trust.antigravity import AntigravitySurvey
from cockpit_core.agents.trust.claude import ClaudeSurvey
from cockpit_core.agents.trust.codex import CodexSurvey
from cockpit_core.agents.trust.copilot import CopilotSurvey
from cockpit_core.agents.trust.gemini import GeminiSurvey, QwenSurvey
from cockpit_core.agents.trust.grok import GrokSurvey
from cockpit_core.agents.trust.opencode import OpenCodeSurvey
from cockpit_core.agents.trust.pi import PiSurvey
from cockpit_core.agents.trust.survey import Survey

SURVEYS: dict[str, type[Survey]] = {
    "antigravity": AntigravitySurvey,
    "claude": ClaudeSurvey,
    "codex": CodexSurvey,
    "copilot": CopilotSurvey,
    "gemini": GeminiSurvey,
    "grok": GrokSurvey,
    "opencode": OpenCodeSurvey,
    "pi": PiSurvey,
    "qwen": QwenSurvey,
}


def survey(adapter: str, brief: Brief) -> Survey:
    return SURVEYS.get(adapter, Survey)(brief, environment(brief))


def harmless_folders(adapter: str, brief: Brief) -> tuple[str, ...]:
    """The further folders that the agent may be given as its own, and so load programs from."""
    surveys = {folder: survey(adapter, replace(brief, cwd=folder)) for folder in brief.folders}
    return tuple(f for f, found in surveys.items() if not found.programs or found.vendor_trusts())
