"""The composer: drafts, queueing, history, completion, and starting another session."""

import stat

from cockpit_core.model.commands import Delete
from tests.support.lab import script, until


def test_each_session_keeps_its_own_private_draft_and_enter_sends_it_whole(bench):
    bench.start(title="first")
    bench.start(title="second")
    cockpit = bench.cockpit()
    cockpit.press(*"ione", "ctrl+j", *"two", "tab", "k", *"iot\u3000her", "escape", "j")
    cockpit.sees("coder / second", "one", "two", without="ot\u3000her")
    drafts = list((bench.lab.home / "drafts").iterdir())
    assert sorted(path.read_text() for path in drafts) == ["one\ntwo", "ot\u3000her"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in drafts} == {0o600}
    cockpit.press("i", "enter")
    assert until(bench.coder.prompts) == ["one\ntwo"]
    assert len(list((bench.lab.home / "drafts").iterdir())) == 1


def test_text_written_during_a_turn_is_queued_and_can_be_taken_back(bench):
    bench.start("gate go")
    cockpit = bench.cockpit()
    cockpit.press("i")
    cockpit.sees("Enter queue")
    cockpit.type("say later\r")
    cockpit.sees("Queued until the turn ends", "queued")
    cockpit.press("escape", "u")
    cockpit.until(lambda: cockpit.main.composer.text == "say later")
    cockpit.type(" still\r")
    bench.coder.release()
    cockpit.sees("END-OF-TURN-2")
    assert bench.coder.prompts() == ["gate go", "say later still"]


def test_up_recalls_earlier_prompts_and_down_returns_to_the_draft(bench):
    bench.start("say one")
    cockpit = bench.cockpit((80, 24))
    cockpit.sees("END-OF-TURN-1")
    cockpit.type("isay two\r")
    cockpit.sees("END-OF-TURN-2")
    cockpit.type("unsent")
    for key, text in (
        ("up", "say two"),
        ("up", "say one"),
        ("down", "say two"),
        ("down", "unsent"),
    ):
        cockpit.press(key)
        cockpit.until(lambda text=text: cockpit.main.composer.text == text)


def test_slash_commands_paths_and_subagents_complete(bench):
    commands = [
        {"name": "review", "description": "Look it over"},
        {"name": "revert", "description": ""},
    ]
    update = {"sessionUpdate": "available_commands_update", "availableCommands": commands}
    bench.start(script({"update": update}))
    cockpit = bench.cockpit()
    cockpit.until(lambda: cockpit.main.detail and cockpit.main.detail.commands)
    cockpit.type("i/rev")
    cockpit.sees("▌ /review  Look it over", "Tab complete")
    cockpit.press("down", "tab", *"@REA", "tab")
    assert cockpit.main.composer.text == "/revert @README.md "
    cockpit.press("ctrl+u", *"@rev", "tab", *"say from the other", "enter")
    cockpit.sees("│ reviewer / say from the other", "END-OF-TURN-1")
    assert bench.reviewer.prompts() == ["say from the other"]


def test_a_draft_is_not_lost_to_a_refusal_nor_carried_into_another_session(bench):
    bench.start(title="bystander")
    doomed = bench.start(title="doomed")
    bench.lab.configure('[subagents.absent]\nadapter = "acp"\npath = "/no/such/agent"\n')
    cockpit = bench.cockpit()
    cockpit.until(lambda: cockpit.app.actions.creating.subagents)
    cockpit.type("i@absent do it\r")
    cockpit.sees("/no/such/agent", "@absent do it", "│ coder / doomed")
    cockpit.press("ctrl+u", *"for doomed")
    bench.engine.call(Delete(doomed))
    cockpit.sees("for doomed", without="coder / doomed")
    cockpit.press("enter")
    cockpit.sees("Begin with the subagent", "for doomed")
    assert not bench.coder.prompts()


def test_a_paste_with_no_session_waits_for_the_first_and_goes_when_that_is_deleted(bench):
    cockpit = bench.cockpit((80, 24))
    cockpit.paste("early words")
    cockpit.press("escape")
    session = bench.start()
    cockpit.sees("coder / task", "early words")
    bench.engine.call(Delete(session))
    cockpit.sees("no sessions yet", without="early words")
    assert not list(bench.lab.home.glob("drafts/*"))
