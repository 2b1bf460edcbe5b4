"""A test's handle on one scripted agent: its variant, its gates and what it received."""

import base64
import json
import shlex
import sys
from pathlib import Path

from tests.support.waiting import alive, until

AGENT = Path(__file__).with_name("scripted_main.py")

_MODEL = {"model": ["model", ["small", "large"]]}
_EFFORT = ["thought_level", ["low", "high"]]
# The options that differ by vendor, under their real ids and with their real modes.
VENDOR_OPTIONS = {
    "codex": _MODEL
    | {
        "reasoning_effort": _EFFORT,
        "mode": ["mode", ["agent", "read-only", "workspace-write", "agent-full-access"]],
    },
    "claude": _MODEL
    | {"effort": _EFFORT, "mode": ["mode", ["auto", "default", "acceptEdits", "plan"]]},
    "grok": _MODEL | {"reasoning_effort": _EFFORT},
    "opencode": _MODEL | {"effort": _EFFORT, "mode": ["mode", ["build", "plan"]]},
}


def script(*steps):
    """A prompt made of JSON steps: `script({"say": "x", "repeat": 9}, {"ask": "ls"})`."""
    return f"SCRIPT: {json.dumps(steps)}"


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def write_atomically(path, text):
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text)
    draft.replace(path)


class Scripted:
    """`program` starts it. scripted_agent.py lists the keys of a variant."""

    def __init__(self, folder, **variant):
        self.folder = Path(folder)
        self.name = self.folder.name
        command = shlex.join([sys.executable, "-S", str(AGENT), "--folder", str(folder)])
        self.program = write_program(self.folder / "agent", f'exec {command} "$@"')
        self._variant = {}
        self.vary(**variant)

    def vary(self, **variant):
        """Replace these keys of the variant, for running processes too."""
        self._variant |= variant
        write_atomically(self.folder / "variant.json", json.dumps(self._variant))

    def reached(self, gate="go"):
        """Wait until a script stands at the gate."""
        until((self.folder / f"{gate}.reached").exists)

    def release(self, gate="go"):
        """Open the gate for good."""
        (self.folder / f"{gate}.released").touch()

    def received(self, method=None):
        """The client's messages, each with the `pid` that read it; or those of one method."""
        messages = self._read("received")
        return [each for each in messages if method is None or each.get("method") == method]

    def methods(self):
        return [each["method"] for each in self.received() if "method" in each]

    def prompts(self):
        blocks = (each["params"]["prompt"] for each in self.received("session/prompt"))
        return [
            "\n".join(block["text"] for block in prompt if "text" in block) for prompt in blocks
        ]

    def images(self):
        """The media type and the bytes of each prompt's images."""
        return [
            [(b["mimeType"], base64.b64decode(b["data"])) for b in each["params"]["prompt"][1:]]
            for each in self.received("session/prompt")
        ]

    def answers(self):
        """The result or error of each reply to the agent's own requests."""
        replies = (each for each in self.received() if "method" not in each)
        return [each.get("result", each.get("error")) for each in replies]

    def launches(self):
        """`pid`, `args`, `cwd` and `env` of each process; a version check is none."""
        return self._read("launches")

    def running(self):
        return [launch["pid"] for launch in self.launches() if alive(launch["pid"])]

    def _read(self, name):
        log = self.folder / f"{name}.jsonl"
        whole_lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
        return [json.loads(line) for line in whole_lines]
