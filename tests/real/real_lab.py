"""A lab in which the pinned agents run against the scripted model."""

import json
import socket
from pathlib import Path

from tests.real.scripted_model import ScriptedModel
from tests.real.vendors import VENDORS
from tests.support.lab import Lab

TOOLS = Path(__file__).parents[2] / ".tools" / "bin"
PROGRAMS = (*VENDORS, "codex-acp", "claude-agent-acp", "node")


class RealLab(Lab):
    """Every agent is on PATH and logged in to `model`."""

    def __init__(self, root, model_host="127.0.0.1"):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert not _reaches_out(), f"Run real agents through tests/real/run, not on {interfaces}"
        missing = [name for name in PROGRAMS if not (TOOLS / name).exists()]
        assert not missing, f"{missing} not installed. Run tests/real/install."
        super().__init__(root)
        self.model = ScriptedModel(model_host)
        self.model.project = str(self.project)
        self.env["PATH"] = f"{TOOLS}:{self.env['PATH']}"
        for vendor in VENDORS.values():
            self.env |= vendor.env(self.model.url)
            for name, text in vendor.files(self.model.url).items():
                self.save(name, text)

    def subagent(self, name, adapter, **config_keys):
        """Add a subagent on a real agent. Returns the vendor, which makes the script's steps."""
        self._subagents[name] = {"adapter": adapter, **config_keys}
        self.configure(self._config)
        return VENDORS[adapter]

    def save(self, name, text):
        """Write a file in the user's home."""
        path = self.user_home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def amend(self, name, **settings):
        """Set keys of a JSON file in the user's home."""
        self.save(name, json.dumps(json.loads((self.user_home / name).read_text()) | settings))

    def close(self):
        try:
            super().close()
        finally:
            self.model.close()


def _reaches_out():
    """Whether the kernel has a route to anywhere but loopback."""
    return len(Path("/proc/net/route").read_text().splitlines()) > 1
