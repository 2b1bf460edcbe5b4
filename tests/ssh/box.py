"""A lab behind a real sshd on loopback, with its own keys and config and the lab's HOME."""

import os
import pwd
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from cockpit_core.model.commands import Open
from tests.ssh.link import Link, free_port
from tests.ssh.programs import program
from tests.support.lab import COCKPIT, until
from tests.support.terminal import ENTER, TAB
from tests.support.waiting import PATIENCE

# sshd starts a command in the real home, through the user's shell. With HOME and ZDOTDIR set
# here, that shell finds no rc file, and the forced command leaves the folder at once.
_SERVER = """\
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host"
AuthorizedKeysFile "{folder}/user.pub"
AllowUsers {user}
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
UseDNS no
PermitUserRC no
PermitUserEnvironment no
PrintMotd no
PrintLastLog no
PermitOpen 127.0.0.1:*
PermitListen none
SetEnv {env}
ForceCommand exec /bin/sh -c 'cd && eval "$SSH_ORIGINAL_COMMAND"'
"""
_CLIENT = """\
Host box
HostName 127.0.0.1
HostKeyAlias box
User {user}
IdentityFile "{folder}/user"
IdentitiesOnly yes
UserKnownHostsFile "{folder}/known_hosts"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
UpdateHostKeys no
BatchMode yes
KexAlgorithms curve25519-sha256
LogLevel ERROR
"""


class Box:
    def __init__(self, lab):
        self.lab = lab
        self.folder = folder = lab.root / "ssh"
        folder.mkdir(mode=0o700)
        for name in ("host", "user"):
            self.make_key(name)
        (folder / "known_hosts").write_text(f"box {(folder / 'host.pub').read_text()}")
        self._user, self._as_user = _real_user()
        (folder / "config").write_text(_CLIENT.format(folder=folder, user=self._user))
        if (
            os.geteuid() == 0 and not self._as_user
        ):  # as root, sshd confines its unprivileged half to this folder
            os.makedirs("/run/sshd", mode=0o755, exist_ok=True)
        self._opened = ExitStack()
        self._client = None
        places = dict.fromkeys(("TMUX_TMPDIR", "SCREENDIR", "ZDOTDIR"), lab.sockets)
        self._scratch = places | {"SHELL": "/bin/sh"}
        self._start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._opened.close()
        self._sshd.terminate()
        self._sshd.wait(PATIENCE)

    def make_key(self, name):
        path = self.folder / name
        made = self.lab.execute(
            program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", path
        )
        assert made.returncode == 0, made.stderr
        return path

    def link(self, **shape):
        return self._opened.enter_context(Link(self.port, **shape))

    def ssh(self, *options, link=None):
        """The command that reaches the box, directly or over a link."""
        port = str(link.port if link else self.port)
        return [program("ssh"), "-F", str(self.folder / "config"), "-p", port, *options, "box"]

    def run(self, command, *options, **how):
        return self.lab.execute(*self.ssh(*options), command, **how)

    def terminal(self, command="cockpit", *options, link=None, around=(), env=None, **how):
        """`ssh -t box COMMAND`, on a terminal that answers when asked where its cursor is."""
        ssh = [*around, *self.ssh("-t", *options, link=link)]
        terminal = self.lab.terminal(command, command=ssh, env=self._scratch | (env or {}), **how)
        terminal.screen.write_process_input = terminal.send
        terminal.screen.report_device_attributes = lambda *_, **__: None  # pyte's answer is wrong
        terminal.screen.report_device_status = _standard_only(terminal.screen.report_device_status)
        return terminal

    def start(self, text, title="work", subagent="coder", *, wait=False):
        """Open a session from beside the cockpit, and return its id."""
        self._client = self._client or self.lab.client()
        opening = Open(subagent, str(self.lab.project), text=text, title=title, wait=wait)
        return self._client.call(opening).turn.session

    def cockpits(self):
        found = []
        for process in self.lab.processes():
            with suppress(psutil.Error):
                if process.cmdline()[1:] == [str(COCKPIT)]:
                    found.append(process)
        return found

    def _start(self):
        lab, log = self.lab, self.folder / "sshd.log"
        env = lab.environment(self._scratch)
        settings = " ".join(f'"{name}={value}"' for name, value in env.items())
        for _ in range(5):  # another process may take the port between our look and sshd's
            self.port = free_port()
            config = self.folder / "sshd_config"
            values = {"port": self.port, "folder": self.folder, "env": settings}
            config.write_text(_SERVER.format(user=self._user, **values))
            log.write_text("")
            command = [*self._as_user, program("sshd"), "-D", "-f", config, "-E", log]
            self._sshd = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL)
            until(lambda: "Server listening" in log.read_text() or self._sshd.poll() is not None)
            if self._sshd.poll() is None:
                return
        raise RuntimeError(f"sshd does not start: {log.read_text()}")


def _real_user():
    """Its name, and what runs a program as that user where we only look like root.

    That is so under tests/real/offline, and an sshd that believed it would fail to switch users.
    """
    mapped = Path("/proc/self/uid_map").read_text().split() if sys.platform == "linux" else []
    if mapped[::2] != ["0", "1"] or not (outer := int(mapped[1])):
        return pwd.getpwuid(os.geteuid()).pw_name, []
    user = pwd.getpwuid(outer)
    return user.pw_name, ["unshare", f"--map-user={outer}", f"--map-group={user.pw_gid}"]


def _standard_only(report):
    return lambda mode=0, private=False: None if private else report(mode)


def press_until(terminal, key, counted):
    """Press a deciding key on its own, and again if a busy machine made it come too soon."""
    for _ in range(10):
        terminal.pump(1)
        if counted():
            return
        terminal.send(key)
        with suppress(TimeoutError):
            terminal.wait_until(counted, timeout=4)
            return
    raise TimeoutError(f"{key} never counted:\n{terminal.text()}")


def create(terminal, text):
    """Start the first session from the cockpit's own form."""
    terminal.wait_for("to start a session")
    terminal.send("c")
    terminal.wait_for("New session")
    terminal.send(TAB * 3 + text)  # past the subagent, the directory and the worktree
    terminal.wait_for(text[:20])
    terminal.send(ENTER)
