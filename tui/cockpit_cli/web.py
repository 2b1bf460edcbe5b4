"""`cockpit web`: serve the cockpit, read-only, to a browser."""

import asyncio
import errno
import getpass
import importlib.metadata
import importlib.util
import json
import os
import shlex
import socket
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from cockpit_cli.printing import examples, say, warn
from cockpit_core.client.home import find_home
from cockpit_core.config.source import ConfigSource

PORT_VARIABLE = "SUBAGENT_COCKPIT_WEBUI_PORT"

_LOOPBACK = "127.0.0.1"


@click.command(epilog=examples("cockpit web", "cockpit web --port 7300"))
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT",
              help=f"Overrides {PORT_VARIABLE} and webui.port. 0 takes a free one.")  # fmt: skip
def web(port: int | None) -> None:
    """Serve a read-only cockpit to a browser.

    It listens on 127.0.0.1 until ctrl+c, and prints a URL that holds a new token each time.
    """
    if importlib.util.find_spec("textual_serve") is None:
        raise click.ClickException(f"`cockpit web` needs the extra [web]. {_how_to_install()}")
    from cockpit_web.server import Site

    with _listen(_configured_port() if port is None else port) as listener:
        site, port = Site(), listener.getsockname()[1]

        def announce() -> None:
            say(f"Read-only cockpit: http://{_LOOPBACK}:{port}/?token={site.token}")
            say(f"From another machine, first: {_tunnel(port)}")
            say("Whoever has this URL can read every session. ctrl+c stops serving.")

        asyncio.run(site.serve(listener, announce))


def _configured_port() -> int:
    if text := os.environ.get(PORT_VARIABLE, "").strip():
        if not (text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535):
            raise click.ClickException(
                f"{PORT_VARIABLE} is {text[:40]!r}, which is not a port from 0 to 65535. "
                "Correct it, or give --port."
            )
        setting, port = PORT_VARIABLE, int(text)
    else:
        config = ConfigSource(Path(find_home())).current()
        setting, port = "webui.port", config.web_port
        for warning in config.warnings:
            if setting in warning:
                warn(warning)
    if port == 0:
        raise click.ClickException(f"{setting} turns the page off. Set a port, or give --port.")
    return port


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            fault = f"Port {port} is in use, perhaps by another `cockpit web`."
        else:
            fault = f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
        advice = "Choose another with --port; --port 0 takes a free one."
        raise click.ClickException(f"{fault} {advice}") from None


def _tunnel(port: int) -> str:
    """Over SSH, to the address and port by which this login came."""
    connection = os.environ.get("SSH_CONNECTION", "").split()
    host, ssh_port = connection[2:] if len(connection) == 4 else (socket.gethostname(), "22")
    with suppress(KeyError, OSError):  # a container's user may have no name
        host = f"{getpass.getuser()}@{host}"
    options = ["-p", ssh_port] if ssh_port != "22" else []
    return shlex.join(["ssh", "-N", "-L", f"{port}:{_LOOPBACK}:{port}", *options, host])


def _how_to_install() -> str:
    """By path: under this project's name, an index has nothing or someone else's package."""
    source, editable = _installed_from()
    if Path(sys.prefix, "pipx_metadata.json").exists():
        command = ["pipx", "install", "--force"]
    elif Path(sys.prefix, "uv-receipt.toml").exists():
        command = ["uv", "tool", "install", "--force"]
    elif importlib.util.find_spec("pip") is None:
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install"]
    line = shlex.join([*command, *(["-e"] if editable else []), f"{source or '.'}[web]"])
    return f"Install it{'' if source else ', from a clone of the project,'} with:\n  {line}"


def _installed_from() -> tuple[str, bool]:
    """The folder or wheel, if it is still there, and whether the install is editable."""
    with suppress(importlib.metadata.PackageNotFoundError, ValueError, KeyError):
        record = importlib.metadata.distribution("subagent-cockpit").read_text("direct_url.json")
        origin = json.loads(record or "{}")
        url = urlsplit(origin["url"])
        if url.scheme == "file" and os.path.exists(path := unquote(url.path)):
            return path, bool(origin.get("dir_info", {}).get("editable"))
    return "", False
