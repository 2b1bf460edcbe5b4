"""`network`, against servers of our own on loopback. 127.0.0.2 and up stand for far hosts."""

import datetime
import ipaddress
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cockpit_core.model import commands
from cockpit_core.model.sessions import Role
from tests.support.lab import SH_PYTHON, until

CLIENT = """
import sys, urllib.request as web
url, *size = sys.argv[1:]
try:
    print(web.urlopen(url, data=b"x" * int(size[0]) if size else None, timeout=100).read().decode())
except OSError as error:
    sys.exit(str(error))
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        size = len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.server.seen.append((self.path, self.headers.get("Proxy-Authorization")))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"got {size} at {self.path}".encode())

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


def certificate(host):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return (made.public_bytes(pem) + private).decode()


@pytest.fixture
def serve(yard):
    yard.put(yard.home / "get.py", CLIENT)
    servers = []

    def serve(host, tls=False):
        server = ThreadingHTTPServer((host, 0), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(yard.put(yard.home / "test.pem", certificate(host)))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.seen, server.place = [], f"{host}:{server.server_port}"
        server.url = f"http{'s' if tls else ''}://{server.place}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def get(url, size="", env=""):
    return f"{env} SSL_CERT_FILE=~/test.pem {SH_PYTHON} ~/get.py '{url}' {size}"


def test_it_is_open_by_default(yard, serve):
    assert yard.open().sh(get(serve("127.0.0.2").url + "/a")) == (True, "got 0 at /a\n")


@pytest.mark.parametrize("tls", [False, True])
def test_a_listed_host_is_reached_and_under_auto_any_other_is_refused_and_audited(yard, serve, tls):
    other, listed = serve("127.0.0.3", tls), serve("127.0.0.2", tls)
    inside = yard.open(network=["*.0.0.2"])

    assert "listed hosts only" in inside.guard()
    assert inside.sh(get(f"{listed.url}/a?b=c", 3_000_000)) == (True, "got 3000000 at /a?b=c\n")
    refused = inside.sh(get(other.url))
    assert not refused.ok and "add it to `network`" in refused.output
    assert not inside.sh(get(other.url, env="no_proxy='*'")).ok
    assert other.seen == []
    assert f"connect to {other.url}/" in yard.lab.run("audit").stdout
    assert f"refused {other.place}" in inside.notices()


def test_under_ask_another_host_is_a_request_and_a_yes_holds(yard, serve):
    wanted, unwanted = serve("127.0.0.2", tls=True), serve("127.0.0.3")
    inside = yard.open(network=[], approvals="ask", sandbox=None)
    operator = yard.lab.client(Role.OPERATOR)

    def decide(url, *verb):
        inside.start(get(url)).result(120)
        [request] = operator.call(commands.Pending())
        assert request.call.url == f"{url}/"
        assert yard.lab.run(verb[0], request.id).returncode == 0
        assert inside.client.call(commands.Wait((inside.id,))).outcome == "done"
        return inside.last()

    assert decide(wanted.url, "approve") == (True, "got 0 at /\n")
    assert inside.sh(get(wanted.url)).ok
    assert not decide(unwanted.url, "reject").ok and unwanted.seen == []


def test_a_request_for_a_host_outlives_the_engine(yard, serve):
    server = serve("127.0.0.2")
    inside = yard.open(network=[], approvals="ask", sandbox=None)
    request = inside.start(get(server.url)).result(120).request

    yard.lab.kill_engine()
    assert yard.lab.run("approve", request.id).returncode == 0
    until(lambda: server.seen)
    assert [row["resolution"] for row in json.loads(yard.lab.run("audit", "--json").stdout)] == [
        "approve"
    ]


def test_fetch_rules_decide_too(yard, serve):
    allowed, denied = serve("127.0.0.2"), serve("127.0.0.3")
    inside = yard.open(network=["127.0.0.3"], allow=["fetch(127.0.0.2)"], deny=["fetch(127.0.0.3)"])

    assert inside.sh(get(allowed.url)).ok
    assert "fetch(127.0.0.3)" in inside.sh(get(denied.url)).output and denied.seen == []


def test_localhost_is_its_own_but_for_a_listed_port(yard, serve):
    listed, other = serve("127.0.0.1"), serve("127.0.0.1")
    inside = yard.open(network=[f"localhost:{listed.server_port}"])

    assert inside.sh(get(listed.url)).ok
    assert not inside.sh(get(other.url)).ok and other.seen == []
    assert not inside.sh(get(other.url, env="no_proxy= NO_PROXY=")).ok and other.seen == []


def test_a_check_is_held_to_the_same_hosts(yard, serve):
    listed, other = serve("127.0.0.2"), serve("127.0.0.3")
    inside = yard.open(
        network=["127.0.0.2"], check=f"{get(listed.url)}; {get(other.url)}", rounds=1
    )
    inside.sh("touch new")

    assert until(lambda: listed.seen) and other.seen == []
    assert f"connect to {other.url}/" in yard.lab.run("audit").stdout


def test_the_users_own_proxy_is_used_and_its_password_stays_outside(yard, serve):
    outer = serve("127.0.0.1")
    yard.subagent(network=["*.invalid"])
    inside = yard.open(env={"http_proxy": f"http://ann:word@{outer.place}"})

    assert inside.sh(get("http://far.invalid/a")).ok
    assert outer.seen == [("http://far.invalid/a", "Basic YW5uOndvcmQ=")]
    assert inside.sh("grep -ls 'ann:wor[d]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline").output == ""
