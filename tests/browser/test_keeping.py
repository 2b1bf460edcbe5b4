"""What the person has entered and where they are both stay, and what they are shown is current."""

from playwright.sync_api import expect

from cockpit_core.model import commands
from cockpit_core.model.tasks import Terms
from tests.browser.chromium import DESKTOP, tap
from tests.support.lab import script, until

FIELDS = {
    "db": {"title": "Database", "enum": ["postgres", "sqlite"], "default": "postgres"},
    "n": {"title": "Workers", "type": "integer", "default": 2},
    "pw": {"title": "Password", "type": "string", "format": "password"},
}
ENTERED = "form => [...new FormData(form)]"


def test_a_form_survives_a_reload_whole_but_for_its_secret(site, lab):
    lab.scripted("writer")
    site.start(script({"question": {"message": "?", "requestedSchema": {"properties": FIELDS}}}))
    page = site.paired()
    page.get_by_label("sqlite").tap()
    page.get_by_label("Password").fill("hunter2")
    page.get_by_label("Workers").fill("9")
    page.reload()
    expect(page.get_by_label("sqlite")).to_be_checked()
    expect(page.get_by_label("Workers")).to_have_value("9")
    assert "hunter2" not in page.evaluate("() => JSON.stringify(sessionStorage)")

    page.goto(f"{site.served.origin}/new")
    page.get_by_label("Subagent").select_option("writer")
    page.get_by_label("Directory").fill("/elsewhere")
    page.get_by_label("Work on a branch").check()
    page.get_by_label("First prompt").fill("say go")
    entered = page.locator("#start").evaluate(ENTERED)
    page.reload()
    assert page.locator("#start").evaluate(ENTERED) == entered


def test_the_landing_plan_follows_turns_checks_and_a_refusal(site, lab):
    lab.repository()
    key = site.start(script({"write": "a.txt", "ask": False}), worktree=True)
    page, ref = site.paired(), f"#{key}"
    page.goto(f"{site.served.origin}/sessions/{key}/land")
    page.get_by_label("Message").fill("My words")
    site.operator.call(commands.Prompt(ref, script({"write": "b.txt", "ask": False})))
    expect(page.locator("#head")).to_contain_text("done +2")
    expect(page.locator("#land [aria-busy]")).to_have_count(0)  # no plan is on its way
    expect(page.locator("#land")).to_contain_text("2 files")
    expect(page.get_by_label("Message")).to_have_value("My words")

    worktree = site.operator.call(commands.GetStatus(ref)).summary.worktree
    (lab.root / worktree.path / "c.txt").write_text("by hand\n")
    tap(page.get_by_role("button", name="Land", exact=True))
    tap(page.get_by_role("button", name="Tap again"))
    expect(page.locator("#land")).to_contain_text("3 files")
    assert not (lab.project / "a.txt").exists()

    site.operator.call(commands.SetTerms(ref, Terms(check="false", rounds=1)))
    site.operator.call(commands.RunCheck(ref))
    expect(page.locator("#land")).to_contain_text("failed")
    expect(page.get_by_label("Merge anyway")).not_to_be_checked()


def test_a_diffstat_that_comes_late_leaves_the_landing_form_alone(site, lab):
    lab.repository()
    key = site.start(script({"write": "a.txt", "ask": False}), worktree=True)
    until(lambda: site.operator.call(commands.GetStatus(f"#{key}")).summary.unmerged)
    worktree = site.operator.call(commands.GetStatus(f"#{key}")).summary.worktree
    (lab.root / worktree.path / "b.txt").write_text("by hand\n")
    page = site.paired()
    page.goto(f"{site.served.origin}/sessions/{key}/land")
    page.get_by_label("Message").focus()
    site.operator.call(commands.GetDiff(f"#{key}"))  # which measures its work again
    expect(page.locator("#head")).to_contain_text("+2")
    expect(page.locator("#land [aria-busy]")).to_have_count(0)
    expect(page.get_by_label("Message")).to_be_focused()


def test_the_focus_goes_from_a_decided_card_to_the_next_and_to_none_of_its_buttons(site):
    for number in range(3):
        site.start(f"ask make {number}")
    page = site.paired(DESKTOP)
    approve = page.get_by_role("button", name="Approve").nth(1)
    approve.focus()
    expect(approve).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.locator(".request")).to_have_count(2)
    expect(page.locator(".request").last).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".request").last.get_by_role("link").first).to_be_focused()


def test_out_of_date_covers_nothing_of_a_sessions_head(site):
    key = site.start("history 30")
    page = site.paired()
    page.goto(f"{site.served.origin}/sessions/{key}")
    site.operator.call(commands.Delete(f"#{key}"))
    expect(page.locator("#stale")).to_contain_text("Out of date")
    banner = page.locator("#stale").bounding_box()
    for top in (1e6, 0):
        page.evaluate("top => scrollTo(0, top)", top)
        head = page.locator("#head")
        until(lambda head=head: head.bounding_box()["y"] >= banner["y"] + banner["height"] - 1)
