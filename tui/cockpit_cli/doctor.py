"""`cockpit doctor`: check the config, the engine and each subagent, and print each fix."""

import asyncio
import os
import pwd
import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import click
from msgspec import Struct

from cockpit_cli import usage
from cockpit_cli.doctor_logout import check_logout
from cockpit_cli.engine_call import call, connected
from cockpit_cli.failures import Exit
from cockpit_cli.mcp_hosts import HOSTS, RELAY, Host
from cockpit_cli.printing import Styled, json_option, print_json, say
from cockpit_cli.usage import examples
from cockpit_core import __version__
from cockpit_core.client import dial
from cockpit_core.client.connection import Client
from cockpit_core.client.home import find_home
from cockpit_core.config.masking import Mask
from cockpit_core.config.saved_rules import SavedRules
from cockpit_core.config.settings import Config, Subagent
from cockpit_core.config.source import JSON_FILE, TOML_FILE, ConfigSource
from cockpit_core.config.text_files import tilde
from cockpit_core.config.values import nearest
from cockpit_core.model.commands import CheckNotify, Probe, SandboxProblem, Subagents
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import ListHosts
from cockpit_core.model.loose import as_text
from cockpit_core.model.results import Check, SubagentInfo
from cockpit_core.model.router import RouterServers
from cockpit_core.model.text import one_line
from cockpit_core.views.figures import plural
from cockpit_tui.keymap import Keymap, KeymapError

State = Literal["ok", "failed", "warning", "unknown", "absent"]

_MARKS: dict[State, Styled] = {
    "ok": Styled("ok  ", "good"),
    "failed": Styled("FAIL", "error"),
    "warning": Styled("warn", "warning"),
    "unknown": Styled("?   ", "dim"),
    "absent": Styled("-   ", "dim"),
}
_AT_ONCE = 3  # an agent takes about 260 MB


class Finding(Struct, frozen=True):
    subagent: str | None
    check: str
    state: State
    detail: str


Tell = Callable[[list[Finding]], None]


@usage.command(epilog=examples("cockpit doctor", "cockpit doctor codex", "cockpit doctor --notify"))
@click.argument("names", nargs=-1, metavar="[SUBAGENT]...")
@click.option("--notify", is_flag=True, help="Send a test notification, and start no agent.")
@json_option
@click.pass_context
def doctor(ctx: click.Context, names: tuple[str, ...], notify: bool, as_json: bool) -> None:
    """Check the config, the engine and each subagent, and say how to fix what fails.

    Each installed agent is started and stopped again. No model turn is spent.
    """
    findings: list[Finding] = []

    def tell(more: list[Finding]) -> None:
        findings.extend(more)
        if not as_json:
            _print(more)

    home = Path(find_home())
    source = ConfigSource(home)
    try:
        config = source.current()
    except CockpitError:
        config = None
    _refuse_unknown(names, config)
    tell([*_check_config(source, config), *_check_hosts(home), *(engine := _check_engine(home))])
    if config and not any(finding.state == "failed" for finding in engine):
        if notifying := _check_notify(config, send=notify):
            tell(notifying)
        if not notify:
            tell([_check_sandbox(), *_check_router(config), *_check_machines(config)])
        if names or not notify:
            connected(lambda client: _check_subagents(client, config, names, tell))
    failed = len({finding.detail for finding in findings if finding.state == "failed"})
    if as_json:
        print_json({"ok": not failed, "checks": findings})
    elif failed:
        say("\n", Styled(f"{plural(failed, 'check')} failed.", "error"))
    else:
        say("\n", Styled("No check failed.", "good"))
    ctx.exit(Exit.FAILED if failed else Exit.DONE)


def _refuse_unknown(names: tuple[str, ...], config: Config | None) -> None:
    for name in names:
        if config and name not in config.subagents:
            raise click.UsageError(f'There is no subagent "{name}". {_instead(name, config)}')


def _print(findings: list[Finding]) -> None:
    """These are about the cockpit itself, or about subagents that have all fared alike."""
    names = list(dict.fromkeys(finding.subagent for finding in findings if finding.subagent))
    if names:
        say("\n", Styled(textwrap.fill(", ".join(names), 80, break_on_hyphens=False), "bold"))
    else:
        say(Styled("Subagent Cockpit" if findings[0].check == "config" else "", "bold"))
    for finding in findings:
        if finding.subagent in (None, *names[:1]):
            detail = finding.detail.replace("\n", "\n" + " " * 18)
            say("  ", _MARKS[finding.state], f" {finding.check:10} ", detail)


