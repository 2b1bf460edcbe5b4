"""Where a session works, and what has become of its work there."""

from typing import Literal

from cockpit_core.model.landing import PullRequest
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import Work, Worktree


class Place:
    def __init__(self, record: SessionRecord) -> None:
        self._record = record

    def move_into(self, worktree: Worktree, cwd: str) -> None:
        self._record.worktree, self._record.cwd = worktree, cwd
        self.set_branch(worktree.repository, worktree.branch)
        self.set_set_up("due")

    def set_branch(self, repository: str, branch: str) -> None:
        self._record.repository, self._record.branch = repository, branch

    def set_set_up(self, state: Literal["", "due", "running"]) -> None:
        self._record.set_up = state

    def set_port(self, port: int) -> None:
        self._record.port = port

    def set_cleared(self, cleared: bool) -> None:
        self._record.cleared = cleared

    def set_work(self, work: Work) -> None:
        self._record.work = work

    def set_landed(self, sentence: str, away: tuple[str, str] | None = None) -> None:
        record = self._record
        record.landed, record.landed_away = sentence, away or record.landed_away

    def set_pull_request(self, pull_request: PullRequest) -> None:
        self._record.pull_request = pull_request
