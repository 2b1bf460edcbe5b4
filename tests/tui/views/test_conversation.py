"""Reading a conversation by keys: following, paging, folding, searching and copying."""

import random
import re

import pytest
from textual import events

from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.sessions import State
from cockpit_tui import transcript
from cockpit_tui.panes import lines_session
from cockpit_tui.panes.conversation import ConversationPane
from cockpit_tui.transcript import MOST_ITEMS
from tests.tui.views import scenes
from tests.tui.views.host import Store, running, said, summary

pytestmark = pytest.mark.anyio


def history(count):
    return Store(said(f"item-{n} " + "word " * 30) for n in range(count))


def numbers(app):
    return [int(number) for number in re.findall(r"item-(\d+)", app.text())]


def repaints(app):
    """Collects the lines that the pane asks to have repainted; None stands for all of them."""
    lines, refresh = [], app.pane.refresh

    def record(*regions, **options):
        lines.extend([region.y for region in regions] or [None])
        return refresh(*regions, **options)

    app.pane.refresh = record
    return lines


async def test_a_long_history_opens_at_its_end_and_is_paged_in_on_demand():
    store = history(50_000)
    async with running(ConversationPane, store) as app:
        assert numbers(app)[-1] == 49_999
        assert store.asked == []
        await app.press("g")
        await app.until("item-0 ")
        assert len(store.asked) == 1
        await app.press("G")
        assert numbers(app)[-1] == 49_999


async def test_paging_back_skips_no_item_and_memory_stays_bounded():
    store = Store(scenes.tool(f"item-{n}") for n in range(3000))
    async with running(ConversationPane, store, (40, 50)) as app:
        seen = set(numbers(app))
        while 0 not in seen:
            await app.press("pageup")
            await app.until(lambda: len(numbers(app)) == 50)
            seen.update(numbers(app))
            assert len(store.transcripts.of(1).everything) <= MOST_ITEMS
        assert seen == set(range(3000))


async def test_it_follows_the_tail_only_while_at_the_tail():
    store = history(50)
    async with running(ConversationPane, store) as app:
        store.add(said("first news"))
        await app.until("first news")
        await app.press("pageup")
        reading = app.text()
        store.add(said("second news"))
        app.pane.paint()
        assert app.text() == reading
        assert reading.endswith("↓")
        await app.press("pagedown", "pagedown")
        store.add(said("third news"))
        await app.until("third news")


async def test_the_cursor_visits_every_item_and_resumes_following_at_the_end():
    store = history(20)
    async with running(ConversationPane, store, (60, 10)) as app:
        for expected in range(18, -1, -1):
            await app.press("k")
            assert app.selected().startswith(f"item-{expected} ")
        for expected in range(1, 20):
            await app.press("j")
            assert app.selected().startswith(f"item-{expected} ")
        store.add(said("news"))
        await app.until("news")


async def test_the_cursor_keys_reach_every_line_of_a_tall_block():
    code = "\n".join(f"item-{n}" for n in range(200))
    async with running(ConversationPane, Store([said(f"```\n{code}\n```\n\nend")])) as app:
        for key, start in (("j", "g"), ("k", "G")):
            await app.press(start)
            seen = set(numbers(app))
            for _ in range(70):
                await app.press(key)
                seen.update(numbers(app))
            assert seen == set(range(200))


async def test_the_item_being_read_stays_in_view_through_a_resize():
    async with running(ConversationPane, history(5000), (120, 40)) as app:
        await app.press("pageup", "pageup", "j")
        before, top = app.text(), numbers(app)[0]
        for size in (20, 5), (1, 1), (120, 40):
            await app.pilot.resize_terminal(*size)
            await app.until(lambda size=size: app.pane.size == size)
            if size == (20, 5):
                assert app.pane.viewport.frame()[0].place.entry in (top - 1, top)
        assert app.text() == before


async def test_streaming_repaints_only_the_lines_that_change():
    store = Store([said(scenes.REPLY + "\nThe end")])
    async with running(ConversationPane, store, (100, 40)) as app:
        await app.pilot.pause()
        last = app.lines().index("▌The end")
        repainted = repaints(app)
        store.append(" is near")
        await app.until("The end is near")
        assert repainted == [last]
        store.update(0)
        app.pane.paint()
        assert repainted == [last]