def _check_config(source: ConfigSource, config: Config | None) -> Iterator[Finding]:
    if config is None:
        yield Finding(None, "config", "failed", source.problem or "")
    else:
        paths = (source.home / name for name in (JSON_FILE, TOML_FILE))
        yield Finding(None, "config", "ok", ", ".join(tilde(p) for p in paths if p.exists()))
        yield from (Finding(None, "config", "warning", warning) for warning in config.warnings)
        yield from _check_terms(config)
        try:
            Keymap(config.keys)
        except KeymapError as error:
            yield Finding(None, "keys", "failed", str(error))
    try:
        SavedRules(source.home).current()
    except CockpitError as error:
        yield Finding(None, "rules", "failed", error.message)


def _check_terms(config: Config) -> Iterator[Finding]:
    """A slip in a project's path would leave its work unchecked, and nothing else would say so."""
    for path in config.projects:
        if not os.path.isdir(path):
            detail = (
                f"There is no folder {tilde(Path(path))}, so its check, reviewers and other "
                "settings apply to nothing. Correct the path under [projects], or remove the table."
            )
            yield Finding(None, "projects", "failed", detail)
    named = {f"The project {tilde(Path(p))}": each.terms for p, each in config.projects.items()}
    named |= {f"The subagent {name}": each.terms for name, each in config.subagents.items()}
    for owner, terms in named.items():
        for name in terms.review or ():
            if name not in config.subagents:
                detail = f'{owner} has "{name}" in `review`, which is no subagent.'
                yield Finding(None, "review", "failed", f"{detail} {_instead(name, config)}")


def _instead(name: str, config: Config) -> str:
    near = nearest(name, config.subagents)
    return f'Did you mean "{near}"?' if near else "`cockpit subagents` lists them."


def _check_hosts(home: Path) -> Iterator[Finding]:
    for host in (kind(os.environ) for kind in HOSTS.values()):
        if host.is_installed():
            yield Finding(None, "host", *_check_host(host, home))


def _check_host(host: Host, home: Path) -> tuple[State, str]:
    fix = f"Run `cockpit setup {host.name}`."
    try:
        _, entry = host.entry()
    except CockpitError as error:
        return "warning", error.message
    command = as_text(entry.get("command"))
    if not command or entry.get("enabled") is False:
        return "absent", f"{host.title} is not connected. {fix}"
    if not shutil.which(command):
        command = Mask().command(command)
        return "failed", f"{host.title} is set to run {command}, which is gone. {fix}"
    if os.path.basename(command) not in (RELAY, "cockpit"):
        return "warning", f"{host.title} runs its server through {command}, not from here. {fix}"
    if (other := host.home_of(entry)) != str(home):
        return "warning", f"{host.title} uses {other}, so its sessions do not show here. {fix}"
    return "ok", f"{host.title} is connected"


def _check_engine(home: Path) -> list[Finding]:
    try:
        dial.connect(str(home), dial.hello("observer"))[0].close()
        status = dial.status(str(home)) or {}
    except dial.DialError as error:
        return [Finding(None, "engine", "failed", str(error))]
    detail = f"version {status.get('version')}, pid {status.get('pid')}"
    engine = Finding(None, "engine", "ok", detail)
    if status.get("version") != __version__:
        fix = f"This is {__version__}: run `cockpit engine restart` when the agents are at rest."
        engine = Finding(None, "engine", "warning", f"{detail}. {fix}")
    logout = check_logout(_user(), status.get("pid"), shlex.quote(os.path.abspath(sys.argv[0])))
    return [engine, Finding(None, logout.name, "ok" if logout.ok else "warning", logout.detail)]


def _check_notify(config: Config, *, send: bool) -> list[Finding]:
    if config.notify.command or config.notify.url:
        return [_finding(None, check) for check in call(CheckNotify(send))]
    fix = "Nothing calls you while the cockpit is closed. Set `url` or `command` under [notify]."
    return [Finding(None, "notify", "failed", fix)] if send else []


