"""The hook that Grok runs before each tool call. Grok starts it, with no package on its path.

It reads the settings that `grok.py` wrote beside it, and prints a verdict. If it fails, the call
is asked about.
"""

import json
import os
import re
import sys
from typing import Any


def decide(event: dict[str, Any], settings: dict[str, Any]) -> dict[str, str]:
    tool = event["toolName"]
    if tool in settings["refused"]:
        return {"decision": "deny", "reason": "Nested agents are off. Do the work yourself."}
    if tool in settings["unasked"]:
        return {"decision": "defer"}
    if tool in settings["reading"] and not _is_asked(event, settings["asked_reads"]):
        return {"decision": "defer"}
    return {"decision": "ask", "reason": "The cockpit decides"}


def _is_asked(event: dict[str, Any], pattern: str) -> bool:
    given = event["toolInput"]
    keys = ("target_file", "target_directory", "file_path", "path")
    for written in [given[key] for key in keys if given.get(key)] or ["."]:
        path = os.path.normpath(os.path.join(event["cwd"], os.path.expanduser(written)))
        if any(re.match(pattern, each, re.I | re.S) for each in (path, os.path.realpath(path))):
            return True
    return False


if __name__ == "__main__":
    with open(os.path.join(os.path.dirname(__file__), "settings.json"), "rb") as file:
        print(json.dumps(decide(json.load(sys.stdin.buffer), json.load(file))))
