"""A scratch world in which tests run the installed commands as a user would."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import psutil
import tomli_w

from cockpit_core.client import dial
from cockpit_core.model.sessions import Role
from tests.support.caller import Caller, RpcError, ToolError
from tests.support.engine_client import EngineClient
from tests.support.scripted import VENDOR_OPTIONS, Scripted, script, write_atomically, write_program
from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE, alive, until

__all__ = ["Lab", "RpcError", "ToolError", "alive", "script", "until"]

COMMANDS = Path(sys.executable).parent
COCKPIT = COMMANDS / "cockpit"
RELAY = COMMANDS / "subagent-cockpit-mcp"
# For a shell line: the checkout's path may hold spaces.
SH_COCKPIT, SH_RELAY, SH_PYTHON = (shlex.quote(str(p)) for p in (COCKPIT, RELAY, sys.executable))

# Each stand-in runs the program that the real ACP adapter would drive.
_ACP_ADAPTERS = {
    "codex": ("codex-acp", "CODEX_PATH"),
    "claude": ("claude-agent-acp", "CLAUDE_CODE_EXECUTABLE"),
}
_REAL_AGENTS = {
    *("codex", "codex-acp", "claude", "claude-agent-acp", "grok", "opencode", "agy", "pi"),
    *("gemini", "copilot", "qwen"),
}
_GIT_CONFIG = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
_START_ENGINE = (
    "import sys; from cockpit_core.client import dial; "
    "dial.connect(sys.argv[1], dial.hello('observer'))"
)


class Lab:
    """`user_home` is HOME, `home` the cockpit's, and `bin` leads a PATH with no real agent.

    Wherever a method takes `env`, it overlays `self.env`, and None removes a variable.
    """

    warm: ClassVar = {}  # the variables of `warm_starts`, where the run has those

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.user_home = self.root / "user"
        self.home = self.root / "home"
        self.project = self.root / "project"
        self.bin = self.root / "bin"
        for folder in (self.user_home, self.home, self.project, self.bin, self.root / "tmp"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.user_home / ".gitconfig").write_text(_GIT_CONFIG)
        self.env = {
            "HOME": str(self.user_home),
            "SUBAGENT_COCKPIT_HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, [self.bin, *self._folders_without_agents()])),
            "TMPDIR": str(self.root / "tmp"),
            "SHELL": "/bin/sh",  # else it is the account's, which may be nologin
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            **self.warm,
        }
        self.agents = {}
        self._config = ""
        self._subagents = {}
        self._opened = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @cached_property
    def sockets(self):
        """A folder for sockets, whose paths hold about 100 bytes at most. `root` may be longer."""
        return Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))

    def configure(self, toml_text=""):
        """Make config.toml this text, followed by the scripted subagents."""
        self._config = toml_text
        tables = tomli_w.dumps({"subagents": self._subagents}) if self._subagents else ""
        write_atomically(self.home / "config.toml", f"{toml_text}\n{tables}")

    def reset_config(self):
        """Forget the text and the subagents that earlier tests on this lab added."""
        self._subagents.clear()
        self.configure()

    def scripted(self, name="coder", *, variant=None, adapter="acp", **config_keys):
        """Add a subagent on a scripted agent of its own, which can stand in for a vendor."""
        agent = self._agent(name, adapter, variant)
        if adapter != "acp":  # a vendor may get a sandbox, and its stand-in keeps logs
            config_keys.setdefault("writable", [str(agent.folder)])
        self._subagents[name] = {"adapter": adapter, "path": str(agent.program), **config_keys}
        self.configure(self._config)
        return agent

    def install(self, vendor, *, variant=None):
        """Put a scripted codex, claude, grok or opencode on PATH, and leave the config alone."""
        agent = self._agent(vendor, vendor, variant)
        shutil.copy(agent.program, self.bin / vendor)
        return agent

    def received(self, name, method=None):
        return self.agents[name].received(method)

    def repository(self, folder=None):
        """Make the project, or `folder`, a git repository with README.md in one commit."""
        folder = Path(folder or self.project)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "README.md").write_text("# Project\n")
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            self.git(*arguments, cwd=folder)
        return folder

    def git(self, *arguments, cwd=None):
        done = self.execute("git", *arguments, cwd=cwd)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, *arguments, **options):
        """Run `cockpit` to its end, with no terminal. Returns the CompletedProcess."""
        return self.execute(COCKPIT, *arguments, **options)

    def execute(self, *command, input="", env=None, cwd=None, timeout=PATIENCE):
        return subprocess.run(
            list(map(str, command)),
            input=input,
            capture_output=True,
            text=isinstance(input, str),
            env=self.environment(env),
            cwd=cwd or self.project,
            timeout=timeout,
            start_new_session=True,
        )

    def caller(self, *arguments, command=(RELAY,), env=None, cwd=None, **options):
        """An MCP client past its handshake. Options: `name`, `protocol`."""
        env, cwd = self.environment(env), cwd or self.project
        return self._opened.enter_context(Caller([*command, *arguments], env, cwd, **options))

    def client(self, role=Role.SCRIPT, *, env=None, cwd=None):
        """A client of the engine. For `Role.OPERATOR` it dials from a terminal."""
        self.start_engine()
        env, cwd = self.environment(env), cwd or self.project
        return self._opened.enter_context(EngineClient(Role(role), self.home, env, cwd))

    def terminal(self, *arguments, columns=120, rows=40, command=(COCKPIT,), env=None, cwd=None):
        command = list(map(str, [*command, *arguments]))
        terminal = Terminal(command, columns, rows, self.environment(env), cwd or self.project)
        return self._opened.enter_context(terminal)

    def environment(self, overlay=None):
        merged = self.env | (overlay or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def engine_pid(self):
        status = dial.status(str(self.home))
        return status and status["pid"]

    def keeper_pid(self):
        return dial.keeper_pid(str(self.home))

    def kill_engine(self, *, with_keeper=False):
        """`kill -9`. Alone, it is restarted by the keeper, and this waits for that."""
        engine, keeper = self.engine_pid(), self.keeper_pid()
        if with_keeper:
            os.kill(keeper, signal.SIGSTOP)  # so that neither sees the other die
        os.kill(engine, signal.SIGKILL)
        if with_keeper:
            os.kill(keeper, signal.SIGKILL)
            until(lambda: not (alive(engine) or alive(keeper)))
        else:
            until(lambda: self.engine_pid() not in (None, engine))

    def start_engine(self):
        """Start it from the lab's environment, never from the test's own. Returns its pid."""
        if not self.engine_pid():
            started = self.execute(sys.executable, "-c", _START_ENGINE, self.home)
            assert started.returncode == 0, started.stderr
        return self.engine_pid()

    def stop_engine(self):
        dial.stop(str(self.home))

    def engine_log(self):
        log = self.home / "engine.log"
        return log.read_text(errors="replace") if log.exists() else ""

    def processes(self):
        """Whatever runs with this lab's HOME or cockpit home, and so was started from it."""
        found, root = [], f"{self.root}/"
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                env = process.environ()
                homes = (env.get("HOME", ""), env.get("SUBAGENT_COCKPIT_HOME", ""))
                if any(f"{home}/".startswith(root) for home in homes):
                    found.append(process)
        return [each for each in found if each.pid != os.getpid() and alive(each.pid)]

    def disconnect(self):
        """Close every caller, client and terminal so far, and leave the engine running."""
        self._opened.close()

    def close(self):
        """Stop the engine, and with it the keeper and the agents. Fail if a process is left."""
        try:
            self.disconnect()
        finally:
            try:
                self.stop_engine()
            finally:
                left = self._end_leftovers()
                if "sockets" in vars(self):
                    shutil.rmtree(self.sockets)
        assert not left, f"Processes were left behind: {left}"

    def _end_leftovers(self):
        with suppress(TimeoutError):
            until(lambda: not self.processes(), timeout=20)
            return []
        left = []
        for process in self.processes():
            with suppress(psutil.Error):
                left.append((process.pid, process.cmdline()))
                process.kill()
        return left

    def _agent(self, name, adapter, variant):
        if adapter in _ACP_ADAPTERS:
            program, variable = _ACP_ADAPTERS[adapter]
            if not (self.bin / program).exists():
                write_program(self.bin / program, f'exec "${variable}" "$@"')
        usual = {"options": VENDOR_OPTIONS[adapter]} if adapter in VENDOR_OPTIONS else {}
        self.agents[name] = Scripted(self.root / "agents" / name, **usual | (variant or {}))
        return self.agents[name]

    def _folders_without_agents(self):
        """The folders of our commands and the system's, mirrored where one holds a real agent."""
        git = Path(shutil.which("git") or "/usr/bin/git")
        for number, folder in enumerate(dict.fromkeys([COMMANDS, git.parent, "/usr/bin", "/bin"])):
            if not any(Path(folder, name).exists() for name in _REAL_AGENTS):
                yield folder
                continue
            mirror = self.root / f"path-{number}"
            mirror.mkdir(exist_ok=True)
            for name in set(os.listdir(folder)) - _REAL_AGENTS:
                (mirror / name).symlink_to(Path(folder, name))
            yield mirror
