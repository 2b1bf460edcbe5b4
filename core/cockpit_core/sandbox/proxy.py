"""The one way out of a sandbox that has a `network`: a process that starts it and carries HTTP.

The sandbox makes the listening sockets and hands them to us, so no port opens on the machine.
TLS is passed on unread. This process needs the engine only for a host that is not listed.
"""

import asyncio
import base64
import json
import os
import socket
import time
from contextlib import closing, suppress
from functools import partial
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import h11

from cockpit_core.model.loose import Json
from cockpit_core.policy.addresses import Address, fetch_rule, read_address
from cockpit_core.policy.rules import FetchRule, parse_rule
from cockpit_core.sandbox.network import SOCKET_WORD, host_rules, is_loopback

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter

_READ_BYTES = 2**16
_CONNECT_SECONDS = 30.0
_ENGINE_SECONDS = 30.0  # for one that is restarting
_REFUSAL_SECONDS = 10.0  # a program that tries again at once is not asked about again
_OUR_HEADERS = (b"connection", b"proxy-connection", b"proxy-authorization", b"host")


class Hosts:
    """Decides where the sandbox may go. A yes holds for as long as the sandbox runs."""

    def __init__(self, settings: Json) -> None:
        self._settings = settings
        self._model, self._listed = host_rules(settings["model"]), host_rules(settings["hosts"])
        self._denied = [r for r in map(parse_rule, settings["deny"]) if isinstance(r, FetchRule)]
        self._asked: dict[tuple[str, int], asyncio.Task[str]] = {}

    async def refusal(self, address: Address) -> str:
        """Why not, or "" if it may."""
        if fetch_rule(self._model, address, denying=False):
            return ""
        is_listed = fetch_rule(self._listed, address, denying=False)
        if is_listed and not fetch_rule(self._denied, address, denying=True):
            return ""
        if (key := (address.host, address.port)) not in self._asked:
            self._asked[key] = asyncio.create_task(self._ask(address))
        return await asyncio.shield(self._asked[key])

    async def _ask(self, address: Address) -> str:
        from cockpit_core.client.connection import Client
        from cockpit_core.model.commands import ReachHost
        from cockpit_core.model.errors import CockpitError
        from cockpit_core.model.sessions import Role

        question = ReachHost(self._settings["session"], address.scheme, address.host, address.port)
        refusal = f"The sandbox's `network` does not list {address.host}, and no engine answers."
        home, deadline = self._settings["home"], time.monotonic() + _ENGINE_SECONDS
        while time.monotonic() < deadline:
            with suppress(CockpitError):
                async with await Client.connect(Role.SCRIPT, home=home, start=False) as client:
                    deadline = 0
                    refusal = await client.call(question)
                    break
            deadline = deadline or time.monotonic() + _ENGINE_SECONDS
            await asyncio.sleep(0.2)
        if refusal:
            key = (address.host, address.port)
            asyncio.get_running_loop().call_later(_REFUSAL_SECONDS, self._asked.pop, key)
        return refusal


async def _serve(hosts: Hosts, reader: Reader, writer: Writer) -> None:
    with closing(writer), suppress(OSError, h11.ProtocolError):
        client = h11.Connection(h11.SERVER)
        if not isinstance(request := await _next_event(client, reader), h11.Request):
            return
        target, is_tunnel = request.target.decode(), request.method == b"CONNECT"
        address = read_address(f"https://{target}" if is_tunnel else target)
        if address is None or not (is_tunnel or target.startswith("http://")):
            _refuse(client, writer, 400, "The sandbox's proxy cannot read that address.")
            return
        if refusal := await hosts.refusal(address):
            _refuse(client, writer, 403, refusal)
            return
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                far_reader, far_writer = await _connect(address, is_tunnel)
        except (OSError, h11.ProtocolError) as error:
            why = str(error) or "it does not answer"
            _refuse(client, writer, 502, f"Cannot reach {address.host}: {why}")
            return
        with closing(far_writer):
            if is_tunnel:
                writer.write(client.send(h11.Response(status_code=200, headers=[])) or b"")
                far_writer.write(client.trailing_data[0])
                sending = _copy(reader, far_writer)
            else:
                sending = _send_request(client, reader, _onward(request, address), far_writer)
            upload = asyncio.create_task(sending)
            await _copy(far_reader, writer)
            upload.cancel()


async def _forward(port: int, reader: Reader, writer: Writer) -> None:
    """Carry any protocol to a listed port of the machine's own."""
    with closing(writer), suppress(OSError):
        far_reader, far_writer = await asyncio.open_connection("localhost", port)
        with closing(far_writer):
            upload = asyncio.create_task(_copy(reader, far_writer))
            await _copy(far_reader, writer)
            upload.cancel()


