"""Chromium, and pages that fail their test by an error or by asking another host for anything."""

from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from cockpit_core.model import commands
from cockpit_core.model.sessions import Role
from tests.browser import chromium
from tests.support.waiting import PATIENCE
from tests.web.served import serving


@pytest.fixture(scope="session")
def playwright():
    with chromium.playwright() as started:
        yield started


@pytest.fixture(scope="session")
def browser(playwright):
    return playwright.chromium.launch(**chromium.launch_options())


@pytest.fixture
def new_page(browser):
    contexts, faults, hosts = [], [], set()

    def logged(message):
        # A refusal or a cut link is the subject of some tests.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def make(size, **options):
        contexts.append(context := browser.new_context(**size, **options))
        context.set_default_timeout(PATIENCE * 1000)
        context.on("console", logged)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        return context.new_page()

    yield make
    for context in contexts:
        context.close()
    assert faults == []
    assert hosts <= {"127.0.0.1", chromium.PROXY_HOST}


@pytest.fixture
def site(lab, new_page):
    """A served page, and ways to start a session and to pair a browser."""
    agent = lab.scripted("coder")
    operator = lab.client(Role.OPERATOR)

    def start(text, **options):
        opening = commands.Open("coder", str(lab.project), text=text, **options)
        return operator.call(opening).key

    def paired(size=chromium.PHONE, origin=None, **options):
        page = new_page(size, **options)
        chromium.pair(page, origin or served.origin, operator)
        return page

    with serving(lab) as served:
        yield SimpleNamespace(
            agent=agent, operator=operator, served=served, start=start, paired=paired
        )
