"""Edit the servers of a person's own mcp.json, keeping its comments and its layout."""

from pathlib import Path

from cockpit_core.config.editing import Revision, differences, read_data
from cockpit_core.config.text_files import FileError
from cockpit_core.model.loose import Json, as_dict

_SECTION = "mcpServers"


class EditedFile:
    """As `SavedServers`. Only the `mcpServers` form: another host would refuse our keys."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def tables(self) -> Json:
        data = read_data(self._path)
        is_ours = isinstance(data.get(_SECTION), dict) or not data
        if self._path.suffix == ".toml" or not is_ours:
            cause = (
                f"only a JSON file with `{_SECTION}` can be changed. "
                "Edit it yourself, or save its servers with `cockpit router import`."
            )
            raise FileError(self._path, cause)
        return as_dict(data.get(_SECTION))

    def write(self, tables: Json) -> None:
        Revision(self._path, differences((_SECTION,), self.tables(), tables)).apply()
