"""Grant a client its role from what its process is, not from what it says."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.agents.process import launch_of
from cockpit_core.client.ancestry import launch_id_in, lineage
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.runners import Runners
from cockpit_core.model.sessions import Role

# The operator's own terminal may descend from any of these, so none counts as an MCP host.
_NOT_HOSTS = {"sshd", "sshd-session", "init", "systemd", "launchd", "cockpit"}
_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "ash", "csh", "tcsh", "nu", "busybox"}
# These only start the relay and wait for it; the host is whoever started them.
_LAUNCHERS = {"uv", "uvx", "pipx", "mise", "direnv", "timeout"}
_SUBJECT = "hosts"
_RECONNECT_SECONDS = 15.0


class Roles:
    def __init__(self, runners: Runners, keeper: KeeperLink) -> None:
        self._runners = runners
        self._keeper = keeper
        # Requests outlive an engine, so a host is no operator while its relay reconnects either.
        self._earlier_hosts = set(keeper.take_notes(_SUBJECT).get("", {}).get("", b"").split())
        self._earlier_until = time.monotonic() + _RECONNECT_SECONDS
        self._hosts: dict[Peer, psutil.Process] = {}

    def admit(self, pid: int, asked: str, env: dict[str, str], cwd: str) -> Peer:
        processes = lineage(pid)
        peer = Peer(Role.OBSERVER, "observer", env, cwd)
        if launch_id := env.get(AGENT_VARIABLE) or launch_of(processes) or launch_id_in(processes):
            runner = self._runners.with_launch(launch_id)
            peer.role, peer.name = Role.AGENT, "subagent"
            peer.session = runner.session.key if runner else None
        elif asked == Role.CALLER:
            peer.role, peer.name = Role.CALLER, "caller"
            if host := _host_of(processes):
                above = processes[processes.index(host) + 1 :]
                others = {b"%d" % each.pid for each in self._hosts.values()} | self._absent_hosts()
                if not any(b"%d" % process.pid in others for process in above):
                    peer.host = "at a terminal" if _has_terminal(host.pid) else "elsewhere"
                self._hosts[peer] = host
                self._note_hosts()
        elif asked in (Role.OPERATOR, Role.SCRIPT):
            peer.note = self._why_not_operator(pid, processes)
            peer.role = Role.SCRIPT if peer.note or asked == Role.SCRIPT else Role.OPERATOR
            peer.name = str(peer.role)
        else:
            peer.note = self._under_a_host(processes)
        return peer

    def forget(self, peer: Peer) -> None:
        if self._hosts.pop(peer, None):
            self._note_hosts()

    def _note_hosts(self) -> None:
        pids = {b"%d" % host.pid for host in self._hosts.values()} | self._absent_hosts()
        self._keeper.note(_SUBJECT, {"": b" ".join(pids)})
        self._keeper.hurry()

    def _absent_hosts(self) -> set[bytes]:
        return self._earlier_hosts if time.monotonic() < self._earlier_until else set()

    def _why_not_operator(self, pid: int, processes: list[psutil.Process]) -> str:
        if why := self._under_a_host(processes):
            return why
        return "" if _has_terminal(pid) else "this command has no controlling terminal"

    def _under_a_host(self, processes: list[psutil.Process]) -> str:
        for caller, host in self._hosts.items():
            if host in processes:
                return f"this command runs under {caller.name}, an MCP host (pid {host.pid})"
        for process in processes:
            if b"%d" % process.pid in self._absent_hosts():
                return f"this command runs under an MCP host (pid {process.pid})"
        return ""


def _host_of(relay_and_above: list[psutil.Process]) -> psutil.Process | None:
    with suppress(psutil.Error):
        for process in relay_and_above[1:]:
            name = process.name().lstrip("-")
            if name not in _LAUNCHERS:
                return None if process.pid == 1 or name in _NOT_HOSTS | _SHELLS else process
    return None


def _has_terminal(pid: int) -> bool:
    try:
        if sys.platform == "linux":  # psutil 7 lists the terminals once, and misses newer ones
            stat = Path(os.sep, "proc", str(pid), "stat").read_bytes()
            return stat.rpartition(b")")[2].split()[4] != b"0"
        psutil._psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined,unused-ignore]
        return psutil.Process(pid).terminal() is not None
    except (OSError, psutil.Error):
        return False
