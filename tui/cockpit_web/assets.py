"""The page's own files. They hold no secret, and an address names their version."""

import hashlib
import json
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".png": "image/png",
}
_FILES = {
    path.name: path.read_bytes()
    for path in sorted(Path(__file__).with_name("static").iterdir())
    if path.suffix in _TYPES
}
# One request for all the styles, since the first paint waits for them.
_FILES["all.css"] = b"\n".join(data for name, data in _FILES.items() if name.endswith(".css"))

FOLDER = f"/static/{hashlib.sha256(b''.join(_FILES.values())).hexdigest()[:12]}"
SCRIPTS = [name for name in _FILES if name.endswith(".js")]


async def _file(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _FILES:
        return Response(status_code=404)
    is_current = request.url.path.startswith(f"{FOLDER}/")
    headers = {"Cache-Control": "max-age=31536000, immutable"} if is_current else {}
    return Response(_FILES[name], headers=headers, media_type=_TYPES[Path(name).suffix])


async def _manifest(_: Request) -> Response:
    icons = [
        {"src": f"{FOLDER}/icon-{size}.png", "sizes": f"{size}x{size}", "purpose": "any maskable"}
        for size in (192, 512)
    ]
    manifest = {
        "name": "Subagent Cockpit",
        "short_name": "Cockpit",
        "id": "/",
        "start_url": "/",
        "display": "standalone",
        "background_color": "#17181c",
        "theme_color": "#17181c",
        "icons": icons,
    }
    return Response(json.dumps(manifest), media_type="application/manifest+json")


ROUTES = [Route("/static/{version}/{name}", _file), Route("/manifest.json", _manifest)]
