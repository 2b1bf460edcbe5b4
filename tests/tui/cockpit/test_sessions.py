"""The list, the layout, and everything that is done to a session."""

import re
import shutil
import time

from cockpit_core.model.commands import Close, GetStatus, Pending
from cockpit_core.model.sessions import Role, State
from tests.support.lab import script, until
from tests.support.scripted import Scripted


def test_the_first_run_says_what_to_do_and_c_creates_a_session_from_one_bunch_of_keys(bench):
    (bench.lab.project / "services" / "api").mkdir(parents=True, exist_ok=True)
    cockpit = bench.cockpit((80, 24))
    cockpit.sees("no sessions yet", "Press c to start a session", re.compile("cockpit[\\s│]+demo"))
    cockpit.press("x")
    cockpit.sees("no turn to cancel")
    cockpit.press("c", "j", "enter", *"/ser", "enter")
    cockpit.sees("✗", "Tab completes")
    cockpit.press("tab", "tab", "enter", "enter", *"config", "enter")
    cockpit.sees("reviewer / config", "END-OF-TURN-1")
    assert bench.session("config").cwd == str(bench.lab.project / "services" / "api")


def test_c_takes_a_title_and_offers_the_models_and_modes_of_an_earlier_session(bench):
    bench.start()
    cockpit = bench.cockpit((80, 24))
    cockpit.press("c", "enter", "enter", "enter", *"say hi", "tab", *"Plan it", "tab")
    cockpit.sees("small  large")
    cockpit.press(*"huge", "tab", "right", "right", "enter")
    cockpit.sees("model cannot be 'huge'", "kept your prompt")
    cockpit.press("c", "shift+tab", "shift+tab", "ctrl+u")
    cockpit.sees("small  large")
    cockpit.press(*"lar", "right", "enter")
    cockpit.sees("coder / Plan it", "END-OF-TURN-1")
    options = bench.engine.call(GetStatus("Plan it")).detail.options
    assert [each.current_value for each in options] == ["large", "low", "plan"]


def test_a_session_that_cannot_start_says_why_and_keeps_the_prompt(bench):
    bench.lab.configure('[subagents.absent]\nadapter = "acp"\npath = "/no/such/agent"\n')
    cockpit = bench.cockpit()
    cockpit.press("c", "j", "j")
    cockpit.sees(re.compile(r"\(●\) absent +not installed"))
    cockpit.press("enter", "enter", "enter", *"my careful words", "enter")
    cockpit.sees("✗", "/no/such/agent", "kept your prompt")
    cockpit.press("c")
    cockpit.sees("my careful words")


def test_all_panes_show_when_wide_then_tabs_then_one_at_a_time(bench):
    bench.start("tool Read the notes; plan 2; say the reply; ask")
    cockpit = bench.cockpit()
    cockpit.sees("Sessions", "the reply", "2 Tool calls", "3 Plan 0/2", "Task 2", "$ make test")
    cockpit.resize(80, 24)
    cockpit.sees("Sessions", "the reply", "2 Tools", "$ make test", without="Task 2")
    cockpit.press("3")
    cockpit.sees("Sessions", "Task 2", "$ make test", without="the reply")
    cockpit.resize(60, 20)
    cockpit.sees("Task 2", "$ make test", without="Sessions")
    for key, wanted in (("5", "request_permission"), ("6", "Subagent  "), ("escape", "Sessions")):
        cockpit.press(key)
        cockpit.sees(wanted)
    cockpit.press("2", "k", "enter")
    cockpit.sees("Tool call ─", "Read the notes")
    cockpit.press("escape", "tab")
    assert cockpit.main.pane is cockpit.main.inbox.body


def test_the_list_folds_filters_renames_and_keeps_closed_sessions_out_of_the_way(bench):
    bench.engine.call(Close(bench.start(title="bygone")))
    bench.start(title="alpha")
    bench.start(title="beta")
    bench.start(title="gamma", subagent="reviewer")
    cockpit = bench.cockpit()
    cockpit.sees("▌ ○ gamma", "z shows 1 closed", without="bygone")
    cockpit.press("k", "left")
    cockpit.sees(re.compile("▌▸ coder +○ 2"), without="○ alpha")
    cockpit.press("right", "z")
    cockpit.sees("- bygone", "○ alpha")
    cockpit.type("Falp")
    cockpit.sees("Sessions with alp", "coder / alpha", without="gamma")
    cockpit.press("enter", "N", "ctrl+u", *"first", "enter", "escape")
    cockpit.sees("▌ ○ first", "gamma")
    cockpit.click("gamma")
    cockpit.sees("reviewer / gamma")
    cockpit.click("6 Details")
    cockpit.sees("Guard")


