"""The servers that `cockpit router` keeps in the home, in a file that only it needs to edit."""

from pathlib import Path

import tomli_w

from cockpit_core.config.documents import load_document
from cockpit_core.config.text_files import FileError, write_atomically
from cockpit_core.model.loose import Json, as_dict
from cockpit_core.router.dialects import translate
from cockpit_core.router.entries import Entry

_HEADER = "# Written by `cockpit router`. Your edits are kept; your comments are not.\n\n"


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
        write_atomically(self.path, _HEADER + tomli_w.dumps({"servers": tables}))
