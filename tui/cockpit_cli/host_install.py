"""The script that installs this very version on a host, as a wheel of the files that run here."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from cockpit_core import __version__
from cockpit_core.client import ways_in
from cockpit_tui.theme_files import built_in_folder

_PACKAGES = ("cockpit_core", "cockpit_cli", "cockpit_tui", "cockpit_web")
_WHEEL = f"subagent_cockpit-{__version__}-py3-none-any.whl"
_ABOUT = "Wheel-Version: 1.0\nGenerator: cockpit\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# Its dependencies come from the host's own package index.
_INSTALL = """\
exec >&2 </dev/null; PATH="$PATH:$HOME/.local/bin"
if command -v uv >/dev/null; then uv tool install --quiet --force "$COCKPIT_WHEEL"
elif command -v pipx >/dev/null; then pipx install --force "$COCKPIT_WHEEL"
else
  own="$HOME/.local/share/subagent-cockpit"
  python3 -m venv --clear "$own" && "$own/bin/python" -m pip install --quiet "$COCKPIT_WHEEL" &&
    mkdir -p "$HOME/.local/bin" &&
    ln -sf "$own/bin/cockpit" "$own/bin/subagent-cockpit-mcp" "$HOME/.local/bin/" ||
    echo "It needs uv, pipx, or Python 3.11 or later with its venv module."
fi
"""


def install_script() -> str:
    return (
        f'folder=$(mktemp -d) || exit; export COCKPIT_WHEEL="$folder/{_WHEEL}"\n'
        f"base64 -d >\"$COCKPIT_WHEEL\" <<'END-OF-WHEEL'\n{base64.encodebytes(_wheel()).decode()}"
        f'END-OF-WHEEL\n({ways_in.as_logged_in(_INSTALL)}) </dev/null; rm -rf "$folder"\n'
    )


def _wheel() -> bytes:
    info, installed = (
        f"subagent_cockpit-{__version__}.dist-info",
        metadata.distribution("subagent-cockpit"),
    )
    files = dict(_files()) | {f"{info}/WHEEL": _ABOUT.encode()}
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return packed.getvalue()


def _files() -> Iterator[tuple[str, bytes]]:
    folders = {name: Path(getattr(find_spec(name), "origin", "")).parent for name in _PACKAGES}
    for name, folder in (folders | {"cockpit_themes": built_in_folder()}).items():
        for file in sorted(folder.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                yield f"{name}/{file.relative_to(folder)}", file.read_bytes()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
