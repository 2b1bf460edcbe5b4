"""Newline JSON-RPC, for both the demo's agent and its caller.

The ACP and MCP SDKs each take a second to import, and the demo starts four processes before its
first decision. The tests hold what is sent to the SDK's schema instead.
"""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable

from cockpit_core.model.loose import Json, as_dict, as_int, as_text

Handler = Callable[[Json], Awaitable[Json]]

METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32601, -32602, -32603


class RpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Peer:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.handlers: dict[str, Handler] = {}
        self._write = write
        self._ids = itertools.count(1)
        self._waiting: dict[int | None, asyncio.Future[Json]] = {}

    def notify(self, method: str, params: Json) -> None:
        self._send(method=method, params=params)

    async def request(self, method: str, params: Json) -> Json:
        number = next(self._ids)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send(id=number, method=method, params=params)
        try:
            message = await reply
        finally:
            del self._waiting[number]
        if error := as_dict(message.get("error")):
            raise RpcError(as_int(error.get("code")) or 0, as_text(error.get("message")))
        return as_dict(message.get("result"))

    async def serve(self, read_line: Callable[[], Awaitable[bytes]]) -> None:
        """Until the other end closes, which cancels whatever is being answered."""
        answering: set[asyncio.Task[None]] = set()
        while line := await read_line():
            try:
                message = as_dict(json.loads(line))
            except ValueError:
                continue
            if "method" in message:
                answering.add(task := asyncio.create_task(self._answer(message)))
                task.add_done_callback(answering.discard)
            elif (reply := self._waiting.get(as_int(message.get("id")))) and not reply.done():
                reply.set_result(message)
        for task in answering:
            task.cancel()
        await asyncio.gather(*answering, return_exceptions=True)

    async def _answer(self, message: Json) -> None:
        reply: Json
        try:
            if not (handler := self.handlers.get(as_text(message["method"]))):
                raise RpcError(METHOD_NOT_FOUND, "Method not found")
            reply = {"result": await handler(as_dict(message.get("params")))}
        except Exception as error:
            code = error.code if isinstance(error, RpcError) else INTERNAL_ERROR
            reply = {"error": {"code": code, "message": str(error) or repr(error)}}
        if "id" in message:
            self._send(id=message["id"], **reply)

    def _send(self, **message: object) -> None:
        self._write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
