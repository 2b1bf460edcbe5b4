"""`webui.url` becomes an origin as a browser writes it, and a bad one stops no agent."""

import pytest

from cockpit_core.views import addresses


def address(config):
    return addresses.page_url(config.web_url, config.web_port)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("", "http://127.0.0.1:7200"),
        ("port = 0", ""),
        ('url = "https://Box.Example.net:443/"', "https://box.example.net"),
        ('url = "https://box.example.net:8443"', "https://box.example.net:8443"),
        ('url = "http://localhost:9000"', "http://localhost:9000"),
    ],
)
def test_the_page_has_one_address(load, setting, expected):
    config = load(f"[webui]\n{setting}")
    assert (address(config), config.warnings) == (expected, ())


@pytest.mark.parametrize(
    "url",
    ["http://box.example.net", "box.example.net", "https://a.example/x", "https://me:pw@a.example"],
)
def test_an_unsafe_or_partial_address_is_ignored_with_a_warning(load, url):
    config = load(f'[webui]\nurl = "{url}"')
    assert address(config) == "http://127.0.0.1:7200"
    assert "line 2: webui.url" in config.warnings[0]
