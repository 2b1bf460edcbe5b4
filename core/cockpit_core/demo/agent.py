"""The embedded ACP agent: scripted words and real acts. It keeps no files of its own."""

import asyncio
import os
import sys
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path

from cockpit_core import __version__
from cockpit_core.demo import project, team, tour
from cockpit_core.demo.rpc import INVALID_PARAMS, Peer, RpcError
from cockpit_core.demo.stage import Session, Stage
from cockpit_core.model.loose import Json, as_dicts, as_text
from cockpit_core.views import review

_SETTINGS = {
    "model": ("Model", "model", ("scripted",)),
    "effort": ("Effort", "thought_level", ("low", "high")),  # low leaves the thoughts out
}


class DemoAgent:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._sessions: dict[str, Session] = {}
        self._turns: dict[str, asyncio.Future[None]] = {}
        peer.handlers = {
            "initialize": self._initialize,
            "session/new": self._new,
            "session/resume": self._resume,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "session/set_config_option": self._set_option,
            "session/delete": self._cancel,
        }

    async def _initialize(self, _: Json) -> Json:
        return {
            "protocolVersion": 1,
            "agentInfo": {"name": "cockpit-demo", "title": "Scripted demo", "version": __version__},
            "agentCapabilities": {"sessionCapabilities": {"resume": {}, "delete": {}}},
        }

    async def _new(self, params: Json) -> Json:
        session = Session(uuid.uuid4().hex[:8], Path(as_text(params.get("cwd"))))
        self._sessions[session.id] = session
        return {"sessionId": session.id, **_options(session)}

    async def _resume(self, params: Json) -> Json:
        name, cwd = as_text(params.get("sessionId")), Path(as_text(params.get("cwd")))
        return _options(self._sessions.setdefault(name, Session(name, cwd, introduced=True)))

    async def _set_option(self, params: Json) -> Json:
        session, name, value = self._find(params), params.get("configId"), params.get("value")
        if name not in _SETTINGS or value not in _SETTINGS[name][2]:
            raise RpcError(INVALID_PARAMS, f"The demo agent cannot set {name} to {value}.")
        if name == "effort":
            session.thinks = value == "high"
        return _options(session)

    async def _prompt(self, params: Json) -> Json:
        session = self._find(params)
        if session.id in self._turns:
            raise RpcError(INVALID_PARAMS, "A turn is already running.")
        text = "\n".join(as_text(block.get("text")) for block in as_dicts(params.get("prompt")))
        script = _script_for(text, session)
        session.introduced, before, stop = True, session.tokens, "end_turn"
        stage = Stage(self._peer, session)
        turn = self._turns[session.id] = asyncio.ensure_future(script(stage))
        try:
            await turn
        except asyncio.CancelledError:
            stop = "cancelled"
        finally:
            del self._turns[session.id]
        if tokens := session.tokens - before:
            stage.report_tokens(tokens)
        return {"stopReason": stop}

    async def _cancel(self, params: Json) -> Json:
        if turn := self._turns.get(as_text(params.get("sessionId"))):
            turn.cancel()
        return {}

    def _find(self, params: Json) -> Session:
        if session := self._sessions.get(as_text(params.get("sessionId"))):
            return session
        raise RpcError(-32002, "Session not found")


def _script_for(prompt: str, session: Session) -> Callable[[Stage], Awaitable[None]]:
    """The team's scripts change existing files, so they play only in the demo's own project."""
    if project.is_demo(session.cwd):
        for task, script in team.SCRIPTS.items():
            if prompt.endswith(task):
                return script
        if prompt.startswith(review.OPENING):
            return lambda stage: team.address(stage, prompt)
    if session.introduced and not tour.asks_again(prompt):
        return lambda stage: tour.reply(stage, prompt)
    return tour.play


def _options(session: Session) -> Json:
    current = {"model": "scripted", "effort": "high" if session.thinks else "low"}
    return {
        "configOptions": [
            {
                "id": name,
                "name": title,
                "category": category,
                "type": "select",
                "currentValue": current[name],
                "options": [{"value": value, "name": value.title()} for value in values],
            }
            for name, (title, category, values) in _SETTINGS.items()
        ]
    }


def _write(line: bytes) -> None:
    try:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os._exit(0)


async def _serve() -> None:
    peer = Peer(_write)
    DemoAgent(peer)
    await peer.serve(lambda: asyncio.to_thread(sys.stdin.buffer.readline))


if __name__ == "__main__":
    asyncio.run(_serve())
