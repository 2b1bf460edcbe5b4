"""Open and read pull requests through the user's own `gh`, `glab` or `tea`, with their logins."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal
from urllib.parse import quote, urlencode, urlsplit

from msgspec.structs import replace

from cockpit_core.model.landing import ForgeCheck, ForgeComment, Hosted, PullRequest
from cockpit_core.model.loose import Json, as_dict, as_int, as_text, dig
from cockpit_core.model.text import one_line, plain
from cockpit_core.workspace.git import Git, GitError, Result

_PAGE = 50  # the most that Gitea gives
_MOST_PAGES = 20
_LOG_CHARACTERS = 6000
_PASSED = ("success", "neutral", "skipped", "manual", "warning")
_FAILED = ("failure", "failed", "error", "timed_out", "cancelled", "canceled", "action_required")


class Forge:
    """One repository on a forge. All three programs pass a request to its REST API as it is."""

    program: ClassVar[str]
    home: ClassVar[str]  # the host that is certainly of this kind
    login: ClassVar[str]

    def __init__(self, git: Git, hosted: Hosted) -> None:
        self.git, self.hosted = git, hosted
        self.host = urlsplit(hosted.site).netloc

    def is_logged_in(self) -> bool:
        raise NotImplementedError

    def open(self, source: Hosted, branch: str, base: str, title: str, body: str) -> Json:
        """The pull request for that branch, which someone may have opened already."""
        raise NotImplementedError

    def describe(self, number: int, body: str) -> None:
        raise NotImplementedError

    def read(self, number: int) -> Json:
        raise NotImplementedError

    def checks(self, found: Json) -> list[ForgeCheck]:
        raise NotImplementedError

    def comments(self, number: int) -> list[ForgeComment]:
        raise NotImplementedError

    def updated(self, before: PullRequest, found: Json) -> PullRequest:
        state: Literal["open", "merged", "closed"] = "open"
        if found.get("state") not in ("open", "opened"):
            state = "merged" if found.get("merged") or found.get("state") == "merged" else "closed"
        number = as_int(found.get("iid") or found.get("number"))
        url = as_text(found.get("web_url") or found.get("html_url"))
        if not number:
            raise GitError(f"{self.program} gave an answer that is no pull request.")
        known = replace(before, program=self.program, hosted=self.hosted, problem="")
        return replace(known, state=state, number=number, url=one_line(url, 500))

    def log(self, check: ForgeCheck) -> str:
        """The end of a check's output, where the forge has it."""
        result = self._request("GET", check.log, {}) if check.log else None
        return plain(result.output)[-_LOG_CHARACTERS:] if result and not result.code else ""

    def api(self, path: str, method: str = "GET", **fields: str | int) -> Any:
        result = self._request(method, path, fields)
        try:
            answer = json.loads(result.data)
        except ValueError:
            answer = None
        if result.code or answer is None:
            said = one_line(str(dig(answer, "message") or result.complaint), 400).rstrip(".")
            refused = re.search(r"\b40[13]\b", result.complaint)
            advice = f" To log in again, run `{self.login}`." if refused else ""
            raise GitError(f"{self.program} failed at {self.host}: {said}.{advice}")
        return answer

    def listed(self, path: str, key: str = "", **query: str) -> Iterator[Json]:
        before = None
        for page in range(1, _MOST_PAGES + 1):
            paging = urlencode({**query, "per_page": _PAGE, "limit": _PAGE, "page": page})
            answer = self.api(f"{path}?{paging}")
            entries = dig(answer, key) if key else answer
            if not isinstance(entries, list) or entries == before:  # some lists have no pages
                return
            yield from map(as_dict, entries)
            if len(before := entries) < _PAGE:
                return

    def run(self, *arguments: str, given: str = "") -> Result:
        # In no repository, so that the program guesses nothing from a remote.
        quiet = self.git.using(NO_COLOR="1", GH_PROMPT_DISABLED="1", GH_NO_UPDATE_NOTIFIER="1")
        return quiet.run([self.program, *arguments], self.program, given, cwd="/")

    def _request(self, method: str, path: str, fields: Json) -> Result:
        body = ("--header", "Content-Type: application/json", "--input", "-") if fields else ()
        options = ("--hostname", self.host, "--method", method, *body)
        return self.run("api", *options, path, given=json.dumps(fields) if fields else "")


