"""One connection to one server, from its start to its end. It is never opened twice."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from typing import Any, TypeVar

import anyio
import httpx2
import msgspec
from mcp import Client, types
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared import exceptions
from mcp.shared.dispatcher import ProgressFnT

from cockpit_core import __version__
from cockpit_core.client.network import http_client
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.loose import Json
from cockpit_core.model.text import one_line
from cockpit_core.router import failures
from cockpit_core.router.cache import Listing
from cockpit_core.router.entries import ITSELF
from cockpit_core.router.failures import Kind, ServerError
from cockpit_core.router.oauth import Logins
from cockpit_core.router.stdio import Launches, ServerProcess
from cockpit_core.router.targets import Route, Target
from cockpit_core.router.tools import ServerTool, can_be_routed

_Result = TypeVar("_Result", bound=types.Result)

_MOST_PAGES = 1000
_ROOTS_PAUSE = 0.2  # seconds; the filesystem server refuses a call until it has looked at them
_RELIST_PAUSE = 0.1  # seconds; a server may announce a change each time that it is listed

log = logging.getLogger(__name__)
# They log URLs and messages, which hold credentials.
for _name in ("httpx2", "httpcore2", "mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Link:
    """The SDK's client must be entered and left in one task, so each link has its own."""

    def __init__(
        self,
        route: Route,
        launches: Launches,
        logins: Logins,
        listed: Callable[[Listing], None],
        previous: "asyncio.Task[None] | None",
    ) -> None:
        self.route = route
        self.failure: ServerError | None = None  # why it never came up
        self.settled = asyncio.Event()  # it is up, or it never will be
        self._launches = launches
        self._logins = logins
        self._listed = listed
        self._client: Client | None = None
        self._process: ServerProcess | None = None
        self._status = 0  # of the last HTTP response that matters
        self._ended = False
        self._calls = 0
        self._roots_given_at = -math.inf
        self._stale = asyncio.Event()
        self._scope = anyio.CancelScope()
        self.task: asyncio.Task[None] = asyncio.create_task(self._run(previous))

    @property
    def ended(self) -> bool:
        return self._ended or bool(self._client and self._process and self._process.exited)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def close(self) -> None:
        self._ended = True
        self._scope.cancel()

    def give_up(self) -> None:
        """Take no more calls, and close when those in flight have ended."""
        self._ended = True
        if not self._calls:
            self.close()

    async def call(
        self, route: Route, tool: str, arguments: Json, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        assert self._client
        timeout = route.entry.settings.call_timeout or None
        return await self._ask(
            route, tool, self._client.call_tool(tool, arguments, timeout, progress)
        )

    async def read(self, route: Route, uri: str) -> types.ReadResourceResult:
        assert self._client
        with anyio.move_on_after(seconds := route.entry.settings.call_timeout or math.inf):
            return await self._ask(route, "resources/read", self._client.read_resource(uri))
        raise ServerError(
            route, f"did not give a resource within its `callTimeout`, {seconds:g} s."
        )

    async def _ask(self, route: Route, name: str, request: Awaitable[_Result]) -> _Result:
        self._calls += 1
        try:
            result = await request
        except Exception as error:
            raise self._call_failure(route, name, error) from None
        finally:
            self._calls -= 1
            if self._ended:
                self.give_up()
        if result.meta:  # to the client, the server is the cockpit
            result.meta.pop(types.SERVER_INFO_META_KEY, None)
            result.meta = result.meta or None
        return result

    async def relist(self) -> None:
        """Keeps the old list if the server does not give a new one."""
        if self._client:
            with suppress(Exception), anyio.move_on_after(self._patience):
                await self._list(self._client)

    @property
    def _patience(self) -> float:
        return self.route.entry.settings.startup_timeout or math.inf

    async def _run(self, previous: "asyncio.Task[None] | None") -> None:
        if previous:
            await asyncio.wait([previous])  # the old process may hold a port or a lock
        self._scope.deadline = anyio.current_time() + self._patience
        try:
            with self._scope:
                await self._try_each_way()
            if not self._client and not self.failure:
                stopped = ServerError(self.route, "was stopped while it started. Try again.")
                self.failure = stopped if self._ended else failures.hung(self.route, self._words)
        finally:
            self._ended = True
            self.settled.set()
            await self._stop_process()

    async def _try_each_way(self) -> None:
        first_failure = None
        for transport, mode in _ways(self.route.target):
            try:
                await self._serve(transport, mode)
                return
            except Exception as group:
                if self._client:
                    return
                error = _first_leaf(group)
            first_failure = first_failure or self._start_failure(error)
            if self._status in (401, 403):
                first_failure = self._start_failure(error)
                break
            if not _was_turned_down(error):
                break
        self.failure = first_failure

    async def _serve(self, transport: str, mode: str) -> None:
        client = Client(
            self._watched(transport),
            mode=mode,
            cache=None,
            validate_tool_results=False,
            message_handler=self._notice,
            list_roots_callback=None if self.route.target.roots is None else self._roots,
            client_info=types.Implementation(name="subagent-cockpit-router", version=__version__),
        )
        async with client, anyio.create_task_group() as tasks:
            if client.server_info and client.server_info.name == "subagent-cockpit-mcp":
                raise ValueError(ITSELF)
            await self._list(client)
            self._scope.deadline = math.inf
            await anyio.sleep_until(self._roots_given_at + _ROOTS_PAUSE)
            self._client = client
            self.settled.set()
            tasks.start_soon(self._listen, client)
            while await self._stale.wait():
                self._stale.clear()
                await self.relist()
                await anyio.sleep(_RELIST_PAUSE)

    @asynccontextmanager
    async def _watched(self, transport: str) -> AsyncIterator[Any]:
        async with await self._transport(transport) as (incoming, outgoing):
            yield _Watched(incoming, self._lost), outgoing

    async def _transport(self, transport: str) -> AbstractAsyncContextManager[Any]:
        target = self.route.target
        if transport == "stdio":
            with anyio.CancelScope(shield=True):  # what is half started could not be stopped
                await self._stop_process()
                self._process = process = ServerProcess(target, self._launches)
                await process.start()
            return nullcontext((process, process))
        auth = await self._logins.auth(self.route) if target.uses_oauth else None
        hooks = {"response": [self._note_status]}
        http = http_client(
            target.url, target.inherited, headers=target.headers, auth=auth, event_hooks=hooks
        )
        if transport == "http":
            return _streamable(target.url, http)
        return sse_client(
            target.url,
            httpx_client_factory=lambda headers=None, timeout=None, auth=None: http,
            max_sse_event_size=LINE_BYTES,
        )

    async def _stop_process(self) -> None:
        try:
            if self._process:
                await self._process.stop()
        except Exception:
            log.exception("The router could not stop the server %s", self.route.name)

    async def _list(self, client: Client) -> None:
        tools: dict[str, Json] = {}
        cursors: list[str | None] = [None]
        while client.server_capabilities.tools is not None and len(cursors) < _MOST_PAGES:
            page = await client.list_tools(cursor=cursors[-1])
            for tool in page.tools:
                tools[tool.name] = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
            if not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        found = list(filter(can_be_routed, tools.values()))
        listed = msgspec.convert(found, tuple[ServerTool, ...])
        self._listed(Listing(listed, client.instructions or "", len(msgspec.json.encode(found))))

    async def _listen(self, client: Client) -> None:
        """Servers of 2026-07-28 announce changes only to a subscriber."""
        if not getattr(client.server_capabilities.tools, "list_changed", False):
            return
        with suppress(ListenNotSupportedError, exceptions.MCPError, oauth.OAuthError):
            while True:
                with suppress(SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        self._stale.set()  # nothing is replayed from before the subscription
                        async for _ in changes:
                            self._stale.set()
                await anyio.sleep(5)

    async def _roots(self, context: object) -> types.ListRootsResult:
        self._roots_given_at = anyio.current_time()
        roots = [{"uri": uri} for uri in self.route.target.roots or ()]
        return types.ListRootsResult.model_validate({"roots": roots})

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST" or not self._client:
            self._status = response.status_code

    def _lost(self) -> None:
        if self._client:
            self.close()

    @property
    def _words(self) -> str:
        return self._process.last_words if self._process else ""

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, exceptions.ConnectionClosedError):
            if self._process:
                return self._process.ending
            error = error.__cause__ or error
        if self._status >= 400:
            return f"it answered HTTP {self._status}"
        text = str(error) or type(error).__name__
        return one_line(self.route.target.scrub(text), 400).rstrip(".")

    def _refusal(self, route: Route, error: BaseException) -> ServerError | None:
        if isinstance(error, oauth.AuthorizationRequiredError):
            return failures.needs_login(route)
        if self._status in (401, 403) and not isinstance(error, oauth.OAuthError):
            return failures.refused_credentials(route, self._status)
        return None

    def _start_failure(self, error: BaseException) -> ServerError:
        refusal = self._refusal(self.route, error)
        return refusal or failures.would_not_start(self.route, self._cause(error), self._words)

    def _call_failure(self, route: Route, tool: str, error: Exception) -> ServerError:
        if isinstance(error, exceptions.RequestTimeoutError):
            seconds = route.entry.settings.call_timeout
            return failures.cut_off(route, tool, f"its `callTimeout` of {seconds:g} s passed")
        if isinstance(error, exceptions.SessionNotFoundError):
            self.give_up()
            return ServerError(route, "keeps losing its session. Restart it.", Kind.SESSION_LOST)
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return failures.would_not_start(route, self._cause(error))
        if isinstance(error, exceptions.ConnectionClosedError):
            return failures.cut_off(route, tool, self._cause(error), self._words)
        if refusal := self._refusal(route, error):
            return refusal
        if self._status >= 500:
            return failures.cut_off(route, tool, self._cause(error))
        if self._status == 400:  # many servers say so when they no longer know the session
            self.give_up()
        said = route.target.scrub(str(error))[:4000]
        return ServerError(route, f"answered the call of {tool} with an error: {said}")


class _Watched:
    """A read stream that tells when it ends, which the SDK's client keeps to itself."""

    def __init__(self, stream: Any, ended: Callable[[], None]) -> None:
        self._stream = stream
        self._ended = ended

    def __aiter__(self) -> Any:
        return self._stream.__aiter__()

    async def __aenter__(self) -> "_Watched":
        return self

    async def __aexit__(self, *_: object) -> None:
        self._ended()
        await self.aclose()

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def _streamable(url: str, http: httpx2.AsyncClient) -> AsyncIterator[Any]:
    transport = streamable_http_client(
        url, http_client=http, max_sse_event_size=LINE_BYTES, keep_open_on_network_error=True
    )
    async with http, transport as streams:
        yield streams


def _ways(target: Target) -> list[tuple[str, str]]:
    """Transports and the SDK's handshake modes, in the order to try them."""
    if target.command:
        # Some programs exit on the newer handshake and some ignore it, which costs ten seconds.
        return [("stdio", "legacy"), ("stdio", "auto")]
    ways = [("http", "auto"), ("sse", "legacy")]
    return [way for way in ways if target.type in (None, way[0])]


def _was_turned_down(error: BaseException) -> bool:
    """Whether something answered, so that another way may be worth trying."""
    closed = isinstance(error, exceptions.ConnectionClosedError)
    return isinstance(error, exceptions.MCPError) and not closed


def _first_leaf(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
