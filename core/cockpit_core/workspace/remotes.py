"""Where a pull request's branch goes, and pushing it there without overwriting anything."""

import itertools
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from msgspec.structs import replace

from cockpit_core.model.landing import Hosted, PullRequest
from cockpit_core.workspace.commits import Committer
from cockpit_core.workspace.git import NO_HOOKS, Git, GitError, Result

_SCP_LIKE = re.compile(r"(?:[^@/]+@)?(\w[\w.-]*):(?!//)(.+)")
_PASSWORD = re.compile(r"(?<=://)[^/@\s]+@")
_OFFERED = re.compile(r"^remote:\s+(https?://\S+)\s*$", re.MULTILINE)
_NO_LOGIN = re.compile(
    r"could not read (Username|Password)|Authentication failed|Permission denied \(|error: 40[13]"
)
_BEHIND = re.compile(r"\[rejected\].*\((fetch first|non-fast-forward)\)")
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@dataclass(frozen=True)
class Route:
    remote: str  # takes the branch
    base_remote: str  # takes the pull request; another one if `remote` is a fork
    base: str  # the original branch's name there


def route_of(git: Git, base: str) -> Route | None:
    remotes = git("remote").splitlines()
    followed = git.ask("config", f"branch.{base}.remote")
    choices = (
        git.ask("config", f"branch.{base}.pushRemote"),
        git.ask("config", "remote.pushDefault"),
        "origin",
        followed,
        remotes[0] if len(remotes) == 1 else None,
    )
    remote = next((each for each in choices if each and each in remotes), None)
    if not (base and remote):
        return None
    if not followed or followed not in remotes:
        return Route(remote, remote, base)
    # A branch that was cut from origin/main follows that, and yet may be there under its own name.
    is_there = git.commit_of(f"refs/remotes/{followed}/{base}")
    name = base if is_there else git.ask("config", f"branch.{base}.merge") or base
    return Route(remote, followed, name.removeprefix("refs/heads/"))


def require_route(git: Git, base: str) -> Route:
    if route := route_of(git, base):
        return route
    if not base:
        raise GitError(f"A pull request needs a branch to go into, and {git.folder} is on none.")
    raise GitError(
        f"{git.folder} has no remote to push to. Add one with `git remote add origin URL`, or "
        "choose one with `git config remote.pushDefault NAME`."
    )


def unpushed(git: Git, base_tip: str, work: str) -> int:
    """How many of the user's own commits the work rests on that no remote is known to have."""
    fork = git.ask("merge-base", base_tip, work)
    return git.count(fork, "--not", "--remotes") if fork else 0


def push(
    committer: Committer,
    folder: str,
    route: Route,
    branch: str,
    commit: str,
    before: PullRequest | None,
) -> tuple[PullRequest, str]:
    """Returns how the pull request stands now, and what the hooks printed."""
    git, remote = committer.git, route.remote
    kept = f"Nothing is lost: the work is committed on {branch}."
    if before and before.remote == remote and before.state in ("pushed", "open"):
        now = replace(
            before, commit=commit, checks=before.checks if before.commit == commit else ()
        )
    else:
        listing = git.attempt("ls-remote", "--heads", "--", remote, f"refs/heads/{branch}*")
        if listing.code:
            raise _failure(git, remote, branch, listing, kept)
        name = _free_name(git, listing.output, branch, commit)
        now = PullRequest(state="pushed", remote=remote, branch=name, commit=commit)
    result = committer.push(folder, remote, commit, now.branch)
    if result.code:
        raise _failure(git, remote, now.branch, result, kept)
    printed = _PASSWORD.sub("", result.printed)
    if now.state == "pushed" and (offered := _OFFERED.search(printed)):
        now = replace(now, url=offered[1])
    return now, Result(0, result.data, b"").printed


def fetch(git: Git, remote: str, branch: str) -> None:
    """Update just that branch's remote-tracking copy. A failure changes nothing."""
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    wanted = f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
    git.setting(NO_HOOKS).attempt("fetch", *options, "--", remote, wanted)


def hosted_at(git: Git, remote: str) -> Hosted | None:
    """None for a remote that is a folder. An `insteadOf` may make or unmake an address."""
    urls = (git.ask("remote", "get-url", "--", remote), git.ask("config", f"remote.{remote}.url"))
    return next((found for url in urls if url and (found := _hosted_at(git, url))), None)


def _hosted_at(git: Git, url: str) -> Hosted | None:
    if scp := _SCP_LIKE.fullmatch(url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    path = parts.path.strip("/").removesuffix(".git")
    if not (parts.hostname and "/" in path):
        return None
    if parts.scheme in ("http", "https"):
        return Hosted(f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}", path)
    host = _behind_alias(git, parts.hostname)
    return Hosted(f"https://{_SSH_HOSTS.get(host, host)}", path)


def _behind_alias(git: Git, host: str) -> str:
    """`ssh -G` reads the config, and connects to nothing."""
    try:
        settings = git.run(["ssh", "-G", "--", host], "ssh").output
    except GitError:
        return host
    found = re.search(r"^hostname (\S+)$", settings, re.MULTILINE)
    return found[1] if found else host


def _free_name(git: Git, listing: str, branch: str, commit: str) -> str:
    """Another session, or another person, may have pushed a branch of the same name."""
    lines = (line.partition("\trefs/heads/") for line in listing.splitlines())
    tips = {name: tip for tip, _, name in lines}
    names = itertools.chain([branch], (f"{branch}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in tips or git.contains(commit, tips[name]))


def _failure(git: Git, remote: str, branch: str, result: Result, kept: str) -> GitError:
    printed = _PASSWORD.sub("", result.printed)
    if _BEHIND.search(printed):
        fetch(git, remote, branch)
        why = (
            f"{remote} rejected the push, since {branch} has commits there that the session "
            f"lacks. Have it run `git merge {remote}/{branch}`, then land again."
        )
    elif _NO_LOGIN.search(printed):
        why = (
            f"Git is not logged in to {remote}, or may not push there. It cannot ask for a "
            "password here: use an SSH agent or a credential helper, then land again."
        )
    elif "[remote rejected]" in printed:
        why = f"{remote} rejected the push."
    else:
        why = f"The push to {remote} failed."
    said = "\n".join(line for line in printed.splitlines() if not line.startswith("hint:"))
    return GitError(f"{why} {kept}\n{said}".rstrip())
