"""The real tea against a real Gitea; the real gh and glab against a stand-in for their APIs."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.real import forges
from tests.support.lab import script, until
from tests.tasks.conftest import Shop, write

MESSAGE = '@Fix a, b and $(c)\n\nIt says "why", in 2 lines.\nkey=value'
TITLE, _, BODY = MESSAGE.partition("\n\n")


def test_a_pull_request_on_gitea_from_a_missing_login_to_its_merge(real):
    shop = Shop(real)
    with forges.gitea(real) as gitea:
        repo = gitea.host(real.project, "app")
        session = shop.task(write("a.txt"), flags=("--title", "fix", "--check", "true"))["session"]
        credentials = real.user_home / ".git-credentials"
        kept = credentials.read_text()
        credentials.unlink()
        assert "not logged in" in shop.run("merge", session, "--pr", code=1).stderr
        credentials.write_text(kept)
        done = shop.run("merge", session, "--pr", code=1)
        assert "tea login add" in done.stderr and "/compare/main...cockpit/fix" in done.stdout

        gitea.log_in()
        assert "/ada/app/pulls/1" in shop.run("merge", session, "--pr", "-m", MESSAGE).stdout
        pull = gitea.api(f"{repo}/pulls/1")
        assert pull["title"] == TITLE and pull["body"].startswith(BODY)
        assert (
            f"`true` passed on these exact files (tree {shop.row(session)['check']['tree'][:10]})"
            in pull["body"]
        )

        status = {"state": "failure", "context": "ci/test", "description": "2 tests fail"}
        gitea.api(f"{repo}/statuses/{pull['head']['sha']}", "POST", **status)
        gitea.api(f"{repo}/issues/1/comments", "POST", body="Please add a test.")
        line = {"path": "a.txt", "body": "Why x?", "new_position": 1}
        gitea.api(f"{repo}/pulls/1/reviews", "POST", event="COMMENT", comments=[line])
        until(lambda: "PR #1 failing 2 comments" in shop.run("ls").stdout)
        shop.run("feedback", session, "--send")
        shop.run("wait", session)
        sent = shop.coder.prompts()[-1]
        assert all(part in sent for part in ("2 tests fail", "Please add a test.", "a.txt:1"))
        assert "Why x?" not in shop.run("feedback", session).stdout

        shop.run("prompt", session, script(write("b.txt")))
        shop.run("merge", session, "--pr")
        (pull,) = gitea.api(f"{repo}/pulls")
        assert shop.row(session)["check"]["tree"][:10] in pull["body"] and pull["body"].startswith(
            BODY
        )
        until(
            lambda: (
                gitea.api(f"{repo}/pulls/1")["mergeable"]
                and len(gitea.api(f"{repo}/pulls/1/files")) == 2
            )
        )
        until(lambda: _merges(gitea, repo))
        until(lambda: "−0 merged" in shop.run("ls").stdout)
        shop.run("delete", session)


def _merges(gitea, repo):
    try:
        gitea.api(f"{repo}/pulls/1/merge", "POST", Do="squash")
    except OSError:  # it is still working out whether it can
        return False
    return True


@contextmanager
def stand_in(answers):
    """It answers by method and path, also as a proxy. Yields its port, and what was posted."""
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            while self.headers.get("transfer-encoding") and (
                size := int(self.rfile.readline(), 16)
            ):
                body += self.rfile.read(size + 2)[:size]
            if body:
                posted.append(json.loads(body))
            found = answers.get(f"{self.command} {urlsplit(self.path).path}")
            data = (found if isinstance(found, str) else json.dumps(found)).encode()
            self.send_response(404 if found is None else 200)
            self.send_header(
                "content-type", "text/plain" if isinstance(found, str) else "application/json"
            )
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, posted
        finally:
            server.shutdown()


_PULL = {"number": 7, "state": "open", "html_url": "http://forge/7", "head": {"sha": "abc"}}
_REQUEST = {"iid": 7, "state": "opened", "web_url": "http://forge/7"}
_PROJECT = "/api/v4/projects/team%2Fapp"
GITHUB = {
    "GET /repos/team/app/pulls": [],
    "POST /repos/team/app/pulls": _PULL,
    "GET /repos/team/app/pulls/7": _PULL,
    "GET /repos/team/app/commits/abc/check-runs": {
        "check_runs": [{"id": 3, "name": "test", "conclusion": "failure"}]
    },
    "GET /repos/team/app/commits/abc/status": {"statuses": []},
    "GET /repos/team/app/actions/jobs/3/logs": "AssertionError",
    "GET /repos/team/app/issues/7/comments": [],
    "GET /repos/team/app/pulls/7/reviews": [],
    "GET /repos/team/app/pulls/7/comments": [
        {"id": 1, "user": {"login": "bo"}, "body": "Why?", "path": "a.txt", "line": 1}
    ],
}
GITLAB = {
    "GET /api/v4/user": {"username": "ada"},
    f"GET {_PROJECT}": {"id": 5},
    f"GET {_PROJECT}/merge_requests": [],
    f"POST {_PROJECT}/merge_requests": _REQUEST,
    f"GET {_PROJECT}/merge_requests/7": _REQUEST
    | {"head_pipeline": {"id": 2, "project_id": 5, "status": "failed"}},
    "GET /api/v4/projects/5/pipelines/2/jobs": [{"id": 3, "name": "test", "status": "failed"}],
    "GET /api/v4/projects/5/jobs/3/trace": "AssertionError",
    f"GET {_PROJECT}/merge_requests/7/notes": [
        {
            "id": 1,
            "author": {"username": "bo"},
            "body": "Why?",
            "position": {"new_path": "a.txt", "new_line": 1},
        }
    ],
}


@pytest.mark.parametrize(("program", "answers"), [("gh", GITHUB), ("glab", GITLAB)])
def test_the_real_program_takes_our_command_lines(real, program, answers):
    shop, origin = Shop(real), real.root / "origin.git"
    forges.install(real, program)
    host = "github.localhost" if program == "gh" else "gitlab.localhost"
    real.git("init", "--bare", origin)
    real.git("remote", "add", "origin", f"https://{host}/team/app.git")
    real.git("config", f"url.{origin}.insteadOf", f"https://{host}/team/app.git")
    real.git("push", "origin", "main")
    session = shop.task(write("a.txt"), flags=("--title", "fix"))["session"]
    assert f"{program} auth login" in shop.run("merge", session, "--pr", code=1).stderr
    with stand_in(answers) as (port, posted):
        real.env |= {"GH_TOKEN": "secret", "HTTP_PROXY": f"http://127.0.0.1:{port}"}
        login = {"token": "secret", "api_protocol": "http", "api_host": f"127.0.0.1:{port}"}
        config = real.save(
            ".config/glab-cli/config.yml",
            json.dumps({"check_update": False, "hosts": {host: login}}),
        )
        config.chmod(0o600)
        assert "#7: http://forge/7" in shop.run("merge", session, "--pr", "-m", MESSAGE).stdout
        said = shop.run("feedback", session).stdout
    assert {TITLE, BODY, "main", "cockpit/fix"} <= set(posted[0].values())
    assert "AssertionError" in said and "bo commented on a.txt:1" in said
