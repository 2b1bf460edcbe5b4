"""The demo's main agent: an MCP client that delegates to the team and leaves deciding to you."""

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cockpit_core import __version__
from cockpit_core.demo import team
from cockpit_core.demo.rpc import Peer, RpcError
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text

_RELAY = "from cockpit_core.client.relay import main; main()"
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "main-agent", "version": __version__},
}


class ToolError(Exception):
    pass


async def delegate(project: Path, until: Callable[[], object]) -> None:
    """Play the scene, and stay until `until` returns, since a caller's sessions close with it."""
    pipe = asyncio.subprocess.PIPE
    relay = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-c", _RELAY, stdin=pipe, stdout=pipe, cwd=project, limit=LINE_BYTES
    )
    assert relay.stdin and relay.stdout
    peer = Peer(relay.stdin.write)
    scene = asyncio.create_task(_play(peer, project))
    serving = asyncio.create_task(peer.serve(relay.stdout.readline))
    await asyncio.to_thread(until)
    scene.cancel()
    relay.stdin.close()
    await serving
    await relay.wait()


async def _play(peer: Peer, project: Path) -> None:
    async def start(subagent: str, title: str, text: str, cwd: object, **more: object) -> Json:
        arguments = {"subagent": subagent, "cwd": str(cwd), "title": title, "text": text}
        return await _call(peer, "open", **arguments, **more, wait=False)

    try:
        await peer.request("initialize", _HELLO)
        peer.notify("notifications/initialized", {})
        opened = await start("coder", "rate-limit", team.BUILD, project, worktree=True)
        coder, worktree = as_text(opened["session"]), as_dict(opened["worktree"])["path"]
        reviewer = as_text((await start("reviewer", "security", team.AUDIT, worktree))["session"])
        await start("docs", "readme", team.DOCUMENT, project)
    except (RpcError, ToolError) as error:
        print(f"The demo's team could not start: {error}", file=sys.stderr)
        return
    # The operator is free to close or delete a session, or stop the engine, in mid-scene.
    with suppress(RpcError, ToolError):
        await _finished(peer, coder)
        await _finished(peer, reviewer)
        await _call(peer, "prompt", session=reviewer, text=team.REVIEW, wait=False)


async def _finished(peer: Peer, session: str) -> None:
    while (await _call(peer, "wait", sessions=[session]))["status"] != "done":
        pass  # a request, which `wait` hands over only once; or its timeout


async def _call(peer: Peer, tool: str, **arguments: object) -> Json:
    result = await peer.request("tools/call", {"name": tool, "arguments": arguments})
    if result.get("isError"):
        raise ToolError(json.loads(as_dicts(result["content"])[0]["text"])["message"])
    return as_dict(result.get("structuredContent"))
