"""A running `cockpit web`, and a visitor with cookies and no browser."""

import html
import http.client
import json
import re
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import urlencode, urlsplit

from cockpit_core.model import commands, devices
from tests.support.lab import COCKPIT, until
from tests.support.waiting import PATIENCE

URL = re.compile(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}")


def words(markup):
    """The text of some HTML."""
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


class Visitor:
    def __init__(self, port):
        self.port = port
        self.cookies = {}
        self.key = ""

    def get(self, path, **headers):
        return self._finish(*self._send("GET", path, None, {"Accept": "text/html"} | headers))

    def text(self, path):
        response = self.get(path)
        assert response.status == 200, words(response.body)
        return words(response.body)

    def post(self, path, form, **headers):
        """As the page's script does. A header that is None is left out."""
        usual = {"Origin": f"http://127.0.0.1:{self.port}", "X-Cockpit-Key": self.key}
        return self._finish(*self._send("POST", path, urlencode(form, doseq=True), usual | headers))

    def act(self, name, **form):
        return json.loads(self.post(f"/acts/{name}", form).body)

    def decide(self, name, asked, **form):
        return self.act(name, **{"request": asked.id, "revision": asked.revision} | form)

    def pair(self, operator, name="Phone"):
        code = operator.call(devices.OfferPairing())
        self.key = json.loads(self.post("/pair", {"code": code, "name": name}).body)["key"]
        return self

    def waiting(self, client, count=1):
        """The requests, once so many wait and the page's server has heard of them."""

        def heard():
            found = client.call(commands.Pending())
            shown = len(found) == count and self.get("/").body
            return shown and all(f"{one.id}-{one.revision}" in shown for one in found) and found

        return until(heard)

    @contextmanager
    def events(self, path):
        connection, response = self._send("GET", path, None, {"Accept": "text/event-stream"})
        with closing(connection):
            yield (json.loads(line[6:]) for line in response if line.startswith(b"data: "))

    def _send(self, method, path, body, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        given = {"Cookie": cookies} | headers
        connection.request(method, path, body, {k: v for k, v in given.items() if v is not None})
        return connection, connection.getresponse()

    def _finish(self, connection, response):
        with closing(connection):
            response.body = response.read().decode(errors="replace")
        for cookie in response.headers.get_all("Set-Cookie", ()):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name] = value
        return response


class Served:
    def __init__(self, said, process=None):
        assert URL.search(said), said
        self.said, self.process, self.url = said, process, URL.search(said)[0]
        self.port, self.token = urlsplit(self.url).port, self.url.partition("=")[2]
        self.origin = f"http://127.0.0.1:{self.port}"

    def stranger(self):
        return Visitor(self.port)

    def reader(self):
        visitor = Visitor(self.port)
        assert visitor.get(f"/?token={self.token}").status == 303
        return visitor


@contextmanager
def serving(lab, *arguments, env=None, command=(COCKPIT,)):
    with subprocess.Popen(
        [*command, "web", *map(str, arguments or ("--port", 0))],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=lab.environment(env),
        cwd=lab.project,
        start_new_session=True,
    ) as process:
        try:
            said = ""
            while "cockpit web pair" not in said and (line := process.stdout.readline()):
                said += line
            yield Served(said, process)
        finally:
            process.terminate()
            complaints = process.communicate(timeout=PATIENCE)[0]
            print(complaints)
        assert not complaints, complaints
