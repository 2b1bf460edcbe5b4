"""It behaves as a page: addresses, Back, reload, Find, copy and links; and anyone can read it."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from cockpit_core.model import commands
from tests.browser import chromium
from tests.browser.chromium import DESKTOP, PHONE
from tests.browser.screenshots import TABS, demo
from tests.support.lab import script, until
from tests.web.served import serving

POSITIONS = "() => [...document.querySelectorAll('.item')].map(each => Number(each.dataset.at))"
AT_THE_END = "() => scrollY + innerHeight >= document.documentElement.scrollHeight - 2"


def test_the_printed_url_only_reads_and_its_token_leaves_the_address(site, new_page):
    site.start("ask make deploy")
    page = new_page(DESKTOP)
    page.goto(site.served.url)
    assert page.url == f"{site.served.origin}/"
    expect(page.locator(".request")).to_contain_text("This browser only reads")
    expect(page.get_by_role("button")).to_have_count(0)
    assert page.evaluate("() => document.cookie") == ""


def test_history_loads_as_it_is_reached_and_reload_and_back_keep_the_place(site):
    key = site.start("history 400")
    page = site.paired(DESKTOP)
    page.goto(f"{site.served.origin}/sessions/{key}")
    assert page.evaluate(AT_THE_END) and len(page.evaluate(POSITIONS)) < 150
    page.mouse.move(800, 400)
    until(lambda: page.mouse.wheel(0, -700) or page.evaluate(POSITIONS)[0] < 200)
    at = until(lambda: page.wait_for_timeout(300) or re.search(r"at=(\d+)", page.url))[1]
    item = page.locator(f"#item-{at}")
    top = item.bounding_box()["y"]

    page.reload()
    expect(page.locator("#item-401")).to_be_attached()
    assert item.bounding_box()["y"] == pytest.approx(top, abs=2)
    page.get_by_role("link", name="Digest").click()
    page.go_back()
    expect(page.locator("#item-401")).to_be_attached()
    assert item.bounding_box()["y"] == pytest.approx(top, abs=2)

    until(lambda: page.mouse.wheel(0, 700) or page.evaluate(AT_THE_END))
    until(lambda: page.mouse.wheel(0, -700) or not page.locator(".gap").count())
    held = page.evaluate(POSITIONS)
    assert held == list(range(len(held)))


def test_a_search_leads_to_its_item(site):
    site.start("history 300")
    page = site.paired()
    page.get_by_role("link", name="Search").tap()
    page.get_by_label("Text to find").fill("item-120")
    page.keyboard.press("Enter")
    page.locator(".hit").first.tap()
    expect(page.locator(".found")).to_contain_text("item-120")
    expect(page.locator("#item-301")).to_be_attached()
    expect(page.locator(".found")).to_be_in_viewport()


def test_a_streaming_reply_keeps_a_selection_and_ends_as_a_reload_shows_it(site):
    steps = [{"say": "Copy 🙂 these words.\n\n"}, {"gate": "go"}, {"flood": 600, "rate": 300}]
    key = site.start(script(*steps, {"tool": "ls"}, {"say": "The end."}), wait=False)
    page = site.paired(DESKTOP, permissions=["clipboard-read"])
    following = page.context.new_page()
    for each in (following, page):
        each.goto(f"{site.served.origin}/sessions/{key}")
        expect(each.locator(".message")).to_contain_text("these words")
    assert page.evaluate("() => window.find('these words.', true, true, true)")
    page.locator(".message p").first.select_text()
    site.agent.release()
    for each in (following, page):
        expect(each.locator(".turn")).to_contain_text("done")
    page.keyboard.press("Control+c")
    assert page.evaluate("() => navigator.clipboard.readText()").strip() == "Copy 🙂 these words."
    assert following.evaluate(AT_THE_END) and not page.evaluate(AT_THE_END)

    streamed = following.locator(".message").all_inner_texts()
    following.reload()
    assert following.locator(".message").all_inner_texts() == streamed


def test_an_agents_html_does_nothing_and_its_links_open_elsewhere(site):
    other = f"{site.served.origin}/pair"
    text = "<img src=x onerror=window.ran=1><script>window.ran=1</script>\n\n"
    text += f"[bad](javascript:window.ran=1) ![picture](http://example.com/x.png) [good]({other})"
    key = site.start(script({"gate": "go"}, {"say": text}), wait=False)
    page = site.paired(DESKTOP)
    page.goto(f"{site.served.origin}/sessions/{key}")
    site.agent.release()
    expect(page.locator(".message")).to_contain_text("<script>window.ran=1</script>")
    page.locator(".message").get_by_text("bad").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="good").click()
    assert opened.value.evaluate("() => window.opener") is None
    assert page.evaluate("() => window.ran") is None


def test_it_can_be_installed(site, playwright, tmp_path):
    options = chromium.launch_options() | PHONE
    with playwright.chromium.launch_persistent_context(tmp_path, **options) as context:
        page = context.new_page()
        page.goto(site.served.url)
        tools = context.new_cdp_session(page)
        assert '"standalone"' in tools.send("Page.getAppManifest")["data"]
        assert tools.send("Page.getInstallabilityErrors") == {"installabilityErrors": []}


@pytest.mark.parametrize(("size", "scheme"), [(PHONE, "light"), (DESKTOP, "dark")])
def test_every_page_fits_its_screen_and_passes_an_accessibility_audit(lab, new_page, size, scheme):
    with demo(lab) as operator, serving(lab) as served:
        page = new_page(size, color_scheme=scheme)
        chromium.pair(page, served.origin, operator)
        waiting = operator.call(commands.Pending())
        paths = ["/", "/sessions", "/digest", "/search?q=limit", "/new", "/pair"]
        paths += [f"/sessions/{each.session}/requests/{each.id}" for each in waiting]
        paths += [f"/sessions/1{tab}" for tab in TABS]
        for path in paths:
            page.goto(served.origin + path)
            expect(page.locator("[aria-disabled], #planning")).to_have_count(0)
            width = page.evaluate("() => document.documentElement.scrollWidth")
            assert width <= size["viewport"]["width"], path
            audit = Axe().run(page)
            assert audit.violations_count == 0, f"{path}: {audit.generate_report()}"
