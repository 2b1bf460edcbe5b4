"""The command lines that run something on a host, and the little of our environment that they get.

A script goes to a far `sh` on its input, so that it needs no quoting for ssh or for docker.
"""

import shlex
import subprocess
from collections.abc import Mapping

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import Host

MISSING = "subagent-cockpit-is-missing"

# What ssh, docker, kubectl and their usual proxies need to find their own settings.
_VARIABLES = (
    *("HOME", "PATH", "USER", "LOGNAME", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "KRB5CCNAME"),
    *("DOCKER_HOST", "DOCKER_CONTEXT", "KUBECONFIG", "AWS_PROFILE"),
)
# No agent, display or port is forwarded, whatever the user's ssh config does for a login.
_SSH = ("-a", "-x", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none")
_UNATTENDED = (
    *("-C", "-o", "BatchMode=yes", "-o", "ControlMaster=no"),
    *("-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=30"),  # so that no orphan lingers
)


def environment(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in _VARIABLES if name in env}


def shell_on(host: Host, *, may_ask: bool = False) -> list[str]:
    """A shell that reads a script. With `may_ask`, ssh may ask about a host key or a password."""
    if not host.ssh:
        return [*host.command, "sh"]
    return ["ssh", "-T", *_SSH, *(() if may_ask else _UNATTENDED), "--", host.ssh, "sh"]


def on_a_terminal(host: Host, script: str) -> list[str]:
    """For a program that the person works in, such as a shell or an editor."""
    line = as_logged_in(script)
    if not host.ssh:
        return [*host.command, "sh", "-c", line]
    return ["ssh", "-t", *_SSH, "--", host.ssh, shlex.join(["sh", "-c", line])]


def run_on_terminal(host: Host, script: str, env: Mapping[str, str]) -> int:
    command = on_a_terminal(host, script)
    try:
        code = subprocess.call(command, env=environment(env) | {"TERM": env.get("TERM", "")})
    except OSError as error:
        message = f"Cannot run {command[0]}: {error.strerror}."
        raise CockpitError(Code.HOST_UNREACHABLE, message) from None
    if code == 255 and host.ssh:
        raise CockpitError(Code.HOST_UNREACHABLE, f"ssh lost or could not reach {host.name}.")
    return code


def resuming_there(host: Host, session_id: str) -> str:
    return cockpit_there(host, "resume", "--", session_id.removeprefix(f"{host.name}:"))


def as_logged_in(script: str) -> str:
    """The script, in the environment that the login shell sets up, whichever shell that is."""
    inner = shlex.quote(f"unset COCKPIT_SCRIPT; {script}")
    run = shlex.quote('exec sh -c "$COCKPIT_SCRIPT"')
    return f'export COCKPIT_SCRIPT={inner}; exec "${{SHELL:-/bin/sh}}" -l -c {run}\n'


def cockpit_there(host: Host, *arguments: str) -> str:
    """pipx and uv install into ~/.local/bin, which not every login shell has on its PATH."""
    program = quoted_path(host.path or "cockpit")
    return (
        f'PATH="$PATH:$HOME/.local/bin"; command -v {program} >/dev/null || '
        f"{{ echo; echo {MISSING}; exit 127; }}; exec {program} {shlex.join(arguments)}"
    )


def quoted_path(path: str) -> str:
    if path == "~" or path.startswith("~/"):
        return f'"$HOME"{shlex.quote(path[1:])}'
    return shlex.quote(path)
