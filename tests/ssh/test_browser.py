"""`cockpit web` in real headless Chromium, through the tunnel that it suggests."""

import re
from urllib.parse import urlsplit

import pytest

from tests.ssh.browser import Browser
from tests.ssh.link import Link, free_port
from tests.support.lab import until
from tests.web.served import URL, serving


@pytest.fixture
def browser(lab):
    with Browser(lab) as browser:
        yield browser


def test_live_text_appears_a_decides_nothing_and_no_other_host_is_asked(box, agent, browser):
    box.start("say Begun <b>here</b>.; gate; say Said live.; ask make deploy")
    terminal = box.terminal("exec cockpit web --port 0")
    terminal.wait_for("ctrl+c stops")
    url = URL.search(terminal.text())[0]
    far = re.search(rf"ssh -N -L \d+:(127\.0\.0\.1:\d+) -p {box.port} ", terminal.text())[1]
    # Both ends are on one machine here, so the near end cannot have the far end's port.
    near = f"127.0.0.1:{free_port()}"
    box.terminal("echo Open.; cat", "-L", f"{near}:{far}").wait_for("Open.")

    browser.open(url.replace(far, near))
    browser.wait_for("Begun <b>here</b>.")
    agent.release()
    for text in ("Said live.", "$ make deploy"):
        browser.wait_for(text)
    terminal.pump(1)  # long enough that the key would count in an operator's cockpit
    browser.press("a")
    browser.wait_for("This cockpit is read-only.")
    terminal.pump(1)
    assert agent.answers() == []
    assert box.run("cockpit ls --summary").stdout == "1 needs you\n"

    asked = [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")]
    asked += [each["url"] for each in browser.seen("Network.webSocketCreated")]
    assert {urlsplit(each).netloc for each in asked if not each.startswith("data:")} == {near}
    logged = [each["entry"] for each in browser.seen("Log.entryAdded")]
    assert [each for each in logged if each["level"] == "error"] == []
    assert browser.seen("Runtime.exceptionThrown") == []

    terminal.send("\x03")
    assert terminal.wait_exit() == 0
    assert b"Traceback" not in terminal.output
    until(lambda: "has stopped" in browser.words())


def test_the_page_follows_the_window_and_comes_back_after_a_dropped_link(lab, agent, browser):
    assert lab.run("run", "coder", "say Begun.").returncode == 0
    with serving(lab, "--port", "0") as served, Link(served.port) as link:
        browser.open(f"http://127.0.0.1:{link.port}/")
        until(lambda: "The token is missing" in browser.words())
        browser.open(f"http://127.0.0.1:{link.port}/?token={served.token}")
        browser.wait_for("No tool calls yet")
        size = {"width": 760, "height": 520, "deviceScaleFactor": 1, "mobile": False}
        browser.call("Emulation.setDeviceMetricsOverride", **size)
        until(lambda: "No tool calls yet" not in browser.text())
        browser.wait_for("? help")

        link.cut()
        link.stall()
        until(lambda: "out of date" in browser.words())
        link.resume()
        until(lambda: "out of date" not in browser.words())
        browser.wait_for("Begun.")
        browser.press("q")
        until(lambda: "Detached" in browser.words())
