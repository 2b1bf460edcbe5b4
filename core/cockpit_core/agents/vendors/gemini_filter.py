"""Give Gemini CLI's tool calls their arguments: gemini_filter.py FOLDER GEMINI ARGUMENT...

Over ACP, 0.72 sends only a title, which it shortens. It has written the whole call to its record
of the conversation, under FOLDER, by the time that it tells of it.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__:
    from cockpit_core.agents.vendors.wire_filter import PERMISSION, Filter, Json
else:
    sys.path.insert(0, str(Path(__file__).parent))
    from wire_filter import PERMISSION, Filter, Json


class Record:
    """The calls that have been added to a conversation's files and are not finished."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[Path, int] = {}  # how far, by file
        self._calls: dict[str, Json] = {}

    def find(self, session_id: str, call_id: str) -> Json | None:
        for path in sorted(self._folder.glob(f"tmp/*/chats/session-*-{session_id[:8]}*.jsonl")):
            with suppress(OSError):
                self._read_on(path)
        return self._calls.get(call_id)

    def forget(self, call_id: str) -> None:
        self._calls.pop(call_id, None)

    def _read_on(self, path: Path) -> None:
        start = self._read.get(path, 0)
        with path.open("rb") as file:
            file.seek(start if start <= path.stat().st_size else 0)
            for line in iter(file.readline, b""):
                if not line.endswith(b"\n"):
                    break
                self._read[path] = file.tell()
                with suppress(ValueError, LookupError, TypeError):
                    for call in json.loads(line)["toolCalls"]:
                        self.forget(call["id"])
                        if call["status"] == "scheduled":
                            self._calls[call["id"]] = {"name": call["name"], "args": call["args"]}


class GeminiFilter(Filter):
    def __init__(self, folder: str, argv: list[str]) -> None:
        super().__init__(argv)
        self._record = Record(Path(folder))

    def from_agent(self, message: Json) -> bool:
        params = message.get("params", {})
        call = params["toolCall"] if message.get("method") == PERMISSION else params.get("update")
        if call and call.get("status") in ("pending", "in_progress"):
            found = self._record.find(params["sessionId"], call["toolCallId"])
            if found:
                call |= {"tool_name": found["name"], "rawInput": found["args"]}
        return True


if __name__ == "__main__":
    GeminiFilter(sys.argv[1], sys.argv[2:]).run()
