"""The tool calls, plan, changes, protocol log and details panes, by keys."""

import json
import re

import pytest
from msgspec.structs import replace

from cockpit_core.model.changes import FileChange
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import LogLine
from cockpit_core.model.sessions import PlanEntry, SessionDetail
from cockpit_tui.panes.changes import ChangesPane
from cockpit_tui.panes.details import DetailsPane
from cockpit_tui.panes.plan import PlanPane, plan_progress
from cockpit_tui.panes.protocol import ProtocolPane
from cockpit_tui.panes.tools import CallDetails, ToolsPane
from tests.tui.views import scenes
from tests.tui.views.host import NOON, Store, running, said, summary

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _no_rest(monkeypatch):
    monkeypatch.setattr(ChangesPane, "rest", 0)
    monkeypatch.setattr(ProtocolPane, "rest", 0)


async def test_tool_calls_far_back_among_other_items_are_listed_in_few_fetches():
    entries = [said("talk")] * 20_000
    entries[5], entries[9000] = scenes.shell("first"), scenes.edit()
    store = Store(entries)
    async with running(ToolsPane, store) as app:
        await app.until("first")
        assert app.text().strip() == "✓ shell first\n▌✓ edit  api/limits.py  +4 -3"
        assert len(store.asked) == 1


async def test_enter_on_a_tool_call_asks_for_its_details():
    async with running(ToolsPane, scenes.store()) as app:
        await app.press("g", "j", "enter")
        await app.until(lambda: app.heard)
        assert (app.heard[0].session, app.heard[0].position) == (1, 3)


async def test_a_running_call_counts_its_time_until_the_turn_ends():
    store = scenes.store([scenes.shell("make", status="in_progress")])
    async with running(ToolsPane, store) as app:
        assert app.selected() == "● shell make  12s"
        store.time += 60_000
        await app.until("make  1m 12s")
        app.pane.show(replace(store.summary, turn_id=None))
        await app.until(lambda: app.selected() == "● shell make")


async def test_the_details_of_a_call_follow_it_as_it_runs():
    store = Store([scenes.shell("make", status="in_progress")])
    async with running(lambda source: CallDetails(source, 1, 0), store) as app:
        assert "in progress" in app.text()
        store.update(0, status="failed", terminal_output="\x1b[31mno rule\x1b[0m", exit_code=2)
        await app.until("no rule\n exit code 2")


async def test_a_diff_marks_changed_words_and_goes_side_by_side_when_wide():
    async with running(lambda source: CallDetails(source, 1, 0), Store([scenes.edit()])) as app:
        assert re.search(r"\n  3    - RATE = 10 .*\n     3 \+ RATE = 25", app.text())
        assert app.styled(lambda style: style.bold)[1:5] == ["10", "25", "> 0", ">= 1"]
        await app.pilot.resize_terminal(140, 30)
        await app.until(lambda: re.search(r"3 - RATE = 10 .*│ 3 \+ RATE = 25", app.text()))


async def test_the_plan_keeps_its_current_step_in_view():
    def detail(current):
        states = ["completed"] * current + ["in_progress"] + ["pending"] * (39 - current)
        steps = tuple(PlanEntry(f"step {n}", "low", state) for n, state in enumerate(states))
        return SessionDetail(key=1, plan=steps)

    async with running(PlanPane, Store(detail=detail(0)), (30, 6)) as app:
        assert "● step 0" in app.text()
        app.set_focus(None)
        await app.until(lambda: not app.pane.has_focus)
        app.pane.show(summary(), detail(30))
        await app.until("● step 30")
    assert (plan_progress(detail(30)), plan_progress(None)) == ("30/40", "")


async def test_changes_unfold_to_diffs_and_the_cursor_stays_on_its_file():
    store = scenes.store()
    async with running(ChangesPane, store) as app:
        await app.until("api/limits.py  +4 -3  overlaps")
        await app.press("j", "j", "enter")
        assert "- gone" in app.selected()
        assert app.pane.copyable() == ("diff", scenes.CHANGES[2].patch)
        store.changes.insert(0, FileChange(path="a.py", status="added", added=0, removed=0))
        store.add(scenes.shell("touch a.py"))
        await app.until("4 files changed")
        assert "old.txt" in app.selected()


