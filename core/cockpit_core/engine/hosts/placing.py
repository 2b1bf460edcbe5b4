"""Open a session on a host, in the folder that the config gives its project there."""

from typing import Any, TypeVar

from msgspec.structs import replace

from cockpit_core.engine.commands.opening import directory
from cockpit_core.engine.hosts.fleet import Fleet
from cockpit_core.engine.hosts.link import Link
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import LOCAL
from cockpit_core.model.results import Opened

C = TypeVar("C", bound=commands.Command[Any])


async def open_session(fleet: Fleet, peer: Peer, command: commands.Open, call: str) -> Opened:
    named, command = hosts_named(fleet, command)
    if command.session is not None:
        holder = fleet.holder(command.session)
        named = tuple({*named, holder.host.name if holder else LOCAL})
    if len(named) > 1:
        message = f"A session works on one host, and this names {' and '.join(sorted(named))}."
        raise CockpitError(Code.INVALID_OPTION, message)
    link = fleet.named(named[0] if named else "")
    try:
        return await fleet.on(link, peer, placed(link, peer, command), call)
    except CockpitError as error:
        raise with_advice(error, link, peer, command.cwd) from None


def hosts_named(fleet: Fleet, command: commands.Open) -> tuple[tuple[str, ...], commands.Open]:
    """By `host`, or ahead of the subagent or the directory, as in box:coder and box:/srv/app."""
    before_name, subagent = fleet.split(command.subagent)
    given = [*command.host.replace(",", " ").split(), before_name, fleet.split(command.cwd)[0]]
    named = tuple(dict.fromkeys(filter(None, given)))
    for name in named:
        fleet.named(name)
    return named, replace(command, subagent=subagent, host="")


def placed(link: Link | None, peer: Peer, command: C) -> C:
    """The command as the host that it goes to must see it."""
    changed: dict[str, object] = {"host": ""} if getattr(command, "host", "") else {}
    if cwd := getattr(command, "cwd", None):
        changed["cwd"] = folder_on(link, peer, cwd)
    if folders := getattr(command, "folders", None):
        changed["folders"] = tuple(folder_on(link, peer, each) for each in folders)
    return replace(command, **changed)


def folder_on(link: Link | None, peer: Peer, given: str) -> str:
    """One that the config does not mention has the same path there, where `~` is the host's."""
    name = link.host.name if link else LOCAL
    if given.startswith(f"{name}:"):
        return given.removeprefix(f"{name}:") or "~"
    if link is None:
        return given
    here = directory(peer, given)
    return link.host.there(here) or (given if given.startswith("~") else here)


def with_advice(error: CockpitError, link: Link | None, peer: Peer, cwd: str) -> CockpitError:
    if link and "there is no directory" in error.message:
        name, here = link.host.name, directory(peer, cwd)
        if not (cwd.startswith(f"{name}:") or link.host.there(here)):
            error.message += (
                f" To say where this project is on {name}, run `cockpit hosts add {name} "
                "--project PATH` in it."
            )
    return error


HANDLERS = {commands.Open: open_session}
