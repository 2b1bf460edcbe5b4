"""Import the slow parts of the engine on a thread, those that somebody waits for first.

All of it is loaded early in the engine's life, so that an upgrade on disk cannot mix into it.
"""

import asyncio
import gc
import importlib
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_core.daemon import memory
from cockpit_core.engine.engine import Engine
from cockpit_core.engine.launches import AgentFactory

if TYPE_CHECKING:
    from cockpit_core.daemon.wiring import Wiring

_FIRST_CLIENT_SECONDS = 0.05  # for the client that started us to say what it wants
# The MCP SDK takes half a second to load. Unless it is asked for, the first sessions go ahead.
_MCP_UNASKED_SECONDS = 20.0


class Loader:
    def __init__(self) -> None:
        self._wanted = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []
        self._wiring: asyncio.Task[Wiring]  # from `start` on

    def start(self, engine: Engine) -> None:
        self._wiring = asyncio.create_task(self._wire(engine))
        self._tasks = [asyncio.create_task(self._load_sessions())]

    def wiring(self) -> "asyncio.Future[Wiring]":
        self._wanted.set()
        return asyncio.shield(self._wiring)

    async def agent_factory(self) -> AgentFactory:
        if self._tasks:
            await asyncio.shield(self._tasks[0])
        else:  # sessions that are resumed need it before we listen, and have no time for the rest
            await asyncio.to_thread(importlib.import_module, "cockpit_core.agents.launch")
        from cockpit_core.agents.launch import create

        return create

    async def close(self) -> None:
        if self._wiring.done() and not self._wiring.exception():
            await self._wiring.result().close()

    async def _wire(self, engine: Engine) -> "Wiring":
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wanted.wait(), _MCP_UNASKED_SECONDS)
        await self._load(load_mcp)
        from cockpit_core.daemon.wiring import Wiring

        return Wiring(engine)

    async def _load_sessions(self) -> None:
        await asyncio.sleep(_FIRST_CLIENT_SECONDS)
        if self._wanted.is_set():
            await asyncio.wait([self._wiring])
            await asyncio.sleep(_FIRST_CLIENT_SECONDS)  # and to have its tool list
        await self._load(load_sessions)
        self._tasks.append(asyncio.create_task(memory.keep_small()))

    async def _load(self, load: Callable[[], None]) -> None:
        async with self._one_at_a_time:
            if gc.isenabled():
                gc.collect()  # or the freeze would keep the garbage for good
            gc.disable()
            try:
                await asyncio.to_thread(load)
            finally:
                gc.freeze()
                gc.enable()


def load_mcp() -> None:
    import pydantic

    # The SDK defines about 600 models, and we use a few dozen. Building each on first use saves a
    # third of the time. Before pydantic 2.14, a model that had only been validated inside another
    # could not always be serialised.
    pydantic.BaseModel.model_config["defer_build"] = True
    importlib.import_module("cockpit_core.daemon.wiring")
    _load_packages("router")


def load_sessions() -> None:
    _load_packages("agents", "config", "policy", "workspace")


def _load_packages(*names: str) -> None:
    for name in names:
        root = importlib.import_module(f"cockpit_core.{name}")
        for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
            importlib.import_module(module.name)
