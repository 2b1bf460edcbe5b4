"""A tap decides only what the person has had time to see."""

import pytest
from playwright.sync_api import expect

from cockpit_core.model import commands
from cockpit_core.model.tasks import Terms
from tests.browser.chromium import tap
from tests.support.lab import script, until

NOTIFY = """async name => {
  const notices = await import(document.querySelector("[href$='/notices.js']").href);
  notices[name]("Something has happened, in enough words to fill the width of a phone.");
}"""


def centre(target):
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def hold_time(page):
    """So that a slow machine cannot let the wait run out between two steps."""
    page.clock.pause_at(page.evaluate("() => Date.now()") / 1000 + 1)


def waiting(site):
    return [each.call.command for each in site.operator.call(commands.Pending())]


def with_held_time(site, path):
    page = site.paired()
    page.clock.install()
    page.goto(site.served.origin + path)
    expect(page.get_by_role("button", name="Approve").last).to_be_enabled()
    hold_time(page)
    return page


def counts_only_after_the_wait(site, page, spot):
    before = waiting(site)
    page.touchscreen.tap(*spot)
    expect(page.locator("#said")).to_contain_text("only just")
    assert waiting(site) == before
    page.locator("#said").dispatch_event("click")
    page.clock.run_for(1000)
    page.touchscreen.tap(*spot)
    until(lambda: len(waiting(site)) == len(before) - 1)


def test_a_tap_does_not_land_on_a_request_that_has_just_moved_under_the_finger(site):
    key = site.start("ask make one")
    site.start("ask make two")
    page = site.paired()
    page.clock.install()
    page.reload()
    approve = page.get_by_role("button", name="Approve")
    expect(approve.first).to_be_enabled()
    spot = centre(approve.first)
    hold_time(page)

    site.operator.call(commands.Cancel(f"#{key}"))
    expect(approve).to_have_count(1)
    assert centre(approve) == spot
    page.touchscreen.tap(*spot)
    expect(page.locator("#said")).to_contain_text("only just")

    page.mouse.move(*spot)
    page.mouse.down()  # too early, however long it then stays down
    page.clock.run_for(2000)
    page.mouse.up()
    assert waiting(site) == ["make two"]
    page.touchscreen.tap(*spot)
    until(lambda: waiting(site) == [])


def test_a_risky_request_takes_a_second_tap_and_a_double_tap_is_not_one(site):
    site.start("ask sudo make install")
    page = site.paired()
    page.clock.install()
    page.reload()
    expect(page.get_by_text("Risky:")).to_be_visible()
    approve = page.locator("[data-twice]").first
    expect(approve).to_be_enabled()
    hold_time(page)
    for _ in range(2):
        page.touchscreen.tap(*centre(approve))
    expect(approve).to_have_accessible_name("Tap again")
    page.clock.run_for(9000)
    expect(approve).to_have_accessible_name("Approve")
    assert waiting(site) == ["sudo make install"]
    for _ in range(2):
        page.touchscreen.tap(*centre(approve))
        page.clock.run_for(1000)
    until(lambda: waiting(site) == [])


def test_a_request_that_changes_says_so_and_is_read_again_from_its_start(site):
    lines = [f"echo step {number}" for number in range(300)]
    call = {"toolCallId": "c", "title": "Run", "rawInput": {"command": "\n".join(lines)}}
    lines[2] = "make deploy"
    change = call | {"sessionUpdate": "tool_call_update", "rawInput": {"command": "\n".join(lines)}}
    site.start(
        script({"ask": {"toolCall": call}, "background": True}, {"gate": "go"}, {"update": change})
    )
    page = site.paired()
    page.get_by_text("Read all of it").tap()
    approve = page.get_by_role("button", name="Approve")
    approve.focus()
    site.agent.release()
    expect(page.get_by_text("This request has changed")).to_be_in_viewport()
    expect(approve).to_have_count(0)
    page.reload()
    expect(page.get_by_text("This request has changed")).to_be_visible()
    expect(approve).to_have_count(0)

    page.get_by_role("button", name="Read it again").tap()
    expect(page.locator(".numbered code > span", has_text="make deploy")).to_be_in_viewport()
    expect(approve).not_to_be_in_viewport()
    expect(approve).not_to_be_focused()
    with page.expect_request("**/acts/approve") as sent:
        tap(approve)
    assert sent.value.post_data_json["revision"] == "2"