async def test_changes_say_what_they_lack_where_they_went_and_what_is_not_the_sessions():
    store = scenes.store()
    saved = FileChange(path="saved.txt", status="added", added=0, removed=0)
    store.about_changes = {
        "unattributed": (saved,),
        "gaps": ("Git failed.",),
        "merged_into": "main",
    }
    async with running(ChangesPane, store) as app:
        await app.until("saved.txt")
        said = ["3 files changed", "incomplete. Git failed.", "merged into main", "old.txt"]
        places = [app.text().index(each) for each in (*said, "someone else", "saved.txt")]
        assert places == sorted(places)


async def test_changes_that_a_worktree_has_lost_are_not_called_none():
    store = Store()
    store.about_changes = {"past_turns": (1,)}
    async with running(ChangesPane, store) as app:
        await app.until("no longer has what turn 1")
        assert "no files" not in app.text()


async def test_search_in_changes_unfolds_the_file_that_holds_the_text():
    patch = "@@ -0,0 +1,5000 @@\n" + "".join(f"+line {n}\n" for n in range(5000))
    big = FileChange(path="big.txt", status="added", added=5000, removed=0, patch=patch)
    async with running(ChangesPane, Store(changes=[*scenes.CHANGES, big])) as app:
        await app.until("big.txt")
        assert await app.pane.find("line 4321") == 1
        assert "4322 + line 4321" in app.text()


async def test_a_hidden_pane_fetches_nothing_and_a_failure_is_shown():
    store = scenes.store()
    async with running(ChangesPane, store) as app:
        await app.until("old.txt")
        app.pane.display = False
        await app.until(lambda: not app.pane.size)
        await app.pilot.pause()
        store.asked.clear()
        store.failure = CockpitError(Code.INVALID_STATE, "/srv/app is not a git repository.")
        app.pane.show(summary(2))
        await app.pilot.pause()
        assert store.asked == []
        app.pane.display = True
        await app.until("is not a git repository.")


async def test_the_protocol_log_pages_back_and_follows_new_lines():
    def line(number):
        return LogLine(number, NOON, "in", json.dumps({"method": f"m{number}.", "params": {}}))

    store = Store(log=map(line, range(1, 1201)))
    async with running(ProtocolPane, store) as app:
        await app.until("m1200.")
        for first in 701, 201, 1:
            await app.until(lambda first=first: app.pane.step(-1, 1) <= first)
            await app.press("g")
        await app.until("← m1. ")
        await app.press("enter")
        assert '"method": "m1.",' in app.text()
        assert app.pane.copyable() == ("line", store.log[0].line)
        store.log.append(line(1201))
        store.add(said("more"))
        await app.press("G")
        await app.until("m1201.")


async def test_details_show_unknown_spend_as_unknown_and_copy_a_value():
    async with running(DetailsPane, Store()) as app:
        assert re.findall(r"(\w+) +unknown", app.text()) == ["Context", "Tokens", "Cost"]
        await app.press("j")
        assert app.pane.copyable() == ("id", "acp_1")


async def test_a_logged_update_is_summed_up_by_its_own_fields():
    updates = [
        {"sessionUpdate": "usage_update", "used": 413},
        {"sessionUpdate": "plan", "entries": [{"status": "completed"}]},
        {"sessionUpdate": "tool_call", "title": "Read", "status": "pending"},
    ]
    lines = (json.dumps({"params": {"update": update}}) for update in updates)
    log = [LogLine(number, NOON, "in", line) for number, line in enumerate(lines, 1)]
    async with running(ProtocolPane, Store(log=log)) as app:
        await app.until("tool_call")
        assert [line.partition("← ")[2] for line in app.lines()[:3]] == [
            'usage_update {"used": 413}',
            'plan {"entries": [{"status": "completed"}]}',
            "tool_call Read · pending",
        ]
