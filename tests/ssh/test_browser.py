"""`cockpit web` in real Chromium, through the tunnel that it suggests."""

import re

from playwright.sync_api import expect

from tests.browser import chromium
from tests.ssh.link import free_port
from tests.web.served import URL


def test_live_text_comes_through_the_tunnel_and_the_page_only_reads(box, agent):
    box.start("say Begun <b>here</b>.; gate; say Said live.; ask make deploy")
    terminal = box.terminal("exec cockpit web --port 0")
    terminal.wait_for("ctrl+c stops")
    url = URL.search(terminal.text())[0]
    far = re.search(rf"ssh -N -L \d+:(127\.0\.0\.1:\d+) -p {box.port} ", terminal.text())[1]
    # Both ends are on one machine here, so the near end cannot have the far end's port.
    near = f"127.0.0.1:{free_port()}"
    box.terminal("echo Open.; cat", "-L", f"{near}:{far}").wait_for("Open.")

    with chromium.playwright() as playwright:
        page = playwright.chromium.launch(**chromium.launch_options()).new_page(**chromium.DESKTOP)
        page.goto(url.replace(far, near))
        page.locator("#side a").click()
        expect(page.locator(".message")).to_contain_text("Begun <b>here</b>.")
        agent.release()
        expect(page.locator(".message")).to_contain_text("Said live.")
        expect(page.locator(".request")).to_contain_text("This browser only reads")

        terminal.send("\x03")
        assert terminal.wait_exit() == 0
        assert b"Traceback" not in terminal.output
        expect(page.locator("#stale")).to_contain_text("Out of date")
