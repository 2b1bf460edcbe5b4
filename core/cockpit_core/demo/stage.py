"""What a script can do in a turn: speak, plan, read, and with permission edit and run."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from cockpit_core.demo import project
from cockpit_core.demo.rpc import Peer, RpcError
from cockpit_core.model.loose import Json, as_dict, as_text, dig

PACE_VARIABLE = "SUBAGENT_COCKPIT_DEMO_PACE"  # 1 is reading speed; 0 leaves out every pause

_CONTEXT_SIZE = 32_000
_STANDING_TOKENS = 3_000  # what a real agent's instructions and tools would take
_DOLLARS_PER_TOKEN = 3e-6
_READ_CHARACTERS = 20_000
_OPTIONS = [
    {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


@dataclass
class Session:
    id: str
    cwd: Path
    introduced: bool = False
    thinks: bool = True
    characters: int = 0  # said and read so far, which is all the context that a script has
    tokens: int = 0  # make-believe, so counted only in the demo's own project and home


@dataclass(frozen=True)
class Outcome:
    """True if the act was allowed and worked."""

    ran: bool = False
    ok: bool = False
    text: str = ""  # the output; or, if it did not run, why not

    def __bool__(self) -> bool:
        return self.ok


class Stage:
    def __init__(self, peer: Peer, session: Session) -> None:
        self.session = session
        self.cwd = session.cwd
        self._peer = peer
        self._steps: tuple[str, ...] = ()
        self._pace = 1.0
        with suppress(ValueError):
            self._pace = float(os.environ.get(PACE_VARIABLE, "1"))

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self._pace)

    async def say(self, text: str) -> None:
        await self._stream("agent_message_chunk", text)

    async def think(self, text: str) -> None:
        if self.session.thinks:
            await self._stream("agent_thought_chunk", text)

    def plan(self, *steps: str, at: int = 0) -> None:
        """Show the plan with step `at` in progress. Without steps, the same plan moves on."""
        self._steps = steps or self._steps
        statuses = ["completed"] * at + ["in_progress"] + ["pending"] * len(self._steps)
        entries = [
            {"content": step, "priority": "medium", "status": status}
            for step, status in zip(self._steps, statuses, strict=False)
        ]
        self._update("plan", entries=entries)

    def stop_plan(self, done: int) -> None:
        """End with only the first steps done, and none in progress."""
        entries = [
            {
                "content": step,
                "priority": "medium",
                "status": "completed" if at < done else "pending",
            }
            for at, step in enumerate(self._steps)
        ]
        self._update("plan", entries=entries)

    def text_of(self, name: str) -> str | None:
        path = self.cwd / name
        try:
            if not path.is_file():
                return None
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(_READ_CHARACTERS)
        except OSError:
            return None

    async def read(self, name: str) -> str:
        with self._call("read", f"Read {name}", locations=self._places(name)) as call:
            await self.pause(0.25)
            text = self.text_of(name)
            self._finish(call, text is not None, text or "")
        return text or ""

    async def edit(self, name: str, old: str | None, new: str) -> Outcome:
        """Write `new` only over `old`, or where `old` is None only a file that is not there."""
        path = self.cwd / name
        diff = {"type": "diff", "path": str(path), "oldText": old, "newText": new}
        title = f"{'Create' if old is None else 'Edit'} {name}"
        with self._call("edit", title, locations=self._places(name), content=[diff]) as call:
            if (refusal := await self._ask(call)) is not None:
                return refusal
            try:
                if old is not None and (path.is_symlink() or self.text_of(name) != old):
                    raise OSError(f"{name} is not as I expected, so I left it alone")
                with path.open("x" if old is None else "w", encoding="utf-8") as file:
                    file.write(new)
            except OSError as error:
                self._finish(call, False, str(error))
                return Outcome(text=str(error))
            self._finish(call, True)
        return Outcome(ran=True, ok=True)

    async def run(self, command: str) -> Outcome:
        """No shell is involved. `python` is the cockpit's own, since PATH may have none."""
        program, *arguments = shlex.split(command)
        given = {"command": command, "cwd": str(self.cwd)}
        with self._call("execute", command, rawInput=given) as call:
            if (refusal := await self._ask(call)) is not None:
                return refusal
            await self.pause(0.4)
            # Not asyncio's own, which in Python 3.11 can hang when cancelled as it starts.
            try:
                process = subprocess.Popen(
                    [sys.executable if program == "python" else program, *arguments],
                    cwd=self.cwd,
                    # A cached module would hide an edit made within the same second.
                    env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1"},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                )
            except OSError as error:
                self._finish(call, False, str(error))
                return Outcome(text=str(error))
            try:
                output = (await asyncio.to_thread(process.communicate))[0].decode(errors="replace")
            finally:
                process.kill()
            self._finish(call, process.returncode == 0, output)
        return Outcome(ran=True, ok=process.returncode == 0, text=output)

    async def choose(self, message: str, title: str, choices: dict[str, str]) -> str | None:
        """One of `choices`, which map to their descriptions; None if none was picked."""
        options = [{"const": name, "title": name, "description": choices[name]} for name in choices]
        field = {"type": "string", "title": title, "oneOf": options}
        schema = {"type": "object", "properties": {"choice": field}, "required": ["choice"]}
        form = {"sessionId": self.session.id, "mode": "form", "message": message}
        try:
            reply = await self._peer.request(
                "elicitation/create", form | {"requestedSchema": schema}
            )
        except RpcError:
            return None
        choice = as_text(dig(reply, "content", "choice"))
        return choice if reply.get("action") == "accept" and choice in choices else None

    async def _stream(self, kind: str, text: str) -> None:
        text, message = dedent(text).strip(), uuid.uuid4().hex
        for chunk in re.findall(r"(?:\S+\s*){1,3}", text):
            self._update(kind, content={"type": "text", "text": chunk}, messageId=message)
            await self.pause(0.045)
        self._count(text)
        await self.pause(0.2)

    @contextmanager
    def _call(self, kind: str, title: str, **fields: object) -> Iterator[Json]:
        call: Json = {"toolCallId": uuid.uuid4().hex[:12], "kind": kind, "title": title, **fields}
        self._update("tool_call", **call, status="in_progress" if kind == "read" else "pending")
        try:
            yield call
        except asyncio.CancelledError:
            self._finish(call, False)
            raise

    async def _ask(self, call: Json) -> Outcome | None:
        """None if it may go ahead."""
        request = {"sessionId": self.session.id, "toolCall": call, "options": _OPTIONS}
        reply = await self._peer.request("session/request_permission", request)
        outcome = as_dict(reply.get("outcome"))
        if outcome.get("outcome") == "cancelled":
            raise asyncio.CancelledError
        if outcome.get("optionId") == "allow":
            self._update("tool_call_update", toolCallId=call["toolCallId"], status="in_progress")
            return None
        self._finish(call, False)
        return Outcome(text=as_text(dig(reply, "_meta", "reason")))

    def _finish(self, call: Json, ok: bool, output: str = "") -> None:
        ending: Json = {"toolCallId": call["toolCallId"], "status": "completed" if ok else "failed"}
        if output:
            text = {"type": "content", "content": {"type": "text", "text": output}}
            ending["content"] = [*call.get("content", ()), text]
        self._update("tool_call_update", **ending)
        self._count(output)

    def _count(self, text: str) -> None:
        self.session.characters += len(text)
        used = min(_STANDING_TOKENS + self.session.characters // 4, _CONTEXT_SIZE)
        usage: Json = {"used": used, "size": _CONTEXT_SIZE}
        if project.is_demo(self.cwd):
            self.session.tokens += used  # a model reads its whole context at each step
            usage["cost"] = {"amount": self.session.tokens * _DOLLARS_PER_TOKEN, "currency": "USD"}
        self._update("usage_update", **usage)

    def report_tokens(self, tokens: int) -> None:
        usage = {"totalTokens": tokens, "inputTokens": tokens, "outputTokens": 0}
        self._update("token_usage", usage=usage)

    def _places(self, name: str) -> list[Json]:
        return [{"path": str(self.cwd / name)}]

    def _update(self, update_kind: str, /, **fields: object) -> None:
        update = {"sessionUpdate": update_kind, **fields}
        self._peer.notify("session/update", {"sessionId": self.session.id, "update": update})


def quoted(text: str) -> str:
    """Someone else's words, as a Markdown quotation to put after a sentence; "" for none."""
    line = " ".join(text.split())[:300]
    return "\n\n> " + re.sub(r"([\\*_\[\]<])", r"\\\1", line) if line else ""
