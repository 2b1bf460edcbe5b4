"""Make the commits of a merge as the user's own git would: with their hooks, and signed."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cockpit_core.workspace.checkouts import common_folder
from cockpit_core.workspace.git import NO_HOOKS, NOT_SPARSE, Git, GitError, Result

_USAGE_ERROR = 129


class Committer:
    """Collects what hooks print. With `verify` off, it skips those that `--no-verify` skips."""

    def __init__(self, repository: Git, scratch: Path, verify: bool) -> None:
        self.git = _with_identity(repository)
        self._scratch, self._verify = scratch, verify
        # The user's own, not the worktree's: those may be missing there, or be the agent's.
        self._hooks = os.path.abspath(repository.own_path("hooks"))
        self._printed: list[str] = []

    @property
    def output(self) -> str:
        return "\n".join(filter(None, self._printed))

    def hooked(self, git: Git) -> Git:
        # A setting reaches every git that a hook starts, so it is made only where it is needed.
        is_same = os.path.realpath(git.own_path("hooks")) == os.path.realpath(self._hooks)
        return git if is_same else git.setting({"core.hooksPath": self._hooks})

    def commit_index(self, staging: Git, message: str) -> None:
        options = ("--quiet", "--file=-", *(() if self._verify else ("--no-verify",)))
        self._check("The commit", self.hooked(staging).attempt("commit", *options, given=message))

    def before_merge(self, base: str, work: str) -> None:
        if self._verify and self._has("pre-merge-commit"):
            with self._spare_checkout(base, work) as (spare, _):
                self._check("The pre-merge-commit hook", self.run(spare, "pre-merge-commit"))

    def commit_tree(self, tree: str, parents: Sequence[str], message: str, folder: str) -> str:
        """The message's hooks run in `folder`, which has the project's tools installed."""
        kind = "merge" if len(parents) > 1 else "squash"
        file = self._scratch / f"{kind.upper()}_MSG"
        file.write_bytes(os.fsencode(message))
        there = self.git.within(folder)
        prepared = self.run(there, "prepare-commit-msg", str(file), kind)
        self._check("The prepare-commit-msg hook", prepared)
        if self._verify:
            self._check("The commit-msg hook", self.run(there, "commit-msg", str(file)))
        signed = ["-S"] if self.git.ask("config", "--bool", "commit.gpgSign") == "true" else []
        options = [word for parent in parents for word in ("-p", parent)]
        made = self.git.attempt("commit-tree", *signed, *options, "-F", str(file), tree)
        if made.code:
            raise GitError(f"Git cannot make the {kind} commit: {made.complaint}.")
        return made.output

    def after_merge(self, checkout: Git, squashed: bool) -> None:
        self._printed.append(self.run(checkout, "post-merge", "1" if squashed else "0").printed)

    def push(self, folder: str, remote: str, commit: str, branch: str) -> Result:
        """Just that branch, whatever the config adds to a push, and never by force."""
        options = ["--no-follow-tags", *(() if self._verify else ("--no-verify",))]
        git = self.hooked(self.git.within(folder))
        return git.attempt("push", *options, "--", remote, f"{commit}:refs/heads/{branch}")

    def run(self, git: Git, hook: str, *arguments: str) -> Result:
        """`git hook run` came only with git 2.36."""
        if not self._has(hook):
            return Result(0, b"", b"")
        # Through a shell, which like git takes a script that has no #! line.
        command = ["/bin/sh", "-c", '"$0" "$@"', os.path.join(self._hooks, hook), *arguments]
        return git.using(GIT_EDITOR=":").run(command, f"The {hook} hook", cwd=git.folder)

    def merged_tree(self, base: str, work: str) -> tuple[str, list[str]]:
        """The tree that holds both sides, or the paths that conflict."""
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        result = self.git.attempt("merge-tree", *options, base, work)
        if result.code == _USAGE_ERROR:  # git before 2.38 can merge only in a working tree
            with self._spare_checkout(base, work) as (spare, result):
                entries = spare.records("ls-files", "--unmerged")
                conflicts = list(dict.fromkeys(entry.split("\t", 1)[1] for entry in entries))
                tree = "" if result.code else spare("write-tree")
        else:
            tree, *conflicts = result.output.rstrip("\0").split("\0")
        if result.code and not conflicts:
            moved = "the two sides moved folders in conflicting ways"
            reason = result.complaint if result.errors else moved
            raise GitError(f"Git cannot merge the work: {reason}. Merge it by hand.")
        return tree, conflicts

    def _has(self, hook: str) -> bool:
        return os.access(os.path.join(self._hooks, hook), os.X_OK)

    def _check(self, what: str, result: Result) -> None:
        if result.code:
            advice = " `cockpit merge --no-verify` skips the commit hooks." if self._verify else ""
            hooks = ("pre-commit", "commit-msg", "pre-merge-commit")
            advice = advice if any(map(self._has, hooks)) else ""
            raise GitError(f"{what} failed.{advice}\n{result.printed}".rstrip())
        self._printed.append(result.printed)

    @contextmanager
    def _spare_checkout(self, base: str, work: str) -> Iterator[tuple[Git, Result]]:
        """The merge, uncommitted, in a checkout that the repository keeps no record of."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            own, files = Path(folder, "git"), Path(folder, "files")
            own.mkdir()
            files.mkdir()
            (own / "HEAD").write_text(f"{base}\n")
            (own / "commondir").write_bytes(os.fsencode(common_folder(self.git.folder)))
            (files / ".git").write_bytes(b"gitdir: " + os.fsencode(own))
            spare = self.git.within(files).using(GIT_WORK_TREE=str(files))
            quiet = spare.setting(NO_HOOKS | NOT_SPARSE | {"rerere.enabled": "false"})
            quiet = quiet.using(GIT_LFS_SKIP_SMUDGE="1")
            quiet("read-tree", "-u", "--reset", "--no-recurse-submodules", base)
            options = ("--no-commit", "--no-ff", "--no-verify-signatures")
            yield spare, quiet.attempt("merge", *options, work)


def _with_identity(git: Git) -> Git:
    for role in ("AUTHOR", "COMMITTER"):
        if git.ask("var", f"GIT_{role}_IDENT") is None:
            name = git.ask("config", "user.name") or "Subagent Cockpit"
            email = git.ask("config", "user.email") or "cockpit@localhost"
            git = git.using(**{f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email})
    return git
