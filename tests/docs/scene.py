"""A user's machine on which the examples run, with whatever they name made as it is needed."""

import json
import os
import re
import shlex
from contextlib import ExitStack
from functools import cached_property

import tomli_w

from cockpit_core.model import commands
from cockpit_core.model.hosts import ListHosts
from cockpit_core.model.tasks import Terms
from tests.docs.command_lines import calls_in, programs_in
from tests.router.rig import save
from tests.support.lab import until
from tests.support.machines import Machine
from tests.support.scripted import script, write_program
from tests.support.terminal import ENTER

# Any other program, or an absolute path, could reach beyond the scene.
_PROGRAMS = {"cockpit", "cd", "echo", "eval", "export", "git", "id", "jq", "ln", "make", "mv"}
_PROGRAMS |= {"cat", "gh", "mkdir", "npm"}
_STAND_INS = {
    "make": "echo Passed",
    "npm": "echo Passed",
    "jq": "exec python -m json.tool",
    "gh": "echo Fix the login page",
}
_FILES = {
    "src/app/.gitignore": ".env\n",
    "src/app/.env": "",
    "src/app/TODO.md": "- Tidy up\n",
    "src/app/mcp.json": '{"mcpServers": {"mine": {"command": "mine"}}}',
    "src/agent-collection/tester.md": "---\nname: tester\ndescription: Tests\n---\nTest.\n",
    ".claude/agents/reviewer.md": "---\nname: reviewer\ndescription: Reviews\n---\nReview.\n",
    ".claude.json": '{"mcpServers": {"mine": {"command": "mine"}}}',
    ".codex/config.toml": '[mcp_servers.theirs]\ncommand = "theirs"\n',
    ".config/fish/completions/other.fish": "",
    ".subagent-cockpit/config.toml": "",
}
# What a person types on seeing each of these.
_REPLIES = {
    r"\[y/N\]": f"y{ENTER}",
    r"\[Y/n\]|\[either\]": ENTER,
    r"vendor 1>": f"/quit{ENTER}",
    r"ctrl\+c stops": "\x03",
}
_CONFIG = "".join(
    f'[subagents.{name}]\nadapter = "{"codex" if name == "codex" else "claude"}"\nsandbox = false\n'
    for name in ("coder", "reviewer", "security", "codex", "claude")
)


