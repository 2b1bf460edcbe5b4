"""A real repository whose path has a space and letters outside ASCII."""

import asyncio
import itertools
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from cockpit_core.workspace.merging import Order
from cockpit_core.workspace.records import Activity
from cockpit_core.workspace.workspace import Site, Workspace
from tests.support.scripted import write_program

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
_names = itertools.count()


class Session:
    """A session's use of the workspace, without the engine and without waiting."""

    def __init__(self, checkout, worktree=None):
        self.home, self.workspace = checkout.home, Workspace(checkout.home)
        self.worktree, self.env, self.turns = worktree, checkout.env, 0
        self.site = Site(f"session-{next(_names)}", str(checkout.path), checkout.env, worktree)

    def begin(self):
        self.turns += 1
        asyncio.run(self.workspace.begin_turn(self.site, self.turns))

    def end(self, **activity):
        return asyncio.run(self.workspace.end_turn(self.site, self.turns, Activity(**activity)))

    @contextmanager
    def turn(self, ran_commands=True, **activity):
        self.begin()
        yield
        self.end(ran_commands=ran_commands, **activity)

    def diff(self, turn=None, **options):
        return asyncio.run(self.workspace.diff(self.site, turn, **options))

    def paths(self, turn=None):
        diff = self.diff(turn)
        assert diff.gaps == ()
        return [change.path for change in diff.files]

    def preview(self, turn=None, redo=False):
        return asyncio.run(self.workspace.preview_undo(self.site, turn, redo))

    def undo(self, turn=None, redo=False, plan=None):
        return asyncio.run(self.workspace.undo(self.site, turn, redo, plan))

    def merge(self, message="Work", verify=True, squash=False):
        return asyncio.run(
            self.workspace.merge(self.site, Order(subject=message, verify=verify, squash=squash))
        )

    def leftovers(self):
        return asyncio.run(self.workspace.leftovers(self.worktree, self.env, "", self.site.session))

    def ensure(self):
        asyncio.run(self.workspace.ensure_worktree(self.worktree, self.env))

    def remove(self):
        asyncio.run(self.workspace.remove_worktree(self.worktree, self.env))

    def recover(self):
        asyncio.run(self.workspace.recover(self.env))

    def forget(self):
        freed = asyncio.run(self.workspace.forget(self.site.session))
        return freed + asyncio.run(self.workspace.sweep(self.env))


class Checkout:
    """Its `env` has no git identity, as on a fresh machine."""

    def __init__(self, path, root):
        self.path, self.root, self.home = Path(path), root, root / 'the: "home"'
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}

    def git(self, *arguments, check=True):
        command = ["git", *_IDENTITY, "-c", "core.quotePath=false", *arguments]
        command[1:1] = ["-c", "protocol.file.allow=always"]
        done = subprocess.run(command, cwd=self.path, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.rstrip("\n")

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, name, text):
        self.write(name, text)
        self.git("add", name)
        self.git("commit", "-m", f"Change {name}")

    def at(self, path):
        other = Checkout(self.path / path, self.root)
        other.env = self.env
        return other

    def files(self):
        """Each file's bytes and whether it is executable, and each link's target."""
        found = {}
        for path in self.path.rglob("*"):
            name = str(path.relative_to(self.path))
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_file() and ".git" not in path.parts:
                found[name] = path.read_bytes(), bool(path.stat().st_mode & 0o100)
        return found

    def state(self):
        """Everything that a refused merge must leave alone."""
        refs, staged = self.git("show-ref", "--head"), self.git("ls-files", "--stage")
        return self.files(), refs, self.git("status", "--porcelain"), staged

    def hook(self, name, body):
        write_program(self.path / ".git/hooks" / name, body)

    def wrap_git(self, body):
        """Run some shell before each git of the workspace's; its arguments are in `$*`."""
        real = shutil.which("git")
        program = write_program(self.root / "bin" / "git", f'{body}\nexec {real} "$@"')
        self.env["PATH"] = f"{program.parent}:{os.environ['PATH']}"

    def session(self):
        return Session(self)

    def create(self, name="rate limit"):
        folder = self.home / "worktrees"
        making = Workspace(self.home).create_worktree(str(self.path), folder, name, self.env)
        return asyncio.run(making)

    def worktree(self, name="rate limit"):
        """A session in a worktree, and a Checkout of its folder."""
        worktree, _, _ = self.create(name)
        own = self.at(worktree.path)
        return Session(own, worktree), own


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


@pytest.fixture
def library(main):
    """A repository that `main` has as its submodule `lib`."""
    library = main.at(main.root / "library")
    library.write("lib.py", "one\n")
    library.git("init", "--template=", "-b", "main")
    library.commit("lib.py", "one\n")
    main.git("submodule", "add", library.path, "lib")
    main.git("commit", "-m", "Add lib")
    return library


@pytest.fixture
def lfs(main):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    main.git("lfs", "install", "--local")
    main.commit(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
    main.commit("model.bin", b"\0first" * 100)
