import pytest

from cockpit_core.model.sessions import Usage
from cockpit_tui.panes.session_rows import session_lines
from cockpit_tui.render.look import Look
from cockpit_tui.theme_files import read_built_in
from tests.tui.views.host import summary

LOOK = Look(read_built_in("dark").palette)
LONG = "Add rate limiting to the API"


@pytest.mark.parametrize(("name", "used", "shown"), [("pr-812", 41, False), (LONG, 85, True)])
def test_a_compact_row_shows_context_use_in_words_once_it_is_high(name, used, shown):
    session = summary(1, name=name, title=name, usage=Usage(used, 100))
    lines = session_lines(session, LOOK, 23, now=session.active_at, since=None, roomy=False)
    assert name[:6] in lines[0].plain and {line.cell_len for line in lines} == {23}
    assert (f"{used}% context" in lines[-1].plain) == shown
