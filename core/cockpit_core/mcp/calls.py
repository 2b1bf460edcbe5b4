"""One caller's tool calls: their progress, what the operator did, and what a cancel puts back."""

import asyncio
import itertools
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.waits import handed_over
from cockpit_core.mcp import present, shapes
from cockpit_core.mcp.eliciting import InputNeeded
from cockpit_core.mcp.sizes import ACTION, ROOM, WHOLE, clip, prefix, take, weight
from cockpit_core.mcp.tool import Tool
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.results import TurnFailedError, TurnResult
from cockpit_core.model.text import one_line

R = TypeVar("R")
Report = Callable[[int, str], Awaitable[None]]
# Runs a command, and may ask the person before it returns the result.
Through = Callable[[commands.Command[Any], Callable[[], Awaitable[Any]]], Awaitable[Any]]

log = logging.getLogger(__name__)

_TICK = 1.0  # seconds between looks at what the agent is doing
_LONGEST_SILENCE = 10.0  # seconds; well inside the 15 that callers are promised
_REMEMBERED = 64  # answers that a late cancel can still put back


@dataclass
class _Delivery:
    """What an answer carries that the caller is told only once."""

    turn: TurnResult | None = None
    actions: list[shapes.OperatorAction] = field(default_factory=list)
    cancelled: bool = False


class Calls:
    def __init__(self, engine: Engine, peer: Peer) -> None:
        self._engine = engine
        self._peer = peer
        self._untold: list[shapes.OperatorAction] = []
        self._running: dict[str, _Delivery] = {}
        self._answered: OrderedDict[str, _Delivery] = OrderedDict()

    async def run(
        self, request: str, tool: Tool[shapes.Result], report: Report | None, through: Through
    ) -> Json:
        """The tools/call result. `report` sends a progress notification."""
        self._running[request] = delivery = _Delivery()
        steps = itertools.count()

        async def send(command: commands.Command[R]) -> R:
            def run() -> Awaitable[R]:
                return self._engine.call(self._peer, command, f"{request}#{next(steps)}")

            try:
                result: R = await through(command, run)
            except TurnFailedError as error:
                delivery.turn = handed_over(command, error.turn)
                raise
            delivery.turn = handed_over(command, result)
            return result

        beating = asyncio.create_task(self._beat(tool.subject, report)) if report else None
        try:
            with self._engine.parts.receipts.until_answered(self._peer, request):
                shape = await tool.run(send)
        except InputNeeded as needed:
            return needed.result
        except Exception as error:
            shape = problem(error, tool.name)
        finally:
            self._running.pop(request, None)
            if beating:
                beating.cancel()
        if weight(shape) > ROOM + 200:  # a full page may pass ROOM by its paging fields
            shape = clip(shape, ROOM)
        if broken := self._engine.parts.broken_config():
            shape.config_problem = prefix(broken, min(WHOLE - weight(shape), ACTION) // 2)
        if warnings := self._peer.take_warnings():
            shape.host_problem = prefix(" ".join(warnings), min(WHOLE - weight(shape), ACTION) // 2)
        self._untold += map(present.action, self._engine.parts.callers.take_actions(self._peer))
        if self._untold:
            shape.operator_actions = delivery.actions = take(self._untold, WHOLE - weight(shape))
            del self._untold[: len(delivery.actions)]
        self._remember(request, delivery)
        return envelope(shape)

    def cancelled(self, request: str) -> None:
        """The host has given up on a request, and will ignore an answer that is on its way."""
        if running := self._running.get(request):
            running.cancelled = True
        elif answered := self._answered.pop(request, None):
            self._put_back(answered)

    def _remember(self, request: str, delivery: _Delivery) -> None:
        if delivery.cancelled:
            self._put_back(delivery)
        elif delivery.turn or delivery.actions:
            self._answered[request] = delivery
            if len(self._answered) > _REMEMBERED:
                self._answered.popitem(last=False)

    def _put_back(self, delivery: _Delivery) -> None:
        self._untold[:0] = delivery.actions
        if delivery.turn:
            self._engine.hand_back(self._peer, delivery.turn)

    async def _beat(self, session: str | None, report: Report) -> None:
        clock = asyncio.get_running_loop().time
        said, said_at = "", clock()
        for count in itertools.count(1):
            doing = said
            while doing == said and clock() - said_at < _LONGEST_SILENCE:
                await asyncio.sleep(_TICK)
                with suppress(CockpitError):  # the call itself reports a session that has gone
                    parts = self._engine.parts
                    far = (s for s in parts.mirrors.current_sessions() if s.id == session)
                    doing = next((f"{row.subagent}: {row.activity}" for row in far), "")
                    doing = one_line(doing or parts.summaries.doing(self._peer, session))
                    doing = doing or "Working"
            said, said_at = doing, clock()
            await report(count, doing or "Working")


def problem(error: Exception, tool: str) -> shapes.Problem:
    if isinstance(error, CockpitError):
        return shapes.Problem(code=error.code.value, message=error.message)
    log.error("The %s tool failed", tool, exc_info=error)
    message = f"{tool} failed unexpectedly: {error!r}. `cockpit engine log` has the details."
    return shapes.Problem(code=Code.INTERNAL_ERROR.value, message=message)


def envelope(shape: shapes.Result) -> Json:
    text = msgspec.json.encode(shape)
    result: Json = {"content": [{"type": "text", "text": text.decode()}], "resultType": "complete"}
    if isinstance(shape, shapes.Problem):
        return result | {"isError": True}
    return result | {"structuredContent": msgspec.json.decode(text)}
