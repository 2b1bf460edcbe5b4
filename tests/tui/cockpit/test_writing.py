"""The composer: drafts, queueing, history, completion, and starting another session."""

import stat

from cockpit_core.model.commands import Delete, Open
from cockpit_tui import completion, image_paths
from tests.support.images import png
from tests.support.lab import script, until
from tests.support.scripted import write_program
from tests.tui.driven import Cockpit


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
    until(lambda: len(list((bench.lab.home / "drafts").iterdir())) == 1)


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
    draft_is(cockpit, "/revert @README.md ")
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


def draft_is(cockpit, text):
    cockpit.until(lambda: cockpit.main.composer.text == text)


def test_a_few_letters_find_a_file_and_an_image_among_them_goes_along(bench):
    (folder := bench.lab.root / "site" / "art work").mkdir(parents=True)
    (folder / "home page.png").write_bytes(png())
    bench.engine.call(Open("coder", str(folder.parent)))
    cockpit = bench.cockpit((80, 24))
    cockpit.press("i", *"see @hmpg", "tab", *"and @new.png", "enter")
    assert until(bench.coder.prompts) == ['see @"art work/home page.png" and @new.png']
    assert bench.coder.images() == [[("image/png", png())]]
    cockpit.sees("[image] home page.png, 1 kB")


def test_a_completed_image_is_found_whatever_signs_its_path_holds():
    paths = ["it's.png", "shot(1).png", "app/(auth)/logo.png", "Bob's shot.png", "shot (1).png"]
    paths += [
        'the "new" one.png',
        "a\tb.png",
        "at 1\u202fPM.png",
        "'tis.png",
        "./`a` 'b'\t\"c\".png",
    ]
    draft = "".join(offer.text for offer in completion.mentions("@", ["a b.txt", *paths]))
    others = "(@in.png), ![alt](/tmp/a.png), '/b c.png' and not d.png"
    assert list(image_paths.named(draft + others)) == [*paths, "in.png", "/tmp/a.png", "/b c.png"]


def test_a_long_paste_folds_outlives_the_cockpit_and_is_sent_whole(bench):
    bench.start()
    long = "".join(f"line {number}\n" for number in range(300))
    with Cockpit(bench.lab, (80, 24)) as first:
        first.paste("!" + long)
        first.press("left", "delete", *"read ")
        draft_is(first, "read ")
        first.paste(long)
        first.sees("read [pasted 300 lines #", "ctrl+o unfold", without="line 299")
    cockpit = bench.cockpit((80, 24))
    cockpit.press("i", "ctrl+o")
    draft_is(cockpit, f"read {long}")
    cockpit.press("ctrl+underscore", "end", "!", "enter")
    assert until(bench.coder.prompts) == [f"read {long}!"]
    until(lambda: len(list(bench.lab.home.glob("attached/*"))) == 1)  # the deleted one, for a day


def test_text_that_only_looks_like_a_tag_can_be_sent(bench):
    bench.start()
    cockpit = bench.cockpit()
    short, long = "a [image a.png #8c01d2]", "[pasted 300 lines #3fa9c1]\n" * 11 + "end"
    for count, text in enumerate((short, long), 1):
        cockpit.paste(text)
        cockpit.sees("[pasted 12 lines #" if text is long else text)
        cockpit.press("enter")
        cockpit.sees(f"END-OF-TURN-{count}")
    cockpit.type("[pasted 2 lines #abcdef]\r")  # typed, it could be a paste that was lost
    cockpit.sees("Nothing is kept for")
    draft_is(cockpit, "[pasted 2 lines #abcdef]")
    cockpit.press("enter")
    until(lambda: len(bench.coder.prompts()) == 3)
    assert bench.coder.prompts() == [short, long, "[pasted 2 lines #abcdef]"]


def test_a_dropped_image_survives_the_queue_and_the_history(bench):
    (shot := bench.lab.root / "my shot.png").write_bytes(png(seed=3))
    bench.start("gate go")
    cockpit = bench.cockpit()
    cockpit.paste(str(shot).replace(" ", "\\ ") + " ")
    cockpit.sees("[image my shot.png #")
    shot.unlink()
    cockpit.type("why?\r")
    cockpit.sees("Queued until the turn ends")
    cockpit.press("escape", "u", "enter")
    bench.coder.release()
    cockpit.sees("END-OF-TURN-2")
    cockpit.press("up", "enter")
    cockpit.sees("END-OF-TURN-3")
    assert bench.coder.prompts()[1:] == ["[image my shot.png] why?"] * 2
    assert bench.coder.images()[1:] == [[("image/png", png(seed=3))]] * 2


