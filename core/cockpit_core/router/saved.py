"""The servers that `cockpit router` keeps in the home, in a file that a person may edit too."""

from pathlib import Path

from cockpit_core.config.documents import load_document
from cockpit_core.config.editing import Revision, differences
from cockpit_core.config.text_files import FileError
from cockpit_core.model.loose import Json, as_dict
from cockpit_core.router.dialects import translate
from cockpit_core.router.entries import Entry


class SavedServers:
    def __init__(self, home: Path) -> None:
        self.path = home / "router.toml"

    def entries(self) -> dict[str, Entry]:
        entries = (translate(name, table, {}) for name, table in self.tables().items())
        return {entry.name: entry for entry in entries}

    def tables(self) -> Json:
        """As written, so that an edit of one server leaves the others as they are."""
        document = load_document(self.path).data if self.path.exists() else {}
        if set(document) - {"servers"} or not isinstance(document.get("servers", {}), dict):
            raise FileError(self.path, "it may hold only servers. Write each as [servers.NAME].")
        return as_dict(document.get("servers"))

    def write(self, tables: Json) -> None:
        Revision(self.path, differences(("servers",), self.tables(), tables)).apply()
