"""Fold an agent's updates into transcript items. No I/O, so recorded wire replays through it."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from cockpit_core.engine.session.transcript import Transcript
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.limits import TOOL_OUTPUT_CHARACTERS
from cockpit_core.model.loose import Json, as_dict, as_list, as_text, dig
from cockpit_core.model.sizes import CUT, cut_to

CHUNKS = {
    "agent_message_chunk": Kind.MESSAGE,
    "agent_thought_chunk": Kind.THOUGHT,
    "user_message_chunk": Kind.USER_MESSAGE,
    "compaction_summary_chunk": Kind.COMPACTION,
    "session_message_chunk": Kind.SESSION_MESSAGE,
}
_WHOLE = {
    "notice": Kind.NOTICE,
    "subagent_update": Kind.SUBAGENT,
    "compaction_update": Kind.COMPACTION,
    "session_message": Kind.SESSION_MESSAGE,
}
_NO_ITEM = {
    "usage_update",
    "token_usage",
    "available_commands_update",
    "current_mode_update",
    "config_option_update",
    "session_info_update",
}
# An endless message goes on in a new item, so that memory and the cost of a write stay bounded.
_LONGEST_STREAM = 2**20
_REMEMBERED_CALLS = 1000
_OUTPUT_KEYS = {"sessionUpdate", "toolCallId", "terminal_output_delta", "_meta"}


@dataclass(slots=True)
class _Call:
    item_id: str
    prompts: int  # how many prompts had been sent when it began
    finished: bool = False  # it stays so, even if the agent takes the call up again


class SavedFold(Struct, frozen=True):
    calls: dict[str, _Call] = {}
    prompts: int = 0
    last_message: tuple[int | None, Any] | None = None


class Fold:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._calls: dict[str, _Call] = {}
        self._prompts = 0
        self._last_message: tuple[int | None, object] | None = None  # its turn and messageId
        self._printing: _Call | None = None  # the call that the last update was about

    def prompt(self, turn_id: int, data: Json) -> Item:
        self._prompts += 1
        return self.transcript.add(Kind.PROMPT, turn_id, data, f"prompt:{turn_id}")

    def update(self, update: Json, turn_id: int | None) -> Item | None:
        """Apply one session/update. Returns the tool call's item, if it was about one."""
        name, self._printing = as_text(update.get("sessionUpdate")), None
        if kind := CHUNKS.get(name):
            self._chunk(kind, update, turn_id)
        elif name in ("tool_call", "tool_call_update"):
            return self._tool(update, turn_id, self._call_for(update, name == "tool_call"))
        elif name in ("plan", "plan_update", "plan_removed"):
            self._plan(update, turn_id)
        elif name == "compaction_update" and "compactionId" in update:
            self._compaction(update, turn_id)
        elif name not in _NO_ITEM:
            self.transcript.add(_WHOLE.get(name, Kind.RAW), turn_id, update)
        return None

    def add_output(self, update: Json) -> bool:
        """Apply an update if it only goes on with the output of the call before. That is cheap."""
        call, text = self._printing, update.get("terminal_output_delta")
        if call is None or call.finished or not isinstance(text, str):
            return False
        if not update.keys() <= _OUTPUT_KEYS or call is not self._call_for(update, fresh=False):
            return False
        meta = update.get("_meta")
        fields = {} if meta is None else {"_meta": cut_to(meta, TOOL_OUTPUT_CHARACTERS)}
        return self.transcript.add_output(call.item_id, text, fields)

    def asked_call(self, tool_call: Json, turn_id: int | None) -> Item:
        """The call that an approval is about, merged with what came before under its id."""
        update = {"sessionUpdate": "tool_call", **tool_call}
        return self._tool(update, turn_id, self._call_for(update, fresh=True))

    def knows_call(self, update: Json) -> bool:
        return self._call_for(update, fresh=False) is not None

    def unfinished_calls(self) -> list[str]:
        """Item ids of the calls still open since the last prompt."""
        calls = self._calls.values()
        return [c.item_id for c in calls if not c.finished and c.prompts == self._prompts]

    def cut_off_calls(self) -> None:
        """The turn was stopped, and not every agent says what became of its calls."""
        for item_id in self.unfinished_calls():
            self.transcript.amend(item_id, status="cancelled")
        for call in self._calls.values():
            call.finished = True

    def runs_command(self, turn_id: int) -> bool:
        calls = (self.transcript.find(item_id) for item_id in self.unfinished_calls())
        return any(
            call and call.turn_id == turn_id and as_text(call.data.get("kind")) == "execute"
            for call in calls
        )

    def forget_calls(self) -> None:
        """The agent has gone, and the next one's ids owe nothing to these."""
        self.cut_off_calls()
        self.transcript.end_stream()
        self.restore(SavedFold())

    def save(self) -> SavedFold:
        return SavedFold(self._calls, self._prompts, self._last_message)

    def restore(self, saved: SavedFold) -> None:
        self._calls, self._prompts = dict(saved.calls), saved.prompts
        self._last_message = saved.last_message

    def _chunk(self, kind: Kind, update: Json, turn_id: int | None) -> None:
        block = update.get("content")
        if isinstance(block, str):
            block = {"type": "text", "text": block}
        elif not isinstance(block, dict):
            self.transcript.add(Kind.RAW, turn_id, update)
            return
        text = block.get("text") if block.get("type", "text") == "text" else None
        if text == "":
            return
        continues = kind is Kind.MESSAGE and self._continues(update, turn_id)
        stream = self.transcript.stream
        if (
            stream
            and stream.length < _LONGEST_STREAM
            and _same_message(stream.item, kind, turn_id, update)
            and (continues or kind is not Kind.MESSAGE or "child_session" in update)
        ):
            if isinstance(text, str):
                self.transcript.extend(stream, text)
                return
            self.transcript.end_stream()
            blocks = [*stream.item.data["content"], block]
            self.transcript.rewrite(stream.item, stream.item.data | {"content": blocks})
            return
        data = update | {"content": [block]}
        data.pop("continues", None)
        if continues:
            data["continues"] = True
        item = self.transcript.add(kind, turn_id, data)
        if isinstance(text, str):
            self.transcript.start_stream(item)

    def _continues(self, update: Json, turn_id: int | None) -> bool:
        """Whether this chunk joins the reply so far with no break."""
        if "child_session" in update:
            return False
        last, message_id = self._last_message, update.get("messageId")
        if last is None or last[0] != turn_id:
            self._last_message = (turn_id, message_id)
            return False
        if message_id is None or message_id == last[1]:
            return True
        self._last_message = (turn_id, message_id)
        return last[1] is None

    def _call_for(self, update: Json, fresh: bool) -> _Call | None:
        """Agents use an id again, so what announces a call never inherits from an old one."""
        call = self._calls.get(as_text(update.get("toolCallId")))
        if call is None or (not call.finished and call.prompts == self._prompts):
            return call
        describes = call.prompts != self._prompts and call.finished and "rawInput" in update
        return None if fresh or describes else call

    def _tool(self, update: Json, turn_id: int | None, call: _Call | None) -> Item:
        self._last_message = None
        item = self.transcript.find(call.item_id) if call else None
        if call is None or item is None:
            call_id = as_text(update.get("toolCallId"))
            item_id = f"tool:{call_id[:200]}"
            while self.transcript.find(item_id):
                item_id += f"#{self.transcript.count + 1}"
            item = self.transcript.add(Kind.TOOL, turn_id, _merged({}, update), item_id)
            call = _Call(item_id, self._prompts)
            self._calls.pop(call_id, None)
            if call_id:
                self._calls[call_id] = call
            if len(self._calls) > _REMEMBERED_CALLS:
                del self._calls[next(iter(self._calls))]
        else:
            item = self.transcript.rewrite(item, _merged(item.data, update))
        call.finished |= as_text(item.data.get("status")) in FINISHED
        self._printing = call
        return item

    def _plan(self, update: Json, turn_id: int | None) -> None:
        item_id = f"plan:{plan_id_of(update)}"
        item = self.transcript.find(item_id)
        if update["sessionUpdate"] == "plan_removed":
            update = (item.data if item else update) | {"removed": True}
        if item is None:
            self.transcript.add(Kind.PLAN, turn_id, update, item_id)
        elif item.data != update:
            self.transcript.rewrite(item, update)

    def _compaction(self, update: Json, turn_id: int | None) -> None:
        item_id = f"compaction:id:{as_text(update['compactionId'])[:200]}"
        if item := self.transcript.find(item_id):
            self.transcript.rewrite(item, item.data | update)
        else:
            self.transcript.add(Kind.COMPACTION, turn_id, update, item_id)