async def _connect(address: Address, is_tunnel: bool) -> tuple[Reader, Writer]:
    if not (outer := _outer_proxy(address)):
        return await asyncio.open_connection(address.host, address.port)
    parts = urlsplit(outer)
    is_tls = parts.scheme == "https"
    reader, writer = await asyncio.open_connection(
        parts.hostname, parts.port or (443 if is_tls else 80), ssl=is_tls or None
    )
    if is_tunnel:
        link, place = h11.Connection(h11.CLIENT), _authority(address)
        headers = [(b"host", place), *_login(outer)]
        writer.write(link.send(h11.Request(method="CONNECT", target=place, headers=headers)) or b"")
        reply = await _next_event(link, reader)
        if not isinstance(reply, h11.Response) or reply.status_code != 200:
            writer.close()
            raise ConnectionRefusedError(f"your proxy {parts.hostname} refused it")
    return reader, writer


def _outer_proxy(address: Address) -> str:
    """The user's own proxy, if their network needs one."""
    proxies = getproxies_environment()
    if is_loopback(address.host) or proxy_bypass_environment(address.host, proxies):
        return ""
    outer = proxies.get(address.scheme, "")
    return outer if "://" in outer or not outer else f"http://{outer}"


def _login(proxy: str) -> list[tuple[bytes, bytes]]:
    parts = urlsplit(proxy)
    login = unquote(f"{parts.username}:{parts.password or ''}").encode()
    return [(b"proxy-authorization", b"Basic " + base64.b64encode(login))] if parts.username else []


def _onward(request: h11.Request, address: Address) -> h11.Request:
    """Its Host is the one that was allowed, and nothing follows it on the connection."""
    parts, outer = urlsplit(request.target), _outer_proxy(address)
    host = parts.netloc.rpartition(b"@")[2]
    path = (parts.path or b"/") + (b"?" + parts.query if parts.query else b"")
    kept = [pair for pair in request.headers.raw_items() if pair[0].lower() not in _OUR_HEADERS]
    headers = [(b"Host", host), *kept, (b"Connection", b"close"), *_login(outer)]
    target = b"http://" + host + path if outer else path
    return h11.Request(method=request.method, target=target, headers=headers)


async def _send_request(
    client: h11.Connection, reader: Reader, request: h11.Request, writer: Writer
) -> None:
    link = h11.Connection(h11.CLIENT)
    event: object = request
    with suppress(OSError, h11.ProtocolError):
        while isinstance(event, h11.Request | h11.Data | h11.EndOfMessage):
            writer.write(link.send(event) or b"")
            await writer.drain()
            if isinstance(event, h11.EndOfMessage):
                return
            event = await _next_event(client, reader)
    writer.close()  # the request was cut short


async def _next_event(link: h11.Connection, reader: Reader) -> object:
    while (event := link.next_event()) is h11.NEED_DATA:
        link.receive_data(await reader.read(_READ_BYTES))
    return event


async def _copy(reader: Reader, writer: Writer) -> None:
    try:
        while data := await reader.read(_READ_BYTES):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
    except OSError:
        writer.close()


def _refuse(client: h11.Connection, writer: Writer, status: int, why: str) -> None:
    """Most programs show only the status line of a refused tunnel, so the reason is there too."""
    body = f"{why}\n".encode()
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))]
    reason = " ".join(why.split()).encode("ascii", "replace")[:400]
    head = h11.Response(status_code=status, reason=reason, headers=headers)
    writer.write((client.send(head) or b"") + body)


def _authority(address: Address) -> bytes:
    host = f"[{address.host}]" if ":" in address.host else address.host
    return f"{host}:{address.port}".encode()


async def _run(settings: Json, argv: tuple[str, ...]) -> int:
    ours, theirs = socket.socketpair()
    with theirs:
        words = [str(theirs.fileno()) if word == SOCKET_WORD else word for word in argv]
        sandbox = await asyncio.create_subprocess_exec(*words, pass_fds=[theirs.fileno()])
    hosts, servers = Hosts(settings), []
    with ours:
        for number in range(settings["listeners"]):
            for descriptor in socket.recv_fds(ours, 1, 1)[1]:  # none if the sandbox has failed
                listener = socket.socket(fileno=descriptor)
                port = listener.getsockname()[1]
                serve = partial(_forward, port) if number else partial(_serve, hosts)
                servers.append(await asyncio.start_server(serve, sock=listener))
    code = await sandbox.wait()
    os._exit(code if code >= 0 else 128 - code)  # connections that are still open do not count


def main(settings: str, *argv: str) -> None:
    asyncio.run(_run(json.loads(settings), argv))