def test_ctrl_v_takes_the_clipboards_image_or_says_why_not(bench, tmp_path):
    write_program(tmp_path / "wl-paste", f"cat {tmp_path}/held")
    desktop = {"WAYLAND_DISPLAY": "none", "PATH": f"{tmp_path}:{bench.lab.env['PATH']}"}
    bench.start(subagent="reviewer")
    bench.start()
    cockpit = bench.cockpit(env=desktop)
    cockpit.press("i")
    cockpit.sees("ctrl+v image")
    for held, words in ((b"words", "holds no image"), (png().ljust(6_000_000), "over 5 MiB")):
        (tmp_path / "held").write_bytes(held)
        cockpit.press("ctrl+v")
        cockpit.sees(words)
    (tmp_path / "held").write_bytes(png())
    cockpit.press("ctrl+v", "enter")
    assert until(bench.coder.images) == [[("image/png", png())]]
    cockpit.press("escape", "[", "i")
    cockpit.until(lambda: cockpit.main.detail and cockpit.main.detail.takes_images is False)
    cockpit.press("ctrl+v")
    cockpit.sees("reviewer takes no images")


def test_ctrl_r_searches_all_sessions_and_a_cleared_draft_comes_back(bench):
    bench.start("say the old wish", title="old")
    bench.start("!important: say no command", title="new")
    until(lambda: len(bench.coder.prompts()) == 2)
    cockpit = bench.cockpit((80, 24))
    cockpit.press("i", *"unsure", "ctrl+x")
    draft_is(cockpit, "")
    cockpit.press("up")
    draft_is(cockpit, "unsure")
    cockpit.press("ctrl+r", *"wish old", "enter")
    draft_is(cockpit, "say the old wish")
    cockpit.press("ctrl+r", *"import", "enter")
    draft_is(cockpit, " !important: say no command")


def test_a_command_shows_its_output_and_x_stops_one(bench):
    bench.start()
    cockpit = bench.cockpit((120, 40))
    cockpit.type("i!seq 30")
    cockpit.sees("Enter run in its directory")
    cockpit.press("enter")
    cockpit.sees("✓ shell seq 30", "10 earlier lines", " 30")
    cockpit.type("!sleep 600\r")
    cockpit.press("escape")
    cockpit.sees("● shell sleep 600", "x cancel")
    cockpit.decide("x")
    cockpit.sees("⊘ shell sleep 600")
    assert not bench.coder.prompts()


def test_only_a_typed_mark_makes_a_command_of_a_paste(bench):
    bench.start()
    cockpit = bench.cockpit()
    short, long = "!touch ran\nwhy did that fail?", "!touch ran" + "\nwhy?" * 20
    cockpit.paste(short)
    draft_is(cockpit, f" {short}")
    cockpit.press("ctrl+x")
    cockpit.paste(long)
    cockpit.press("ctrl+o")
    draft_is(cockpit, f" {long}")
    cockpit.press("ctrl+x", "!")
    cockpit.paste("[ -d . ] && touch made" + "\ntrue" * 20)
    cockpit.sees("![pasted 21 lines", "Enter run in its directory")
    cockpit.press("enter")
    until((bench.lab.project / "made").exists)
    assert not bench.coder.prompts()


def test_a_draft_that_a_recalled_prompt_replaced_can_be_recalled(bench):
    bench.start("say one")
    cockpit = bench.cockpit()
    cockpit.sees("END-OF-TURN-1")
    cockpit.press("i", *"unsent", "up")
    draft_is(cockpit, "say one")
    cockpit.press("s", "ctrl+r", *"unsent", "enter")
    draft_is(cockpit, "unsent")


def test_the_header_shows_model_and_mode_and_a_prompt_follows_shift_tab(bench):
    bench.start()
    cockpit = bench.cockpit((60, 20))
    cockpit.sees("Small · Default")
    cockpit.press("i", *"config", "shift+tab", "enter")
    cockpit.sees("Small · Plan", '"plan"')
