"""A session's model and mode, among the options that its agent offers."""

from cockpit_core.model.sessions import ConfigOption, SessionDetail
from cockpit_core.model.text import one_line

# Codex's plan mode is an option of this category. Its `mode` says what it may do unasked.
_PLANNING = "collaboration_mode"


def option_of(detail: SessionDetail, category: str) -> ConfigOption | None:
    found = (each for each in detail.options if each.category == category and each.options)
    return min(found, key=lambda option: option.id != category, default=None)


def chosen_name(detail: SessionDetail, category: str) -> str:
    """As the agent calls it, or "" if it has no such option."""
    if (option := option_of(detail, category)) is None:
        return ""
    names = (choice.name for choice in option.options if choice.value == option.current_value)
    return one_line(next(names, str(option.current_value)), 40)


def mode_words(detail: SessionDetail) -> str:
    planning = option_of(detail, _PLANNING)
    is_on = planning and planning.current_value != planning.options[0].value
    mode = chosen_name(detail, "mode")
    if planning and mode == "Read-only":  # Codex's name for the mode in which it asks, and writes
        mode = "Asks to write"
    names = (mode, chosen_name(detail, _PLANNING) if is_on else "")
    return ", ".join(filter(None, names))


def stepped_option(detail: SessionDetail) -> ConfigOption | None:
    """The one whose values a key steps through."""
    return option_of(detail, _PLANNING) or option_of(detail, "mode")
