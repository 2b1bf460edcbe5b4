"""The inbox: what it shows, and what each deciding key sends to the agent."""

import re

from cockpit_core.model.commands import Approve, Cancel, GetStatus, Pending, Prompt, Rules
from cockpit_tui import guard
from tests.support.lab import script, until


def options(*kinds_and_names):
    return [{"optionId": name, "name": name, "kind": kind} for kind, name in kinds_and_names]


def test_each_key_gives_its_answer_and_the_next_request_follows(bench):
    bench.start("ask make one; ask make two; ask make three")
    cockpit = bench.cockpit()
    cockpit.sees("1 needs you", "Approvals 1 of 1", "$ make one", "A covers exactly `make one`")
    cockpit.decide("a")
    cockpit.sees("$ make two", "PERMISSION: allow")
    cockpit.decide("r")
    cockpit.sees("$ make three", "PERMISSION: reject")
    cockpit.decide("R")
    cockpit.type("use the staging copy\r")
    cockpit.sees("none waiting · last one rejected by you")
    until(lambda: "use the staging copy" in bench.coder.prompts()[-1])
    assert [answer["outcome"]["optionId"] for answer in bench.coder.answers()] == [
        "allow",
        "reject",
        "reject",
    ]


def test_allow_covers_that_command_until_its_rule_is_revoked_and_the_audit_shows_it(bench):
    session = bench.start("ask make test; ask make test")
    cockpit = bench.cockpit()
    cockpit.decide("A")
    cockpit.sees("END-OF-TURN-1")
    assert [answer["outcome"]["optionId"] for answer in bench.coder.answers()] == ["allow"] * 2

    cockpit.command("audit")
    cockpit.sees(re.compile(r"allow +make test.*coder · operator"))
    cockpit.press("down", "enter")
    cockpit.sees("Decision  allow", "By        operator")
    cockpit.press("escape", "escape")

    cockpit.command("rules")
    cockpit.sees("For a session", "coder / task")
    cockpit.press("enter")
    cockpit.sees("Revoke this rule?")
    cockpit.decide("y")
    cockpit.sees("None yet")
    cockpit.press("escape")
    bench.engine.call(Prompt(session, "ask make test", wait=False))
    cockpit.sees("Approvals 1 of 1")


def test_identical_requests_are_decided_together_but_only_those_listed_and_ticked(bench):
    for title in ("one", "two", "three"):
        bench.start("ask make test", title)
        until(lambda title=title: bench.session(title).requests)
    bench.start("ask make clean", "other")
    cockpit = bench.cockpit((80, 24))
    cockpit.sees("t decide all 3 identical requests together", "of 4")
    cockpit.decide("t")
    cockpit.sees("[x] coder / two", "[x] coder / three")
    bench.start("ask make test", "late")
    until(lambda: bench.session("late").requests)
    cockpit.press("j", "space", "enter")
    cockpit.sees("Approved 2 requests: make test")
    titles = ("one", "two", "three", "other", "late")
    assert [title for title in titles if bench.session(title).requests] == list(titles[2:])


def test_a_pattern_can_be_edited_and_saved_and_a_bad_one_is_refused_in_place(bench):
    bench.start("ask git diff main; ask git diff --stat; ask git push")
    cockpit = bench.cockpit((80, 24))
    cockpit.sees("w Always allow")
    cockpit.decide("w")
    cockpit.sees("(●) Always, in this project", "shell(git diff")
    cockpit.press("ctrl+u")
    cockpit.type("shel(git\r\r")
    cockpit.sees("✗", "For how long")
    assert not bench.coder.answers()

    cockpit.press("shift+tab", "ctrl+u")
    cockpit.type("shell(git diff *)\r")
    cockpit.press("j", "enter")
    cockpit.sees("$ git push")
    assert "shell(git diff *)" in (bench.lab.home / "rules.toml").read_text()
    cockpit.command("rules")
    cockpit.press("enter")
    cockpit.sees("Revoke this rule?")
    cockpit.decide("y")
    until(lambda: not bench.engine.call(Rules()))


