"""Who is let in, on every address of the site."""

import re
import socket

import pytest

from tests.web.served import serving

PUBLIC = "https://box.example.net"
EVENTS = {"Accept": "text/event-stream"}
everywhere = pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/", {}),
        ("/", EVENTS),
        ("/search", {}),
        ("/sessions/1/log", {}),
        ("/sessions/1/items", {}),
        ("/waiting", {}),
    ],
)


@pytest.fixture(scope="module")
def served(shared_lab):
    shared_lab.configure(f'[webui]\nurl = "{PUBLIC}"')
    with serving(shared_lab) as served:
        yield served
    assert shared_lab.engine_pid() is None, "a refused request started the engine"


@everywhere
@pytest.mark.parametrize("cookie", ["", "cockpit-token-{}=wrong", "cockpit-device-{}=%C3%A9"])
def test_nothing_is_shown_without_the_token_or_a_pairing(served, path, headers, cookie):
    response = served.stranger().get(path, **headers, Cookie=cookie.format(served.port))
    assert response.status == 403
    assert "open the whole URL" in response.body


@everywhere
@pytest.mark.parametrize(
    "foreign",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Host": "box.example.net:8443"},
        {"Host": ""},
        {"Origin": "http://box.example.net"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(served, path, headers, foreign):
    response = served.reader().get(f"{path}?token={served.token}", **headers, **foreign)
    assert (response.status, response.headers["Set-Cookie"]) == (403, None)


@pytest.mark.parametrize(
    ("near", "is_secure"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, False),
        ({"Host": "box.example.net"}, True),
        ({"X-Forwarded-Proto": "https"}, True),
    ],
)
def test_the_token_becomes_a_cookie_and_leaves_the_address(served, near, is_secure):
    response = served.stranger().get(f"/search?q=a+b&token={served.token}", **near)
    assert (response.status, response.headers["Location"]) == (303, "/search?q=a+b")
    cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and served.token not in cookie
    assert ("Secure" in cookie) == is_secure


def test_the_pairing_page_names_only_files_that_this_server_has(served):
    page = served.stranger().get("/pair")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    named = re.findall(r'(?:src|href)="([^"]+)', page.body)
    assert {served.stranger().get(name).status for name in named} == {200}


@pytest.mark.parametrize("path", ["/server.py", "/static/x/..%2Fgate.py", "/static/x/", "/search/"])
def test_no_other_file_is_served(served, path):
    assert served.reader().get(path).status == 404


def test_what_is_not_http_gets_an_error_and_prints_nothing(served):
    with socket.create_connection(("127.0.0.1", served.port)) as link:
        link.sendall(b"\x16\x03\x01\x02\x00 as when https is typed\r\n\r\n")
        assert b" 400 " in link.recv(100)


def test_guessing_is_stopped_and_locks_out_nobody_who_is_in(lab):
    with serving(lab) as served:
        reader, stranger = served.reader(), served.stranger()
        guesses = ["", "%C3%A9%FF", *(f"wrong-{n}" for n in range(8)), served.token]
        assert [stranger.get(f"/?token={guess}").status for guess in guesses] == [403] * 10 + [429]
        assert stranger.post("/pair", {"code": "AAAA"}).status == 429
        assert reader.get("/").status == 200
