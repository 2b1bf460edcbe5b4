"""Bring a worktree's work into its original branch, entirely or not at all.

The result is built as commits that nothing refers to. Only then does the original branch move,
by a fast-forward, which git refuses as a whole if it would overwrite anything uncommitted.
"""

import shlex
import tempfile
from collections.abc import Mapping
from pathlib import PurePosixPath

from cockpit_core.model.results import Merged
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace.checkouts import (
    checked_out_at,
    exclusive,
    holds_files,
    is_being_rebased,
    is_checkout,
    require_repository,
)
from cockpit_core.workspace.git import Git, GitError, listed

_UNCHANGED = "Nothing was changed."
_USAGE_ERROR = 129


def merge(worktree: Worktree, message: str, env: Mapping[str, str]) -> Merged:
    """Merge commits, edits and untracked files. `message` is for the uncommitted ones."""
    with exclusive(worktree.repository):
        git = _with_identity(require_repository(worktree, env))
        own = git.within(worktree.path)
        branch, base = _target(git, worktree)
        name = branch or "HEAD"
        head = own.commit_of("HEAD") if is_checkout(own) else None
        work = _commit_everything(own, head, message) if head else _branch_tip(git, worktree)
        result = _combine(git, worktree, name, base, work)
        files = git.records("diff-tree", "-r", "--name-only", base, result)
        if result != base:
            _advance(git, worktree, branch, base, result, files)
        if head and work != head:
            _record(own, head, work)
    return Merged(name, None if result == base else result, tuple(map(readable, files)))


def _with_identity(git: Git) -> Git:
    for role in ("AUTHOR", "COMMITTER"):
        if git.ask("var", f"GIT_{role}_IDENT") is None:
            name = git.ask("config", "user.name") or "Subagent Cockpit"
            email = git.ask("config", "user.email") or "cockpit@localhost"
            git = git.using(**{f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email})
    return git


def _target(git: Git, worktree: Worktree) -> tuple[str, str]:
    """The branch to move, or "" for a checkout that is on none, and where it stands."""
    branch = worktree.base_branch
    if not branch and git.folder == worktree.repository:
        branch = git.current_branch()
        if not branch and (head := git.commit_of("HEAD")):
            return "", head
    commit = git.commit_of(f"refs/heads/{branch}")
    if commit is None:
        raise GitError(
            f"The original branch {branch or 'HEAD'} no longer exists. {_UNCHANGED} Create it "
            f"again, or commit the work in {worktree.path} and run `git merge {worktree.branch}`."
        )
    if is_being_rebased(git, branch):
        raise GitError(f"{branch} is being rebased. {_UNCHANGED} Finish that, then merge again.")
    return branch, commit


def _branch_tip(git: Git, worktree: Worktree) -> str:
    if holds_files(worktree.path):
        raise GitError(
            f"{worktree.path} is no longer a git worktree, but holds files. {_UNCHANGED} "
            f"Run `git worktree repair` in {worktree.repository}, or move the files elsewhere."
        )
    if tip := git.commit_of(f"refs/heads/{worktree.branch}"):
        return tip
    raise GitError(
        f"The worktree {worktree.path} and its branch {worktree.branch} have both been removed, "
        "so there is nothing to merge."
    )


def _commit_everything(own: Git, head: str, message: str) -> str:
    """A commit of the worktree as it stands. Its branch and index stay as they are."""
    if unresolved := _unresolved(own):
        raise GitError(
            f"The worktree {own.folder} has unresolved conflicts in {listed(unresolved)}. "
            f"{_UNCHANGED} Resolve them there and `git add` them, then merge again."
        )
    if any(own.own_path(name).exists() for name in ("rebase-merge", "rebase-apply")):
        raise GitError(
            f"A rebase is under way in {own.folder}. {_UNCHANGED} Finish it, then merge again."
        )
    # Git lists a folder instead of its files only when the folder is a repository.
    if nested := [path for path in own.uncommitted() if path.endswith("/")]:
        raise GitError(
            f"{listed(nested)} in {own.folder} is a git repository of its own, whose files a "
            f"merge would leave behind. {_UNCHANGED} Remove its .git folder, or ignore it."
        )
    with own.private_index(own.own_path("index")) as staging:
        staging("add", "--all")
        tree = staging("write-tree")
    parents = ["-p", head]
    if merging := own.commit_of("MERGE_HEAD"):
        parents += ["-p", merging]
    elif tree == own("rev-parse", f"{head}^{{tree}}"):
        return head
    text = message.replace("\0", "").strip() or "Work of a subagent"
    return own("commit-tree", tree, *parents, given=text + "\n")