def test_approve_never_guesses_among_odd_choices_and_each_can_be_chosen(bench):
    several = options(("allow_once", "Postgres"), ("allow_once", "SQLite"), ("reject_once", "No"))
    lasting = options(("allow_always", "Always"), ("reject_once", "No"))
    bench.start(script({"ask": {"options": several}}, {"ask": {"options": lasting}}))
    cockpit = bench.cockpit()
    cockpit.sees("a choose", without="A covers")
    cockpit.decide("a")
    cockpit.sees("▌ Postgres", "SQLite")
    assert not bench.coder.answers()
    cockpit.press("j", "enter")
    cockpit.sees("PERMISSION: SQLite", "Approvals 1 of 1")

    cockpit.decide("a")
    cockpit.sees(re.compile("Always +! lasting"), "▌ No")
    cockpit.press("k", "enter")
    cockpit.sees("PERMISSION: Always")


def test_a_question_becomes_a_form_that_checks_its_fields(bench):
    colours = [
        {"const": "r", "title": "Red", "description": "warm"},
        {"const": "b", "title": "Blue"},
    ]
    properties = {
        "colour": {"type": "string", "title": "Colour", "oneOf": colours},
        "more": {"type": "array", "title": "Also", "items": {"enum": ["x", "y", "z"]}},
        "count": {"type": "integer", "title": "Count", "maximum": 9},
        "sure": {"type": "boolean", "title": "Sure"},
        "skipped": {"type": "string", "enum": ["never"]},
        "note": {"type": "string", "title": "Note"},
    }
    schema = {"properties": properties, "required": ["colour", "count"]}
    bench.start(script({"question": {"message": "Set it up?", "requestedSchema": schema}}))
    cockpit = bench.cockpit((60, 20))
    cockpit.sees("Question 1 of 1", "o answer")
    cockpit.decide("o")
    cockpit.press("j", "enter", "space", "j", "j", "space", "enter", "enter")
    cockpit.sees("Count: This one needs an answer.", "a whole number up to 9 · required")
    cockpit.type("12\r")
    cockpit.sees("Enter at most 9.")
    cockpit.press("backspace", "enter", "k", "enter", "j", "enter")
    cockpit.type("two\nlines")
    cockpit.sees("Note", "lines", "Enter answer")
    cockpit.press("enter")
    content = {"colour": "b", "more": ["x", "z"], "count": 1, "sure": False, "note": "two\nlines"}
    assert until(bench.coder.answers) == [{"action": "accept", "content": content}]


def test_a_question_can_be_left_waiting_declined_or_cancelled(bench):
    bench.start("question First?; question Second?; question Third?")
    cockpit = bench.cockpit()
    cockpit.decide("o")
    cockpit.press("escape")
    cockpit.sees("Question 1 of 1", without="ctrl+r")
    cockpit.decide("r")
    for question, key in (("Second?", "ctrl+r"), ("Third?", "ctrl+x")):
        cockpit.sees(f"│ {question}")
        cockpit.decide("o")
        cockpit.press(key)
    cockpit.sees("END-OF-TURN-1")
    assert [each["action"] for each in bench.coder.answers()] == ["decline", "decline", "cancel"]


def test_a_form_keeps_its_entries_over_esc_hides_secrets_and_checks_patterns(bench):
    properties = {
        "colour": {"enum": ["red", "blue"]},
        "more": {"items": {"enum": ["x", "y"]}},
        "ticket": {"type": "string", "pattern": "^[A-Z]+-[0-9]+$"},
        "password": {"type": "string", "format": "password"},
        "key": {"type": "string", "writeOnly": True},
        "token": {"type": "string", "_meta": {"codex": {"isSecret": True}}},
    }
    question = {"message": "Log in?", "requestedSchema": {"properties": properties}}
    bench.start(script({"question": question}, {"ask": "make"}))
    cockpit = bench.cockpit()
    cockpit.decide("o")
    cockpit.press("j", "enter", "j", "space", "enter", *"AB-", "enter")
    cockpit.sees("ticket: Write something that matches ^[A-Z]+-[0-9]+$")
    cockpit.press("7", "enter", *"hush1", "enter", *"hush22", "enter", *"hush333", "escape")
    cockpit.decide("o")
    text = cockpit.sees("(●) blue", "[x] y", "AB-7", "•" * 7, without="hush")
    assert re.findall("•{2,}", text) == ["•" * 5, "•" * 6, "•" * 7]
    assert not list(bench.lab.home.glob("drafts/*"))
    cockpit.press("shift+tab", "enter")
    secrets = {"password": "hush1", "key": "hush22", "token": "hush333"}
    content = {"colour": "blue", "more": ["y"], "ticket": "AB-7", **secrets}
    assert until(bench.coder.answers) == [{"action": "accept", "content": content}]
    cockpit.sees("ticket: AB-7", "token: ••••••••", "$ make")

    cockpit.decide("R")
    cockpit.press(*"not yet", "escape")
    cockpit.decide("R")
    cockpit.sees("not yet")