def plan_id_of(update: Json) -> str:
    return (as_text(update.get("planId")) or as_text(dig(update, "plan", "planId")))[:200]


def _same_message(item: Item, kind: Kind, turn_id: int | None, update: Json) -> bool:
    if item.kind is not kind or item.turn_id != turn_id:
        return False
    for key in ("messageId", "compactionId"):
        old, new = item.data.get(key), update.get(key)
        if old != new and old is not None and new is not None:
            return False
    return item.data.get("child_session") == update.get("child_session")


def _merged(data: Json, update: Json) -> Json:
    """A shallow merge in which null changes nothing and output is bounded."""
    given = {key: value for key, value in update.items() if value is not None}
    given.pop("job", None)  # an agent cannot pass its call off as one that the engine ran
    if delta := as_text(given.pop("terminal_output_delta", None)):
        given["terminal_output"] = as_text(data.get("terminal_output")) + delta
    for key in given.keys() & {"terminal_output", "rawOutput", "_meta"}:
        given[key] = cut_to(given[key], TOOL_OUTPUT_CHARACTERS)
    if "content" in given:
        given["content"] = _bounded_content(given["content"])
    return data | given | {key: data[key] for key in ("sessionUpdate",) if key in data}


def _bounded_content(content: Any) -> Any:
    """A diff is what someone approves, so it stays whole."""
    diffs = [block for block in as_list(content) if as_dict(block).get("type") == "diff"]
    rest = [b for b in content if as_dict(b).get("type") != "diff"] if diffs else content
    kept = cut_to(rest, TOOL_OUTPUT_CHARACTERS, _cut_mark)
    return content if kept is rest else [*diffs, *kept] if diffs else kept


def _cut_mark() -> Json:
    return {"type": "content", "content": {"type": "text", "text": CUT}}
