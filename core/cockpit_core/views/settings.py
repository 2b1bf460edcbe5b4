"""A session's model and mode, among the options that its agent offers."""

from cockpit_core.model.sessions import ConfigOption, SessionDetail


def option_of(detail: SessionDetail, category: str) -> ConfigOption | None:
    found = (each for each in detail.options if each.category == category and each.options)
    return min(found, key=lambda option: option.id != category, default=None)
