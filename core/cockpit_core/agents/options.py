"""Read the settings that an agent offers, in the current shape or the legacy ones."""

from msgspec.structs import replace

from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text
from cockpit_core.model.sessions import Choice, ConfigOption, Setting

# For an agent that gives no category.
_CATEGORY_BY_ID = {
    "model": "model",
    "mode": "mode",
    "effort": "thought_level",
    "reasoning_effort": "thought_level",
    "thought_level": "thought_level",
    "thinking": "thought_level",
}


class Options:
    def __init__(self) -> None:
        self._listed: tuple[ConfigOption, ...] = ()
        self._legacy: tuple[ConfigOption, ...] = ()

    @property
    def all(self) -> tuple[ConfigOption, ...]:
        taken = {name for option in self._listed for name in (option.id, option.category)}
        return self._listed + tuple(option for option in self._legacy if option.id not in taken)

    @property
    def mode(self) -> str:
        return next((str(o.current_value) for o in self.all if o.category == "mode"), "")

    @property
    def model(self) -> str:
        return next((str(o.current_value) for o in self.all if o.category == "model"), "")

    def is_legacy(self, option_id: str) -> bool:
        return any(o.id == option_id and o not in self._listed for o in self.all)

    def read(self, source: Json) -> None:
        """Take whatever lists a reply or an update holds."""
        if isinstance(source.get("configOptions"), list):
            entries = as_dicts(source["configOptions"])
            self._listed = tuple(_option(entry) for entry in entries if as_text(entry.get("id")))
        legacy = (
            _legacy("model", as_dict(source.get("models")), "modelId"),
            _legacy("mode", as_dict(source.get("modes")), "id"),
        )
        self._legacy = tuple(option for option in legacy if option.options) or self._legacy

    def note(self, name: str, value: Setting) -> None:
        """Record a change that came with no list, by the option's id or else its category."""
        by_id = any(option.id == name for option in self._listed)
        self._listed, self._legacy = (
            tuple(
                replace(o, current_value=value) if name == (o.id if by_id else o.category) else o
                for o in options
            )
            for options in (self._listed, self._legacy)
        )


def select(option_id: str, name: str, current: str, choices: dict[str, str]) -> Json:
    """An option in ACP's shape, for an agent that has its own way to list them."""
    return {
        "id": option_id,
        "name": name,
        "category": _CATEGORY_BY_ID[option_id],
        "type": "select",
        "currentValue": current,
        "options": [{"value": value, "name": label} for value, label in choices.items()],
    }


def _option(entry: Json) -> ConfigOption:
    option_id, value = entry["id"], entry.get("currentValue")
    name = as_text(entry.get("name")) or option_id
    category = as_text(entry.get("category")) or _CATEGORY_BY_ID.get(option_id)
    category = category and _CATEGORY_BY_ID.get(category, category)  # Vibe calls it "thinking"
    if entry.get("type") == "boolean":
        return ConfigOption(option_id, name, category, "boolean", value is True)
    groups = as_dicts(entry.get("options"))
    flat = [choice for group in groups for choice in as_dicts(group.get("options")) or [group]]
    return ConfigOption(
        option_id, name, category, "select", as_text(value), _choices(flat, "value")
    )


def _legacy(name: str, state: Json, key: str) -> ConfigOption:
    title = name.title()
    choices = _choices(as_dicts(state.get(f"available{title}s")), key)
    current = as_text(state.get(f"current{title}Id"))
    return ConfigOption(name, title, name, "select", current, choices)


def _choices(entries: list[Json], key: str) -> tuple[Choice, ...]:
    return tuple(
        Choice(entry[key], as_text(entry.get("name")) or entry[key])
        for entry in entries
        if isinstance(entry.get(key), str)
    )