def _check_machines(config: Config) -> Iterator[Finding]:
    for host in call(ListHosts(retry=True)) if config.hosts else ():
        if host.trouble:
            yield Finding(None, "hosts", "failed", f"{host.name}: {host.trouble}")
            continue
        yield from (Finding(None, "hosts", "warning", problem) for problem in host.problems)
        try:
            listed = call(Subagents(host.name))
        except CockpitError as error:
            yield Finding(None, "hosts", "failed", error.message)
            continue
        usable = ", ".join(each.name for each in listed if each.installed and not each.problem)
        about = f"{host.name}: version {host.version}"
        if usable:
            yield Finding(None, "hosts", "ok", f"{about}, with {one_line(usable)}")
        else:
            fix = f"Run `cockpit doctor` on {host.name}."
            yield Finding(None, "hosts", "failed", f"{about}, with no agent on its PATH. {fix}")


def _check_sandbox() -> Finding:
    if problem := call(SandboxProblem()):
        detail = f"There is none, so `auto` and `read-only` rest on rules alone.\n{problem}"
        return Finding(None, "sandbox", "warning", detail)
    return Finding(None, "sandbox", "ok", "bubblewrap works")


def _check_router(config: Config) -> Iterator[Finding]:
    """No server is started. One that fails does so alone, which makes it a warning."""
    try:
        servers = [server for server in call(RouterServers()) if not server.file]
    except CockpitError as error:
        state: State = "failed" if error.code is Code.CONFIG_INVALID else "unknown"
        yield Finding(None, "router", state, error.message)
        return
    enabled = {server.name: server for server in servers if server.state != "disabled"}
    problems = [server.problem for server in enabled.values() if server.problem]
    problems += [
        f'The router has no enabled server "{name}", which {subagent.name} has in `mcp_servers`. '
        "See `cockpit router list`."
        for subagent in config.subagents.values()
        for name in subagent.mcp_servers
        if name not in enabled
    ]
    yield from (Finding(None, "router", "warning", problem) for problem in problems)
    if enabled and not problems:
        yield Finding(None, "router", "ok", plural(len(enabled), "server"))


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run as a user with no name
        return str(os.getuid())


async def _check_subagents(
    client: Client, config: Config, names: tuple[str, ...], tell: Tell
) -> None:
    """A hundred roles on one program need one start of it."""
    listed = [info for info in await client.call(Subagents()) if not names or info.name in names]
    groups: dict[str, list[SubagentInfo]] = {}
    absent = []
    for info in listed:
        subagent = config.subagents.get(info.name, Subagent(name=info.name))
        if not names and _is_only_offered(info, subagent):
            absent.append(info.name)
        else:
            launch = (info.adapter, subagent.path, subagent.args, subagent.env, subagent.isolate)
            how = _sandbox_of(subagent), subagent.start_timeout
            key = info.name if info.problem else repr((launch, how))
            groups.setdefault(key, []).append(info)
    room = asyncio.Semaphore(_AT_ONCE)
    probes = [asyncio.create_task(_probe(client, group[0], room)) for group in groups.values()]
    for group, probe in zip(groups.values(), probes, strict=True):
        checks = await probe
        tell([_finding(info.name, check) for info in group for check in checks])
    if absent:
        tell([Finding(name, "program", "absent", "not installed") for name in absent])
    if not groups:
        fix = "`cockpit setup` says how to get each, and `cockpit demo` needs none."
        state: State = "warning" if config.hosts else "failed"
        tell([Finding(None, "agents", state, f"No agent is installed.\n{fix}")])


def _sandbox_of(subagent: Subagent) -> object:
    is_usual = subagent.approvals in ("auto", "read-only") and subagent.sandbox is not False
    hides = subagent.sandbox is not False and any("read(" in rule for rule in subagent.deny)
    return is_usual or subagent.needs_sandbox, hides, subagent.writable, subagent.readable


def _is_only_offered(info: SubagentInfo, subagent: Subagent) -> bool:
    """Nobody has all of the agents that a new config lists, so their absence is no fault."""
    stock = subagent.adapter in (subagent.name, "") and not subagent.path
    return stock and not info.installed and not info.problem


async def _probe(client: Client, info: SubagentInfo, room: asyncio.Semaphore) -> list[Check]:
    if info.problem:
        return [Check("config", False, info.problem.message)]
    async with room:
        try:
            return await client.call(Probe(info.name))
        except CockpitError as error:
            return [Check("start", False, error.message)]


def _finding(subagent: str | None, check: Check) -> Finding:
    state: State = "unknown" if check.ok is None else "ok" if check.ok else "failed"
    return Finding(subagent, check.name, state, check.detail)
