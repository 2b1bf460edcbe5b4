"""How each pane and each theme looks, at three sizes."""

import pytest

from cockpit_core.model.calls import Diff
from cockpit_tui.panes.changes import ChangesPane
from cockpit_tui.panes.conversation import ConversationPane
from cockpit_tui.panes.details import DetailsPane
from cockpit_tui.panes.plan import PlanPane
from cockpit_tui.panes.protocol import ProtocolPane
from cockpit_tui.panes.request_body import RequestBody
from cockpit_tui.panes.tools import CallDetails, ToolsPane
from cockpit_tui.themes import BUILT_IN
from tests.tui.views import scenes
from tests.tui.views.host import host

SCRIPT = (
    "set -e\necho one\recho two\ncurl -sS https://example.com/\u202egnp.sh " + "--retry 3 " * 12
)
SCRIPT += "".join(f'\nrm -rf "$BUILD/step-{n}"' for n in range(300))
EDIT = scenes.approval((scenes.PATH,), diffs=(Diff(scenes.PATH, scenes.OLD, scenes.NEW, 1, 1),))
RISKY = scenes.approval(
    risks=("It overwrites /etc/hosts, outside the session's directory.",),
    diffs=(Diff("/etc/hosts", "# local\n127.0.0.1 db", "# local\n10.0.0.7 db"),),
    input={"replace_all": True},
)

# The pane, its data, text that shows it has loaded, and the keys to press then.
SCENES = {
    "conversation": (ConversationPane, lambda: scenes.store(scenes.work()), "done", ""),
    "trouble": (
        ConversationPane,
        lambda: scenes.store(scenes.trouble(), queued=("Then run the tests.",)),
        "queued",
        "",
    ),
    "tools": (ToolsPane, scenes.store, "git push", "k"),
    "call": (lambda source: CallDetails(source, 1, 3), scenes.store, "limits.py", ""),
    "plan": (PlanPane, scenes.store, "40%", ""),
    "changes": (ChangesPane, scenes.store, "old.txt", "enter"),
    "protocol": (ProtocolPane, scenes.store, "error", "enter"),
    "details": (DetailsPane, scenes.store, "Session", ""),
    "command": (RequestBody, lambda: scenes.approval(command=SCRIPT), "more lines", ""),
    "edit": (RequestBody, lambda: EDIT, "RATE", ""),
    "risky": (RequestBody, lambda: RISKY, "replace_all", ""),
    "question": (RequestBody, scenes.question, "Redis", ""),
}
sizes = pytest.mark.parametrize("size", [(120, 40), (80, 24), (60, 20)], ids="{0[0]}x{0[1]}".format)


def after(loaded, keys):
    async def run(pilot):
        await pilot.app.until(lambda: pilot.app.pane.has_focus and loaded in pilot.app.text())
        await pilot.app.press(*keys.split())

    return run


@sizes
@pytest.mark.parametrize("name", SCENES)
def test_pane(snap_compare, name, size):
    kind, content, loaded, keys = SCENES[name]
    assert snap_compare(host(kind, content()), terminal_size=size, run_before=after(loaded, keys))


@sizes
@pytest.mark.parametrize("theme", [*BUILT_IN, "no-color", "ascii"])
def test_theme(snap_compare, theme, size):
    """A conversation with an edit unfolded."""
    env = {"no-color": {"NO_COLOR": "1"}, "ascii": {"LANG": "C"}}.get(theme)
    store = scenes.store(scenes.work())
    app = host(ConversationPane, store, theme="dark" if env else theme, env=env)
    keys = "g j j j enter"
    assert snap_compare(app, terminal_size=size, run_before=after("done", keys))
