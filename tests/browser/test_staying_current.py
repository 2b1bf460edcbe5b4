"""The page says when it may be out of date, and catches up by itself."""

import re
import signal

import psutil
from playwright.sync_api import expect

from cockpit_core.model import commands
from tests.browser.chromium import DESKTOP
from tests.ssh.link import Link
from tests.support.lab import until

TO_A_GAP = "void document.querySelector('.gap')?.scrollIntoView()"
HIDE = """hidden => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_twenty_silent_seconds_are_said_and_all_that_was_missed_arrives(site):
    key = site.start("say Before.")
    with Link(site.served.port) as link:
        origin = f"http://127.0.0.1:{link.port}"
        page = site.paired(origin=origin)
        page.goto(f"{origin}/sessions/{key}")
        site.operator.call(commands.Prompt(f"#{key}", "say Live."))
        expect(page.locator(".message").last).to_contain_text("Live.")
        link.stall()
        site.operator.call(commands.Prompt(f"#{key}", "history 150; ask make deploy"))
        expect(page.locator("#stale")).to_contain_text("Out of date. Nothing heard since")
        assert page.title().startswith("(?) ")
        page.get_by_label("Prompt").fill("Hello")
        page.get_by_role("button", name="Send").tap()
        expect(page.locator("#failed")).to_contain_text("nothing was sent")

        link.cut()
        expect(page.locator(".request")).to_contain_text("make deploy")
        expect(page.locator("#stale")).to_be_empty()
        assert page.title().startswith("(1) ")
        until(lambda: page.evaluate(TO_A_GAP) or not page.locator(".gap").count())
        held = page.locator(".item").evaluate_all("all => all.map(each => +each.dataset.at)")
        assert held == list(range(len(held))) and len(held) > 155


def test_a_new_engine_is_followed_and_a_stopped_or_hung_one_is_said(site, lab):
    site.start("ask make one; ask make two")
    page = site.paired(DESKTOP)
    expect(page.locator(".request")).to_contain_text("make one")
    lab.disconnect()
    lab.kill_engine()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".request")).to_contain_text("make two")

    engine = psutil.Process(lab.engine_pid())
    engine.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#stale")).to_contain_text(re.compile("is suspended|does not answer"))
    finally:
        engine.send_signal(signal.SIGCONT)
    expect(page.locator("#stale")).to_be_empty()

    lab.stop_engine()
    expect(page.locator("#stale")).to_contain_text("The engine is not running")
    expect(page.get_by_text("Nothing waits for you")).not_to_be_visible()
    lab.run("run", "coder", "ask make three")
    expect(page.locator(".request")).to_contain_text("make three")
    expect(page.locator("#stale")).to_be_empty()


def test_hidden_tabs_hold_no_stream_and_their_titles_still_count(site):
    page = site.paired(DESKTOP)
    tabs = [page, *(page.context.new_page() for _ in range(7))]  # a browser has six connections
    for tab in tabs:
        tab.goto(site.served.origin)
        tab.evaluate(HIDE, True)
    site.start("ask make deploy")
    for tab in tabs:
        expect(tab).to_have_title("(1) Inbox · Cockpit")
    page.evaluate(HIDE, False)
    expect(page.locator(".request")).to_contain_text("make deploy")


def test_a_revoked_device_is_told_at_once(site, lab):
    page = site.paired()
    lab.run("web", "devices", "revoke", "Phone").check_returncode()
    expect(page.locator("#stale")).to_contain_text("not paired")
