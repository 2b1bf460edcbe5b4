"""A real repository whose path has a space and letters outside ASCII."""

import os
import subprocess
from pathlib import Path

import pytest

from cockpit_core.workspace import worktrees

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


class Checkout:
    """Its `env` has no git identity, as on a fresh machine."""

    def __init__(self, path, root):
        self.path, self.root = Path(path), root
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}

    def git(self, *arguments, check=True):
        command = ["git", *_IDENTITY, "-c", "core.quotePath=false", *arguments]
        done = subprocess.run(command, cwd=self.path, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.rstrip("\n")

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, name, text):
        self.write(name, text)
        self.git("add", name)
        self.git("commit", "-m", f"Change {name}")

    def state(self):
        """Everything that a refused merge must leave alone."""
        paths = (path for path in self.path.rglob("*") if ".git" not in path.parts)
        files = {path: path.read_bytes() for path in paths if path.is_file()}
        refs = self.git("show-ref", "--head")
        return files, refs, self.git("status", "--porcelain"), self.git("ls-files", "--stage")

    def worktree(self, name="rate limit"):
        """A session's worktree, and a Checkout of its folder."""
        folder = self.root / "the home" / "worktrees"
        worktree, _, _ = worktrees.create(str(self.path), folder, name, self.env)
        return worktree, Checkout(worktree.path, self.root)


@pytest.fixture
def empty(tmp_path):
    checkout = Checkout(tmp_path.resolve() / "my prøject", tmp_path.resolve())
    checkout.path.mkdir()
    return checkout


@pytest.fixture
def main(empty):
    empty.git("init", "--template=", "-b", "main")
    empty.write("api.py", "".join(f"line {number}\n" for number in range(20)))
    empty.write("README.md", "# Project\n")
    empty.write(".gitignore", "build/\n")
    empty.git("add", ".")
    empty.git("commit", "-m", "Start")
    return empty