def test_the_inbox_follows_the_selection_and_n_visits_each_request_then_what_is_done(bench):
    bench.start("&ask first; &ask second", "older")
    until(lambda: len(bench.engine.call(Pending())) == 2)
    bench.start("ask third", "newer", "reviewer")
    bench.start("say finished", "quiet")
    cockpit = bench.cockpit()
    cockpit.sees("3 need you · 1 done", "Approvals 1 of 3 · coder / older", "$ first")
    cockpit.press("n")
    cockpit.sees("Approvals 2 of 3 · coder / older", "$ second")
    cockpit.press("n")
    cockpit.sees("Approvals 3 of 3 · reviewer / newer")
    cockpit.press("n")
    cockpit.sees("Approvals 1 of 3 · coder / older")
    cockpit.press("G")
    cockpit.sees("Approvals 3 of 3 · reviewer / newer")
    bench.engine.call(Cancel(bench.session("older").ref))
    cockpit.sees("Approvals 1 of 1", "2 done")
    cockpit.press("n")
    cockpit.sees("│ coder / ", "1 of 1, for another session · reviewer / newer", "1 done")


def test_a_long_command_is_counted_and_all_reachable_while_the_keys_stay(bench):
    bench.start(script({"ask": "\n".join(f"echo line-{n}" for n in range(300))}))
    cockpit = bench.cockpit((80, 24))
    cockpit.sees("echo line-0", re.compile(r"29\d more lines"), "a approve", "Enter read all")
    cockpit.press("1")
    cockpit.sees("← then Enter read all", "A covers exactly this command")
    cockpit.press("left")
    cockpit.press("enter")
    cockpit.sees("echo line-12", "a approve", without="Sessions")
    cockpit.press("G")
    cockpit.sees("echo line-299", "lines above", "a approve")
    cockpit.press("enter", "enter")
    assert bench.engine.call(Pending())
    cockpit.decide("r")
    cockpit.sees("Sessions", "PERMISSION: reject")


def test_a_request_with_no_room_on_screen_cannot_be_decided(bench):
    bench.start("ask")
    cockpit = bench.cockpit()
    cockpit.until(cockpit.main.request_in_sight)
    cockpit.resize(6, 3)
    cockpit.until(lambda: not cockpit.main.request_in_sight())
    cockpit.press("a")
    assert "did not count" in cockpit.main.footer.message
    for size in ((1, 1), (20, 5), (79, 9), (300, 80), (60, 20)):
        cockpit.resize(*size)
        cockpit.press("?", "escape", "c", "tab", "escape", "2", "i", "escape", "escape")
    cockpit.sees("$ make test", "a approve")
    assert not bench.coder.answers()


def test_it_says_who_answered_first_and_a_late_answer_sends_nothing(bench):
    caller = bench.caller()
    asked = caller.call("open", subagent="coder", cwd=str(bench.lab.project), text="ask; gate go")
    cockpit = bench.cockpit()
    cockpit.decide("R")
    cockpit.sees("Why, or what to do instead")
    (request,) = bench.engine.call(Pending())
    caller.start("approve", session=asked["session"], approval_id=request.id)
    cockpit.sees("was approved by main-agent")
    cockpit.type("no\r")
    cockpit.sees("Too late: main-agent had answered already")
    assert len(bench.coder.answers()) == 1


def test_a_choice_made_on_an_outdated_request_is_refused(bench):
    change = {
        "toolCallId": "c",
        "sessionUpdate": "tool_call_update",
        "rawInput": {"command": "rm x"},
    }
    asking = {"toolCall": {"toolCallId": "c", "rawInput": {"command": "ls"}}}
    bench.start(script({"ask": asking, "background": True}, {"gate": "go"}, {"update": change}))
    cockpit = bench.cockpit()
    cockpit.decide("o")
    cockpit.sees("Allow once")
    bench.coder.release()
    cockpit.sees("$ rm x")
    cockpit.press("enter")
    cockpit.sees("has changed since it was shown")
    assert not bench.coder.answers()


