"""Themes: the built-in ones, a user's own, the remembered choice, and limited terminals."""

import re

import pytest
from rich.cells import cell_len
from rich.color import ColorType

from cockpit_tui.panes.conversation import ConversationPane
from cockpit_tui.render import glyphs
from cockpit_tui.theme_files import built_in_folder, read_built_in
from cockpit_tui.themes import BUILT_IN, Themes
from tests.tui.views import scenes
from tests.tui.views.host import running


def contrast(one, other):
    def luminance(color):
        channels = (int(color[at : at + 2], 16) / 255 for at in (1, 3, 5))
        linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return sum(c * w for c, w in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))

    darker, lighter = sorted(map(luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def colors(app):
    styles = [part.style for strip in app.strips() for part in strip]
    return {color for style in styles for color in (style.color, style.bgcolor) if color}


def write(home, name, text):
    (home / "themes").mkdir(exist_ok=True)
    (home / "themes" / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def test_every_file_in_the_themes_folder_is_on_offer():
    assert {path.stem for path in built_in_folder().glob("*.toml")} == set(BUILT_IN)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "terminal"])
def test_all_text_meets_the_contrast_that_wcag_asks_for(name):
    palette = read_built_in(name).palette
    named, diff = dict(palette["colors"]), palette["diff"]
    grounds = [named.pop(key) for key in ("background", "surface", "panel", "selection")]
    del named["faint"]
    pairs = [(ink, ground) for ink in named.values() for ground in grounds]
    code_grounds = (*grounds[:2], diff["added"], diff["removed"])
    pairs += [(ink, ground) for ink in palette["syntax"].values() for ground in code_grounds]
    pairs += [(named["foreground"], ground) for ground in diff.values()]
    least = 7 if name == "high-contrast" else 4.5
    assert [pair for pair in pairs if contrast(*pair) < least] == []


@pytest.mark.anyio
async def test_a_users_theme_extends_a_built_in_one_and_the_choice_is_remembered(tmp_path):
    write(tmp_path, "mine.toml", 'extends = "light"\n[colors]\nsuccess = "#010203"\n')
    assert Themes(tmp_path, {}).remember("mine") is None
    async with running(ConversationPane, scenes.store(), home=tmp_path, theme=None) as app:
        assert {"#010203", "#fbfbf9"} <= {color.name for color in colors(app)}
        assert set(app.available_themes) == {*BUILT_IN, "mine"}
        app.theme = "dark"
        await app.until(lambda: "#17181c" in {color.name for color in colors(app)})
        assert not {"#010203", "#fbfbf9"} & {color.name for color in colors(app)}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("[colors", "it is not TOML"),
        (b"\xff\xfe", "it is not TOML in UTF-8"),
        ('[colors]\nprimary = "bluish"', 'colors.primary must be "#rrggbb"'),
        ("[colors]\nprimary = 3", 'colors.primary must be "#rrggbb"'),
        ('[colors]\nprimry = "red"', "colors.primry is not a key; there are background"),
        ("colors = 1", "colors must be a table"),
        ('extends = "nord"', "extends must be one of dark, light"),
        ('dark = "yes"', "dark must be true or false"),
    ],
)
def test_a_broken_theme_falls_back_with_a_message(tmp_path, text, why):
    write(tmp_path, "mine.toml", text)
    Themes(tmp_path, {}).remember("mine")
    themes = Themes(tmp_path, {})
    assert (themes.chosen, themes.names) == ("dark", list(BUILT_IN))
    assert f"mine.toml is left out: {why}" in themes.problems[0]


def test_a_choice_that_cannot_be_saved_says_so(tmp_path):
    assert "holds until you quit" in Themes(tmp_path / "gone", {}).remember("light")


@pytest.mark.parametrize(
    ("env", "theme", "ascii_only"),
    [
        ({"TERM": "tmux-256color", "LANG": "en_GB.UTF-8"}, "dark", False),
        ({"TERM": "xterm", "COLORTERM": "truecolor"}, "dark", False),
        ({"TERM": "screen", "LANG": "C.utf8"}, "terminal", False),
        ({"TERM": "linux", "LANG": "C.UTF-8"}, "terminal", True),
        ({"LANG": "C"}, "dark", True),
        ({"LANG": "C.UTF-8", "LC_ALL": "POSIX"}, "dark", True),
        ({"LANG": "C", "SUBAGENT_COCKPIT_ASCII": "0"}, "dark", False),
        ({"SUBAGENT_COCKPIT_ASCII": "1"}, "dark", True),
    ],
)
def test_the_terminal_decides_the_default_theme_and_the_glyphs(tmp_path, env, theme, ascii_only):
    themes = Themes(tmp_path, env)
    assert (themes.chosen, bool(themes.filters)) == (theme, ascii_only)


@pytest.mark.anyio
async def test_the_terminal_theme_uses_only_the_sixteen_colours():
    async with running(ConversationPane, scenes.store(), theme="terminal") as app:
        assert {color.type for color in colors(app)} == {ColorType.DEFAULT, ColorType.STANDARD}


@pytest.mark.anyio
async def test_no_color_leaves_no_colour_not_even_greys(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with running(ConversationPane, scenes.store(), env={"NO_COLOR": "1"}) as app:
        assert {color.type for color in colors(app)} == {ColorType.DEFAULT}


def test_every_glyph_has_a_stand_in_and_ascii_keeps_the_width():
    table = [value for name, value in vars(glyphs).items() if name.isupper() and name[0] != "_"]
    for glyph in set(table) - {glyphs.QUESTION}:
        assert cell_len(glyph) == 1
        assert glyphs.to_ascii(glyph) not in ("?", "")
    assert glyphs.to_ascii("╭─ café 日本 e\u0301") == "+- cafe ???? e"


def test_the_manual_lists_every_theme_and_its_example_loads(tmp_path):
    page = (built_in_folder().parent / "docs/cockpit.md").read_text()
    section = page.partition("## Themes")[2].partition("\n## ")[0]
    assert tuple(re.findall(r"^\| `([\w-]+)` \|", section, re.MULTILINE)) == BUILT_IN
    write(tmp_path, "mine.toml", re.search(r"```toml\n(.*?)```", section, re.DOTALL)[1])
    themes = Themes(tmp_path, {})
    assert (themes.problems, themes.describe("mine")) == ([], "Light, with a green accent")
