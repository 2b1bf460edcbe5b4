"""Make Copilot CLI ask before every tool call: copilot_filter.py asking|plain FOLDER COPILOT...

Over ACP, 1.0.102 reads any file and calls read-only MCP tools unasked, a slash command stops its
asking, and a hook's "ask" counts as a no. So our hook, `copilot_hook.py`, holds each call and hands
it to this filter, which asks the cockpit. What Copilot then asks about that call is granted.
"""

import json
import os
import shutil
import socket
import sqlite3
import sys
import tempfile
import threading
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__:
    from cockpit_core.agents.vendors.wire_filter import PERMISSION, Filter, Json
else:
    sys.path.insert(0, str(Path(__file__).parent))
    from wire_filter import PERMISSION, Filter, Json

EVENT = "github.com/copilot/sessionEvent"
SOCKET_VARIABLE = "SUBAGENT_COCKPIT_GATE"
# The hook runs for every other tool, so also for one that a later version adds.
HARMLESS = (
    *("ask_user", "exit_plan_mode", "fetch_copilot_cli_documentation", "list_agents", "list_bash"),
    *("read_agent", "read_bash", "report_intent", "skill", "sql", "stop_bash", "task"),
    *("task_complete", "tool_search_tool", "update_todo", "write_agent"),
)

