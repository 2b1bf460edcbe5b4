"""Land work that was committed on another machine, from a pack of its commits.

It is an agent's work, with no sandbox here to run it in, so none of this machine's hooks runs.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cockpit_core.model.changes import Merged
from cockpit_core.model.hosts import PackedWork
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import one_line
from cockpit_core.workspace.checkouts import common_folder, repository_of
from cockpit_core.workspace.git import NO_HOOKS, Git, GitError
from cockpit_core.workspace.landing import Landing
from cockpit_core.workspace.merging import Merge, Order
from cockpit_core.workspace.records import Checkpoint
from cockpit_core.workspace.source import Staged
from cockpit_core.workspace.target import Target

_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def checkout_for(
    host: str, work: PackedWork, places: tuple[str, str | None], env: Mapping[str, str]
) -> Git:
    """`places` are the client's directory and the project's by the config. The second counts only
    if the first is no checkout of that project.
    """
    if not all(map(_OBJECT_ID.fullmatch, (work.commit, work.fork))):
        raise GitError(f"{host} sent work that names no commit. Nothing was changed.")
    own, configured = (repository_of(place) if place else None for place in places)
    if own and configured and common_folder(own) != common_folder(configured):
        own = own if Git.at(own, env).commit_of(work.fork) else None
    if not (top := own or configured):
        raise GitError("This is not a git checkout. Run it in yours of the session's project.")
    git = Git.at(top, env).setting(NO_HOOKS)
    if not (branch := git.current_branch()):
        message = f"{top} is on no branch, where the work would be lost. Nothing was changed."
        raise GitError(f"{message} Switch to the branch that it should go to.")
    if not git.contains("HEAD", work.fork):  # the host's other commits would come too, unreviewed
        raise GitError(
            f"The work builds on commit {work.fork[:10]} of {one_line(work.base)} on {host}, which "
            f"{branch} in {top} lacks. Nothing was changed. Pull that commit first, or switch to a "
            "branch that has it."
        )
    return git


def land(
    stores: Path, git: Git, host: str, work: PackedWork, order: Order, landing: Landing
) -> Merged:
    git("index-pack", "--stdin", "--strict", given=work.pack)  # which refuses a path such as .git
    if git.commit_of(work.commit) != work.commit or not git.contains(work.commit, work.fork):
        raise GitError(f"{host} sent work that is not whole. Nothing was changed.")
    branch = f"{host}:{one_line(work.branch)}"
    worktree = Worktree("", branch, git.folder, git.current_branch(), work.fork)
    advice = (
        f"Bring your branch's commits to {one_line(work.base)} on {host}, have the session merge "
        "that and resolve the conflicts; then merge again."
    )
    history = f"from-{host}-{re.sub(r'[^A-Za-z0-9]+', '-', work.branch)[:100]}"
    source = _Received(Staged(work.commit, work.commit, Checkpoint(work.tree), git.folder))
    order = replace(order, on_conflict=advice)
    return Merge(stores, git, worktree, history, landing.folder, order, source).run(landing)


class _Received:
    def __init__(self, staged: Staged) -> None:
        self._staged = staged

    def stage(self, target: Target) -> Staged:
        return self._staged

    @contextmanager
    def committed(self, staged: Staged, message: str, signed_from: Target | None) -> Iterator[str]:
        yield staged.commit