class Scene:
    def __init__(self, lab):
        self.lab, self._client, self._opened = lab, None, ExitStack()
        lab.project = lab.user_home / "src/app"
        self._write_files()
        lab.repository()
        lab.configure(_CONFIG)
        for program, body in _STAND_INS.items():
            write_program(lab.bin / program, body)
        writing = [{"run": "echo x >$(mktemp work-XXXXXX)", "ask": False}, {"say": "Done."}]
        working = {
            "capabilities": ["load", "resume", "close", "delete", "list", "fork"],
            "on": [["^Review another", "say VERDICT: PASS"], ["^(?!SCRIPT)", writing]],
            "marker": False,
        }
        for vendor in ("codex", "claude"):
            lab.install(vendor, variant=working)

    def close(self):
        self.lab.disconnect()
        self.lab.stop_engine()  # or its link would start the host's again
        self._opened.close()

    def reset(self):
        """As it was before a page's examples."""
        self.forget()
        for conversation in self.lab.agents["claude"].folder.glob("session-*"):
            conversation.unlink()
        for name in ("router.toml", "rules.toml", "setup.toml"):
            (self.lab.home / name).unlink(missing_ok=True)
        self.lab.configure(_CONFIG)
        self._write_files()
        self.lab.git("reset", "--hard")
        self.lab.git("clean", "-fd")

    def forget(self, *names):
        """Newest first, so that a reviewer goes before its subject, and no waiting task starts."""
        for row in sorted(self.call(commands.Sessions()), key=lambda row: -row.key):
            if (row.name in names or not names) and not row.host:
                self.call(commands.Delete(row.ref, force=True))

    def call(self, command):
        if not self._client or self._client.engine_pid != self.lab.engine_pid():
            self._client = self.lab.client()
        return self._client.call(command)

    def run(self, lines):
        """In one shell on a terminal, as the operator. Returns a report of each line that fails."""
        env, failures = {"PS1": "", "PAGER": "cat"}, []
        shell = ["bash", "--norc", "--noediting", "-o", "pipefail", "+H", "-i"]
        with self.lab.terminal(command=shell, env=env, columns=100, rows=30) as terminal:
            for line in lines:
                if code := _enter(terminal, self._prepared(line)):
                    failures.append(f"$ {line}\nexit {code}:\n{terminal.text().strip()}")
                if "cockpit queue" in line:
                    until(lambda: not any(map(_has_work, self.call(commands.Sessions()))))
            terminal.send(f"\x15exit{ENTER}")
            terminal.wait_exit()
        return failures

    def _prepared(self, line):
        unknown = programs_in(line) - _PROGRAMS
        assert not unknown, f"The scene lacks {unknown}: add it, or list the line in NOT_RUN"
        assert not re.search(r"[ =>]/(?!dev/null|srv/app|var/tmp/)", line), f"Outside: {line}"
        for call in calls_in(line):
            line = self._provide(call, line)
        asked = {each: self._request(each, line) for each in re.findall(r"\b(?:ap|qu)_\d+", line)}
        line = re.sub(r"\b(?:ap|qu)_\d+", lambda found: asked[found[0]], line)
        if "/srv/app" in line:
            line = line.replace("/srv/app", shlex.quote(str(self._box.project)))
        return line.replace("/var/tmp/", f"{shlex.quote(self.lab.env['TMPDIR'])}/")

    def _provide(self, call, line):
        """What this command acts on. Returns the line, with real ids for its made-up ones."""
        given = {key: value for key, value in call.given.items() if isinstance(value, str | tuple)}
        if "title" in given:
            self.forget(given["title"])
        if call.name.startswith("hosts") or "host" in given:
            assert self._box
        named = [given.get(key) for key in ("session", "to")] + [*given.get("sessions", ())]
        if call.name == "move":
            self.lab.configure(f"[limits]\nworking = 1\n{_CONFIG}")
            self._open(script({"gate": "never"}), wait=False)
            self.forget(named[0])
            self._open("Later.", title=named[0], wait=False)
        elif call.name == "keep":
            opening = commands.Open("codex", str(self.lab.project))
            kept, _ = self.call(commands.Queue(opening, ("Fix it.",), rivals=("claude",)))
            self.call(commands.Wait((kept.ref,)))
            return line.replace(named[0], shlex.quote(kept.ref))
        elif call.name == "adopt":
            self._converse_outside(re.findall(r"\b[0-9a-f]{8}\b", line))
        elif call.name == "rules revoke":
            (self.lab.home / "rules.toml").write_text(_rules(given["rule"]))
        elif call.name.startswith("router") and call.name != "router add" and "name" in given:
            save(self.lab, **{given["name"]: {"command": "mine"}})
        elif call.name == "web":
            return re.sub(r"cockpit web( --port \d+)?", "cockpit web --port 0", line)
        else:
            for name in filter(None, named):
                if re.fullmatch(r"[\w:-]+", name) and f"--title {name}" not in line:
                    self._provide_session(name, call.name, given)
        return line

    def _provide_session(self, name, command, given):
        host, _, title = name.rpartition(":")
        if (host, title) not in ((row.host, row.name) for row in self.call(commands.Sessions())):
            if host:
                projects = {str(self.lab.project): str(self._box.project)}
                table = tomli_w.dumps({"hosts": {host: {"ssh": host, "projects": projects}}})
                self.lab.configure(_CONFIG + table)
                self.call(ListHosts(retry=True))
            self._open(_edit(), title=title, worktree=True, host=host)
        if "turn" in given:
            self.call(commands.Prompt(name, _edit()))
        elif command == "check":
            self.call(commands.SetTerms(name, Terms(check="make test")))
        elif command == "delete":
            self.call(commands.Merge(name))

    def _request(self, name, line):
        if name.startswith("qu"):
            fields = {key: _choice(value) for key, value in re.findall(r"(\w+)=(\S+)", line)}
            schema = {"properties": fields or {"answer": {"type": "string"}}}
            return self._open(script({"question": {"requestedSchema": schema}})).request.id
        command = "git diff HEAD" if "git diff" in line else "make all"
        asking = {"toolCall": {"title": command, "rawInput": {"command": command}}}
        if option := re.search(r"--option (\w+)", line):
            asking["options"] = [{"optionId": option[1], "name": "That", "kind": "allow_once"}]
        return self._open(script({"ask": asking})).request.id

    def _open(self, text, **options):
        return self.call(commands.Open("coder", str(self.lab.project), text=text, **options)).turn

    def _converse_outside(self, ids):
        """Leave a conversation in Claude Code's folder, as its own program would."""
        native, replay = "".join(ids) + os.urandom(8).hex(), [["user_message_chunk", "Outside"]]
        session = {"id": native, "cwd": str(self.lab.project), "replay": replay, "turns": 1}
        (self.lab.agents["claude"].folder / f"session-{native.encode().hex()}.json").write_text(
            json.dumps(session)
        )

    @cached_property
    def _box(self):
        """Another machine with a clone of the project, behind a stand-in for ssh."""
        box = self._opened.enter_context(Machine(f"{self.lab.root}-box", "box"))
        box.coder.vary(on=[["", _edit()]])
        box.project = box.user_home / "src/app"
        box.git("clone", self.lab.project, box.project, cwd=box.root)
        way = shlex.quote(str(box.way))
        write_program(
            self.lab.bin / "ssh", f'until [ "$1" = -- ]; do shift; done; shift 2; {way} "$@"'
        )
        return box

    def _write_files(self):
        for name, text in _FILES.items():
            path = self.lab.user_home / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def _has_work(row):
    return (row.busy or row.due) and not row.requests


def _choice(answer):
    one = {"type": "string", "enum": answer.split(",")}
    return {"type": "array", "items": one} if "," in answer else one


def _rules(rule):
    return tomli_w.dumps(
        {"subagents": {"coder": {"allow": [rule if "(" in rule else f"shell({rule})"]}}}
    )


def _edit():
    name = f"{os.urandom(4).hex()}.py"
    return script({"write": name, "text": "# TODO token bucket\n", "ask": False}, {"say": "Done."})


def _enter(terminal, line):
    """Type a line, and answer what it asks. Returns its exit code."""
    start, answered = len(terminal.output), dict.fromkeys(_REPLIES, 0)
    terminal.send(f"\x15{line}; echo ENDED-$?.{ENTER}")

    def ending():
        shown = terminal.output[start:].decode(errors="replace")
        for seen, reply in _REPLIES.items():
            if len(re.findall(seen, shown)) > answered[seen]:
                answered[seen] += 1
                terminal.send(reply)
        is_full_screen = shown.count("\x1b[?1049h") > shown.count("\x1b[?1049l")
        if is_full_screen and "? help" in terminal.text():
            terminal.send("q")  # ctrl+u clears one that comes too late
            terminal.pump(0.3)
        return re.search(r"ENDED-(\d+)\.", shown)

    return int(terminal.wait_until(ending)[1])