def test_a_double_tap_on_latest_does_not_decide_what_scrolls_under_the_finger(site):
    key = site.start("history 40; ask make deploy")
    page = with_held_time(site, f"/sessions/{key}")
    page.evaluate("scrollBy(0, -900)")
    expect(page.locator("#to-end")).to_be_visible()
    page.clock.run_for(1000)
    page.touchscreen.tap(*centre(page.locator("#to-end")))
    counts_only_after_the_wait(site, page, centre(page.get_by_role("button", name="Approve")))


@pytest.mark.parametrize("notice", ["say", "complain"])
def test_a_tap_on_a_notice_does_not_reach_the_button_beneath_it(site, notice):
    for number in range(5):
        site.start(f"ask make {number}")
    page = with_held_time(site, "/")
    page.evaluate(NOTIFY, notice)
    _, y = centre(page.locator("#said" if notice == "say" else "#failed"))
    approve = page.get_by_role("button", name="Approve").nth(3)
    page.evaluate("by => scrollBy(0, by)", centre(approve)[1] - y)
    page.clock.run_for(1000)
    spot = centre(approve if notice == "say" else page.get_by_role("button", name="Dismiss"))
    page.touchscreen.tap(*spot)
    expect(page.get_by_text("Something has happened")).to_have_count(0)
    counts_only_after_the_wait(site, page, spot)


def test_a_double_tap_on_a_fold_does_not_decide_what_its_closing_moves(site):
    for number in range(4):
        site.start(f"ask make {number}")
    page = with_held_time(site, "/")
    fold = page.get_by_text("Reject with a reason").last
    fold.evaluate("each => { each.click(); scrollTo(0, 1e6); }")
    page.clock.run_for(1000)
    page.touchscreen.tap(*centre(fold))
    expect(page.get_by_label("Why").last).to_be_hidden()
    counts_only_after_the_wait(site, page, centre(page.get_by_role("button", name="Approve").last))


@pytest.mark.parametrize("button", ["Reject", "Reject and say why"])
def test_a_reason_survives_other_requests_and_a_reload_and_reaches_the_agent(site, button):
    first = site.start("ask make one")
    site.start("ask make two")
    page = site.paired()
    card = page.locator(".request", has_text="make two")
    card.get_by_text("Reject with a reason").tap()
    card.get_by_label("Why").fill("Use staging")
    site.operator.call(commands.Cancel(f"#{first}"))
    site.start("ask make three")
    expect(page.locator("#waiting")).to_contain_text("make three")
    expect(card.get_by_label("Why")).to_be_focused()
    page.reload()
    expect(card.get_by_label("Why")).to_be_visible()
    tap(card.get_by_role("button", name=button, exact=True))
    until(lambda: "Use staging" in site.agent.prompts()[-1])


def test_a_phone_starts_a_session_cancels_its_turn_and_prompts_it(site, lab):
    page = site.paired()
    page.get_by_role("link", name="New session").tap()
    page.get_by_label("Directory").fill(str(lab.root / "missing"))
    page.get_by_label("First prompt").fill("say Begun.; gate")
    page.get_by_role("button", name="Start").tap()
    expect(page.locator("#failed")).to_contain_text("missing")
    page.get_by_label("Directory").fill(str(lab.project))
    page.get_by_role("button", name="Start").tap()
    expect(page.locator(".message")).to_contain_text("Begun.")
    page.get_by_role("button", name="Cancel turn").tap()
    expect(page.locator(".turn")).to_contain_text("cancelled")
    page.get_by_label("Prompt").fill("say Again.")
    page.get_by_role("button", name="Send").tap()
    expect(page.locator(".message").last).to_contain_text("Again.")
    expect(page.locator(".prompt h2").last).to_contain_text("Phone (device)")
    expect(page.get_by_label("Prompt")).to_have_value("")
    expect(page.locator("#head")).to_contain_text("idle")  # since it has been read


def test_work_whose_check_has_failed_is_checked_again_by_default_and_not_landed(site, lab):
    lab.repository()
    mended = lab.root / "mended"
    terms = Terms(check=f"test -e {mended}", rounds=1)
    key = site.start(script({"write": "a.txt", "ask": False}), worktree=True, terms=terms)
    page = site.paired()
    page.goto(f"{site.served.origin}/sessions/{key}/land")
    expect(page.get_by_label("Merge anyway")).not_to_be_checked()
    mended.touch()
    tap(page.get_by_role("button", name="Go ahead"))
    expect(page.locator("#checks")).to_contain_text("passed")
    assert not (lab.project / "a.txt").exists()