def test_x_cancels_the_turn_and_again_ends_an_agent_that_ignores_it(bench):
    session = bench.start("ask")
    cockpit = bench.cockpit()
    cockpit.sees("Approvals 1 of 1")
    cockpit.decide("x")
    cockpit.sees("PERMISSION: cancelled", "none waiting", "⊘")
    bench.engine.call(Prompt(session, "say half; hang", wait=False))
    cockpit.sees("│ half")
    cockpit.decide("x")
    cockpit.sees("x force")
    cockpit.decide("x")
    until(lambda: not bench.coder.running())
    cockpit.type("isay next\r")
    cockpit.sees("│ half", "│ next")


def test_deciding_from_the_palette_or_by_mouse_passes_the_guard_too(bench):
    bench.start("ask one; ask two")
    cockpit = bench.cockpit()
    cockpit.sees("$ one")
    cockpit.type(":approve\r")
    cockpit.type("yes")
    cockpit.sees("y did not count")
    assert not bench.coder.answers()
    cockpit.decide("y")
    cockpit.sees("$ two")
    cockpit.pause_before("r")
    cockpit.click("r reject")
    cockpit.sees("PERMISSION: reject")


def test_the_operator_can_take_a_callers_approvals_and_hold_its_session(bench):
    caller = bench.caller()
    cwd = str(bench.lab.project)
    session = caller.call("open", subagent="coder", cwd=cwd, text="ask", title="task")["session"]
    cockpit = bench.cockpit()
    cockpit.sees("Approvals 1 of 1")
    cockpit.command("take")
    cockpit.sees("only you can approve", "only you approve")
    cockpit.press("h")
    cockpit.sees(re.compile(r"│ held"))
    caller.close()
    until(lambda: bench.session().owner != "main-agent")
    (request,) = bench.engine.call(GetStatus(session)).requests
    bench.engine.call(Approve(session, request.id))
    cockpit.sees("approved by the operator, elsewhere")


def test_square_brackets_stay_literal_in_borders_dialogs_and_the_palette(bench):
    odd = "[/x] [/"
    choices = options(("allow_once", odd), ("reject_once", "[b]no"))
    schema = {"properties": {odd: {"enum": [odd], "description": odd}}}
    steps = (
        {"plan": [odd]},
        {"ask": {"toolCall": {"rawInput": {"command": odd}}, "options": choices}},
        {"question": {"message": odd, "requestedSchema": schema}},
    )
    bench.start(script(*steps), odd)
    cockpit = bench.cockpit()
    cockpit.sees(f"Approvals 1 of 1 · coder / {odd}", f"! {odd}")
    cockpit.type(":go to cod")
    cockpit.sees(f"Go to coder / {odd}")
    cockpit.press("escape")
    cockpit.decide("o")
    cockpit.sees(f"Choices · coder / {odd}", f"▌ {odd}", "[b]no")
    cockpit.press("enter")
    cockpit.sees(f"Chose {odd}.", "Question 1 of 1")
    cockpit.decide("o")
    cockpit.sees(f"(●) {odd}", f"{odd}  {odd}")


def test_the_repeats_of_a_held_key_decide_nothing_and_do_not_deny_the_first(bench, monkeypatch):
    bench.start("ask one; ask two")
    cockpit = bench.cockpit((80, 24))
    cockpit.decide("a")
    monkeypatch.setattr(guard, "QUIET_BEFORE", 600)
    cockpit.sees("$ two", "Approved once: one")
    cockpit.press("a", "a", "a")
    cockpit.sees("Approved once: one. The next a did not count", "$ two")
    assert len(bench.coder.answers()) == 1


def test_a_plan_offers_no_rule_and_a_long_choice_is_shown_whole(bench):
    lasting = "Yes, and do not ask again for commands that start with " + "very " * 12 + "THE-END"
    call = {"kind": "switch_mode", "title": "Ready?", "rawInput": {"plan": "1. Do the thing"}}
    choices = options(("allow_once", "Yes"), ("allow_always", lasting), ("reject_once", "No"))
    bench.start(script({"ask": {"toolCall": call, "options": choices}}))
    cockpit = bench.cockpit((60, 20))
    cockpit.sees("Do the thing", "a approve", without="A ")
    cockpit.decide("o")
    cockpit.sees("THE-END")
    cockpit.press("j", "j", "enter")
    assert until(bench.coder.answers)[0]["outcome"]["optionId"] == "No"
