"""The requests that we have sent an agent, and whose responses somebody waits for.

The ACP SDK has such a table too, but importing it takes a fifth of a second of each engine's start.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from cockpit_core.model.loose import Json


class PendingCalls:
    def __init__(self, send: Callable[[Json], None]) -> None:
        self._send = send
        self._waiting: dict[int, asyncio.Future[Json | None]] = {}

    async def call(self, wire_id: int, method: str, params: Json) -> Json | None:
        """The response, or None if the agent has gone."""
        self._waiting[wire_id] = asyncio.get_running_loop().create_future()
        response = self._waiting[wire_id]
        try:
            self._send({"jsonrpc": "2.0", "id": wire_id, "method": method, "params": params})
            return await response
        except asyncio.CancelledError:
            if response.cancelled():
                taken_back = {"method": "$/cancel_request", "params": {"requestId": wire_id}}
                self._send({"jsonrpc": "2.0"} | taken_back)
            raise
        finally:
            del self._waiting[wire_id]

    def settle(self, response: Json) -> None:
        """Nobody waits for one whose request was taken back, or sent by an earlier engine."""
        with suppress(KeyError, asyncio.InvalidStateError):
            self._waiting[response["id"]].set_result(response)

    def abandon(self) -> None:
        for response in self._waiting.values():
            if not response.done():
                response.set_result(None)
