"""The adapters, and which of their programs are installed. Importing this does not load `acp`."""

from collections.abc import Mapping
from pathlib import Path

from cockpit_core.agents import installation
from cockpit_core.agents.port import Brief
from cockpit_core.agents.vendor import Vendor
from cockpit_core.agents.vendors.antigravity import Antigravity
from cockpit_core.agents.vendors.claude import Claude
from cockpit_core.agents.vendors.codex import Codex
from cockpit_core.agents.vendors.copilot import Copilot
from cockpit_core.agents.vendors.demo import Demo
from cockpit_core.agents.vendors.gemini import Gemini
from cockpit_core.agents.vendors.generic import Generic
from cockpit_core.agents.vendors.grok import Grok
from cockpit_core.agents.vendors.opencode import OpenCode
from cockpit_core.agents.vendors.pi import Pi
from cockpit_core.agents.vendors.qwen import Qwen
from cockpit_core.config.environment import overlay
from cockpit_core.config.settings import Subagent
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import AdapterInfo, Check

VENDORS: tuple[type[Vendor], ...] = (
    *(Codex, Claude, Grok, OpenCode, Antigravity, Pi),
    *(Gemini, Copilot, Qwen),
)
_ALL: tuple[type[Vendor], ...] = (*VENDORS, Demo, Generic)
ADAPTERS = {vendor.name: vendor for vendor in _ALL}


def vendor_of(subagent: Subagent, env: Mapping[str, str]) -> type[Vendor]:
    name = subagent.adapter or first_installed(env)
    if name is None:
        programs = ", ".join(vendor.program for vendor in VENDORS)
        message = f"No agent is installed: none of {programs} is on PATH. Try `cockpit demo`."
        raise CockpitError(Code.AGENT_NOT_FOUND, message)
    if name not in ADAPTERS:
        raise CockpitError(
            Code.SUBAGENT_NOT_FOUND,
            f"Subagent {subagent.name} has the unknown adapter {name}. "
            f"Set its `adapter` to one of {', '.join(ADAPTERS)}.",
        )
    return ADAPTERS[name]


def describe(env: Mapping[str, str], home: Path) -> list[AdapterInfo]:
    return [
        AdapterInfo(
            name=vendor.name,
            program=vendor.program,
            path=installation.find_program(vendor.program, env, "/"),
            minimum=vendor.minimum,
            install=vendor.install,
            login=vendor.login,
            package=vendor.package,
            package_path=installation.find_acp_adapter(vendor, env, "/", home),
        )
        for vendor in VENDORS
    ]


def first_installed(env: Mapping[str, str]) -> str | None:
    return next((v.name for v in VENDORS if installation.find_program(v.program, env, "/")), None)


def is_installed(subagent: Subagent, env: Mapping[str, str], cwd: str) -> bool:
    """Whether its program is there. A missing ACP adapter is one `cockpit setup` away."""
    try:
        name = installation.program_name(vendor_of(subagent, env), subagent)
    except CockpitError:
        return False
    return installation.find_program(name, overlay(subagent.env, env), cwd) is not None


async def check_program(brief: Brief) -> list[Check]:
    try:
        vendor = vendor_of(brief.subagent, brief.client_env)
        env = installation.environment(brief)
        program = installation.require_program(vendor, brief, env)
    except CockpitError as error:
        return [Check("program", False, error.message)]
    checks = [Check("program", True, program)]
    try:
        if version := await installation.require_version(vendor, program, brief, env):
            checks.append(Check("version", True, installation.dotted(version)))
    except CockpitError as error:
        checks.append(Check("version", False, error.message))
    try:
        if adapter := installation.require_acp_adapter(vendor, brief, env):
            checks.append(Check("adapter", True, adapter))
    except CockpitError as error:
        checks.append(Check("adapter", False, error.message))
    return checks
