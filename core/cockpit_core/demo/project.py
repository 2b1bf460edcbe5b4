"""The small web service that the demo's team works on, and the changes that they propose."""

import os
import subprocess
from pathlib import Path

_MARKER = ".cockpit-demo"

API = '''\
"""A tiny link shortener."""

LINKS = {}


def handle(method, path, body="", client="local"):
    """Answer one request with (status, headers, text)."""
    if method == "POST" and path == "/links":
        code = format(len(LINKS) + 1, "x")
        LINKS[code] = body
        return 201, {"Location": f"/{code}"}, code
    if method == "GET" and path[1:] in LINKS:
        return 302, {"Location": LINKS[path[1:]]}, ""
    return 404, {}, "Not found"
'''

README = """\
# shortlink

A tiny link shortener. Run the tests with `python -m unittest`.
"""

_API_TESTS = """\
import unittest

from api import handle


class Links(unittest.TestCase):
    def test_a_new_link_redirects(self):
        _, _, code = handle("POST", "/links", "https://example.com")
        status, headers, _ = handle("GET", f"/{code}")
        self.assertEqual((status, headers["Location"]), (302, "https://example.com"))

    def test_an_unknown_link_is_not_found(self):
        self.assertEqual(handle("GET", "/nope")[0], 404)
"""

_FILES = {
    "api.py": API,
    "README.md": README,
    "tests/__init__.py": "",
    "tests/test_api.py": _API_TESTS,
    ".gitignore": "__pycache__/\n",
    _MARKER: "",
}

# The first draft rounds the wait down, to 0 seconds. A test really fails on that.
WRONG_WAIT, RIGHT_WAIT = "str(int(wait))", "str(math.ceil(wait))"

_LIMITER = '''\
BURST, PER_SECOND = 5, 1
BUCKETS = {}


def wait_for(client):
    """Take a token, or say how many seconds until there is one."""
    now = time.monotonic()
    tokens, then = BUCKETS.get(client, (BURST, now))
    tokens = min(BURST, tokens + (now - then) * PER_SECOND)
    BUCKETS[client] = (tokens - 1 if tokens >= 1 else tokens, now)
    return max(0, 1 - tokens) / PER_SECOND
'''
_CHECK = f"""\
    if wait := wait_for(client):
        return 429, {{"Retry-After": {WRONG_WAIT}}}, "Slow down"
"""

LIMITED_API = API.replace("LINKS = {}\n", f"import time\n\nLINKS = {{}}\n{_LIMITER}").replace(
    '    if method == "POST"', f'{_CHECK}    if method == "POST"'
)

WRAPPER = f'''\
"""The link shortener behind a rate limit."""

import time

import api

{_LIMITER}

def handle(method, path, body="", client="local"):
{_CHECK}    return api.handle(method, path, body, client)
'''


def limit_tests(module: str) -> str:
    return f"""\
import unittest
from unittest.mock import patch

from {module} import BURST, handle


def flood(client):
    with patch("time.monotonic", side_effect=[n / 100 for n in range(BURST + 1)]):
        return [handle("GET", "/nope", client=client) for _ in range(BURST + 1)]


class Limits(unittest.TestCase):
    def test_a_flood_is_refused_after_the_burst(self):
        self.assertEqual([reply[0] for reply in flood("ada")], [404] * BURST + [429])

    def test_other_clients_are_still_served(self):
        flood("bob")
        self.assertEqual(handle("GET", "/nope", client="cy")[0], 404)

    def test_a_refusal_says_when_to_retry(self):
        self.assertEqual(flood("dee")[-1][1]["Retry-After"], "1")
"""


GUIDES = {
    "Quick start": """\
## Quick start

```python
from api import handle

_, _, code = handle("POST", "/links", "https://example.com")
handle("GET", f"/{code}")  # 302, to https://example.com
```
""",
    "Reference": """\
## Reference

| Request | Answer |
|---|---|
| `POST /links`, with the address as the body | `201` and the new code |
| `GET /CODE` | `302` to the address |
| anything else | `404` |
""",
}


def is_demo(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def create(folder: Path) -> None:
    """A git repository with one commit, untouched by the user's hooks, templates and signing."""
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    for arguments in (
        ("init", "--quiet"),
        ("symbolic-ref", "HEAD", "refs/heads/main"),
        ("config", "user.name", "Cockpit demo"),
        ("config", "user.email", "demo@example.com"),
        ("add", "."),
        ("commit", "--quiet", "--message", "Shorten links"),
    ):
        subprocess.run(["git", *arguments], cwd=folder, env=env, check=True, capture_output=True)
