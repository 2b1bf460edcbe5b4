"""The router's screen in the cockpit."""

import inspect
from pathlib import Path

import pytest
from textual.app import App

from cockpit_core.model.router import RoutedServer, RoutedTool
from cockpit_tui.app import CockpitApp
from cockpit_tui.screens.router import RouterScreen
from cockpit_tui.themes import Themes
from tests.router.rig import save
from tests.support.lab import alive, until


def server(name, state, *tools, **fields):
    found = tuple(RoutedTool(tool, "", not tool.startswith("write"), False) for tool in tools)
    fields = {"transport": "stdio", "address": f"npx -y {name}", "level": "high"} | fields
    return RoutedServer(name=name, state=state, tools=found or None, **fields)


SERVERS = [
    server(
        "github",
        "needs login",
        "get_issue",
        "search_code",
        transport="http",
        address="https://example.com/mcp",
        login="expired",
        problem='The server "github" needs a login. Run `cockpit router login github`.',
        direct_bytes=41_250,
        routed_bytes=610,
    ),
    server("files", "running", "read", "write", calls=128, direct_bytes=12_973, routed_bytes=401),
    server("memory", "stopped", "recall", direct_bytes=10_750, routed_bytes=230),
    server("[b]\x1b[2Jdatabase", "failed"),
    server("browser", "disabled"),
]


class Scene(App):
    CSS_PATH = Path(inspect.getfile(CockpitApp)).with_name("cockpit.tcss")

    def __init__(self, home):
        themes = Themes(home, {"LANG": "C.UTF-8"})
        super().__init__()
        themes.install(self)

    async def call(self, _):
        return SERVERS

    def on_mount(self):
        self.push_screen(RouterScreen(self))


@pytest.mark.parametrize("size", [(120, 40), (80, 24), (60, 20)], ids="{0[0]}x{0[1]}".format)
def test_each_state_has_its_own_sign_and_the_selected_server_says_what_to_do(
    snap_compare, tmp_path, size
):
    async def loaded(pilot):
        while not getattr(pilot.app.screen, "selected", None):
            await pilot.pause()

    assert snap_compare(Scene(tmp_path), terminal_size=size, run_before=loaded)


def test_from_the_palette_a_server_is_started_read_and_disabled(lab, plain):
    save(lab, broken=plain("die"), notes=(notes := plain()))
    cockpit = lab.terminal(columns=80, rows=24)
    cockpit.wait_for("session")
    cockpit.send(":router\r")
    cockpit.wait_for("Bytes saved")
    cockpit.send("s")
    cockpit.wait_for("would not start")
    cockpit.send("js")
    cockpit.wait_for("echo, record")
    cockpit.wait_for(f"pid {notes.pids()[0]}")
    cockpit.send("\r")
    cockpit.wait_for("Repeat a text")
    cockpit.send("q")
    cockpit.wait_gone("Repeat a text")
    cockpit.send("e")
    cockpit.wait_for("e enable")
    until(lambda: not alive(notes.pids()[0]))
