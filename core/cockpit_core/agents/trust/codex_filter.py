"""Stand between codex-acp and Codex, and lay our config over that of every thread.

It runs as a script, on the standard library alone: codex_filter.py CONFIG_JSON CODEX ARGUMENT...
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

_OPENING = ("thread/start", "thread/resume", "thread/fork")


def forward(config: dict[str, object], codex: IO[bytes]) -> None:
    with suppress(BrokenPipeError), codex:
        for line in sys.stdin.buffer:
            message = json.loads(line) if line.strip() else {}
            if message.get("method") in _OPENING:
                params = message["params"]
                params["config"] = (params.get("config") or {}) | config
                codex.write(json.dumps(message).encode() + b"\n")
            else:
                codex.write(line)
            codex.flush()


def projects_setting(levels: dict[str, dict[str, str]]) -> str:
    projects = ", ".join(
        f'{json.dumps(path, ensure_ascii=False)} = {{trust_level = "{entry["trust_level"]}"}}'
        for path, entry in levels.items()
    )
    return f"projects={{{projects}}}"


def main(config_json: str, program: str, *arguments: str) -> None:
    if "app-server" not in arguments:
        os.execv(program, [program, *arguments])
    config = json.loads(config_json)
    # The server also reads the settings of its own directory, before any thread starts.
    argv = [program, *arguments, "-c", projects_setting(config["projects"])]
    codex = subprocess.Popen(argv, stdin=subprocess.PIPE)
    threading.Thread(target=forward, args=(config, codex.stdin), daemon=True).start()
    os._exit(codex.wait() & 0xFF)  # a plain exit would trip on the thread that is reading


if __name__ == "__main__":
    main(*sys.argv[1:])