class GitHub(Forge):
    program, home, login = "gh", "github.com", "gh auth login"

    @property
    def root(self) -> str:
        return f"repos/{quote(self.hosted.path)}"

    def is_logged_in(self) -> bool:
        return not self.run("auth", "token", "--hostname", self.host).code

    def open(self, source: Hosted, branch: str, base: str, title: str, body: str) -> Json:
        head = f"{source.path.rpartition('/')[0]}:{branch}"
        for each in self.listed(f"{self.root}/pulls", state="open", head=head):
            same = as_text(dig(each, "head", "repo", "full_name")).lower() == source.path.lower()
            if same and dig(each, "head", "ref") == branch:
                return each
        head = branch if source == self.hosted else head
        path = f"{self.root}/pulls"
        return as_dict(self.api(path, "POST", head=head, base=base, title=title, body=body))

    def describe(self, number: int, body: str) -> None:
        self.api(f"{self.root}/pulls/{number}", "PATCH", body=body)

    def read(self, number: int) -> Json:
        return as_dict(self.api(f"{self.root}/pulls/{number}"))

    def checks(self, found: Json) -> list[ForgeCheck]:
        runs = [
            _check(
                each.get("name"),
                each.get("conclusion"),
                each.get("html_url"),
                dig(each, "output", "summary") or dig(each, "output", "title"),
                f"{self.root}/actions/jobs/{as_int(each.get('id'))}/logs",
            )
            for each in self.listed(f"{self._commit(found)}/check-runs", "check_runs")
        ]
        return [*runs, *self._statuses(found)]

    def comments(self, number: int) -> list[ForgeComment]:
        reviews = list(self.listed(f"{self.root}/pulls/{number}/reviews"))
        reviews = [each for each in reviews if each.get("state") != "PENDING"]
        kinds = {
            "comment": self.listed(f"{self.root}/issues/{number}/comments"),
            "review": iter(reviews),
            "line": self._line_comments(number, reviews),
        }
        return [
            ForgeComment(
                f"{kind}-{each.get('id')}",
                as_text(dig(each, "user", "login")),
                as_text(each.get("body")),
                as_text(each.get("path")),
                self._line(each),
            )
            for kind, entries in kinds.items()
            for each in entries
        ]

    def _line_comments(self, number: int, reviews: list[Json]) -> Iterator[Json]:
        return self.listed(f"{self.root}/pulls/{number}/comments")

    def _line(self, comment: Json) -> int | None:
        return as_int(comment.get("line") or comment.get("original_line"))

    def _commit(self, found: Json) -> str:
        return f"{self.root}/commits/{quote(as_text(dig(found, 'head', 'sha')))}"

    def _statuses(self, found: Json) -> list[ForgeCheck]:
        return [
            _check(
                each.get("context"),
                each.get("state") or each.get("status"),
                each.get("target_url"),
                each.get("description"),
            )
            for each in self.listed(f"{self._commit(found)}/status", "statuses")
        ]


class Gitea(GitHub):
    """Its API is nearly GitHub's. Forgejo and Codeberg have the same."""

    program, home, login = "tea", "codeberg.org", "tea login add"

    def is_logged_in(self) -> bool:
        return bool(self._login_name())

    def checks(self, found: Json) -> list[ForgeCheck]:
        return self._statuses(found)

    def _line_comments(self, number: int, reviews: list[Json]) -> Iterator[Json]:
        for review in (each for each in reviews if each.get("comments_count")):
            yield from self.listed(f"{self.root}/pulls/{number}/reviews/{review['id']}/comments")

    def _line(self, comment: Json) -> int | None:
        return as_int(comment.get("position") or comment.get("original_position")) or None

    def _login_name(self) -> str:
        try:
            logins = json.loads(self.run("logins", "list", "--output", "json").data)
        except ValueError:
            return ""
        for each in map(as_dict, logins or ()):
            hosts = (urlsplit(as_text(each.get("url"))).netloc, as_text(each.get("ssh_host")))
            if self.host in hosts:
                return as_text(each.get("name"))
        return ""

    def _request(self, method: str, path: str, fields: Json) -> Result:
        """tea 0.12 splits a field at commas unless it is in a file, and exits 0 on any status."""
        options = ["--login", self._login_name(), "--method", method, "--include"]
        with tempfile.TemporaryDirectory() as folder:
            for name, value in fields.items():
                Path(folder, name).write_text(str(value), "utf-8", "replace")
                options += ["--Field", f"{name}=@{folder}/{name}"]
            result = self.run("api", *options, path)
        if status := re.search(rb"^HTTP/\S+ ([45]\d\d.*)", result.errors, re.MULTILINE):
            return Result(1, result.data, status[1])
        return result


