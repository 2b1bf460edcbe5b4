"""`cockpit web`: serve the page, pair a device with it, and list or revoke devices."""

import asyncio
import getpass
import io
import os
import secrets
import shlex
import socket
import sys
from contextlib import suppress
from pathlib import Path

import click

from cockpit_cli import printing, usage, wording
from cockpit_cli.engine_call import call, connected
from cockpit_cli.printing import json_option, note, print_json, print_table, say, warn
from cockpit_cli.usage import examples
from cockpit_core.client.ancestry import launch_id_above
from cockpit_core.client.connection import Client
from cockpit_core.client.home import find_home
from cockpit_core.config.settings import Config
from cockpit_core.config.source import ConfigSource
from cockpit_core.model import devices
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.views import addresses
from cockpit_web.listening import LOOPBACK, is_listening, listen

PORT_VARIABLE = "SUBAGENT_COCKPIT_WEBUI_PORT"

_PORT = click.IntRange(0, 65535)


@usage.group(
    invoke_without_command=True,
    epilog=examples("cockpit web", "cockpit web --port 7300", "cockpit web pair"),
)
@click.option("--port", type=_PORT, metavar="PORT",
              help=f"Overrides {PORT_VARIABLE} and webui.port. 0 takes a free one.")  # fmt: skip
@click.pass_context
def web(ctx: click.Context, port: int | None) -> None:
    """Serve the web page, and pair devices with it.

    With no command, it listens on 127.0.0.1 until ctrl+c, and prints a read-only URL that holds a
    new token each time. Only a paired device can act.
    """
    if ctx.invoked_subcommand:
        return
    if launch_id_above(os.getpid()):
        raise CockpitError(Code.RECURSION_DENIED, "A subagent cannot serve the cockpit's page.")
    config = _config(is_needed=port is None)
    port = _configured_port(config) if port is None else port
    is_the_engines = config.web_autostart and port == config.web_port != 0
    if is_the_engines and (served := call(devices.GetServedPage())):
        _announce(config, served.port, served.token, "The engine serves it (webui.autostart).")
        return
    from cockpit_web.server import Site

    try:
        listener = listen(port)
    except CockpitError as error:
        advice = "Choose another with --port; --port 0 takes a free one."
        raise CockpitError(error.code, f"{error.message} {advice}") from None
    with listener:
        taken, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        site = Site(Path(find_home()), token)
        ending = "ctrl+c stops serving."
        asyncio.run(site.serve(listener, lambda: _announce(config, taken, token, ending)))


@web.command(epilog=examples("cockpit web pair"))
@click.option("--port", type=_PORT, metavar="PORT", help="The one that `cockpit web` was given.")
@click.pass_context
def pair(ctx: click.Context, port: int | None) -> None:
    """Show a QR code that pairs one device, and wait until it has.

    A paired device can approve, reject, answer, prompt, cancel, start a session and land one.
    """
    config = _config()
    given = port or (ctx.parent and ctx.parent.params["port"])

    async def offer_and_wait(client: Client) -> devices.Device:
        code = await client.call(devices.OfferPairing())
        served = None if given else await client.call(devices.GetServedPage())
        local = served.port if served else given or _configured_port(config)
        if not is_listening(local):
            raise CockpitError(
                Code.INVALID_STATE,
                f"No page is served on port {local}. Run `cockpit web` in another terminal, or "
                "set webui.autostart = true. If it has another port, give that with --port.",
            )
        _show_code(f"{addresses.page_url(config.web_url, local)}/pair#{code}", code)
        if not config.web_url:
            note("That address is this machine's own. A phone needs webui.url; see docs/web.md.")
        return await client.call(devices.AwaitPairing())

    device = connected(offer_and_wait)
    say(f"Paired {device.name}. To take that back: cockpit web devices revoke {device.id}")


@web.group(
    "devices",
    invoke_without_command=True,
    epilog=examples("cockpit web devices", "cockpit web devices revoke iPhone"),
)
@json_option
@click.pass_context
def paired(ctx: click.Context, as_json: bool) -> None:
    """List the paired devices, or revoke one. With no command, list them."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_devices, as_json=as_json)


@paired.command("list", epilog=examples("cockpit web devices list --json"))
@json_option
def list_devices(as_json: bool) -> None:
    """List the paired devices, and when each last acted."""
    found = call(devices.ListDevices())
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (one.id, one.name, wording.date(one.paired_at), wording.date(one.acted_at))
            if one.acted_at
            else (one.id, one.name, wording.date(one.paired_at), "never")
            for one in found
        ]
        print_table(("id", "name", "paired", "last acted"), rows)
    else:
        note("No device is paired. `cockpit web pair` pairs one.")


@paired.command(epilog=examples("cockpit web devices revoke iPhone"))
@click.argument("device")
@json_option
def revoke(device: str, as_json: bool) -> None:
    """Shut out a device at once, by its name or its id."""
    revoked = call(devices.RevokeDevice(device))
    print_json(revoked) if as_json else say(f"Revoked {revoked.name}.")


def _announce(config: Config, port: int, token: str, ending: str) -> None:
    say(f"Read-only cockpit: http://{LOOPBACK}:{port}/?token={token}")
    say(f"From another machine, first: {_tunnel(port)}")
    if config.web_url:
        say(f"Or through webui.url: {config.web_url}/?token={token}")
    say(f"Whoever has this URL can read every session. {ending}")
    say("To act from a browser or a phone: cockpit web pair")


def _show_code(url: str, code: str) -> None:
    import segno

    drawn = io.StringIO()
    if printing.takes_unicode(sys.stdout):
        segno.make_qr(url).terminal(drawn, border=2, compact=True)
        # Its blocks are the light modules. A scanner needs that on a light terminal too.
        white_on_black = "\x1b[97;40m{}\x1b[0m" if printing.takes_colour(sys.stdout) else "{}"
        click.echo("\n".join(map(white_on_black.format, drawn.getvalue().splitlines())))
    say(f"Scan this, or open {url}")
    say(f"The code {code} works once, for {devices.CODE_SECONDS // 60} minutes. ctrl+c voids it.")


def _config(*, is_needed: bool = True) -> Config:
    try:
        config = ConfigSource(Path(find_home())).current()
    except CockpitError:
        if is_needed and not os.environ.get(PORT_VARIABLE, "").strip():
            raise
        return Config()  # the page itself says what is wrong
    for warning in config.warnings:
        if "webui." in warning:
            warn(warning)
    return config


def _configured_port(config: Config) -> int:
    setting, port = "webui.port", config.web_port
    if text := os.environ.get(PORT_VARIABLE, "").strip():
        if not (text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535):
            raise CockpitError(
                Code.CONFIG_INVALID,
                f"{PORT_VARIABLE} is {text[:40]!r}, which is not a port from 0 to 65535. "
                "Correct it, or give --port.",
            )
        setting, port = PORT_VARIABLE, int(text)
    if port == 0:
        raise CockpitError(
            Code.CONFIG_INVALID, f"{setting} turns the page off. Set a port, or give --port."
        )
    return port


def _tunnel(port: int) -> str:
    """Over SSH, to the address and port by which this login came."""
    connection = os.environ.get("SSH_CONNECTION", "").split()
    host, ssh_port = connection[2:] if len(connection) == 4 else (socket.gethostname(), "22")
    with suppress(KeyError, OSError):  # a container's user may have no name
        host = f"{getpass.getuser()}@{host}"
    options = ["-p", ssh_port] if ssh_port != "22" else []
    return shlex.join(["ssh", "-N", "-L", f"{port}:{LOOPBACK}:{port}", *options, host])