def test_a_row_shows_context_use_silence_and_what_is_unread(bench):
    bench.start("usage 82000; gate go", "slow")
    bench.coder.reached()
    bench.start("gate other", "watched", "reviewer")
    bench.reviewer.reached("other")
    ahead = [0]
    cockpit = bench.cockpit(now=lambda: int(time.time() * 1000) + ahead[0])
    cockpit.press("G")
    cockpit.sees("2 working", "41%")
    ahead[0] = 601_000
    cockpit.sees("silent for 10m")
    bench.coder.release()
    cockpit.sees("1 working · 1 done", re.compile("✓ slow"))
    cockpit.press("n")
    cockpit.sees("41% context", without="1 done")
    assert not bench.session("slow").unread


def test_a_resting_session_shows_its_time_and_on_a_later_day_its_date(bench):
    bench.start()
    now = [bench.session().active_at]
    cockpit = bench.cockpit((80, 24), now=lambda: now[0])
    cockpit.press("i")
    began = time.localtime(now[0] / 1000)
    cockpit.sees(re.compile(f"○ task +{time.strftime('%H:%M', began)}"))
    now[0] += 48 * 3_600_000
    cockpit.focus_window()
    cockpit.sees(re.compile(f"○ task +{time.strftime('%b %d', began)}"))
    assert cockpit.main.writing


def test_m_changes_a_setting_from_the_agents_own_list(bench):
    bench.start()
    cockpit = bench.cockpit()
    cockpit.press("m")
    cockpit.sees("Model", re.compile("Small +✓ current"), "Effort", "Mode")
    cockpit.press("j", "enter")
    cockpit.sees("Set model to large")
    cockpit.type("iconfig\r")
    cockpit.sees('"large"')
    cockpit.press("escape")
    _, effort, mode = bench.engine.call(GetStatus(bench.session().ref)).detail.options[:3]
    for option in (effort, mode):
        other = next(each for each in option.options if each.value != option.current_value)
        cockpit.press("m")
        cockpit.click(f"  {other.name}  ")
        cockpit.sees(f"▌   {other.name}")
        cockpit.press("enter")
        cockpit.sees(f"Set {option.id} to {other.value}")
        assert bench.session().config[option.id] == other.value


def test_the_mouse_folds_a_group_picks_from_a_list_and_fills_in_a_form(bench):
    bench.start()
    cockpit = bench.cockpit((80, 24), env={"COLORTERM": "truecolor"})
    cockpit.click("▾ coder")
    cockpit.sees("▸ coder", without="○ task")
    cockpit.press("T")
    cockpit.wheel_down("high-contrast")
    cockpit.sees("▌ light")
    cockpit.click("Enter choose")
    cockpit.sees(without="high-contrast")
    assert cockpit.app.theme == "light"
    cockpit.click("c new")
    cockpit.click("( ) reviewer")
    cockpit.sees("(●) reviewer")
    cockpit.press("enter", "enter", "enter")
    cockpit.click("Enter create")
    cockpit.sees("reviewer / new session")


def test_a_session_that_finishes_out_of_sight_calls_unless_that_is_turned_off(bench):
    told = bench.lab.root / "events"
    bench.lab.configure(f"[notify]\nbell = false\ncommand = 'echo $COCKPIT_EVENT >> {told}'\n")
    bench.start("gate go", "away")
    bench.start(title="watched")
    cockpit = bench.cockpit((80, 24))
    cockpit.press("G")
    bench.coder.release()
    until(lambda: "\x1b]9;Cockpit: coder / away: finished\a" in cockpit.app.written)
    until(lambda: told.exists() and told.read_text() == "done\n")
    assert "\a" not in cockpit.app.written


def test_the_palette_closes_revives_and_deletes_only_once_confirmed(bench):
    bench.start()
    cockpit = bench.cockpit()
    cockpit.command("close")
    cockpit.sees("Closed coder / task")
    assert bench.session().state is State.CLOSED
    cockpit.command("revive")
    cockpit.sees("Revived coder / task")
    cockpit.command("delete")
    cockpit.press("enter")
    cockpit.sees("Delete coder / task?")
    assert bench.session().state is State.IDLE
    cockpit.decide("y")
    cockpit.sees("Deleted coder / task", "no sessions yet")


