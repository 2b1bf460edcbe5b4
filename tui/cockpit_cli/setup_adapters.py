"""Install the pinned ACP adapters into the home with npm."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from cockpit_cli.printing import note
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import dig
from cockpit_core.model.results import AdapterInfo
from cockpit_core.views.figures import plural

_NODE = 22
_GET_NODE = f"Install Node {_NODE} or newer, with npm, then run `cockpit setup` again."


def needs_install(adapter: AdapterInfo, folder: Path) -> bool:
    """A copy on PATH is the user's own affair; ours must be the pinned version."""
    if not adapter.package or not adapter.package_path:
        return bool(adapter.package)
    if not Path(adapter.package_path).is_relative_to(folder):
        return False
    name, _, version = adapter.package.rpartition("@")
    try:
        manifest = json.loads((folder / "node_modules" / name / "package.json").read_bytes())
    except (OSError, ValueError):
        return True
    return bool(dig(manifest, "version") != version)


def npm_arguments(packages: Sequence[str], folder: Path) -> list[str]:
    # The optional dependencies are whole copies of the agents, which the user has already.
    return ["install", "--prefix", str(folder), "--omit=optional", *packages]


def find_npm() -> str:
    node, npm = shutil.which("node"), shutil.which("npm")
    if not node or not npm:
        missing = "npm" if node else "node"
        raise CockpitError(Code.AGENT_NOT_FOUND, f"`{missing}` is not on PATH. {_GET_NODE}")
    try:
        printed = subprocess.run(
            [node, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        printed = ""
    version = re.match(r"v(\d+)[\d.]*", printed)
    if not version or int(version[1]) < _NODE:
        found = f"is {version[0]}" if version else "does not run"
        raise CockpitError(Code.AGENT_VERSION_UNSUPPORTED, f"{node} {found}. {_GET_NODE}")
    return npm


def install(npm: str, packages: Sequence[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    quiet = ["--save-exact", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=http"]
    complaints: deque[str] = deque(maxlen=12)
    progress = _Progress()
    with subprocess.Popen(
        [npm, *npm_arguments(packages, folder), *quiet],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                if line.startswith("npm http"):
                    progress.step(failed="failed" in line)
                elif line.strip():
                    complaints.append(f"    {line.rstrip()}\n")
        except BaseException:
            process.terminate()
            raise
        finally:
            progress.end()
    if process.returncode:
        message = f"npm failed:\n{''.join(complaints)}Fix that, then run `cockpit setup` again."
        raise CockpitError(Code.AGENT_NOT_FOUND, message)


class _Progress:
    """One line that counts up on a terminal; elsewhere a line now and then."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._started = self._shown = time.monotonic()
        self._steps = 0
        self._show("starting")

    def step(self, *, failed: bool) -> None:
        self._steps += not failed
        now = time.monotonic()
        if failed or now - self._shown >= (0.1 if self._live else 5):
            self._shown = now
            state = "a download failed, trying again" if failed else plural(self._steps, "download")
            self._show(f"{state}, {now - self._started:.0f} s")

    def end(self) -> None:
        if self._live:
            self._show(
                f"{plural(self._steps, 'download')}, {time.monotonic() - self._started:.0f} s"
            )
            note()

    def _show(self, state: str) -> None:
        if self._live:
            sys.stderr.write("\r")
        note(f"  npm: {state}".ljust(60 * self._live), end="" if self._live else "\n")
