"""The `[projects."PATH"]` tables, and which one applies to a directory."""

import pytest

from cockpit_core.config.settings import Project
from cockpit_core.model.errors import CockpitError


def test_the_innermost_project_applies_however_its_path_is_spelt(tmp_path, monkeypatch, load):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "app" / "vendor").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "app")
    config = load(f"""
        [projects."~/link/"]
        trust = true
        [projects."{tmp_path}/app/vendor"]
        trust = false
    """)
    assert config.project(tmp_path / "app") == Project(
        path=f"{tmp_path}/link", written="~/link/", trust=True
    )
    assert config.project("~/app/src/deep").trust is True
    assert config.project(tmp_path / "link" / "vendor" / "lib").trust is False
    assert config.project(tmp_path / "app-two") == config.project(tmp_path) == Project()


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[projects.app]\ntrust = true", "line 1: projects.app: name a project by its full path"),
        ("[projects]\ntrust = true", 'Put "trust" under'),
        ('[projects."/a"]\ntrust = "maybe"', "line 2: .* expected true or false"),
        ('[projects."/a"]\n[projects."/a/"]', "line 2: .* names the same folder"),
    ],
)
def test_a_bad_project_table_is_an_error(load, toml, said):
    with pytest.raises(CockpitError, match=said):
        load(toml)
