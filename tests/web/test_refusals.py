"""Who is let in, on every address of the site."""

import re
import socket

import pytest

from tests.web.served import serving

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}
everywhere = pytest.mark.parametrize(
    ("path", "headers"), [("/", {}), ("/textual.js", {}), ("/ws", UPGRADE)]
)


@pytest.fixture(scope="module")
def served(shared_lab):
    with serving(shared_lab, "--port", "0") as served:
        yield served
    assert shared_lab.engine_pid() is None, "a refused request started a cockpit"


@everywhere
@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=%C3%A9%FF"])
def test_a_missing_or_wrong_token_is_refused(served, path, headers, query):
    response = served.get(path + query, **headers)
    assert response.status == 403
    assert b"Open the whole URL" in response.body


@everywhere
@pytest.mark.parametrize(
    "foreign",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Host": "127.0.0.1.example.com:7200"},
        {"Host": ""},
        {"Origin": "http://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(served, path, headers, foreign):
    response = served.get(f"{path}?token={served.token}", **headers, **foreign)
    assert response.status == 403
    assert served.token.encode() not in response.body


def test_a_tunnel_may_have_another_port_at_its_near_end(served):
    near = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert served.get(f"/?token={served.token}", **near).status == 200


def test_the_page_names_only_files_that_this_server_has(served):
    page = served.get(f"/?token={served.token}")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    named = re.findall(r'(?:src="|href="|url\(")(?!data:)([^"]+)', page.body.decode())
    assert [served.get(f"/{name}").status for name in named] == [200] * 4


@pytest.mark.parametrize("name", ["server.py", "..%2Fapp.py", "static/"])
def test_no_other_file_is_served(served, name):
    assert served.get(f"/{name}?token={served.token}").status == 404


def test_what_is_not_http_gets_an_error_and_prints_nothing(served):
    with socket.create_connection(("127.0.0.1", served.port)) as link:
        link.sendall(b"\x16\x03\x01\x02\x00 as when https is typed\r\n\r\n")
        assert b" 400 " in link.recv(100)