def test_search_goes_through_this_session_and_then_all_of_them(bench):
    steps = [{"say": "needle one"}, {"history": 150}, {"say": "needle two"}]
    stored = bench.start(script(*steps).replace("needle", "\\u006eeedle"), "haystack")
    until(lambda: bench.session("haystack").last_turn)
    cockpit = bench.cockpit()
    cockpit.type("/NEEDLE\r")
    cockpit.sees("Found in 2 places", "needle two")
    cockpit.press(",")
    cockpit.sees("needle one", without="needle two")
    cockpit.press(".")
    cockpit.sees("needle two")
    bench.engine.call(Close(stored))
    bench.start(title="other")
    cockpit.sees("○ other")
    cockpit.press("]")
    cockpit.type("/item-77\r")
    cockpit.sees("Not found here")
    cockpit.type("/item-77\t")
    cockpit.sees("1 found for item-77", "coder / haystack")
    cockpit.press("enter")
    cockpit.sees("│ coder / haystack", "item-77", "item-75")
    cockpit.press("S", "enter")
    cockpit.sees("1 found for item-77")


def test_spend_is_summed_and_what_nobody_reported_is_unknown(bench):
    bench.start(script({"usage": 1000, "cost": 1.25}), "paid")
    bench.start("say hello", "free", "reviewer")
    cockpit = bench.cockpit()
    cockpit.sees(re.compile(r"\$[\d.]+ today"))
    cockpit.press("$")
    cockpit.sees(
        re.compile(r"coder / paid .*\$1.25"), re.compile("reviewer / free +unknown +unknown")
    )


def test_a_running_turns_cost_shows_at_once_and_is_counted_once_with_the_dearest_first(bench):
    bench.start(script({"usage": 1000, "cost": 1.25}, {"gate": "go"}), "paid")
    bench.coder.reached()
    bench.start(title="later")
    cockpit = bench.cockpit()
    cockpit.press("g")
    cockpit.sees("1 working", re.compile(r"coder / paid .* · \$1.25"))
    bench.coder.release()
    cockpit.sees(re.compile(r"coder / paid .* · \$1.25"), re.compile(r"✓ done .* \$1.25"))
    cockpit.sees(re.compile(r"\$[\d.]+ today"))
    bench.start(script({"usage": 1000, "cost": 0.5}, {"gate": "more"}), "cheap")
    cockpit.sees("● cheap", re.compile(r"at least \$[\d.]+ today"))
    cockpit.press("$")
    cockpit.sees(re.compile(r"By session.*\n.*coder / paid .*\$1.25"))


def test_a_list_too_long_for_its_pane_counts_the_rest_and_says_what_is_among_them(bench):
    bench.start("fail -32603", "broken")
    for number in range(4):
        bench.engine.call(Close(bench.start(title=f"old-{number}")))
    bench.start("ask", "asking")
    until(lambda: bench.engine.call(Pending()))
    cockpit = bench.cockpit((60, 15))
    cockpit.press("z")
    cockpit.sees("1 needs you · 1 failed", re.compile("↑ 4 more +✗-"), "▌ ! asking", without="↓")
    cockpit.press("g")
    cockpit.sees("▌ ✗ broken", re.compile("↓ 3 more +!-"), without="↑")
    cockpit.press("j", "j", "enter")
    cockpit.sees("Closed. Press i to write, which revives it")


def test_long_names_leave_the_filter_a_requests_age_and_the_columns_in_place(bench):
    name = "a-subagent-with-a-long-name"
    bench.lab.configure(f'[subagents.{name}]\nadapter = "acp"\npath = "{bench.coder.program}"\n')
    bench.start("ask", "a title that goes on and on and on", name)
    cockpit = bench.cockpit((60, 20))
    cockpit.sees(re.compile(r"Approvals 1 of 1 · a-sub.*… / a tit.*… · waiting \d+s"))
    cockpit.resize(80, 24)
    cockpit.type("Ftitle\r")
    cockpit.sees("─ Sessions with title ─")
    cockpit.press("c")
    rows = [row for row in cockpit.sees("New session").split("\n") if re.search(r"\) .*acp", row)]
    assert len(rows) == 3 and len({row.index(" acp") for row in rows}) == 1


