"""Translate between ACP and the headless stream of `agy -p`, with no I/O."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol

from cockpit_core.agents.bridge import Bridge, Send
from cockpit_core.agents.options import select
from cockpit_core.agents.port import Listener
from cockpit_core.agents.shapes import (
    AUTH_REQUIRED,
    METHOD_NOT_FOUND,
    notice,
    prompt_text,
    text_block,
    text_content,
)
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_int, as_text, dig

_HELLO = {"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}}
_FLAGS = {"model": "--model", "reasoning_effort": "--effort", "mode": "--mode"}
_DEFAULT = "default"  # a setting with this value has no flag
_EFFORTS = ("low", "medium", "high", "xhigh")
_MODES = (_DEFAULT, "accept-edits", "plan", "auto")
_KINDS = {
    "execute": ("run_command",),
    "read": ("read_file", "view_file", "list_dir"),
    "edit": ("write_file", "edit_file", "write_to_file", "replace_file_content"),
    "search": ("grep_search", "find_by_name", "search_web"),
    "fetch": ("read_url_content",),
}
_STATUSES = {"DONE": "completed", "ERROR": "failed"}
_USAGE = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "thinking_tokens": "thoughtTokens",
    "cache_read_tokens": "cachedReadTokens",
    "total_tokens": "totalTokens",
}


class Stream(Protocol):
    def write(self, message: Json) -> None: ...

    def restart(self, flags: list[str]) -> None:
        """End the process, if there is one, and start another."""

    def interrupt(self) -> None: ...

    def conversation_of(self, session_id: str) -> str: ...

    def rename(self, session_id: str, conversation: str) -> None: ...


@dataclass
class _Turn:
    wire_id: object
    text: str
    sent: bool = False
    cancelled: bool = False
    spoke: bool = False
    calls: set[int] = field(default_factory=set)
    usage: Counter[str] = field(default_factory=Counter)


class AntigravityBridge(Bridge):
    def __init__(
        self, stream: Stream, to_client: Send, listener: Listener, settings: dict[str, str]
    ) -> None:
        super().__init__(to_client, listener)
        self._stream = stream
        self._settings = {name: settings.get(name) or _DEFAULT for name in _FLAGS}
        self._models = {_DEFAULT: "Default"}
        self._conversation = ""
        self._has_history = False
        self._current = False  # a process runs, with these settings
        self._exit_expected = False
        self._opening: list[object] = []  # the id of the request that waits for `init`
        self._turn: _Turn | None = None

    def offer_models(self, listing: str) -> None:
        """Take the output of `agy models`, whose ids end in the effort."""
        for line in listing.splitlines():
            model, tab, _ = line.partition("\t")
            base, _, effort = model.rpartition("-")
            if tab and (name := base if effort in _EFFORTS else model):
                self._models[name] = name
        self._models.setdefault(self._settings["model"], self._settings["model"])

    def from_client(self, message: Json) -> None:
        wire_id, params = message.get("id"), as_dict(message.get("params"))
        match message.get("method"):
            case "initialize":
                self.succeed(wire_id, _HELLO)
            case "session/new" | "session/resume":
                if session_id := as_text(params.get("sessionId")):
                    self.session_id, self._has_history = session_id, True
                    self._conversation = self._stream.conversation_of(session_id)
                self._opening = [wire_id]
                self._restart()
            case "session/set_config_option":
                self._settings[params["configId"]] = params["value"]
                self._current = False
                self.succeed(wire_id, self._options())
            case "session/prompt":
                self._turn = _Turn(wire_id, prompt_text(params))
                if self._current:
                    self._send(self._turn)
                else:
                    self._restart()
            case "session/cancel" if self._turn:
                self._turn.cancelled = True
                if self._turn.sent:
                    self._current, self._exit_expected = False, True
                    self._stream.interrupt()
            case str() if "id" in message:
                self.fail(wire_id, "Method not found", METHOD_NOT_FOUND)

    def from_agy(self, event: Json) -> None:
        turn = self._turn
        match event.get("event"):
            case "init":
                self._started(as_text(event.get("conversation_id")))
            case "step_update" if turn:
                self._step(turn, as_dict(event.get("step_update")))
            case "result" if self._opening:
                self._refuse(self._opening.pop(), as_dict(event.get("result")))
            case "result" if turn:
                self._finish(turn, as_dict(event.get("result")))
            case other:
                self.unknown(other, event)

    def exited(self) -> bool:
        """The process has ended. True if the session goes on without it."""
        self._current = False
        if self._exit_expected and self._turn and self._turn.cancelled:
            self._finish(self._turn, {})
        return self._exit_expected and self._turn is None

    def _restart(self) -> None:
        chosen = [(flag, self._settings[name]) for name, flag in _FLAGS.items()]
        flags = [word for pair in chosen if pair[1] != _DEFAULT for word in pair]
        if self._conversation:
            flags += ["--conversation", self._conversation]
        self._current, self._exit_expected = True, False
        self._stream.restart(flags)

    def _started(self, conversation: str) -> None:
        if self._conversation and conversation != self._conversation:
            # It starts a new conversation, in silence, when it does not know the one asked for.
            if self._has_history:
                self.update(notice("warning", "agy has lost this conversation, and starts afresh"))
            self._stream.rename(self.session_id, conversation)
        self._conversation = conversation
        self.session_id = self.session_id or conversation
        if self._opening:
            self.succeed(self._opening.pop(), {"sessionId": self.session_id} | self._options())
        elif self._turn and self._turn.cancelled:
            self._finish(self._turn, {})
        elif self._turn and not self._turn.sent:
            self._send(self._turn)

    def _send(self, turn: _Turn) -> None:
        turn.sent = self._has_history = True
        message = {"role": "user", "content": [text_block(turn.text)]}
        self._stream.write({"event": "user", "message": message})

    def _step(self, turn: _Turn, step: Json) -> None:
        index = as_int(step.get("step_index")) or 0
        turn.usage.update(_usage(step))
        if step.get("step_type") == "agent_response":
            turn.spoke |= bool(as_text(step.get("text_delta")))
            self.chunk("agent_message_chunk", step.get("text_delta"), index)
        elif step.get("step_type") == "tool":
            kind = "tool_call_update" if index in turn.calls else "tool_call"
            turn.calls.add(index)
            self.update({"sessionUpdate": kind, "toolCallId": f"step-{index}"} | _call(step))

    def _finish(self, turn: _Turn, result: Json) -> None:
        self._turn = None
        if not turn.spoke:
            self.chunk("agent_message_chunk", result.get("response"), -1)
        if denied := as_dicts(result.get("denied_actions")):
            names = ", ".join(as_text(a.get("display_name") or a.get("action")) for a in denied)
            advice = "Allow it in agy's settings.json, or update agy to 1.5.4, which can ask."
            self.update(notice("warning", f"agy refused by itself: {names}", advice))
        status = result.get("status")
        cancelled = turn.cancelled or status in ("CANCELED", "INTERRUPTED")
        if cancelled or status == "SUCCESS":
            # The result's own count may cover the whole conversation.
            usage = dict(turn.usage) or _usage(result) or None
            reason = "cancelled" if cancelled else "end_turn"
            self.succeed(turn.wire_id, {"stopReason": reason, "usage": usage})
        else:
            self._current, self._exit_expected = False, True
            self._refuse(turn.wire_id, result)

    def _refuse(self, wire_id: object, result: Json) -> None:
        words = as_text(result.get("error")) or f"it ended as {as_text(result.get('status'))}"
        if "authentication" in words.lower():
            self.fail(wire_id, words, AUTH_REQUIRED)
        else:
            self.fail(wire_id, words)

    def _options(self) -> Json:
        offers = (
            ("model", "Model", self._models),
            ("reasoning_effort", "Effort", {name: name.title() for name in (_DEFAULT, *_EFFORTS)}),
            ("mode", "Mode", {name: name.title() for name in _MODES}),
        )
        listed = [select(key, name, self._settings[key], choices) for key, name, choices in offers]
        return {"configOptions": listed}


def _usage(source: Json) -> dict[str, int]:
    counts = {ours: as_int(dig(source, "usage", theirs)) for theirs, ours in _USAGE.items()}
    return {name: count for name, count in counts.items() if count is not None}


def _call(step: Json) -> Json:
    name, info = as_text(step.get("tool_name")), as_dict(step.get("tool_info"))
    call: Json = {"status": _STATUSES.get(as_text(step.get("state")), "in_progress")}
    if name:
        kind = next((kind for kind, names in _KINDS.items() if name in names), "other")
        call |= {"title": name, "tool_name": name, "kind": kind}
    if given := as_dict(info.get("parameters")):
        call["rawInput"] = given
        if path := as_text(given.get("Path")) or as_text(given.get("TargetFile")):
            call["locations"] = [{"path": path}]
    if text := as_text(info.get("output")) or as_text(dig(info, "error", "message")):
        call["content"] = text_content(text)
    return call
