"""Further labs as the hosts of one, each behind a program that stands in for ssh."""

import json
import os
import shlex
import signal
from contextlib import ExitStack, suppress

import psutil
import tomli_w

from tests.support.lab import Lab, until
from tests.support.scripted import write_program


def log_in_with_cockpit(lab):
    """The login shell greets, and only it has `cockpit` on the PATH."""
    lines = ["echo 'Welcome! {\"protocol\": 0}'", "printf 'no line end'", "export FAR=its-own"]
    lines.append(f"export PATH={shlex.quote(lab.env['PATH'])}")
    (lab.user_home / ".profile").write_text("\n".join(lines) + "\n")


class Machine(Lab):
    def __init__(self, root, name):
        super().__init__(root)
        self.name = name
        self.coder = self.scripted("coder")
        log_in_with_cockpit(self)
        env = shlex.join(f"{k}={v}" for k, v in (self.env | {"PATH": "/usr/bin:/bin"}).items())
        self._down = self.root / "down"
        refusal = f"test -e {shlex.quote(str(self._down))} && echo 'No route' >&2 && exit 255"
        start = f'cd {shlex.quote(str(self.user_home))} && exec env {env} "$@"'
        self.way = write_program(self.root / "way-in", f"{refusal}\n{start}")

    def bridges(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if process.cmdline()[-1:] == ["link"]:
                    found.append(process)
        return found

    def cut(self):
        """End the link, and refuse new ones until `mend`."""
        self._down.touch()
        self.signal_bridges(signal.SIGKILL)

    def mend(self):
        self._down.unlink()

    def signal_bridges(self, number):
        for process in self.bridges():
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)


class Machines:
    """`near` has the others in its config, and its project is theirs."""

    def __init__(self, near):
        self.near = near
        self.tables = {}
        self.text = ""
        self._opened = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.near.disconnect()
            self.near.stop_engine()  # or its links would start the others' again
        finally:
            self._opened.close()

    def add(self, name, *, mapped=True):
        far = self._opened.enter_context(Machine(f"{self.near.root}-{name}", name))
        projects = {str(self.near.project): str(far.project)} if mapped else {}
        self.tables[name] = {"command": [str(far.way)], "projects": projects}
        self.configure()
        return far

    def configure(self, text=None):
        self.text = self.text if text is None else text
        self.near.configure(f"{self.text}\n{tomli_w.dumps({'hosts': self.tables})}")

    def share_repository(self, *others):
        self.near.repository()
        for far in others:
            far.git("clone", self.near.project, far.project, cwd=far.root)

    def data(self, *arguments, **options):
        done = self.near.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def connected(self):
        until(lambda: all(each["connected"] for each in self.data("hosts")))

    def out_of_date(self, name):
        until(lambda: any(h["name"] == name and not h["connected"] for h in self.data("hosts")))

    def start(self, host, text, *options):
        """Returns the session's id."""
        done = self.near.run("run", "coder", "--host", host, "--no-wait", *options, text)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def waiting(self, count=1):
        return until(lambda: len(found := self.data("pending")) == count and found)
