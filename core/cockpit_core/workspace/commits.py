"""Make the commits of a merge as the user's own git would: with their hooks, and signed.

For a sandboxed session the hooks run inside, since they run its code, and the signing outside.
"""

import dataclasses
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from cockpit_core.sandbox.box import Sandbox
from cockpit_core.sandbox.credentials import without_passwords
from cockpit_core.sandbox.explanations import explain
from cockpit_core.workspace.checkouts import common_folder
from cockpit_core.workspace.git import NO_HOOKS, NOT_SPARSE, Git, GitError, Result

_USAGE_ERROR = 129
_AUTHOR = "--format=%an%x00%ae%x00%ad"
_LFS_HOOK = re.compile(rb"git[- ]lfs pre-push")  # which needs logins, so it is run outside


class Committer:
    """Collects what hooks print. With `verify` off, it skips those that `--no-verify` skips."""

    def __init__(self, repository: Git, scratch: Path, verify: bool) -> None:
        self.git = _with_identity(repository)
        self._scratch, self._verify = scratch, verify
        # The user's own, not the worktree's: those may be missing there, or be the agent's.
        self._hooks = os.path.abspath(repository.unguarded().own_path("hooks"))
        self._printed: list[str] = []

    @property
    def output(self) -> str:
        return "\n".join(filter(None, self._printed))

    def hooked(self, git: Git) -> Git:
        if git.confinement:
            return git
        # A setting reaches every git that a hook starts, so it is made only where it is needed.
        is_same = os.path.realpath(git.own_path("hooks")) == os.path.realpath(self._hooks)
        return git if is_same else git.setting({"core.hooksPath": self._hooks})

    def commit_index(self, staging: Git, message: str) -> None:
        if staging.confinement:
            self._commit_by_steps(staging, message)
            return
        options = ("--quiet", "--file=-", *(() if self._verify else ("--no-verify",)))
        self._check("The commit", self.hooked(staging).attempt("commit", *options, given=message))

    def on_branch(self, git: Git) -> Git:
        """For moving a worktree's HEAD, among files where its agent could have left links."""
        if (confinement := git.confinement) is None:
            return git
        common, shared = common_folder(git.folder), ["reftable"]
        if "/" not in confinement.branch:
            shared += ["refs/heads", "logs/refs/heads"]
        is_own = git.current_branch() == confinement.branch
        return git.inside(*(common / name for name in shared if is_own)).setting(NO_HOOKS)

    def sign_all(self, tip: str, base: str) -> str:
        """The tip of the same commits, each with a signature, if the user signs theirs."""
        git, made = self.git, dict[str, str]()
        if not (git.confinement and self._signs):
            return tip
        order = ("--reverse", "--topo-order", "--parents")
        for line in git("rev-list", *order, tip, "--not", base, "--remotes", "--").splitlines():
            commit, *parents = line.split()
            head, _, message = git.data("cat-file", "commit", commit).partition(b"\n\n")
            if b"\ngpgsig" in head and made.keys().isdisjoint(parents):
                continue
            facts = git("log", "-1", "--no-show-signature", "--date=raw", _AUTHOR, commit, "--")
            name, email, date = facts.split("\0")
            author = git.using(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=date)
            new_parents = [made.get(parent, parent) for parent in parents]
            made[commit] = self._commit(
                author, f"{commit}^{{tree}}", new_parents, message, "signed"
            )
        return made.get(tip, tip)

    def before_merge(self, base: str, work: str) -> None:
        if self._verify and self._has("pre-merge-commit"):
            with self._spare_checkout(base, work) as (spare, _):
                self._check("The pre-merge-commit hook", self.run(spare, "pre-merge-commit"))

    def commit_tree(
        self, tree: str, parents: Sequence[str], message: str, folder: str, kind: str = ""
    ) -> str:
        """The message's hooks run in `folder`, which has the project's tools installed."""
        kind = kind or ("merge" if len(parents) > 1 else "squash")
        file = Path(tempfile.mkdtemp(dir=self._scratch), f"{kind.upper()}_MSG")
        file.write_bytes(os.fsencode(message))
        there = self.git.within(folder)
        prepared = self.run(there, "prepare-commit-msg", str(file), kind)
        self._check("The prepare-commit-msg hook", prepared)
        if self._verify:
            self._check("The commit-msg hook", self.run(there, "commit-msg", str(file)))
        if not file.is_file() or file.resolve() != self._scratch.resolve().joinpath(
            *file.parts[-2:]
        ):
            raise GitError("A hook has put something else in the place of the commit's message.")
        return self._commit(self.git, tree, parents, file.read_bytes(), kind)

    def after_merge(self, checkout: Git, squashed: bool) -> None:
        if confinement := checkout.confinement:  # it runs what has just landed, and there
            confinement = replace(
                confinement, directory=checkout.folder, worktree="", branch="", base=""
            )
            checkout = dataclasses.replace(checkout, confinement=confinement)
        self._printed.append(self.run(checkout, "post-merge", "1" if squashed else "0").printed)
        if confinement:
            Sandbox(confinement, checkout.env).disable_plants(is_over=True)

    def push(self, folder: str, remote: str, commit: str, branch: str) -> Result:
        """Just that branch, whatever the config adds to a push, and never by force."""
        options = ["--no-follow-tags", *(() if self._verify else ("--no-verify",))]
        git = self.hooked(self.git.within(folder))
        if git.confinement and self._verify and self._has("pre-push"):
            url, none = git("remote", "get-url", "--push", "--", remote), "0" * len(commit)
            before = git.commit_of(f"refs/remotes/{remote}/{branch}") or none
            line = f"{commit} {commit} refs/heads/{branch} {before}\n"
            inside, url = git.using(GIT_LFS_SKIP_PUSH="1"), without_passwords(url)
            checked = self.run(inside, "pre-push", remote, url, given=line)
            if not checked.code and _LFS_HOOK.search(Path(self._hooks, "pre-push").read_bytes()):
                checked = git.attempt("lfs", "push", "--", remote, commit)
            if checked.code:
                return checked
            self._printed.append(checked.printed)
        return git.attempt("push", *options, "--", remote, f"{commit}:refs/heads/{branch}")

    def run(self, git: Git, hook: str, *arguments: str, given: str = "") -> Result:
        """`git hook run` came only with git 2.36."""
        if not self._has(hook):
            return Result(0, b"", b"")
        # Through a shell, which like git takes a script that has no #! line.
        command = ["/bin/sh", "-c", '"$0" "$@"', os.path.join(self._hooks, hook), *arguments]
        git = git.using(GIT_EDITOR=":").inside(self._scratch)
        result = git.run(command, f"The {hook} hook", given, cwd=git.folder)
        why = result.code and git.confinement and explain(result.printed, git.confinement, git.env)
        return Result(result.code, result.data, result.errors + why.encode()) if why else result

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

    @cached_property
    def _signs(self) -> bool:
        return self.git.ask("config", "--bool", "commit.gpgSign") == "true"

    def _commit(
        self, git: Git, tree: str, parents: Sequence[str], message: bytes, kind: str
    ) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        signed = ["-S"] if self._signs else []
        made = git.attempt("commit-tree", *signed, *options, tree, given=message)
        if made.code:
            raise GitError(f"Git cannot make the {kind} commit: {made.complaint}.")
        return made.output

    def _commit_by_steps(self, staging: Git, message: str) -> None:
        """What `git commit` does, so that each step runs on its own side of the sandbox."""
        if self._verify:
            self._check("The commit", self.run(staging, "pre-commit"))
        parents = [*filter(None, map(staging.commit_of, ("HEAD", "MERGE_HEAD")))]
        commit = self.commit_tree(
            staging("write-tree"), parents, message, staging.folder, "message"
        )
        reason = f"commit: {message.splitlines()[0]}"
        self.on_branch(staging)("update-ref", "-m", reason, "HEAD", commit, parents[0])
        self._printed.append(self.run(staging, "post-commit").printed)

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