async def test_text_fetched_ahead_of_the_feed_is_not_doubled_by_its_append():
    store = Store([said("one")])
    async with running(ConversationPane, store) as app:
        items = store.transcripts.of(1).everything
        store.items[0].append(" two")
        store.items[0].rev += 1
        items.drop(0, 1)
        await items.load(0)
        store.items[0].data = said("one")[1]
        store.append(" two")
        await app.until("two")
        assert app.selected() == "one two"


async def test_enter_unfolds_a_thought_and_a_tool_call_and_folds_them_again():
    async with running(ConversationPane, scenes.store(scenes.work()), (100, 40)) as app:
        folded = app.text()
        await app.press("g", "j", "enter")
        assert "│ Then the tests." in app.text()
        await app.press("enter", "j", "j", "j", "enter")
        assert (
            "│ $ pytest -q\n │ ..F.\n │ 1 failed, 3 passed in 0.12s\n │ exit code 1" in app.text()
        )
        await app.press("j", "j", "enter", "G")
        assert app.text() == folded


async def test_enter_on_a_notice_shows_its_details_as_text():
    notice = {"severity": "warning", "title": "Review by security: failed"}
    store = Store([(Kind.NOTICE, notice | {"details": "Add a test.\nVERDICT: FAIL"})])
    async with running(ConversationPane, store) as app:
        assert "Add a test." not in app.text()
        await app.press("enter")
        assert "│ Add a test.\n" in app.text() and "severity" not in app.text()


async def test_a_long_prompt_is_folded_and_counts_what_it_hides():
    text = "\n".join(f"line {n}" for n in range(2000))
    async with running(ConversationPane, Store([said(text, Kind.PROMPT)])) as app:
        assert "▸ 1,992 more lines" in app.text()
        await app.press("enter", "G")
        assert "line 1999" in app.text()


async def test_copying_gives_the_source_text_under_the_cursor():
    async with running(ConversationPane, scenes.store(scenes.work()), (100, 40)) as app:
        assert app.pane.copyable() == ("message", scenes.REPLY)
        await app.press("k")
        assert app.pane.copyable() == ("code block", scenes.CODE)
        assert app.pane.copyable(whole=True) == ("message", scenes.REPLY)
        await app.press("g")
        assert app.pane.copyable() == ("prompt", "Add rate limiting to the API.")
        await app.press("j", "j", "j")
        assert app.pane.copyable().what == "diff"
        assert "\n-RATE = 10  # requests a second\n+RATE = 25" in app.pane.copyable().text
        await app.press("j")
        assert app.pane.copyable() == ("command", "pytest -q")
        assert app.pane.copyable(whole=True) == ("output", "..F.\n1 failed, 3 passed in 0.12s")


async def test_search_steps_through_matches_in_unloaded_history_and_folded_output():
    entries = [said(f"item-{n}") for n in range(2000)]
    entries[10] = said("an early Needle")
    entries[900] = scenes.shell("make", "ok\nneedle in the output")
    entries[1990] = said("needle one\n\nneedle two")
    async with running(ConversationPane, Store(entries)) as app:

        def current():
            (line,) = (strip for strip in app.strips() if any(s.style.underline for s in strip))
            return line.text.strip(" ▌│↑↓")

        assert await app.pane.find("NEEDLE") == 3
        assert app.styled(lambda style: style.reverse) == ["needle", "needle"]
        visited = [current()]
        for key in "NNNNn":
            await app.press(key)
            visited.append(current())
        assert visited == [
            "needle two",
            "needle one",
            "needle in the output",
            "an early Needle",
            "needle two",
            "an early Needle",
        ]
        assert await app.pane.find("absent") == 0
        assert app.styled(lambda style: style.reverse) == []


@pytest.mark.parametrize(
    ("text", "wanted", "marks"),
    [
        ("word " * 6 + "quick brown fox", "QUICK brown", ["quick", "brown"]),
        ("> " + "word " * 6 + "quick brown fox", "quick brown", ["quick", "brown"]),
        ("```\n" + "x" * 32 + "needle()\n```", "needle(", ["need", "le("]),
        (f"|a|b|\n|-|-|\n|one|{'word ' * 5}a quick brown|", "quick brown", ["quick", "brown"]),
        (f"|a|b|\n|-|-|\n|{'word ' * 5}a quick brown|two|", "quick brown", ["quick", "brown"]),
        ("Ends quick\nBrown begins", "quick brown", []),
    ],
)
async def test_a_match_that_wrapping_cuts_is_marked_on_both_rows(text, wanted, marks):
    async with running(ConversationPane, Store([said(text)]), (40, 10)) as app:
        await app.pane.find(wanted)
        assert app.styled(lambda style: style.reverse and style.underline) == marks


