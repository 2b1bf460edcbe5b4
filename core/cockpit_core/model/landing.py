"""What landing a session's work would do, and the pull request that it may become."""

from typing import Literal

from msgspec import Struct

from cockpit_core.model.checks import Verdicts

How = Literal["merge", "squash", "pr"]


class Hosted(Struct, frozen=True):
    """A repository on a forge: GitHub, GitLab, Gitea or the like."""

    site: str  # such as https://github.com
    path: str  # such as owner/name


class ForgeCheck(Struct, frozen=True, omit_defaults=True):
    name: str
    status: Literal["passed", "failed", "pending"]
    url: str = ""
    summary: str = ""
    log: str = ""  # where in the forge's API its log is, or else the end of that log


class ForgeComment(Struct, frozen=True, omit_defaults=True):
    id: str
    author: str
    text: str
    path: str = ""
    line: int | None = None


class PullRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    state: Literal["pushed", "open", "merged", "closed"]  # `pushed`: none is known to be open
    remote: str
    branch: str  # its name on the remote
    commit: str  # the last that was pushed
    tree: str = ""  # names its files
    url: str = ""  # while `pushed`, the address at which to open one, if that is known
    number: int = 0
    program: str = ""  # gh, glab or tea
    hosted: Hosted | None = None
    checks: tuple[ForgeCheck, ...] = ()
    new_comments: int = 0
    sent: tuple[str, ...] = ()  # ids of the comments that the agent has been given
    problem: str = ""  # why the forge could not be read the last time

    @property
    def failing(self) -> tuple[ForgeCheck, ...]:
        return tuple(check for check in self.checks if check.status == "failed")


class Feedback(Struct, frozen=True):
    """A pull request as it is now, with what the agent has yet to hear of."""

    pull_request: PullRequest
    failing: tuple[ForgeCheck, ...]  # with the ends of their logs
    comments: tuple[ForgeComment, ...]


class FileStat(Struct, frozen=True):
    path: str
    added: int
    removed: int


class LandingPlan(Struct, frozen=True, kw_only=True):
    branch: str
    base: str
    base_ref: str  # what `git merge` takes for the base, which may be on no branch
    tree: str  # names the session's files; give it back to land just those
    message: str  # a suggestion
    files: tuple[FileStat, ...]  # the first of them
    file_count: int
    added: int
    removed: int
    conflicts: tuple[str, ...] = ()
    obstacle: str = ""  # what else would stop a merge or a squash, such as the user's own edits
    behind: int = 0  # commits of the base that the work lacks
    remote: str = ""  # where a pull request's branch would go; "" if there is nowhere
    unpushed: int = 0  # commits of the base that a push would publish with the work
    verdicts: Verdicts = Verdicts()  # as they stand for `tree`
    pull_request: PullRequest | None = None
