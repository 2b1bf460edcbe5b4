"""Call the engine from a command, which is synchronous."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TypeVar

from cockpit_cli.printing import wants_json, warn
from cockpit_core.client.connection import Client
from cockpit_core.model.commands import Command

R = TypeVar("R")

_warn_once = cache(warn)  # a command may connect several times


def call(command: Command[R], *, start: bool = True, warns: bool = True) -> R:
    """Connect, starting the engine if need be, send one command and close."""
    return connected(lambda client: client.call(command), start=start, warns=warns)


def connected(
    work: Callable[[Client], Awaitable[R]], *, start: bool = True, warns: bool = True
) -> R:
    """Run `work` on one connection, having said what is wrong with the config, if anything is."""

    async def connect_and_work() -> R:
        async with await Client.connect(start=start) as client:
            client.names_sessions = not wants_json()
            if warns:
                client.on_warning = _warn_once
            if warns and client.warning:
                _warn_once(client.warning)
            return await work(client)

    return asyncio.run(connect_and_work())