_STARTED = "tool.execution_start"
_EVENTS = (_STARTED, "assistant.usage", "session.error", "session.info", "session.warning")
_FINISHED = ("completed", "failed")
_STEPS = {"in_progress": "in_progress", "done": "completed"}
_START_SECONDS = 20  # that the event may come after the hook
_OPTIONS = (
    {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
)
_NO_HOOK = (
    "Copilot CLI did not run the hook that makes it ask, so it was stopped. Check that its "
    "settings and your organization's allow hooks from plugins."
)


class CopilotFilter(Filter):
    """Subscribes to its raw events, and tells of its plan, which 1.0.102 sends with no steps."""

    def __init__(self, folder: str, argv: list[str]) -> None:
        super().__init__(argv)
        self._sessions = Path(folder, "session-state").absolute()
        self._queries: set[str] = set()  # unfinished calls that may change the plan
        self._plan: list[Json] = []

    def from_agent(self, message: Json) -> bool:
        params = message.get("params", {})
        update = params.get("update", {})
        if params.get("type") == _STARTED and params["data"]["toolName"] == "sql":
            self._queries.add(params["data"]["toolCallId"])
        elif update.get("status") in _FINISHED and update["toolCallId"] in self._queries:
            self._queries.remove(update["toolCallId"])
            with suppress(sqlite3.Error):
                self._tell_plan(params["sessionId"])
        return update.get("sessionUpdate") != "plan" or bool(update["entries"])

    def _tell_plan(self, session_id: str) -> None:
        address = (self._sessions / session_id / "session.db").as_uri() + "?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            rows = database.execute("SELECT title, status FROM todos ORDER BY rowid LIMIT 500")
            plan = [
                {"content": title, "priority": "medium", "status": _STEPS.get(status, "pending")}
                for title, status in rows
            ]
        if plan != self._plan:
            self._plan, update = plan, {"sessionUpdate": "plan", "entries": plan}
            params = {"sessionId": session_id, "update": update}
            self.tell_cockpit({"method": "session/update", "params": params})

    def from_cockpit(self, message: Json) -> bool:
        if message.get("method") == "initialize":
            meta = message["params"]["clientCapabilities"].setdefault("_meta", {})
            meta["github.com/copilot"] = {"events": _EVENTS}
        return True


class Gate(CopilotFilter):
    def __init__(self, folder: str, argv: list[str]) -> None:
        self._folder = tempfile.mkdtemp(prefix="cockpit-")
        path = os.environ[SOCKET_VARIABLE] = os.path.join(self._folder, "gate")
        self._door = socket.socket(socket.AF_UNIX)
        self._door.bind(path)
        self._door.listen(128)
        super().__init__(folder, argv)
        self._changed = threading.Condition()
        self._started: dict[str, Json] = {}  # by id, the calls that the hook has not come for
        self._announced: set[str] = set()
        self._approved: set[str] = set()
        self._asking: dict[str, tuple[str, socket.socket]] = {}  # by our request's id
        self._numbers = count()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def from_agent(self, message: Json) -> bool:
        if not super().from_agent(message):
            return False
        method, params = message.get("method"), message.get("params", {})
        if method == PERMISSION:
            return not self._grant(message)
        if method == EVENT and params["type"] == _STARTED:
            if params["data"]["toolName"] not in HARMLESS:
                with self._changed:
                    call = params["data"] | {"sessionId": params["sessionId"]}
                    self._started[call["toolCallId"]] = call
        elif call_id := params.get("update", {}).get("toolCallId"):
            self.tell_cockpit(message)  # first, so that our request follows its call
            self._note(call_id, params["update"].get("status"))
            return False
        return True

    def from_cockpit(self, message: Json) -> bool:
        if message.get("method") == "session/prompt":
            with self._changed:  # a call that a cancel cut off must not be taken for its repeat
                self._started.clear()
        if "method" in message or message.get("id") not in self._asking:
            return super().from_cockpit(message)
        call_id, hook = self._asking.pop(message["id"])
        result = message.get("result", {})
        if result.get("outcome", {}).get("optionId") == "allow":
            self._approved.add(call_id)
            _answer(hook, "")
        else:
            _answer(hook, f"The user rejected this tool call. {result.get('reason', '')}".strip())
        return False

    def _note(self, call_id: str, status: str | None) -> None:
        with self._changed:
            if status in _FINISHED:
                if self._started.pop(call_id, None) and status == "completed":
                    self._give_up()
                self._announced.discard(call_id)
                self._approved.discard(call_id)
            else:
                self._announced.add(call_id)
                self._changed.notify_all()

    def _grant(self, request: Json) -> bool:
        """Whether Copilot's own request has been dealt with."""
        params = request["params"]
        call_id = params["toolCall"]["toolCallId"]
        if call_id in self._started:
            self._give_up()
            return True
        once = [option for option in params["options"] if option["kind"] == "allow_once"]
        if call_id not in self._approved or len(once) != 1:
            return False
        outcome = {"outcome": "selected", "optionId": once[0]["optionId"]}
        self.tell_agent({"id": request["id"], "result": {"outcome": outcome}})
        return True

    def _give_up(self) -> None:
        print(_NO_HOOK, file=sys.stderr, flush=True)
        self.agent.kill()

    def _accept(self) -> None:
        while True:
            hook, _ = self._door.accept()
            threading.Thread(target=self._ask, args=(hook,), daemon=True).start()

    def _ask(self, hook: socket.socket) -> None:
        try:
            with hook.makefile("rb") as file:
                event = json.load(file)
            name, given = event["toolName"], event["toolArgs"]
        except (OSError, ValueError, LookupError, TypeError):
            return _answer(hook, "The call could not be read.")
        if name in HARMLESS:
            return _answer(hook, "")
        with self._changed:
            started = self._changed.wait_for(lambda: self._take(name, given), _START_SECONDS)
        if not started:  # Copilot drops events while its output is backed up
            return _answer(hook, "The call could not be put to the user. Try it again.")
        wire_id, call_id = f"gate-{next(self._numbers)}", started["toolCallId"]
        self._asking[wire_id] = call_id, hook
        call = {"toolCallId": call_id, "tool_name": name, "rawInput": given}
        params = {"sessionId": started["sessionId"], "toolCall": call, "options": _OPTIONS}
        return self.tell_cockpit({"id": wire_id, "method": PERMISSION, "params": params})

    def _take(self, name: str, given: object) -> Json | None:
        """Another hook may have changed the arguments, and then the name must do."""
        named = [call for call in self._started.values() if call["toolName"] == name]
        same = [call for call in named if call.get("arguments") == given]
        for call in same or named:
            if call["toolCallId"] in self._announced:
                return self._started.pop(call["toolCallId"])
        return None


def _answer(hook: socket.socket, refusal: str) -> None:
    """Not "allow", which could overrule Copilot's own deny rules."""
    verdict = {"permissionDecision": "deny", "permissionDecisionReason": refusal} if refusal else {}
    with hook, suppress(OSError):
        hook.sendall(json.dumps(verdict).encode())


if __name__ == "__main__":
    (Gate if sys.argv[1] == "asking" else CopilotFilter)(sys.argv[2], sys.argv[3:]).run()
