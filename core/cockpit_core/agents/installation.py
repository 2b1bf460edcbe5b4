"""Find a subagent's program and ACP adapter with its client's environment, and check its age."""

import asyncio
import json
import os
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.agents.child import Command, run
from cockpit_core.agents.confining import enclosed
from cockpit_core.agents.port import Brief
from cockpit_core.agents.vendor import Installation, Vendor, Version
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.config.environment import overlay, require_references
from cockpit_core.config.settings import Subagent
from cockpit_core.config.text_files import write_atomically
from cockpit_core.model.errors import AgentTimeoutError, CockpitError, Code
from cockpit_core.model.loose import Json, as_dict, as_text, dig

_VERSION = re.compile(r"(?<![\d.])(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
_CACHE_SECONDS = 86400  # a version manager's shim stays the same when its program changes

# What a main agent tells its own children about its own session. Its settings and keys pass.
_SESSION_VARIABLE = re.compile(
    r"CLAUDECODE|CLAUDE_(PROJECT_DIR|ENV_FILE|PID|EFFORT|AGENT_SDK_VERSION)"
    r"|CLAUDE_CODE_((SESSION|CHILD|MESSAGING|STARTER)_\w+|ENTRYPOINT|EXECPATH|SSE_PORT)"
    r"|CODEX_(THREAD_ID|SESSION_ID|SANDBOX\w*|CI|INTERNAL_ORIGINATOR_OVERRIDE)"
    r"|PI_(SESSION_ID|SESSION_FILE|CODING_AGENT|PROVIDER|MODEL|REASONING_LEVEL)"
    r"|OPENCODE|OPENCODE_(PID|SESSION_ID)|GROK_SESSION_ID|CURSOR_AGENT|AI_AGENT"
    r"|GEMINI_CLI(_IN_SHELL)?|COPILOT_(CLI|AGENT_SESSION_ID|CLI_RESOLVED_DIST_DIR)"
    r"|QWEN_CODE(_SESSION_ID|_PROJECT_DIR|_AGENT_ID|_PROMPT_ID|_MESSAGING_\w+|_LAUNCHER_PID)?"
)


async def locate(vendor: type[Vendor], brief: Brief) -> Installation:
    require_references(brief.subagent.name, brief.subagent.env, brief.client_env)
    env = environment(brief)
    program = require_program(vendor, brief, env)
    version = await require_version(vendor, program, brief, env)
    vendor.require_restrictions(brief.subagent)
    return Installation(program, version, require_acp_adapter(vendor, brief, env), env)


def environment(brief: Brief) -> dict[str, str]:
    inherited = {k: v for k, v in brief.client_env.items() if not _SESSION_VARIABLE.fullmatch(k)}
    own = {"PWD": brief.cwd, AGENT_VARIABLE: brief.launch_id}
    return overlay(brief.subagent.env, inherited) | own


def find_program(name: str, env: Mapping[str, str], cwd: str) -> str | None:
    """As the client's shell would. The engine's own directory and PATH play no part."""
    if name.startswith("~/") and env.get("HOME"):
        name = os.path.join(env["HOME"], name[2:])
    if not name or "\0" in name:
        return None
    if os.sep in name:
        return shutil.which(os.path.normpath(os.path.join(cwd, name)))
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    return shutil.which(name, path=os.pathsep.join(os.path.join(cwd, f) for f in folders if f))


def program_name(vendor: type[Vendor], subagent: Subagent) -> str:
    return subagent.path or vendor.program


def find_acp_adapter(
    vendor: type[Vendor], env: Mapping[str, str], cwd: str, home: Path
) -> str | None:
    """From PATH, unless what is there looks like another program of its name; else our own."""
    if not (name := _adapter_name(vendor)):
        return None
    found = find_program(name, env, cwd)
    if found and not (vendor.namesake and _looks_like_namesake(found)):
        return found
    return shutil.which(name, path=home / "adapters" / "node_modules" / ".bin")


def refuse_namesake(vendor: Vendor, acp_adapter: str) -> None:
    """Behind a version manager's shim, only the handshake tells which program it is."""
    if vendor.namesake and dig(vendor.hello, "agentInfo", "name") == vendor.namesake:
        raise CockpitError(
            Code.AGENT_NOT_FOUND,
            f"{acp_adapter} is not {vendor.package.rpartition('@')[0]} but another program of "
            "that name, which would ignore the subagent's settings. Take it off PATH, then run "
            "`cockpit setup`.",
        )


def _adapter_name(vendor: type[Vendor]) -> str:
    return vendor.package.rpartition("/")[2].partition("@")[0]


def _looks_like_namesake(path: str) -> bool:
    """Ours is a script. Zed's is a native program, or the script in npm that starts that."""
    real = Path(os.path.realpath(path))
    try:
        with real.open("rb") as program:
            is_native = program.read(2) != b"#!"
    except OSError:
        return False
    return "@zed-industries" in real.parts or (is_native and real.name == os.path.basename(path))


def require_program(vendor: type[Vendor], brief: Brief, env: Mapping[str, str]) -> str:
    subagent = brief.subagent
    name = program_name(vendor, subagent)
    if found := find_program(name, env, brief.client_cwd):
        return found
    if not name:
        message = f"Subagent {subagent.name} names no program. Set its `path` in the config."
    else:
        problem = "is missing or not executable" if os.sep in name else "is not on PATH"
        fix = f"Install it ({vendor.install})" if vendor.install else "Install it"
        message = (
            f"The program of subagent {subagent.name}, {name}, {problem}. "
            f"{fix}, or set the subagent's `path`."
        )
    raise CockpitError(Code.AGENT_NOT_FOUND, message)


def require_acp_adapter(vendor: type[Vendor], brief: Brief, env: Mapping[str, str]) -> str:
    if not vendor.package:
        return ""
    if found := find_acp_adapter(vendor, env, brief.client_cwd, brief.home):
        return found
    fix = f"Run `cockpit setup`, or: npm install -g --omit=optional {vendor.package}"
    if other := find_program(_adapter_name(vendor), env, brief.client_cwd):
        fix = f"{other} is another program of that name. Run `cockpit setup`; both can stay."
    raise CockpitError(
        Code.AGENT_NOT_FOUND, f"{vendor.title} needs its ACP adapter, which is not installed. {fix}"
    )


async def require_version(
    vendor: type[Vendor], program: str, brief: Brief, env: Mapping[str, str]
) -> Version:
    """Only a version that passed is remembered, so an upgrade is seen at once."""
    if not vendor.minimum:
        return ()
    minimum, cache = _parse(vendor.minimum), brief.home / "agents" / "versions.json"
    stamp = _stamp(program)
    entry = as_dict(_read_cache(cache).get(program))
    version = _parse(as_text(entry.get("version")))
    if stamp and entry.get("stamp") == stamp and version >= minimum:
        return version
    # A version manager's shim runs what the session's directory names.
    asking = await asyncio.to_thread(
        enclosed, brief, Command((program, "--version"), brief.cwd, env)
    )
    version = await _ask_version(vendor, program, asking.command, brief.subagent.start_timeout)
    if version < minimum:
        raise CockpitError(
            Code.AGENT_VERSION_UNSUPPORTED,
            f"{vendor.title} at {program} is version {dotted(version)}, and {vendor.minimum} "
            f"or later is needed. Update it ({vendor.install}).",
        )
    await asyncio.to_thread(_remember, cache, program, {"stamp": stamp, "version": dotted(version)})
    return version


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


async def _ask_version(
    vendor: type[Vendor], program: str, command: Command, seconds: float
) -> Version:
    try:
        printed, child = await run(command, seconds)
    except TimeoutError:
        problem = f"did not finish within {seconds:g} s, the subagent's `start_timeout`."
        kind: type[CockpitError] = AgentTimeoutError
    else:
        if not child.exit_code and (version := _parse(printed)):
            return version
        problem = child.last_words() if child.exit_code else "printed no version."
        kind = CockpitError
    raise kind(
        Code.AGENT_NOT_FOUND,
        f"`{program} --version` {problem}\n"
        f"Install {vendor.title} again ({vendor.install}), or correct the subagent's `path`.",
    )


def _parse(text: str) -> Version:
    match = _VERSION.search(text)
    return tuple(map(int, match.groups())) if match else ()


def _stamp(program: str) -> str:
    try:
        found = os.stat(program)
    except OSError:
        return ""
    return f"{found.st_ino}:{found.st_size}:{found.st_ctime_ns}:{time.time() // _CACHE_SECONDS:.0f}"


def _read_cache(path: Path) -> Json:
    try:
        return as_dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def _remember(path: Path, program: str, entry: Json) -> None:
    with suppress(CockpitError):  # a full disk only makes the next open slower
        write_atomically(path, json.dumps(_read_cache(path) | {program: entry}))
