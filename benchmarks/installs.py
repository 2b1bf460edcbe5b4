"""Other people's programs, which are installed once, under .tools/."""

import shutil
import subprocess
from pathlib import Path

TOOLS = Path(__file__).parents[1] / ".tools"
# `make test-agents` provides a Node 22 where the machine's is older.
NODE = shutil.which("node", path=TOOLS / "bin") or shutil.which("node")


class NotInstalledError(Exception):
    """Its text says why."""


def from_npm(*packages):
    """Returns the folder that holds their `node_modules`."""
    if not (NODE and shutil.which("npm")):
        raise NotInstalledError("there is no Node")
    folder = _folder(packages[0])
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    return _once(folder, packages, ["npm", "install", *options, "--prefix", folder, *packages])


def from_pypi(package, python):
    """Returns the folder of its commands. `python` is the version that it needs."""
    folder = _folder(package)
    if found := shutil.which(f"python{python}"):
        create = [found, "-m", "venv", folder]
    elif shutil.which("micromamba"):
        wanted = ["-c", "conda-forge", f"python={python}", "pip"]
        create = ["micromamba", "create", "-yq", "-p", folder, *wanted]
    else:
        raise NotInstalledError(f"there is no Python {python}, and no micromamba")
    install = [folder / "bin" / "python", "-m", "pip", "install", "--quiet", package]
    return _once(folder, [package], create, install) / "bin"


def _folder(package):
    return TOOLS / "peers" / "".join(c if c.isalnum() else "-" for c in package).strip("-")


def _once(folder, packages, *commands):
    done, wanted = folder / "installed.txt", " ".join(packages)
    if not (done.exists() and done.read_text() == wanted):
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        for command in commands:
            if (ran := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise NotInstalledError((ran.stderr.strip().splitlines() or ["it failed"])[0])
        done.write_text(wanted)
    return folder
