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


def test_themes(cockpit, snapshot):
    pictures = {}
    for theme in (*BUILT_IN[1:], BUILT_IN[0]):  # the default last, for the tests that follow
        cockpit.app.call_from_thread(setattr, cockpit.app, "theme", theme)
        pictures[theme] = svg(cockpit.still())
    for theme in BUILT_IN[1:]:
        assert pictures[theme] == snapshot(extension_class=Picture, name=theme)


@pytest.mark.parametrize("name", scenes.DIALOGS)
def test_dialog(cockpit, name, snapshot):
    scenes.open_dialog(cockpit, name)
    strips = cockpit.still()
    box = cockpit.until(lambda: cockpit.app.screen.query_one("#box").region)
    picture = svg([strip.crop(box.x, box.right) for strip in strips[box.y : box.bottom]])
    assert picture == snapshot(extension_class=Picture)
