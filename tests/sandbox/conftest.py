"""A home with logins in it, a repository, and sessions that run shell lines without asking."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from cockpit_core.model import commands
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.items import Kind
from tests.support.lab import script

SECRET = "SECRET-MARK"


class Ran(NamedTuple):
    ok: bool
    output: str


class Yard:
    def __init__(self, lab):
        self.lab, self.home, self.project = lab, lab.user_home, lab.repository()
        self.put(self.home / ".ssh/id_ed25519")

    def put(self, path, text=SECRET, mode=0o644):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def commit(self, name, text, mode=0o644):
        self.put(self.project / name, text, mode)
        self.lab.git("add", name)
        self.lab.git("commit", "--no-verify", "-m", f"Add {name}")

    def subagent(self, name="coder", writable=(), **config):
        """The scripted agent is unknown to the cockpit, so it names the folder of its own state."""
        writable = [str(self.lab.root / "agents" / name), *map(str, writable)]
        config = {"approvals": "auto", "sandbox": True, "writable": writable} | config
        return self.lab.scripted(name, **{k: v for k, v in config.items() if v is not None})

    def open(self, name="coder", *, worktree=True, env=None, cwd=None, **config):
        if config or name not in self.lab.agents:
            self.subagent(name, **config)
        return Inside(self.lab, name, worktree, env, cwd or self.project)

    def settings(self, text):
        self.lab.configure(f"[projects.{json.dumps(str(self.project))}]\n{text}\n")

    def without_bubblewrap(self):
        line = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"
        self.put(self.lab.bin / "bwrap", f"#!/bin/sh\n{line}\n", 0o755)


class Inside:
    def __init__(self, lab, name, worktree, env, cwd):
        self.lab, self.client = lab, lab.client(env=env)
        self.opened = self.client.call(commands.Open(name, str(cwd), worktree=worktree))
        summary = self.client.call(commands.GetStatus(f"#{self.opened.key}")).summary
        self.id, self.cwd = summary.id, Path(summary.cwd)

    def start(self, line):
        return self.client.start(commands.Prompt(self.id, script({"run": line, "ask": False})))

    def sh(self, line):
        self.start(line).result(120)
        return self.last()

    def last(self):
        calls = [ToolCall.of(item.data) for item in self.items(Kind.TOOL)]
        call = [each for each in calls if each.kind == "execute" and not each.job][-1]
        return Ran(call.status == "completed", call.output)

    def items(self, kind):
        return self.client.call(commands.History(self.id, kinds=(kind,), limit=1000)).items

    def notices(self):
        return "\n".join(item.data["title"] for item in self.items(Kind.NOTICE))

    def guard(self):
        return self.client.call(commands.GetStatus(self.id)).summary.guard

    def close(self):
        self.client.call(commands.Close(self.id))


@pytest.fixture
def yard(lab):
    return Yard(lab)