async def test_a_match_that_wraps_in_one_side_of_a_diff_is_marked_there_alone():
    edit = scenes.edit("old\n", "x" * 48 + "needle()\n", "notes.txt")
    async with running(ConversationPane, Store([edit]), (120, 10)) as app:
        await app.pane.find("needle(")
        marks = app.styled(lambda style: style.reverse and style.underline)
        assert len(marks) == 2 and "".join(marks) == "needle("


async def test_large_items_are_held_only_up_to_a_weight_and_none_is_skipped(monkeypatch):
    for module in (transcript, lines_session):
        monkeypatch.setattr(module, "MOST_BYTES", 100_000)
    store = Store(scenes.shell(f"item-{n}", "x" * 20_000) for n in range(200))
    async with running(ConversationPane, store, (40, 10)) as app:
        seen, items = set(), store.transcripts.of(1).everything
        while 0 not in seen:
            await app.until(lambda: len(numbers(app)) == 10)
            seen.update(numbers(app))
            assert len(items) <= 60
            assert len(app.pane._laid_out) <= 60
            await app.press("pageup")
        assert seen == set(range(200))
        assert len(store.asked) < 40


async def test_a_hit_from_another_session_is_shown_once_its_transcript_arrives():
    store = history(1000)
    async with running(ConversationPane, store) as app:
        app.pane.show(summary(2))
        store.transcripts.forget(1)
        app.pane.show(store.summary)
        app.pane.jump_to(300, "item-300")
        store.watch()
        await app.until(lambda: app.styled(lambda style: style.reverse) == ["item-300"])


async def test_each_session_keeps_its_place():
    store = history(500)
    async with running(ConversationPane, store) as app:
        await app.press("g", "pagedown")
        await app.until(lambda: len(numbers(app)) > 3)
        reading = app.text()
        app.pane.show(summary(2, state=State.OPENING))
        assert app.text().strip() == "Starting coder…"
        app.pane.show(store.summary)
        store.watch()
        await app.until(lambda: app.text() == reading)


async def test_history_that_cannot_be_fetched_says_why_and_comes_later():
    store = history(500)
    async with running(ConversationPane, store) as app:
        store.failure = CockpitError(Code.INTERNAL_ERROR, "The engine has gone.")
        await app.press("g")
        await app.until("The engine has gone.")
        await app.pilot.pause()
        assert len(store.asked) <= 3
        store.failure = None
        store.watch()
        await app.until("item-0 ")


async def test_a_failed_start_and_queued_prompts_follow_the_items():
    failure = Failure(Code.AGENT_NOT_FOUND, "Install it with npm.")
    store = Store([said("Earlier")], session=summary(error=failure, queued=("and then this",)))
    async with running(ConversationPane, store) as app:
        assert re.search("Earlier.*AGENT_NOT_FOUND.*with npm.*queued  and then", app.text(), re.S)
        app.pane.show(summary())
        await app.until(lambda: app.text().strip() == "▌Earlier")


async def test_enter_on_a_forward_link_names_the_other_session():
    async with running(ConversationPane, Store(scenes.trouble())) as app:
        assert app.selected() == "→ forwarded to reviewer / pr-812"
        await app.press("enter")
        await app.until(lambda: app.heard)
        assert app.heard[0].session_id == "acp_2"


async def test_the_mouse_selects_unfolds_and_scrolls():
    async with running(ConversationPane, scenes.store(scenes.work()), (80, 20)) as app:
        for _ in range(3):
            app.pane.post_message(
                events.MouseScrollUp(app.pane, 5, 5, 0, 0, 0, False, False, False)
            )
        await app.until("Add rate limiting")
        row = next(y for y, line in enumerate(app.lines()) if "pytest" in line)
        await app.pilot.click(app.pane, (8, row), times=2)
        await app.until("1 failed")
        assert "pytest" in app.selected()


async def test_a_line_of_five_million_characters_is_laid_out_only_where_it_shows():
    async with running(ConversationPane, Store([said("a" + "x" * 5_000_000 + "z")])) as app:
        assert app.text().rstrip().endswith("z")
        await app.press("g")
        assert app.lines()[0].startswith("▌axxx")
        assert len(app.pane._laid_out) < 10


