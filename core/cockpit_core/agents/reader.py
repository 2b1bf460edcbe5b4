"""Turn ACP messages into calls on the listener, in wire order and with no I/O."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cockpit_core.agents.diff_places import DiffPlaces
from cockpit_core.agents.lines import masked
from cockpit_core.agents.options import Options
from cockpit_core.agents.port import Ask, Ending, Listener
from cockpit_core.agents.shapes import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    PERMISSION,
    QUESTION,
    REOPENING,
)
from cockpit_core.agents.vendor import Vendor
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.items import Direction, Kind
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.loose import Json, as_dict, as_text

# Known, and of no use in a transcript.
UNSHOWN = frozenset(
    {"auth/status_update", "_auth/status_update", "quota/status_update", "elicitation/complete"}
)

_OPENING = ("session/new", *REOPENING)
_SETTING = {
    "session/set_config_option": ("", "value"),
    "session/set_mode": ("mode", "modeId"),
    "session/set_model": ("model", "modelId"),
}
_TOOL_UPDATES = ("tool_call", "tool_call_update")
# From a nested agent, these would overwrite the session's own.
_SESSION_STATE = (
    "available_commands_update",
    "config_option_update",
    "current_mode_update",
    "plan",
    "plan_removed",
    "plan_update",
    "session_info_update",
    "usage_update",
)
_TOO_LONG = f"The message is longer than the limit of {LINE_BYTES // 2**20} MiB"


class _Request(NamedTuple):
    method: str
    params: Json


class Reader:
    """Reads for one session.

    `write` takes replies for the agent, `settle` takes responses after the listener has, and
    `lose` hears that the agent behind a still-running adapter is gone.
    """

    def __init__(
        self,
        vendor: Vendor,
        listener: Listener,
        write: Callable[[Json], None],
        settle: Callable[[Json], None],
        lose: Callable[[Failure], None],
    ) -> None:
        self.session_id: str | None = None
        self.options = Options()
        self._vendor = vendor
        self._listener = listener
        self._write = write
        self._settle = settle
        self._lose = lose
        self._sent: dict[int, _Request] = {}
        self._asks: dict[Ask, _Request] = {}
        self._replaying = False
        self._places = DiffPlaces(vendor.brief.cwd)

    def sent(self, message: Json) -> None:
        """Note a request or notification of ours."""
        method, params = message["method"], as_dict(message.get("params"))
        if "id" not in message:
            self._raw("out", message)
            return
        # A prompt may be long, and its reply needs nothing of it.
        self._sent[message["id"]] = _Request(method, {} if method == "session/prompt" else params)
        if method in REOPENING:  # some agents replay on resume too, though none should
            self._replaying = True
        elif method == "session/prompt":
            self._vendor.prompted(params)
            self._places.forget()

    def receive(self, message: Json) -> None:
        method = message.get("method")
        if method is None and "id" in message:
            self._response(message)
        elif "id" in message:
            self._request(message)
        elif not self._notification(as_text(method), as_dict(message.get("params"))):
            self._raw("in", message)

    def receive_overlong(self, envelope: Json, size: int) -> None:
        method, wire_id = envelope.get("method"), envelope.get("id")
        marker = {"direction": "in", "truncated": True, "bytes": size}
        self._listener.on_item(Kind.RAW, marker | {"method": method, "id": wire_id})
        if "id" in envelope and method is not None:
            self._refuse(envelope, INVALID_REQUEST, _TOO_LONG)
        elif type(wire_id) is int and wire_id in self._sent:
            self._response(
                {"id": wire_id, "error": {"code": INVALID_REQUEST, "message": _TOO_LONG}}
            )

    def reply(self, ask: Ask, result: Json, reason: str = "") -> bool:
        """Answer a request unless it has had its answer. True if the reason went along."""
        request = self._asks.pop(ask, None)
        if request is None:
            return False
        result = self._vendor.reply(request.method, request.params, result)
        reasoned = self._vendor.with_reason(request.method, result, reason) if reason else None
        self._write({"jsonrpc": "2.0", "id": ask.wire_id, "result": reasoned or result})
        return reasoned is not None

    def _notification(self, method: str, params: Json) -> bool:
        sender = params.get("sessionId")
        ours = sender == self.session_id or self.session_id is None or not as_text(sender)
        if method == "session/update":
            update = params.get("update")
            if type(update) is not dict:
                return False
            if not ours:
                update["child_session"] = {"id": sender, "title": ""}
            self._update(update)
            return True
        if method == "$/cancel_request":
            self._withdraw(params.get("requestId"))
            return True
        return self._vendor.notification(method, params, ours) or method in UNSHOWN

    def _update(self, given: Json) -> None:
        update = self._vendor.update(given)
        if update is None:
            return
        kind = update.get("sessionUpdate")
        if kind in _TOOL_UPDATES:
            self._vendor.tool(update)
            if not self._replaying:
                self._places.mark(update, asking=False)
        if "child_session" in update and kind in _SESSION_STATE:
            return
        if kind == "config_option_update":
            self.options.read(update)
            self._listener.on_options(self.options.all)
        elif kind == "current_mode_update":
            if mode := as_text(update.get("currentModeId")) or as_text(update.get("modeId")):
                self.options.note("mode", mode)
                self._listener.on_options(self.options.all)
        elif self._replaying and kind != "notice":
            self._listener.on_replay(update)
        else:
            self._listener.on_update(update)

    def _request(self, message: Json) -> None:
        original = _Request(as_text(message["method"]), as_dict(message.get("params")))
        method, params = self._vendor.request(*original)
        if method == PERMISSION:
            params["toolCall"] = as_dict(params.get("toolCall"))
            self._vendor.tool(params["toolCall"])
        if (result := self._vendor.own_answer(method, params)) is not None:
            self._write({"jsonrpc": "2.0", "id": message["id"], "result": result})
        elif method == PERMISSION:
            self._places.mark(params["toolCall"], asking=True)
            ask = Ask("approval", params, message["id"])
            self._asks[ask] = original
            self._listener.on_ask(ask)
        elif method == QUESTION:
            self._question(message, original, params)
        elif method == "session/update" and self._notification(method, params):
            self._write({"jsonrpc": "2.0", "id": message["id"], "result": {}})
        else:
            self._raw("in", message)
            self._refuse(message, METHOD_NOT_FOUND, "Method not found")

    def _question(self, message: Json, original: _Request, params: Json) -> None:
        if params.get("mode", "form") != "form":
            self._listener.on_item(Kind.QUESTION, params)
            self._refuse(message, INVALID_PARAMS, "Only questions in form mode are supported")
            return
        ask = Ask("question", params, message["id"])
        self._asks[ask] = original
        if self.session_id is not None and "sessionId" in params:
            self._listener.on_ask(ask)
        else:  # nobody can be asked about a session that does not exist yet
            result = {"action": "cancel"}
            self._listener.on_item(Kind.QUESTION, params | result | {"result": result})
            self.reply(ask, result)

    def _withdraw(self, wire_id: object) -> None:
        for ask in list(self._asks):
            if type(ask.wire_id) is type(wire_id) and ask.wire_id == wire_id:
                approval = ask.type == "approval"
                self.reply(
                    ask, {"outcome": {"outcome": "cancelled"}} if approval else {"action": "cancel"}
                )
                self._listener.on_withdrawn(ask)

    def _response(self, message: Json) -> None:
        wire_id, error = message["id"], message.get("error")
        request = self._sent.pop(wire_id, None) if type(wire_id) is int else None
        if error is not None:
            error = error if isinstance(error, dict) else {"message": str(error)}
            self._error("in", request and request.method, wire_id, error)
        if request is None:
            if error is None:
                self._raw("in", message)
            return
        if request.method in REOPENING:
            self._replaying = False
        result = as_dict(message.get("result"))
        if request.method == "session/prompt":
            self._end_turn(result, error)
        elif error is not None:
            self._settle({"id": wire_id, "error": error})
        else:
            self._succeeded(request, result)
            self._settle({"id": wire_id, "result": result})

    def _end_turn(self, result: Json, error: Json | None) -> None:
        if error is None:
            self._listener.on_ending(self._vendor.ending(result))
        elif (
            failure := self._vendor.failure("session/prompt", error)
        ).code is Code.SUBAGENT_EXITED:
            self._lose(failure)
        else:
            self._listener.on_ending(Ending(error=failure))

    def _succeeded(self, request: _Request, result: Json) -> None:
        method, params = request
        if method == "initialize":
            self._vendor.hello = result
        elif method in _OPENING:
            self.session_id = as_text(params.get("sessionId") or result.get("sessionId")) or None
            self.options.read(self._vendor.session_reply(result))
            self._listener.on_options(self.options.all)
        elif method in _SETTING:
            name, key = _SETTING[method]
            name, value = name or params["configId"], params[key]
            self.options.note(name, value)
            self.options.read(result)
            event = {"event": "config", "method": method, "configId": name, "value": value}
            self._listener.on_item(Kind.EVENT, event | {"result": result})
            self._listener.on_options(self.options.all)

    def _refuse(self, request: Json, code: int, words: str) -> None:
        error = {"code": code, "message": words}
        self._write({"jsonrpc": "2.0", "id": request["id"], "error": error})
        self._error("out", request["method"], request["id"], error)

    def _error(self, direction: Direction, method: Any, wire_id: Any, error: Json) -> None:
        data = {"method": method, "id": wire_id, "direction": direction, "error": masked(error)}
        self._listener.on_item(Kind.ERROR, data)

    def _raw(self, direction: Direction, message: Json) -> None:
        data = masked({key: value for key, value in message.items() if key != "jsonrpc"})
        self._listener.on_item(Kind.RAW, data | {"direction": direction})
