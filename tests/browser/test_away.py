"""From a push to landed work, through a TLS proxy: on a phone by touch, and at a desk by keys."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import DESKTOP, PHONE, PROXY_HOST, tap
from tests.browser.proxy import nginx
from tests.ssh.link import free_port
from tests.support.lab import script, until

COMMAND = "\n".join(f"echo step {number}" for number in range(1, 301))
FORM = {
    "properties": {
        "db": {"title": "Database", "enum": ["postgres", "sqlite"]},
        "workers": {"title": "Workers", "type": "integer"},
    },
    "required": ["db", "workers"],
}


class Finger:
    def __init__(self, page):
        self.page = page
        self.input = page.context.new_cdp_session(page)

    def press(self, target):
        tap(target)

    tick = press

    def scroll(self):
        def touch(kind, *points):
            self.input.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        touch("touchStart", {"x": 200, "y": 750})
        for y in range(650, 200, -100):
            touch("touchMove", {"x": 200, "y": y})
        touch("touchEnd")


class Keyboard:
    def __init__(self, page):
        self.page = page

    def reach(self, target):
        expect(target).to_be_enabled()
        for _ in range(60):
            if target.evaluate("each => each === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    def press(self, target):
        self.reach(target)
        expect(target).to_be_enabled()
        self.page.keyboard.press("Enter" if target.get_attribute("name") is None else "End")

    def tick(self, target):
        self.reach(target)
        self.page.keyboard.press("Space")

    def scroll(self):
        self.page.keyboard.press("PageDown")


@pytest.fixture
def webhook():
    """Its address, and the pushes that it has had. Its own page links to the latest."""
    pushes = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            pushes.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.reply("")

        def do_GET(self):
            self.reply(f'<a href="{pushes[-1]["url"]}">Open the push</a>')

        def reply(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", pushes
        server.shutdown()


@pytest.mark.parametrize(("size", "means"), [(PHONE, Finger), (DESKTOP, Keyboard)])
def test_pair_follow_a_push_read_it_all_approve_answer_and_land(
    lab, new_page, webhook, size, means
):
    (hook, pushes), port, proxy_port = webhook, free_port(), free_port()
    origin = f"https://{PROXY_HOST}:{proxy_port}"
    lab.repository()
    agent = lab.scripted("coder")
    lab.configure(
        f'[webui]\nautostart = true\nport = {port}\nurl = "{origin}"\n[notify]\nurl = "{hook}"'
    )
    page = new_page(size, ignore_https_errors=True)
    hand = means(page)

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    def type_in(label, text):
        hand.press(page.get_by_label(label))
        page.keyboard.type(text)

    with nginx(lab, proxy_port, port) as access_log:
        terminal = lab.terminal("web", "pair")
        terminal.wait_for("ctrl+c voids")
        address, code = re.search(r"(https://\S+#(\S+))", terminal.text()).groups()
        page.goto(address)
        type_in("Name of this device", " of Ann")
        name = page.get_by_label("Name of this device").input_value()
        hand.press(button("Pair"))
        terminal.wait_for(f"Paired {name}.")
        page.wait_for_url(f"{origin}/")
        (cookie,) = page.context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]

        question = {"message": "Which **database**?", "requestedSchema": FORM}
        steps = [{"ask": COMMAND}, {"question": question}, {"write": "db.py", "ask": False}]
        lab.run("run", "coder", "-w", script(*steps), "--no-wait").check_returncode()
        expect(page).to_have_title("(1) Inbox · Cockpit")
        until(lambda: pushes)
        page.goto(hook)
        hand.press(page.get_by_role("link"))
        page.wait_for_url(re.compile(rf"{origin}/sessions/\d+/requests/ap_\d+"))

        last = page.locator(".numbered code > span").last
        expect(last).to_have_text("echo step 300")
        expect(button("Approve")).not_to_be_in_viewport()
        at_the_end = "() => scrollY + innerHeight >= document.documentElement.scrollHeight - 1"
        until(lambda: hand.scroll() or page.evaluate(at_the_end))
        expect(last).to_be_in_viewport()
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
        hand.press(button("Approve"))

        expect(page.get_by_text("Which database?", exact=True).last).to_be_visible()
        hand.tick(page.get_by_label("postgres"))
        type_in("Workers", "4")
        hand.press(button("Answer"))

        hand.press(page.get_by_role("link", name="Land…"))
        expect(page.get_by_text("It merges cleanly into main.")).to_be_visible()
        hand.press(button("Land"))
        assert not (lab.project / "db.py").exists()
        hand.press(button("Tap again"))
        expect(page.locator("#said")).to_contain_text("Merged 1 file into main")
        expect(page.locator("#head")).to_contain_text(" merged")

    assert (lab.project / "db.py").exists()
    assert agent.answers() == [
        {"outcome": {"outcome": "selected", "optionId": "allow"}},
        {"action": "accept", "content": {"db": "postgres", "workers": 4}},
    ]
    audit = json.loads(lab.run("audit", "--json").stdout)
    assert [each["by"] for each in audit] == [f"{name} (device)"] * 2
    secrets = (code, cookie["value"], page.evaluate("() => localStorage['acting-key']"))
    assert [each for each in secrets if each in f"{access_log.read_text()}{pushes}"] == []