async def test_an_error_is_told_once_however_many_items_carry_it():
    failure = Failure(Code.SUBAGENT_EXITED, "It exited with code 3.")
    refused = {"method": "session/prompt", "direction": "in", "error": {"message": "Overloaded"}}
    entries = [
        (Kind.ERROR, refused),
        (Kind.TURN, {"outcome": "error", "code": "AGENT_ERROR", "error": "Overloaded. Retry."}),
        (Kind.NOTICE, {"severity": "error", "title": failure.message, "code": failure.code}),
    ]
    async with running(ConversationPane, Store(entries, session=summary(error=failure))) as app:
        assert app.styled(lambda style: style.bold) == ["✗ AGENT_ERROR", "✗ SUBAGENT_EXITED"]
        assert (app.text().count(failure.message), app.text().count("Overloaded")) == (1, 1)


async def test_a_session_that_is_returned_to_shows_at_once_and_is_then_brought_up_to_date():
    store = Store(scenes.shell(f"item-{n}", status="pending") for n in range(300))
    async with running(ConversationPane, store) as app:
        await app.press("g")
        await app.until("○ shell item-0")
        store.items[0].data["status"] = "completed"
        store.items[0].rev += 1000
        store.watch()
        assert "○ shell item-0" in app.text()
        await app.until("✓ shell item-0")


async def test_any_run_of_keys_changes_and_sizes_keeps_a_frame_in_order():
    store, chance = scenes.store(scenes.work() * 20 + scenes.trouble()), random.Random(7)
    async with running(ConversationPane, store) as app:
        for _ in range(400):
            await app.press(chance.choice([*"jjjkkkgGnN", "enter", "enter", "pageup", "pagedown"]))
            match chance.randrange(40):
                case 0:
                    await app.pilot.resize_terminal(chance.randint(1, 130), chance.randint(1, 40))
                case 1:
                    store.add(chance.choice([*scenes.work(), said("")]))
                case 2:
                    store.update(chance.randrange(len(store.items)), content=[])
                case 3:
                    store.watch()
                case 4:
                    await app.pane.find(chance.choice(["bucket", "failed", ""]))
            assert app.pane.measure()
            frame = app.pane.viewport.frame()
            assert frame == sorted(set(frame))
            assert len(frame) >= len(app.lines()) - 2


async def test_a_neighbour_that_was_fetched_ahead_shows_before_the_feed_sends_it():
    store = history(500)
    async with running(ConversationPane, store) as app:
        await store.transcripts.warm(None, 1, 2)
        assert [command.session for command in store.asked] == ["#2"]
        app.pane.show(summary(2))
        assert numbers(app)[-1] == 499


async def test_rows_record_what_was_chosen_and_do_not_flatten_a_command():
    options = [{"optionId": name[0], "name": name, "kind": "allow_once"} for name in ("Pg", "Lite")]
    decided = {"toolCall": scenes.shell("echo one\recho two\nrm x")[1], "resolution": "approve"}
    answered = {"requestedSchema": scenes.question().schema, "action": "accept"}
    entries = [
        (Kind.APPROVAL, decided | {"options": options, "option_id": "L"}),
        (Kind.APPROVAL, decided | {"options": options[:1], "option_id": "P"}),
        (Kind.QUESTION, answered | {"result": {"content": {"store": "r", "shared": True}}}),
        (Kind.PLAN, {"entries": [{"content": "Read", "status": "pending"}]}),
    ]
    async with running(ConversationPane, Store(entries)) as app:
        assert [line.strip("▌ ") for line in app.lines()[:7]] == [
            r"✓ approved · echo one\recho two ↵ rm x",
            "chose Lite",
            r"✓ approved · echo one\recho two ↵ rm x",
            "✓ answered ·",
            "Store: Redis",
            "Shared: yes",
            "▸ plan  0/1 · Read",
        ]


async def test_an_approval_unfolds_to_its_whole_command_which_its_row_shows_unwrapped():
    asked = {"toolCall": scenes.shell("/bin/bash -lc 'touch a'")[1], "approval_id": "ap_5"}
    async with running(ConversationPane, Store([(Kind.APPROVAL, asked)])) as app:
        await app.press("enter")
        shown = [line[1:] for line in app.lines() if line]
        assert shown == [
            "! needs approval · touch a",
            "│ $ /bin/bash -lc 'touch a'",
            "│ in /srv/app",
        ]