class GitLab(Forge):
    program, home, login = "glab", "gitlab.com", "glab auth login"

    @property
    def root(self) -> str:
        return _gitlab_project(self.hosted)

    def is_logged_in(self) -> bool:
        return not self.run("auth", "status", "--hostname", self.host).code

    def open(self, source: Hosted, branch: str, base: str, title: str, body: str) -> Json:
        ids = [as_int(dig(self.api(_gitlab_project(each)), "id")) for each in (source, self.hosted)]
        for each in self.listed(
            f"{self.root}/merge_requests", state="opened", source_branch=branch
        ):
            if each.get("source_project_id") == ids[0]:
                return each
        made = self.api(
            f"{_gitlab_project(source)}/merge_requests",
            "POST",
            source_branch=branch,
            target_branch=base,
            target_project_id=ids[1] or 0,
            title=title,
            description=body,
        )
        return as_dict(made)

    def describe(self, number: int, body: str) -> None:
        self.api(f"{self.root}/merge_requests/{number}", "PUT", description=body)

    def read(self, number: int) -> Json:
        return as_dict(self.api(f"{self.root}/merge_requests/{number}"))

    def checks(self, found: Json) -> list[ForgeCheck]:
        if not (pipeline := as_dict(found.get("head_pipeline"))):
            return []
        project = f"projects/{as_int(pipeline.get('project_id'))}"
        jobs = [
            _check(
                each.get("name"),
                "warning" if each.get("allow_failure") else each.get("status"),
                each.get("web_url"),
                each.get("failure_reason"),
                f"{project}/jobs/{as_int(each.get('id'))}/trace",
            )
            for each in self.listed(f"{project}/pipelines/{as_int(pipeline.get('id'))}/jobs")
        ]
        whole = _check("pipeline", pipeline.get("status"), pipeline.get("web_url"), "")
        return jobs if any(job.status == whole.status for job in jobs) else [*jobs, whole]

    def comments(self, number: int) -> list[ForgeComment]:
        return [
            ForgeComment(
                f"note-{each.get('id')}",
                as_text(dig(each, "author", "username")),
                as_text(each.get("body")),
                as_text(dig(each, "position", "new_path")),
                as_int(dig(each, "position", "new_line")),
            )
            for each in self.listed(f"{self.root}/merge_requests/{number}/notes", sort="asc")
            if not (each.get("system") or each.get("resolved"))
        ]


FORGES: dict[str, type[Forge]] = {each.program: each for each in (Gitea, GitHub, GitLab)}


def find(git: Git, hosted: Hosted) -> Forge | None:
    """The program that is logged in to its host. None if none that could be is installed."""
    forges = [kind(git, hosted) for kind in FORGES.values()]
    fitting = [each for each in forges if each.host == each.home] or forges
    installed = [each for each in fitting if shutil.which(each.program, path=git.env.get("PATH"))]
    if found := next((each for each in installed if each.is_logged_in()), None):
        return found
    if installed:
        logins = " or ".join(f"`{each.login}`" for each in installed)
        raise GitError(f"There is no login for {installed[0].host}. Run {logins}, and land again.")
    return None


def address_to_open(source: Hosted, target: Hosted, branch: str, base: str) -> str:
    """The page on which a person opens the pull request."""
    if "gitlab" in source.site:
        sides = {"merge_request[source_branch]": branch, "merge_request[target_branch]": base}
        return f"{source.site}/{source.path}/-/merge_requests/new?{urlencode(sides)}"
    head = branch if source == target else f"{source.path.rpartition('/')[0]}:{branch}"
    return f"{target.site}/{target.path}/compare/{quote(base)}...{quote(head, '/:')}"


def _gitlab_project(hosted: Hosted) -> str:
    return f"projects/{quote(hosted.path, '')}"


def _check(name: object, state: object, url: object, summary: object, log: str = "") -> ForgeCheck:
    status: Literal["passed", "failed", "pending"] = "passed" if state in _PASSED else "pending"
    return ForgeCheck(
        one_line(as_text(name), 200),
        "failed" if state in _FAILED else status,
        one_line(as_text(url), 500),
        as_text(summary)[:1000],
        log,
    )
