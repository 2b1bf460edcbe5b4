"""The words for a session's mode."""

from cockpit_core.model.sessions import Choice, ConfigOption, SessionDetail
from cockpit_core.views.settings import mode_words


def option(category, name):
    return ConfigOption(category, category, category, "select", "one", (Choice("one", name),))


def test_codex_is_not_called_read_only_while_it_may_write():
    mode, planning = option("mode", "Read-only"), option("collaboration_mode", "Default")
    assert mode_words(SessionDetail(key=1, options=(mode, planning))) == "Asks to write"
    assert mode_words(SessionDetail(key=1, options=(mode,))) == "Read-only"
