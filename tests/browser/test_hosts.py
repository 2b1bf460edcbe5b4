"""The page shows a host's requests beside this machine's, and a tap reaches the right one."""

from playwright.sync_api import expect

from tests.browser.chromium import tap
from tests.support.machines import Machines


def test_a_request_names_its_host_and_is_decided_there_alone(lab, site):
    with Machines(lab) as machines:
        box = machines.add("box")
        machines.connected()
        for host in ("local", "box"):
            machines.start(host, "ask make", "--title", "work")
        assert [each["id"] for each in machines.waiting(2)] == ["ap_1", "box:ap_1"]

        page = site.paired()
        approve = page.get_by_role("button", name="Approve")
        expect(approve).to_have_count(2)
        far = page.locator("article").filter(has=approve, has_text="box:")
        tap(far.get_by_role("button", name="Approve"))

        assert "PERMISSION: allow" in lab.run("wait", "box:work").stdout
        assert [each["id"] for each in machines.waiting(1)] == ["ap_1"]
        assert len(box.coder.answers()) == 1 and site.agent.answers() == []
