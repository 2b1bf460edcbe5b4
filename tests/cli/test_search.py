"""Search finds every session that holds a word."""

from collections import Counter

import pytest

from cockpit_core.model.commands import Close, Search
from tests.support.lab import script
from tests.tui.driven import Cockpit


@pytest.fixture(scope="module")
def sessions(_desk):
    opened = {
        "titled": _desk.open("say nothing", title="Épic NEEDLE hunt"),
        "self-titled": _desk.open(script({"title": "a needle of its own"})),
        "quiet": _desk.open("say one needle", title="quiet"),
        "other": _desk.open("say hay", title="other"),
        "loud": _desk.open(script(*({"tool": f"needle {n}"} for n in range(300))), title="loud"),
    }
    _desk.call(Close(opened["quiet"]))
    return opened


def test_one_session_with_hundreds_of_hits_hides_no_other(_desk, sessions):
    hits = _desk.json("search", "needle")
    counts = Counter(hit["session"] for hit in hits)
    assert set(counts) == set(sessions.values()) - {sessions["other"]}
    assert (counts[sessions["quiet"]], len(hits)) == (2, 200)
    assert {hit["session"] for hit in hits if hit["more"]} == {sessions["loud"]}
    assert "--limit shows more" in _desk.run("search", "needle").stderr
    assert not any(hit["more"] for hit in _desk.json("search", "needle", "-n", "1000"))


def test_a_title_counts_in_any_letter_case(_desk, sessions):
    (hit,) = _desk.json("search", "éPIC needle")
    assert (hit["session"], hit["kind"]) == (sessions["titled"], "title")


def test_more_sessions_than_the_limit_are_all_found_or_counted(_desk, sessions):
    assert len({hit.session for hit in _desk.call(Search("needle", limit=2))}) == 4
    assert "It is in 2 more sessions" in _desk.run("search", "needle", "-n", "2").stderr
    assert len(_desk.json("search", "needle", "-n", "2")) == 2


def test_the_cockpit_goes_to_a_session_by_its_title(_desk, sessions):
    with Cockpit(_desk.lab) as cockpit:
        cockpit.type("Sneedle\r")
        cockpit.sees("200 and more found for needle, in 4 sessions", "only the latest here")
        cockpit.press("escape")
        cockpit.type("Sépic\r")
        cockpit.sees("1 found for épic")
        cockpit.press("enter")
        cockpit.until(lambda: cockpit.main.session.id == sessions["titled"])
