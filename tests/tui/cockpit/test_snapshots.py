"""How the main screen and each dialog look, at three sizes. `--snapshot-update` redraws them."""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from cockpit_tui.themes import BUILT_IN
from tests.tui import scenes
from tests.tui.pictures import svg

SIZES = [(120, 40), (80, 24), (60, 20)]
VIEWS = {"start": [], "writing": ["i"], "plan": ["3"], "expanded": ["shift+tab", "enter"]}


class Picture(SingleFileSnapshotExtension):
    file_extension = _file_extension = "svg"
    _write_mode = WriteMode.TEXT


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with scenes.team(tmp_path_factory.mktemp("lab")) as cockpit:
        yield cockpit


@pytest.fixture(scope="module", params=SIZES, ids="{0[0]}x{0[1]}".format)
def sized(team, request):
    team.resize(*request.param)
    return team


@pytest.fixture
def cockpit(sized, short_pauses):
    yield sized
    scenes.back_to_the_start(sized)


@pytest.mark.parametrize("name", VIEWS)
def test_main(cockpit, name, snapshot):
    cockpit.press(*VIEWS[name])
    assert svg(cockpit.still()) == snapshot(extension_class=Picture)


@pytest.mark.parametrize("theme", [name for name in BUILT_IN if name != "dark"])
def test_theme(cockpit, theme, snapshot):
    cockpit.press("T", *"j" * list(BUILT_IN).index(theme), "enter")
    picture = svg(cockpit.still())
    cockpit.press("T", "g", "enter")
    assert picture == snapshot(extension_class=Picture)


@pytest.mark.parametrize("name", scenes.DIALOGS)
def test_dialog(cockpit, name, snapshot):
    scenes.open_dialog(cockpit, name)
    strips = cockpit.still()
    box = cockpit.until(lambda: cockpit.app.screen.query_one("#box").region)
    picture = svg([strip.crop(box.x, box.right) for strip in strips[box.y : box.bottom]])
    assert picture == snapshot(extension_class=Picture)
