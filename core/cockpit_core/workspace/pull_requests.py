"""Turn a pushed branch into a pull request, and read what has become of it."""

from collections.abc import Mapping

from msgspec.structs import replace

from cockpit_core.model.landing import Feedback, PullRequest
from cockpit_core.model.loose import as_text
from cockpit_core.views import landing as view
from cockpit_core.workspace import forges, remotes
from cockpit_core.workspace.git import Git, GitError

_SECONDS = 120
_MOST_LOGS = 3


def open_for(
    repository: str,
    env: Mapping[str, str],
    route: remotes.Route,
    pushed: PullRequest,
    message: str,
    checked: str,
) -> PullRequest:
    """A failure goes into `problem`, since the push has happened all the same."""
    git = Git.at(repository, env, _SECONDS)
    source, target = (remotes.hosted_at(git, name) for name in (route.remote, route.base_remote))
    if not (source and target):
        return pushed
    if not pushed.number:
        pushed = replace(
            pushed, url=forges.address_to_open(source, target, pushed.branch, route.base)
        )
    title, _, body = message.strip().partition("\n")
    try:
        if (forge := forges.find(git, target)) is None:
            return pushed
        text = view.with_checked(body.strip(), checked)
        found = forge.open(source, pushed.branch, route.base, title, text)
        pushed = forge.updated(pushed, found)
        # An earlier text may vouch for files that are no longer the ones there.
        text = as_text(found.get("body") or found.get("description"))
        if (current := view.with_checked(text, checked)) != text.strip():
            forge.describe(pushed.number, current)
    except GitError as error:
        return replace(pushed, problem=error.message)
    return pushed


def read(before: PullRequest, env: Mapping[str, str], with_logs: bool) -> Feedback:
    assert before.hosted
    forge = forges.FORGES[before.program](Git.at("/", env, _SECONDS), before.hosted)
    found = forge.read(before.number)
    checks = forge.checks(found)
    comments = [each for each in forge.comments(before.number) if each.text.strip()]
    new = tuple(each for each in comments if each.id not in before.sent)
    now = replace(forge.updated(before, found), checks=tuple(checks), new_comments=len(new))
    failing = [
        replace(each, log=forge.log(each) if with_logs and number < _MOST_LOGS else "")
        for number, each in enumerate(now.failing)
    ]
    return Feedback(now, tuple(failing), new)
