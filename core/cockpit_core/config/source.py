"""A home's configuration as it stands, or as it last stood while a file is broken."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from cockpit_core.config.documents import Document, load_document, parse_toml
from cockpit_core.config.layer import Layer, Table
from cockpit_core.config.merging import merge
from cockpit_core.config.settings import Config
from cockpit_core.config.starter import STARTER, create_starter, starter_subagents
from cockpit_core.config.text_files import FileError, Stamps
from cockpit_core.model.errors import CockpitError, Code

SETUP_FILE = "setup.toml"  # the answers given to `cockpit setup`
JSON_FILE = "config.json"
TOML_FILE = "config.toml"


class ConfigSource:
    def __init__(self, home: Path, adapters: Collection[str] = ()) -> None:
        """With `adapters`, a subagent that names another has that as its problem."""
        self.home = home
        self._adapters = adapters
        self.problem: str | None = None
        self._config: Config | None = None
        self._stamps: Stamps | None = None
        self._filled: set[Path] = set()

    def current(self) -> Config:
        """The same object until a file changes. Raises CONFIG_INVALID if none was ever good."""
        if self._stamps is None or self._stamps.changed():
            self._reload()
        if self._config is None:
            raise CockpitError(Code.CONFIG_INVALID, self.problem or "")
        return self._config

    def _reload(self) -> None:
        stamps = Stamps(self.home / name for name in (SETUP_FILE, JSON_FILE, TOML_FILE))
        try:
            documents = read_documents(self.home, create=self._stamps is None)
            for document in documents:
                # An editor empties a file before it fills it, and a full disk leaves it so.
                if not document.text and document.path in self._filled:
                    cause = "it has become empty. If that is meant, write a comment in it."
                    raise FileError(document.path, cause)
            config = build(documents, stamps, self._adapters)
            self._config = _keep_last_good(config, self._config)
            self._filled = {document.path for document in documents if document.text}
            self.problem = None
        except FileError as error:
            self.problem = error.message
        self._stamps = stamps


def read_documents(home: Path, *, create: bool = True) -> list[Document]:
    """A home's config files, the weakest first. A new home gets its config.toml here.

    One that is deleted later is not written again: its user may be replacing it, or the home.
    """
    paths = [home / name for name in (SETUP_FILE, JSON_FILE, TOML_FILE)]
    unwritten = []
    if not any(map(os.path.lexists, paths[1:])):
        if create:
            with suppress(OSError):  # a full or read-only disk still gets the same settings
                create_starter(home / TOML_FILE)
        if not os.path.lexists(home / TOML_FILE):
            unwritten = [parse_toml(home / TOML_FILE, STARTER)]
    return [load_document(path) for path in paths if os.path.lexists(path)] + unwritten


def build(
    documents: list[Document], stamps: Stamps | None = None, adapters: Collection[str] = ()
) -> Config:
    """Raises FileError for a fault that is not one subagent's own."""
    layers = [Layer(document, stamps or Stamps()) for document in documents]
    base = next(
        layer
        for layer, document in zip(layers, documents, strict=True)
        if document.path.name != SETUP_FILE
    )
    if base.subagents is None:
        base.subagents = {name: Table(dict(keys)) for name, keys in starter_subagents().items()}
    return merge(layers, adapters)


def _keep_last_good(config: Config, earlier: Config | None) -> Config:
    """A subagent that an edit broke cannot be opened, but its live sessions keep their policy."""
    subagents = dict(config.subagents)
    for name, subagent in config.subagents.items():
        if subagent.problem and earlier and (good := earlier.subagents.get(name)):
            deny = tuple(dict.fromkeys(good.deny + subagent.deny))
            subagents[name] = replace(good, deny=deny, problem=subagent.problem)
    return replace(config, subagents=subagents)
