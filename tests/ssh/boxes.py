"""Hosts behind real sshds, and an `ssh` on this machine's PATH that knows them by name."""

import shlex

from tests.ssh.box import Box
from tests.ssh.programs import program
from tests.support.lab import Lab
from tests.support.machines import Machines, log_in_with_cockpit
from tests.support.scripted import write_program


class Boxes(Machines):
    """Each host is a lab with `coder`, its `box` and the `link` that leads there."""

    def __init__(self, near):
        super().__init__(near)
        self.ssh_config = near.root / "ssh_config"
        self.ssh_config.write_text("")
        ssh = shlex.join([program("ssh"), "-F", str(self.ssh_config)])
        write_program(near.bin / "ssh", f'exec {ssh} "$@"')

    def boot(self, name, options="", **shape):
        """ssh takes the first value that it finds, so `options` beat the box's own."""
        far = self._opened.enter_context(Lab(f"{self.near.root}-{name}"))
        far.coder = far.scripted("coder")
        log_in_with_cockpit(far)
        far.box = self._opened.enter_context(Box(far))
        far.link = far.box.link(**shape)
        settings = (far.box.folder / "config").read_text().partition("\n")[2]
        with self.ssh_config.open("a") as file:
            file.write(f"Host {name}\nPort {far.link.port}\n{options}\n{settings}")
        return far

    def add(self, name, **shape):
        far = self.boot(name, **shape)
        self.tables[name] = {"ssh": name, "projects": {str(self.near.project): str(far.project)}}
        self.configure()
        return far