def test_m_starts_on_the_model_whatever_the_agents_order_and_a_cancel_is_told(bench, tmp_path):
    options = {"mode": ["mode", ["default", "plan"]], "model": ["model", ["small", "large"]]}
    agent = Scripted(tmp_path, options=options)
    bench.lab.configure(f'[subagents.backwards]\nadapter = "acp"\npath = "{agent.program}"\n')
    bench.start("gate go", subagent="backwards")
    agent.reached()
    cockpit = bench.cockpit()
    cockpit.decide("x")
    cockpit.sees("the agent was asked to end its turn", "⊘ cancelled")
    cockpit.press("m")
    cockpit.sees(re.compile("▌ +Small"))


def test_a_question_reads_before_its_choices_and_before_its_answer(bench):
    asked = {"title": "Which colour?", "description": "For the logo", "enum": ["red", "blue"]}
    bench.start(script({"question": {"requestedSchema": {"properties": {"c": asked}}}}))
    cockpit = bench.cockpit()
    cockpit.sees("Which colour?  For the logo  red / blue")
    cockpit.decide("o")
    cockpit.sees("(●) red")
    cockpit.press("enter")
    cockpit.sees("Which colour? red")


def test_a_theme_is_tried_on_live_and_remembered_only_when_chosen(bench):
    cockpit = bench.cockpit((80, 24), env={"COLORTERM": "truecolor"})
    cockpit.press("T", "j")
    assert cockpit.app.theme == "light"
    cockpit.press("escape")
    cockpit.until(lambda: cockpit.app.theme == "dark")
    cockpit.press("T", "j", "enter")
    assert until(lambda: "".join(f.read_text() for f in bench.lab.home.glob("theme"))) == "light\n"


def test_rebound_keys_work_and_show_everywhere_and_a_clash_is_named(bench):
    bench.lab.configure('[keys]\napprove = "v"\nhelp = ["f1", "?"]\n')
    bench.start("ask")
    cockpit = bench.cockpit()
    cockpit.sees("v approve", "f1 help")
    cockpit.press("a", "f1")
    cockpit.sees(re.compile("v +Approve once +approve"))
    cockpit.press("escape")
    cockpit.decide("v")
    cockpit.sees("PERMISSION: allow")

    bench.lab.configure('[keys]\napprove = "j"\n')
    bench.cockpit().sees('"j" is bound to both down and approve', "? help")


def test_a_cockpit_that_is_not_the_operator_says_why(bench):
    cockpit = bench.cockpit((80, 24), role=Role.SCRIPT)
    assert cockpit.app.cockpit.link.role is Role.SCRIPT
    cockpit.sees("You act as a script")
    cockpit.press("escape")
    cockpit.sees(without="You act as a script")


def test_two_cockpits_stay_in_step_each_with_its_own_selection(bench):
    bench.start("ask", "asking")
    bench.start(title="resting")
    one, other = bench.cockpit((80, 24)), bench.cockpit((80, 24))
    other.sees("Approvals 1 of 1")
    other.press("G")
    one.decide("a")
    one.sees("│ coder / asking", "approved by you")
    other.sees("│ coder / resting", "approved by the operator, elsewhere")


def test_notices_that_do_not_fit_are_shown_in_turn(bench):
    folder = bench.lab.home / "themes"
    folder.mkdir()
    bench.opened.callback(shutil.rmtree, folder)
    for number in range(3):
        (folder / f"broken{number}.toml").write_text('[colors]\nprimary = "nope"\n')
    cockpit = bench.cockpit((60, 20))
    cockpit.sees("broken0", re.compile(r"Esc shows \d more"), without="broken2")
    while "broken2" not in cockpit.text():
        assert cockpit.main.notices.passing
        cockpit.press("escape")
        cockpit.still()


def test_c_begins_at_the_selected_sessions_subagent_and_leaves_out_absent_stock_ones(bench):
    bench.lab.configure('[subagents.grok]\nadapter = "grok"\n')
    bench.start("say hi", subagent="reviewer")
    cockpit = bench.cockpit()
    cockpit.sees("END-OF-TURN-1")
    cockpit.press("c")
    cockpit.sees("(●) reviewer", "( ) coder", without="grok")
