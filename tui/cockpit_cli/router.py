"""`cockpit router`: add, inspect, import and log in to the MCP servers behind the router."""

import os
import shlex
from typing import Any

import click

from cockpit_cli import usage
from cockpit_cli.consent import dry_run_option
from cockpit_cli.engine_call import call
from cockpit_cli.printing import (
    F,
    Style,
    Styled,
    json_option,
    note,
    print_json,
    print_table,
    say,
    say_done,
    warn,
)
from cockpit_cli.usage import examples
from cockpit_core.model import router as commands
from cockpit_core.model.forms import written
from cockpit_core.model.loose import Json
from cockpit_core.model.router import RoutedServer
from cockpit_core.views.figures import plural

_STATE_STYLES: dict[str, Style] = {
    "running": "good",
    "failed": "error",
    "invalid": "error",
    "needs login": "warning",
    "disabled": "dim",
}
_OUTCOME_STYLES: dict[str, Style] = {"added": "good", "replaced": "good", "skipped": "warning"}


def _absolute(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    return os.path.abspath(os.path.expanduser(path)) if path else None


def _file_or_the_groups(ctx: click.Context, option: click.Parameter, path: str | None) -> Any:
    return _absolute(ctx, option, path) or (ctx.parent and ctx.parent.params.get("file"))


def _file_option(command: F) -> F:
    about = "Use this server file in place of the saved servers."
    option = click.option(
        "-c", "--config", "file", type=click.Path(), callback=_file_or_the_groups, help=about
    )
    return option(command)


_port_option = click.option(
    "-p", "--port", type=click.IntRange(0, 65535), metavar="PORT",
    help="The OAuth callback's port. 0 takes a free one.",
)  # fmt: skip


class _TakesACommand(usage.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = "If it is the server's own, put `--` before the command: add NAME -- npx -y ..."
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None


@usage.group(
    invoke_without_command=True,
    epilog=examples(
        "cockpit router import ~/.claude.json",
        "cockpit router add memory -- npx -y @modelcontextprotocol/server-memory",
        "cockpit router list",
    ),
)
@_file_option
@json_option
@click.pass_context
def router(ctx: click.Context, file: str | None, as_json: bool) -> None:
    """Manage the MCP servers behind the router. With no command, list them.

    Agents reach these servers through two tools, get_tool_schema and invoke_tool.
    """
    if not ctx.invoked_subcommand:
        ctx.invoke(list_servers, file=file, as_json=as_json)
    if file and ctx.invoked_subcommand == "import":
        ctx.fail("An import goes to the saved servers, so it takes no -c.")


@router.command(
    cls=_TakesACommand,
    epilog=examples(
        "cockpit router add files -- npx -y @modelcontextprotocol/server-filesystem .",
        "cockpit router add docs https://example.com/mcp -H 'X-Api-Key: ${TOKEN}'",
    ),
)
@click.argument("name")
@click.argument("address", metavar="COMMAND_OR_URL")
@click.argument("arguments", nargs=-1)
@click.option("-t", "--transport", type=click.Choice(["stdio", "http", "sse"]),
              help="By default a URL is tried as http, then as sse.")  # fmt: skip
@click.option("-e", "--env", multiple=True, metavar="NAME=VALUE", help="Set a variable.")
@click.option("-H", "--header", multiple=True, metavar="'NAME: VALUE'", help="Send a header.")
@click.option("-C", "--cwd", metavar="DIRECTORY", help="Run it here, not where each client is.")
@click.option("--description", help="Tell models what it is for.")
@click.option("--allowed-tools", multiple=True, metavar="GLOB", help="Expose only these.")
@click.option("--disabled-tools", multiple=True, metavar="GLOB", help="Hide these.")
@click.option("--compression-level", type=click.Choice(["max", "high", "medium", "low"]),
              help="How briefly its tools are listed. By default high.")  # fmt: skip
@click.option("--enabled/--disabled", default=True, help="Whether agents are offered it.")
@click.option("--client-id", help="An OAuth client that you have registered.")
@click.option("--client-secret", help="Its secret, best as '${NAME}'.")
@click.option("--scope", help="The OAuth scopes to ask for.")
@_port_option
@_file_option
@json_option
def add(name: str, address: str, arguments: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Save a server. Put `--` before a command that has options of its own.

    A quoted '${NAME}' is filled in from each client's environment, and its value is never saved.
    """
    server = call(commands.AddServer(name, _entry(address, arguments, given), given["file"]))
    if as_json:
        return print_json(server)
    which = shlex.join([server.name, *(["-c", server.file] if server.file else [])])
    say(f"Added {server.name}. `cockpit router tools {which}` tries it.")
    if server.problem:
        warn(server.problem)
    return None


def _entry(address: str, arguments: tuple[str, ...], given: Json) -> Json:
    remote = given["transport"] in ("http", "sse") or address.startswith(("http://", "https://"))
    oauth = {
        "clientId": given["client_id"],
        "clientSecret": given["client_secret"],
        "scope": given["scope"],
        "callbackPort": given["port"],
    }
    oauth = {key: value for key, value in oauth.items() if value}
    if remote and (arguments or given["env"] or given["cwd"]):
        raise click.UsageError("A URL takes no arguments, --env or --cwd. Use --header.")
    if not remote and (given["header"] or oauth):
        raise click.UsageError("A command takes no --header or OAuth options. Use --env.")
    cwd = given["cwd"]
    entry = {
        "type": given["transport"],
        "url" if remote else "command": address,
        "args": list(arguments),
        "env": _pairs(given["env"], "=", "--env"),
        "headers": _pairs(given["header"], ":", "--header"),
        "cwd": cwd if not cwd or cwd.startswith(("$", "~")) else os.path.abspath(cwd),
        "oauth": oauth,
        "description": given["description"],
        "allowedTools": list(given["allowed_tools"]),
        "disabledTools": list(given["disabled_tools"]),
        "compressionLevel": given["compression_level"],
    }
    return {key: value for key, value in entry.items() if value} | {"enabled": given["enabled"]}


def _pairs(texts: tuple[str, ...], separator: str, option: str) -> dict[str, str]:
    pairs = [text.partition(separator) for text in texts]
    if not all(name.strip() and found for name, found, _ in pairs):
        raise click.BadParameter(f"write it as NAME{separator}VALUE.", param_hint=option)
    return {name.strip(): value.strip() for name, _, value in pairs}


@router.command(epilog=examples("cockpit router remove memory"))
@click.argument("name")
@_file_option
@json_option
def remove(name: str, file: str | None, as_json: bool) -> None:
    """Forget a server and its login."""
    call(commands.RemoveServer(name, file))
    say_done(f"Removed {name}.", as_json, name=name)


@router.command(epilog=examples("cockpit router enable memory"))
@click.argument("name")
@_file_option
@json_option
def enable(name: str, file: str | None, as_json: bool) -> None:
    """Offer a server to agents again."""
    call(commands.EnableServer(name, file=file))
    say_done(f"Enabled {name}.", as_json, name=name, enabled=True)


@router.command(epilog=examples("cockpit router disable memory"))
@click.argument("name")
@_file_option
@json_option
def disable(name: str, file: str | None, as_json: bool) -> None:
    """Stop a server and hide it from agents, keeping its entry."""
    call(commands.EnableServer(name, enabled=False, file=file))
    say_done(f"Disabled {name}.", as_json, name=name, enabled=False)


@router.command("list", epilog=examples("cockpit router list", "cockpit router list -c mcp.json"))
@_file_option
@json_option
def list_servers(file: str | None, as_json: bool) -> None:
    """List the servers and their states. It starts none."""
    servers = call(commands.RouterServers(file=file))
    if as_json:
        return print_json(servers)
    if not servers:
        return note("No servers. Use `cockpit router add` or `cockpit router import FILE`.")
    rows = [
        (
            server.name,
            Styled(server.state, _STATE_STYLES.get(server.state, "")),
            server.tool_count,
            f"{server.saved_bytes:,}" if server.direct_bytes else "",
            "" if server.login == "none" else server.login,
            server.transport,
            server.address,
        )
        for server in servers
    ]
    headers = ("Name", "State", "Tools", "Bytes saved", "Auth", "Type", "Command or URL")
    print_table(headers, rows, right=["Tools", "Bytes saved"], shrink=["Command or URL"])
    for server in servers:
        if server.state != "disabled":
            _warn_about(server)
    if not file and (theirs := [server for server in servers if server.file and server.transport]):
        names = ", ".join(server.name for server in theirs)
        note(
            f"Only `cockpit mcp --router` serves {names}. For every agent, run "
            f"`cockpit router import {shlex.quote(theirs[0].file)}`."
        )
    return None


@router.command(epilog=examples("cockpit router get memory"))
@click.argument("name")
@_file_option
@json_option
def get(name: str, file: str | None, as_json: bool) -> None:
    """Show a server's entry, with its secrets masked."""
    (server,) = call(commands.RouterServers(name, file))
    if as_json:
        return print_json(server)
    say(
        Styled(server.name, "bold"), "  ", Styled(server.state, _STATE_STYLES.get(server.state, ""))
    )
    facts = server.entry | ({} if server.login == "none" else {"login": server.login})
    facts |= {"file": server.file} if server.file else {}
    for key, value in facts.items():
        say("  ", Styled(f"{key}: ", "dim"), written(value))
    return _warn_about(server)


@router.command(epilog=examples("cockpit router tools memory"))
@click.argument("name")
@_file_option
@json_option
def tools(name: str, file: str | None, as_json: bool) -> None:
    """Start a server, even a disabled one, and list its tools."""
    found = call(commands.CheckServer(name, file)).tools or ()
    if as_json:
        return print_json(found)
    rows = [
        (
            tool.name,
            "exposed" if tool.exposed else Styled("filtered", "dim"),
            "yes" if tool.read_only else "",
            tool.description,
        )
        for tool in found
    ]
    return print_table(("Name", "Shown", "Read-only", "Description"), rows, shrink=["Description"])


@router.command(
    "import",
    epilog=examples(
        "cockpit router import ~/.claude.json",
        "cockpit router import --dry-run ~/.codex/config.toml",
    ),
)
@click.argument("file", type=click.Path(), callback=_absolute)
@click.option("--replace", is_flag=True, help="Overwrite saved servers of the same name.")
@dry_run_option()
@json_option
def import_file(file: str, replace: bool, dry_run: bool, as_json: bool) -> None:
    """Save the servers of another program's config. It starts none and leaves the file alone.

    It reads the files of Claude Code, Claude Desktop, Cursor, VS Code, OpenCode, Codex and
    mcp-compress-router.
    """
    results = call(commands.ImportServers(file, replace, dry_run))
    if as_json:
        return print_json(results)
    for result in results:
        say(
            Styled(f"{result.outcome:<10}", _OUTCOME_STYLES.get(result.outcome, "dim")), result.name
        )
        for line in result.notes:
            say(" " * 12, Styled(line, "dim"))
    saved = plural(sum(result.outcome in ("added", "replaced") for result in results), "server")
    return note(f"Would save {saved}." if dry_run else f"Saved {saved}.")


@router.command(
    epilog=examples("cockpit router login docs", "cockpit router login docs --no-browser")
)
@click.argument("name")
@_file_option
@_port_option
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
def login(name: str, file: str | None, port: int | None, no_browser: bool) -> None:
    """Log in to a server with OAuth.

    Over SSH, open the printed URL on your own machine, and paste the address that it leads to.
    """
    from cockpit_cli.router_login import Callback, open_browser

    (server,) = call(commands.RouterServers(name, file))
    with Callback(server.callback_port if port is None else port) as callback:
        url = call(commands.StartLogin(name, callback.port, file))
        note(f"Open this URL to log in to {name}:\n")
        say(url)
        note("\nIf the browser is on another machine, it ends on a page that will not load.")
        note("Paste that page's address here: ", end="")
        if not no_browser:
            open_browser(url)
        redirect = callback.wait(url)
    call(commands.FinishLogin(name, redirect, file))
    say(f"Logged in to {name}.")
    say(f"It has {plural(len(call(commands.CheckServer(name, file)).tools or ()), 'tool')}.")


@router.command(epilog=examples("cockpit router logout docs"))
@click.argument("name")
@_file_option
@json_option
def logout(name: str, file: str | None, as_json: bool) -> None:
    """Revoke and delete a server's OAuth tokens."""
    outcomes = {
        "revoked": f"Logged out of {name}; its tokens are revoked.",
        "deleted": f"Logged out of {name}. Its tokens are deleted here, but were not revoked.",
        "absent": f"You were not logged in to {name}.",
    }
    outcome = call(commands.Logout(name, file))
    say_done(outcomes[outcome], as_json, name=name, outcome=outcome)


def _warn_about(server: RoutedServer) -> None:
    if server.problem:
        warn(server.problem)
    for line in server.notes:
        warn(f"{server.name}: {line}")
