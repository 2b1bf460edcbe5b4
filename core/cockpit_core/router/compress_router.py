"""What mcp-compress-router keeps and where, so that its users need change only the command."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from cockpit_core.config.documents import load_document
from cockpit_core.config.env_files import read_variables
from cockpit_core.config.text_files import FileError
from cockpit_core.model.loose import Json, as_dict, as_text, dig
from cockpit_core.router.entries import Entry

FILE_NAMES = ("mcp.jsonc", "mcp.json")  # the first that exists is read
VARIABLES_FILE = ".env"

_REDIRECT_URI = "http://localhost:{port}/mcp-compress-router/oauth-callback"
_CREDENTIALS = "credentials.json"


class SavedLogin(NamedTuple):
    tokens: Json  # a token response (RFC 6749)
    client: Json  # a registration response (RFC 7591); empty for a client that the entry names


def home(env: Mapping[str, str], cwd: str) -> Path | None:
    if named := env.get("MCP_COMPRESS_ROUTER_HOME"):
        return Path(cwd, named)
    if not env.get("HOME"):
        return None
    data = "Library/Application Support" if os.uname().sysname == "Darwin" else ".local/share"
    return Path(env["HOME"], data, "mcp-compress-router")


def file_at(path: Path) -> Path:
    """The server file that a path stands for, which may be a folder's."""
    if not path.is_dir():
        return path
    return next((path / name for name in FILE_NAMES if (path / name).exists()), path / "mcp.json")


def variables(env: Mapping[str, str], cwd: str) -> dict[str, str]:
    """The variables of the .env in its folder. Raises FileError."""
    folder = home(env, cwd)
    if folder is None or not os.path.isfile(folder / VARIABLES_FILE):
        return {}
    return read_variables(folder / VARIABLES_FILE)


def with_its_redirect(entry: Entry, file: Path) -> Entry:
    """A client that was registered for it accepts no other redirect URI."""
    oauth = entry.settings.oauth
    if not oauth or not oauth.client_id or oauth.redirect_uri:
        return entry
    if not any(file.with_name(name).exists() for name in (_CREDENTIALS, "tools-cache.json")):
        return entry  # it has never used this file
    oauth = replace(oauth, redirect_uri=_REDIRECT_URI)
    return replace(entry, settings=replace(entry.settings, oauth=oauth))


def defaults(env: Mapping[str, str]) -> Json:
    """The keys that its variables set for every entry."""
    patience = env.get("MCP_COMPRESS_ROUTER_DOWNSTREAM_TIMEOUT_MS", "")
    return {"startupTimeout": int(patience) / 1000} if patience.isdecimal() else {}


def saved_login(file: Path | None, server: str) -> SavedLogin | None:
    """A login that it made for a server of this file."""
    try:
        saved = load_document(file.with_name(_CREDENTIALS)).data.get(server) if file else None
    except FileError:
        return None
    if not as_text(dig(saved, "tokens", "access_token")):
        return None
    return SavedLogin(as_dict(dig(saved, "tokens")), as_dict(dig(saved, "clientRegistration")))
