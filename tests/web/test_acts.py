"""What a paired device can do, and what nobody else can."""

import pytest

from cockpit_core.model import commands
from cockpit_core.views.addresses import request_path
from tests.support.lab import script, until

FORM = {
    "properties": {
        "db": {"title": "Database", "enum": ["pg", {"odd": 1}]},
        "extras": {"type": "array", "items": {"enum": ["a", "b,c", "d"]}},
        "workers": {"type": "integer", "minimum": 1},
        "backup": {"type": "boolean"},
        "key": {"type": "string", "format": "password"},
        "note": {"type": "string"},
        "token": {"type": "string", "format": "password", "default": "sk-usual"},
    },
    "required": ["db"],
}


def asked(site, text):
    key = site.start(text)
    return key, site.phone.waiting(site.operator)[0]


def reply(site, key):
    until(lambda: not site.operator.call(commands.GetStatus(f"#{key}")).summary.busy)
    return site.operator.call(commands.Output(f"#{key}")).output


def test_an_approval_is_audited_under_the_devices_name_and_its_link_says_so(site):
    key, request = asked(site, "ask make deploy")
    assert site.phone.decide("approve", request) == {"said": "Approved once."}
    assert "PERMISSION: allow" in reply(site, key)
    assert "Phone (device)" in site.lab.run("audit").stdout
    until(lambda: "Approved by Phone (device)" in site.phone.text(request_path(key, request.id)))
    assert "Too late" in site.phone.decide("reject", request)["error"]


def test_a_choice_that_cannot_carry_a_typed_reason_does_not_drop_it(site):
    site.start("ask make deploy")
    (request,) = site.phone.waiting(site.operator)
    option = [each.kind for each in request.options].index("reject_once")
    assert "reason" in site.phone.decide("approve", request, option=option, reason="No")["error"]
    assert site.operator.call(commands.Pending()) == [request]


def test_a_rejections_reason_reaches_the_agent(site):
    _, request = asked(site, "ask make deploy")
    site.phone.decide("reject", request, reason="Use staging\r\n& not ✓ this")
    until(lambda: "Use staging\n& not ✓ this" in site.agent.prompts()[-1])


@pytest.mark.parametrize("revision", ["", "0", "2", "one"])
def test_a_decision_needs_the_revision_that_was_shown(site, revision):
    _, request = asked(site, "ask make deploy")
    assert "has changed" in site.phone.decide("approve", request, revision=revision)["error"]
    assert site.operator.call(commands.Pending()) == [request]


def test_a_risky_request_and_a_lasting_choice_need_the_second_tap(site):
    key, request = asked(site, "ask sudo make install; ask make deploy")
    assert "second tap" in site.phone.decide("approve", request)["error"]
    assert "said" in site.phone.decide("approve", request, confirmed=1)
    until(lambda: site.operator.call(commands.Pending()) not in ([], [request]))
    (request,) = site.phone.waiting(site.operator)
    lasting = next(n for n, each in enumerate(request.options) if each.kind == "allow_always")
    assert "second tap" in site.phone.decide("approve", request, option=lasting)["error"]
    assert "not among" in site.phone.decide("approve", request, option=-1, confirmed=1)["error"]
    site.phone.decide("approve", request, option=lasting, confirmed=1)
    assert request.options[lasting].option_id in reply(site, key)


def test_nobody_acts_without_both_keys_from_the_pages_own_origin(site):
    _, request = asked(site, "ask make deploy")
    form = {"request": request.id, "revision": request.revision}
    (cookie,) = site.phone.cookies.values()
    reader = site.served.reader()
    assert "<form" not in reader.get("/").body
    for visitor, headers in [
        (reader, {"X-Cockpit-Key": site.served.token}),
        (site.served.stranger(), {"X-Cockpit-Key": site.phone.key}),
        (site.phone, {"X-Cockpit-Key": None}),
        (site.phone, {"X-Cockpit-Key": cookie}),
        (site.phone, {"Origin": None}),
        (site.phone, {"Origin": "http://127.0.0.1:3000"}),
        (site.phone, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}),
    ]:
        assert visitor.post("/acts/approve", form, **headers).status == 403, headers
    assert site.phone.get(f"/acts/approve?request={request.id}&revision=1").status == 405
    assert site.operator.call(commands.Pending()) == [request]


def test_a_form_is_checked_and_its_values_keep_their_types(site):
    key, question = asked(site, script({"question": {"message": "How?", "requestedSchema": FORM}}))
    assert "sk-usual" not in site.phone.get(request_path(key, question.id)).body.split("<form")[-1]
    assert "“Database” needs an answer" in site.phone.decide("answer", question)["error"]
    given = {"choice-0": 1, "choice-1": [1, 2], "text-2": 0, "choice-3": 1, "text-4": " s3cret"}
    assert "takes at least 1" in site.phone.decide("answer", question, **given)["error"]
    site.phone.decide("answer", question, **given | {"text-2": 4, "text-5": " "})
    reply(site, key)
    assert site.agent.answers()[-1]["content"] == {
        "db": {"odd": 1},
        "extras": ["b,c", "d"],
        "workers": 4,
        "backup": False,
        "key": " s3cret",
        "token": "sk-usual",
    }


def test_a_question_can_be_declined(site):
    key, question = asked(site, "question Which?")
    site.phone.decide("decline", question)
    assert "decline" in reply(site, key)


def test_a_device_starts_prompts_and_cancels_in_the_operators_environment(site):
    site.lab.client("operator", env={"FROM_THE_DESK": "yes"}).call(commands.Pending())
    phone, place = site.phone, {"subagent": "coder", "cwd": str(site.lab.project)}
    assert "in full" in phone.act("start", subagent="coder", cwd="project")["error"]
    key = int(phone.act("start", **place, text="env FROM_THE_DESK")["go"].rpartition("/")[2])
    assert 'ENV: "yes"' in reply(site, key)

    assert phone.act("prompt", session=key, text="gate held") == {}
    site.agent.reached("held")
    turn = site.operator.call(commands.GetStatus(f"#{key}")).summary.turn_id
    until(lambda: f"cancel-{turn}-" in phone.get(f"/sessions/{key}").body)
    assert "ended already" in phone.act("cancel", session=key, turn=turn - 1)["error"]
    assert phone.act("cancel", session=key, turn=turn) == {"said": "Cancelled."}
    reply(site, key)
    assert site.operator.call(commands.Output(f"#{key}")).outcome == "cancelled"


def test_only_the_files_that_were_shown_land(site):
    key = site.start(script({"write": "a.txt", "ask": False}), worktree=True)
    plan = site.operator.call(commands.PlanLanding(f"#{key}"))
    site.operator.call(commands.Prompt(f"#{key}", script({"write": "b.txt", "ask": False})))
    landing = {"session": key, "how": "squash", "message": "Add them", "confirmed": 1}
    for tree in (plan.tree, ""):
        assert "error" in site.phone.act("land", **landing, tree=tree)
    assert not (site.lab.project / "a.txt").exists()
    tree = site.operator.call(commands.PlanLanding(f"#{key}")).tree
    assert tree in site.phone.act("plan", session=key)["html"]
    assert "Merged 2 files" in site.phone.act("land", **landing, tree=tree)["said"]
    assert site.lab.git("log", "-1", "--format=%s") == "Add them\n"
