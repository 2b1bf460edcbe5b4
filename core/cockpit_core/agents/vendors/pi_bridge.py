"""Translate between ACP and Pi's RPC, with no I/O."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from cockpit_core.agents.bridge import Bridge, Send
from cockpit_core.agents.options import select
from cockpit_core.agents.port import Listener
from cockpit_core.agents.shapes import (
    AUTH_REQUIRED,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    PERMISSION,
    QUESTION,
    notice,
    once_options,
    prompt_text,
    retrying,
)
from cockpit_core.agents.vendors import pi_calls, pi_sessions
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_int, as_list, as_text, dig

_HELLO = {
    "protocolVersion": 1,
    "agentCapabilities": {
        "loadSession": True,
        "sessionCapabilities": {"resume": {}, "delete": {}, "fork": {}},
        "promptCapabilities": {"image": True},
    },
    "_meta": {"steering": {"supported": True}},
}
_CHUNKS = {"text_delta": "agent_message_chunk", "thinking_delta": "agent_thought_chunk"}
_USAGE = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cacheRead": "cachedReadTokens",
    "cacheWrite": "cachedWriteTokens",
    "totalTokens": "totalTokens",
}
_HOUSEKEEPING = (
    "agent_end",
    "auto_retry_end",
    "compaction_start",
    "entry_appended",
    "queue_update",
    "thinking_level_changed",
    "turn_end",
    "turn_start",
)
_NOT_LOGGED_IN = re.compile(r"401\b|No API key")

_DESCRIBING = ("get_state", "get_available_models", "get_available_thinking_levels")

# A method or a `partial` of one, and never a closure: what waits is carried to the next engine.
Then = Callable[[Json], None]


@dataclass
class _Turn:
    wire_id: object
    cancelled: bool = False
    settled: bool = False
    last: Json = field(default_factory=dict)  # the latest assistant message
    usage: Counter[str] = field(default_factory=Counter)


class PiBridge(Bridge):
    """`remove` deletes a session's file, then answers the request of that id."""

    def __init__(
        self,
        to_pi: Send,
        to_client: Send,
        listener: Listener,
        remove: Callable[[object, str], None],
    ) -> None:
        super().__init__(to_client, listener)
        self._to_pi = to_pi
        self._remove = remove
        self._calls = 0
        self._waiting: dict[str, Then | None] = {}
        self._dialogs: dict[str, Json] = {}
        self._turn: _Turn | None = None
        self._messages = 0
        self.sees_images = False  # its present model does

    def from_client(self, message: Json) -> None:
        wire_id, params = message.get("id"), as_dict(message.get("params"))
        match message.get("method"):
            case None:
                self._answer(as_text(wire_id), as_dict(message.get("result")))
            case "initialize":
                self.succeed(wire_id, _HELLO)
            case "session/new" | "session/resume" | "session/fork":
                self._describe(wire_id, partial(self._opened, wire_id, params))
            case "session/load":
                self._ask(wire_id, "get_messages", partial(self._replay, wire_id, params))
            case "session/set_config_option":
                self._configure(wire_id, params["configId"], params["value"])
            case "session/prompt":
                self._prompt(wire_id, params)
            case "session/cancel":
                self._abort()
            case "_session/steering":
                queued = partial(self._steered, wire_id, self._turn)
                self._ask(wire_id, "steer", queued, message=prompt_text(params))
            case "session/delete":
                self._ask(wire_id, "get_state", partial(self._delete, wire_id, params))
            case _ if "id" in message:
                self.fail(wire_id, "Method not found", METHOD_NOT_FOUND)

    def from_pi(self, event: Json) -> None:
        match event.get("type"):
            case "message_update":
                change = as_dict(event.get("assistantMessageEvent"))
                if kind := _CHUNKS.get(as_text(change.get("type"))):
                    self.chunk(kind, change.get("delta"), self._messages)
            case "response" if as_text(event.get("id")) in self._waiting:
                if then := self._waiting.pop(event["id"]):
                    then(event)
            case "message_start":
                self._messages += 1
            case "message_end":
                self._count(as_dict(event.get("message")))
            case "tool_execution_start" | "tool_execution_update" | "tool_execution_end":
                self._tool(event)
            case "extension_ui_request":
                self._dialog(event)
            case "agent_start":
                self.listener.on_working(True)
                if self._turn and self._turn.cancelled:  # the first abort came before the run
                    self._abort()
            case "agent_settled":
                self._settled(event)
            case "auto_retry_start":
                self.update(retrying(event.get("errorMessage")))
            case "extension_error":
                self.update(notice("error", "An extension failed", as_text(event.get("error"))))
            case "compaction_end":
                status = "completed" if event.get("result") else "failed"
                self.update({"sessionUpdate": "compaction_update", "status": status})
            case "session_info_changed":
                self.update({"sessionUpdate": "session_info_update", "title": event.get("name")})
            case other if other not in _HOUSEKEEPING:
                self.unknown(other, event)

    def _call(self, command: Json, then: Then | None = None) -> None:
        self._calls += 1
        self._waiting[str(self._calls)] = then
        self._to_pi({"id": str(self._calls), **command})

    def _ask(self, wire_id: object, name: str, then: Then, **arguments: str) -> None:
        """A command whose failure fails the client's request."""
        self._call({"type": name, **arguments}, partial(self._replied, wire_id, then))

    def _replied(self, wire_id: object, then: Then, reply: Json) -> None:
        if reply.get("success"):
            then(as_dict(reply.get("data")))
        else:
            self.fail(wire_id, as_text(reply.get("error")))

    def _describe(self, wire_id: object, then: Then) -> None:
        """Pass on the state, together with the models and thinking levels on offer."""
        self._gather(wire_id, then, _DESCRIBING, {}, {})

    def _gather(
        self, wire_id: object, then: Then, names: tuple[str, ...], found: Json, more: Json
    ) -> None:
        if names:
            rest = partial(self._gather, wire_id, then, names[1:], found | more)
            self._ask(wire_id, names[0], rest)
        else:
            self.sees_images = "image" in as_list(dig(found, "model", "input"))
            then(found | more)

    def _opened(self, wire_id: object, params: Json, state: Json) -> None:
        if not as_dicts(state.get("models")):
            self.fail(wire_id, "no models are available", AUTH_REQUIRED)
            return
        self.session_id = as_text(state.get("sessionId"))
        if "sessionId" in params and not state.get("messageCount"):
            self.update(notice("warning", "Pi has no record of this session, and starts afresh"))
        self.succeed(wire_id, {"sessionId": self.session_id} | _options(state))

    def _replay(self, wire_id: object, params: Json, history: Json) -> None:
        self.session_id = params["sessionId"]
        for update in pi_sessions.replayed(as_dicts(history.get("messages"))):
            self.update(update)
        self._describe(wire_id, partial(self._opened, wire_id, params))

    def _configure(self, wire_id: object, name: str, value: str) -> None:
        if name == "model":
            provider, _, model = value.partition("/")
            changed = partial(self._changed, wire_id)
            self._ask(wire_id, "set_model", changed, provider=provider, modelId=model)
        else:
            set_level = partial(self._set_level, wire_id, value)
            self._ask(wire_id, "get_available_thinking_levels", set_level)

    def _set_level(self, wire_id: object, level: str, offer: Json) -> None:
        if level in as_list(offer.get("levels")):  # 1.10 takes a level that it lacks, as "off"
            self._ask(wire_id, "set_thinking_level", partial(self._changed, wire_id), level=level)
        else:
            self.fail(wire_id, f"This model has no thinking level {level}", INVALID_PARAMS)

    def _changed(self, wire_id: object, _: Json) -> None:
        self._describe(wire_id, partial(self._offer, wire_id))

    def _offer(self, wire_id: object, state: Json) -> None:
        self.succeed(wire_id, _options(state))

    def _delete(self, wire_id: object, params: Json, state: Json) -> None:
        path = as_text(state.get("sessionFile"))
        if path.endswith(f"{params['sessionId']}.jsonl"):
            self._remove(wire_id, path)
        elif path:
            self.fail(wire_id, f"{path} is not this session's file")
        else:  # it runs with --no-session
            self.succeed(wire_id, {})

    def _prompt(self, wire_id: object, params: Json) -> None:
        images = [block for block in as_dicts(params.get("prompt")) if block["type"] == "image"]
        turn = self._turn = _Turn(wire_id)
        command: Json = {"type": "prompt", "message": prompt_text(params)}
        self._call(command | ({"images": images} if images else {}), partial(self._accepted, turn))

    def _accepted(self, turn: _Turn, reply: Json) -> None:
        if not reply.get("success"):
            turn.last = {"stopReason": "error", "errorMessage": reply.get("error")}
            self._end(turn)
        elif dig(reply, "data", "disposition") == "handled":  # a slash command starts no run
            self._end(turn)

    def _abort(self) -> None:
        if self._turn:
            self._turn.cancelled = True
        self._call({"type": "clear_queue"})
        self._call({"type": "abort"})

    def _steered(self, wire_id: object, turn: _Turn | None, _: Json) -> None:
        missed = turn is None or turn.settled
        if missed:
            self._call({"type": "clear_queue"})
        self.succeed(wire_id, {"outcome": "promptRequired" if missed else "injected"})

    def _count(self, message: Json) -> None:
        if self._turn and message.get("role") == "assistant":
            self._turn.last = {key: message.get(key) for key in ("stopReason", "errorMessage")}
            for theirs, ours in _USAGE.items():
                self._turn.usage[ours] += as_int(dig(message, "usage", theirs)) or 0
            if total := as_int(dig(message, "usage", "totalTokens")):  # so that a budget acts now
                self.update({"sessionUpdate": "token_usage", "usage": {"totalTokens": total}})

    def _tool(self, event: Json) -> None:
        if event["type"] == "tool_execution_start":  # it comes ahead of the approval
            call = pi_calls.tool_call(event, as_dict(event.get("args")))
            self.update({"sessionUpdate": "tool_call", "status": "in_progress"} | call)
            return
        update: Json = {"sessionUpdate": "tool_call_update", "status": "in_progress"}
        if event["type"] == "tool_execution_end":
            update["status"] = "failed" if event.get("isError") else "completed"
            self._withdraw(lambda dialog: dialog.get("call") == event.get("toolCallId"))
        result = as_dict(event.get("result") or event.get("partialResult"))
        self.update(update | pi_calls.tool_result(event, result))

    def _dialog(self, event: Json) -> None:
        dialog_id, method = as_text(event.get("id")), event.get("method")
        if method == "notify":
            severity = as_text(event.get("notifyType")) or "info"
            self.update(notice(severity, as_text(event.get("message"))))
        if method not in pi_calls.DIALOGS or dialog_id in self._dialogs:
            return
        call = pi_calls.approval(event)
        self._dialogs[dialog_id] = {"method": method, "call": call and call["toolCallId"]}
        if call:
            name, params = PERMISSION, {"toolCall": call, "options": once_options()}
        else:
            name, params = QUESTION, pi_calls.question(event)
        params = {"sessionId": self.session_id} | params
        self.to_client({"id": dialog_id, "method": name, "params": params})

    def _answer(self, dialog_id: str, result: Json) -> None:
        if dialog := self._dialogs.pop(dialog_id, None):
            if reason := as_text(dig(result, "_meta", "reason")):
                self._call({"type": "steer", "message": reason})
            response = pi_calls.response(dialog, result)
            self._to_pi({"type": "extension_ui_response", "id": dialog_id, **response})

    def _withdraw(self, is_over: Callable[[Json], bool]) -> None:
        """No event takes a dialog back."""
        for dialog_id in [key for key, dialog in self._dialogs.items() if is_over(dialog)]:
            self.to_client({"method": "$/cancel_request", "params": {"requestId": dialog_id}})

    def _settled(self, event: Json) -> None:
        self._withdraw(lambda dialog: True)
        turn = self._turn
        if turn:
            turn.settled = True
            turn.cancelled |= event.get("aborted") is True
        self._call({"type": "get_session_stats"}, partial(self._counted, turn))

    def _counted(self, turn: _Turn | None, reply: Json) -> None:
        stats = as_dict(reply.get("data"))
        if context := as_dict(stats.get("contextUsage")):
            usage = {"used": context.get("tokens"), "size": context.get("contextWindow")}
            cost = {"amount": stats.get("cost"), "currency": "USD"}
            self.update({"sessionUpdate": "usage_update", **usage, "cost": cost})
        self.listener.on_working(False)
        if turn:
            self._end(turn)

    def _end(self, turn: _Turn) -> None:
        if turn is not self._turn:
            return
        self._turn, turn.settled = None, True
        reason, error = turn.last.get("stopReason"), as_text(turn.last.get("errorMessage"))
        if turn.cancelled or reason == "aborted":
            reason = "cancelled"
        elif reason == "error":
            if _NOT_LOGGED_IN.match(error):
                self.fail(turn.wire_id, error.partition("\n")[0], AUTH_REQUIRED)
            else:
                self.fail(turn.wire_id, error)
            return
        else:
            reason = "max_tokens" if reason == "length" else "end_turn"
        self.succeed(turn.wire_id, {"stopReason": reason, "usage": dict(turn.usage) or None})


def _options(state: Json) -> Json:
    def name(model: Json) -> str:
        return f"{as_text(model.get('provider'))}/{as_text(model.get('id'))}"

    models = {name(m): as_text(m.get("name")) or name(m) for m in as_dicts(state.get("models"))}
    levels = {level: level.title() for level in as_list(state.get("levels")) if as_text(level)}
    level = as_text(state.get("thinkingLevel"))
    return {
        "configOptions": [
            select("model", "Model", name(as_dict(state.get("model"))), models),
            select("reasoning_effort", "Thinking level", level, levels),
        ]
    }
