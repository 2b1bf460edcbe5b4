"""A relay's socket, in the shape of the two text files that the SDK's stdio transport takes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec

from cockpit_core.model.loose import Json

_GRACE = 0.5  # seconds that quick requests get to be answered once the input has ended
_ANSWERED = "subagent-cockpit-answered-"  # begins the id of a request whose answer is dropped
_TOO_LONG = (
    '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":'
    '"That request is too long. Put the text in a file and name the file instead."}}\n'
)


class _Head(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None


_decode_head = msgspec.json.Decoder(_Head).decode


def _head(line: bytes) -> _Head:
    try:
        return _decode_head(line)
    except (ValueError, msgspec.DecodeError, RecursionError):  # the SDK says what is wrong with it
        return _Head()


class Lines:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._unanswered: set[int | str] = set()
        self._answered = asyncio.Event()
        self._peeked: list[bytes] = []

    async def peek(self) -> bytes:
        """The next line, which the SDK will still get."""
        self._peeked.append(await self._read())
        return self._peeked[-1]

    def answer_peeked(self, request: int | str, result: Json) -> None:
        """Answer the line just peeked at. The SDK learns from it, and its own answer is dropped."""
        self._send(msgspec.json.encode({"jsonrpc": "2.0", "id": request, "result": result}) + b"\n")
        renamed = msgspec.json.decode(self._peeked[-1]) | {"id": f"{_ANSWERED}{len(self._peeked)}"}
        self._peeked[-1] = msgspec.json.encode(renamed) + b"\n"

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := self._peeked.pop(0) if self._peeked else await self._read():
            head = _head(line)
            if head.id is not None and head.method not in (None, "subscriptions/listen"):
                self._unanswered.add(head.id)
            yield line.decode(errors="replace")
        # The SDK drops what is in flight when input ends, which would leave
        # `printf ... | subagent-cockpit-mcp` with no answers.
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE):
                while self._unanswered:
                    self._answered.clear()
                    await self._answered.wait()

    def forget(self, request: int | str | None) -> None:
        """Expect no answer to this request any more."""
        self._unanswered.discard(request)
        self._answered.set()

    async def write(self, text: str) -> None:
        line = text.encode()
        request = _head(line).id
        if not str(request).startswith(_ANSWERED):
            self._send(line)
        self.forget(request)

    async def flush(self) -> None:
        with suppress(OSError):  # the relay has gone, and reading is about to find that too
            await self._writer.drain()

    def _send(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line)

    async def _read(self) -> bytes:
        while True:
            try:
                return await self._reader.readline()
            except ValueError:
                await self.write(_TOO_LONG)
            except OSError:
                return b""