def _unresolved(git: Git) -> list[str]:
    entries = git.records("ls-files", "--unmerged")
    return list(dict.fromkeys(entry.split("\t", 1)[1] for entry in entries))


def _combine(git: Git, worktree: Worktree, name: str, base: str, work: str) -> str:
    """The commit that holds both sides."""
    if git.contains(base, work):
        return base
    if git.contains(work, base):
        return work
    tree, conflicts = _merged_tree(git, base, work)
    if conflicts:
        command = shlex.join(["git", "merge", base[:12] if name == "HEAD" else name])
        raise GitError(
            f"The work conflicts with {name} in {listed(conflicts, 100)}. {_UNCHANGED} "
            f"Have the session commit, run `{command}` in {worktree.path} and resolve the "
            "conflicts; then merge again."
        )
    message = f"Merge branch '{worktree.branch}' into {name}\n"
    return git("commit-tree", tree, "-p", base, "-p", work, given=message)


def _merged_tree(git: Git, base: str, work: str) -> tuple[str, list[str]]:
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    result = git.attempt("merge-tree", *options, base, work)
    if result.code == _USAGE_ERROR:
        return _merged_in_a_spare_checkout(git, base, work)
    tree, *conflicts = result.output.rstrip("\0").split("\0")
    if result.code and not conflicts:
        reason = result.complaint or "the two sides moved folders in conflicting ways"
        raise GitError(f"Git cannot merge the work: {reason}. {_UNCHANGED} Merge it by hand.")
    return tree, conflicts


def _merged_in_a_spare_checkout(git: Git, base: str, work: str) -> tuple[str, list[str]]:
    """Git before 2.38 can merge only in a working tree."""
    quiet = ("-c", "core.hooksPath=/dev/null", "-c", "rerere.enabled=false")
    with tempfile.TemporaryDirectory(prefix="cockpit-merge-") as folder:
        git(*quiet, "worktree", "add", "--quiet", "--detach", folder, base)
        try:
            spare = git.within(folder)
            result = spare.attempt(*quiet, "merge", "--no-commit", "--no-ff", work)
            if conflicts := _unresolved(spare):
                return "", conflicts
            if result.code:
                raise GitError(f"Git cannot merge the work: {result.complaint}. {_UNCHANGED}")
            return spare("write-tree"), []
        finally:
            git.attempt("worktree", "remove", "--force", folder)


def _advance(
    git: Git, worktree: Worktree, branch: str, base: str, result: str, files: list[str]
) -> None:
    folder = checked_out_at(git, branch) if branch else worktree.repository
    if folder is None:
        git("update-ref", "-m", f"merge {worktree.branch}", f"refs/heads/{branch}", result, base)
        return
    checkout = git.within(folder).using(GIT_REFLOG_ACTION=f"merge {worktree.branch}")
    if in_the_way := _overlapping(checkout.uncommitted(), files):
        raise GitError(
            f"The merge would overwrite uncommitted changes in {folder}: {listed(in_the_way, 100)}"
            f". {_UNCHANGED} Commit or stash them, then merge again."
        )
    # The branch's own merge options, such as --squash, must not turn this into something else.
    plainly = ("-c", f"branch.{branch}.mergeOptions=") if branch and "=" not in branch else ()
    options = ("--quiet", "--ff-only", "--no-overwrite-ignore", "--no-verify-signatures")
    outcome = checkout.attempt(*plainly, "merge", *options, result)
    if outcome.code:
        raise GitError(f"Git refused to merge in {folder}: {outcome.complaint} {_UNCHANGED}")


def _overlapping(uncommitted: list[str], incoming: list[str]) -> list[str]:
    """Also a file that stands where a folder is to come, and the reverse."""
    files = {PurePosixPath(path) for path in incoming}
    touched = files | {folder for path in files for folder in path.parents}
    return [
        path
        for path in uncommitted
        if PurePosixPath(path) in touched or not files.isdisjoint(PurePosixPath(path).parents)
    ]


def _record(own: Git, head: str, work: str) -> None:
    """Put the new commit on the session's branch, so that its next merge starts from there."""
    if own.ask("update-ref", "-m", "commit for a merge", "HEAD", work, head) is not None:
        own.attempt("reset", "--quiet")  # the index alone; this also ends a resolved merge
