"""A real Gitea on loopback, and the real programs with which people reach a forge."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, Request, build_opener

from tests.real.real_lab import TOOLS
from tests.support.lab import until

PROGRAMS = TOOLS.parent / "forges" / "bin"
_CONFIG = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""
# Gitea refuses to run as root, which everyone is inside `tests/real/offline`.
_AS_A_USER = ("unshare", "--map-user=1000", "--map-group=1000")


def install(lab, name):
    (lab.bin / name).symlink_to(PROGRAMS / name)


class Gitea:
    def __init__(self, lab, url, token):
        self.lab, self.url, self.token = lab, url, token

    def api(self, path, method="GET", **body):
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        request = Request(f"{self.url}/api/v1/{path}", data, headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=60) as answer:
            return json.loads(answer.read() or "null")

    def host(self, checkout, name):
        """Push a checkout to a new repository. Returns that one's place in the API."""
        self.api("user/repos", "POST", name=name)
        self.lab.git("remote", "add", "origin", f"{self.url}/ada/{name}.git", cwd=checkout)
        self.lab.git("push", "-u", "origin", "main", cwd=checkout)
        return f"repos/ada/{name}"

    def log_in(self):
        done = self.lab.execute("tea", "login", "add", "--url", self.url, "--token", self.token)
        assert done.returncode == 0, done.stderr


@contextmanager
def gitea(lab):
    """Git is logged in to it, and `tea` is installed."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder, url = lab.root / "gitea", f"http://127.0.0.1:{port}"
    (folder / "custom/conf").mkdir(parents=True)
    (folder / "custom/conf/app.ini").write_text(_CONFIG.format(port=port))
    command = [*_AS_A_USER, PROGRAMS / "gitea", "--work-path", folder]
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "USER": "gitea"}

    def run(words):
        return subprocess.run(
            [*command, *words.split()], env=env, capture_output=True, text=True, check=True
        )

    def is_up():
        with suppress(OSError):
            return server.api("version")

    run("migrate")
    run("admin user create --username ada --password a-long-password --email ada@example.com")
    token = run(
        "admin user generate-access-token --username ada --scopes all --raw"
    ).stdout.split()[-1]
    server = Gitea(lab, url, token)
    (lab.user_home / ".git-credentials").write_text(f"http://ada:{token}@127.0.0.1:{port}\n")
    lab.git("config", "--global", "credential.helper", "store")
    install(lab, "tea")
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([*command, "web"], env=env, stdout=log, stderr=log) as process,
    ):
        try:
            until(is_up)
            yield server
        finally:
            process.terminate()
