"""The system's Chromium under Playwright, as a phone and as a desktop. It reaches only loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from cockpit_core.model.devices import OfferPairing
from tests.support.waiting import PATIENCE

PROXY_HOST = "cockpit.test"
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1440, "height": 900}}

_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    f"--host-resolver-rules=MAP {PROXY_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def launch_options():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH. On Debian: apt-get install chromium"
    return {"executable_path": program, "args": _ARGUMENTS}


@contextmanager
def playwright():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as started:
        yield started


def tap(target):
    """As a person does, who scrolls to a button and sees it dimmed until it has stood still."""
    target.evaluate("each => { each.scrollIntoView(false); dispatchEvent(new Event('scroll')); }")
    expect(target).to_be_enabled()  # or Playwright would scroll again while it waits
    target.tap()


def pair(page, origin, operator, name="Phone"):
    """The short way, for tests that are about something else."""
    page.goto(f"{origin}/pair#{operator.call(OfferPairing())}")
    page.get_by_label("Name of this device").fill(name)
    page.get_by_role("button", name="Pair").click()
    page.wait_for_url(f"{origin}/")
