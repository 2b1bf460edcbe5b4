"""The examples in the manual and in the help.

Every command line is parsed, and every config is loaded. Those about sessions are run too. The
rest need a terminal, a network or a machine of their own, and the tests of that feature run them.
"""

import os
import re
import shlex
from pathlib import Path

import click
import pytest

from cockpit_cli.main import cockpit
from cockpit_core.config.source import ConfigSource
from cockpit_core.model import commands
from cockpit_core.model.tasks import Terms
from tests.support.scripted import script, write_program

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Of other files than config.toml. The tests of the router, rules and themes load them.
OTHER_TOML = re.compile(r"\[servers\.|# rules\.toml|\[colors\]")

READING = ("ls", "digest", "show", "diff", "path", "search", "export", "pending", "audit")
ACTING = ("run", "prompt", "forward", "wait", "queue", "cancel", "set", "check", "bring")
SPOILING = ("undo", "merge", "handover", "close", "delete", "prune")
DECIDING = ("approve", "allow", "reject")
# They never end, or need a forge, a host, a terminal or a scene of their own.
NOT_HERE = re.compile(r" -f\b|--pr\b|--option| box:|^(gh|tmux) |codex,claude")
TITLES = ("rate-limit", "review", "fix", "failed-idea")


def blocks(*languages):
    pattern = rf"^```(?:{'|'.join(languages)})\n(.*?)^```"
    return [b for page in PAGES for b in re.findall(pattern, page.read_text(), re.M | re.S)]


def help_of(command, context):
    yield command.epilog or ""
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from help_of(command.get_command(context, name), context)


def calls_in(line):
    """The arguments of each `cockpit` in a shell line."""
    for words in re.findall(
        r"""(?:^|[|&;(] *)cockpit((?: +(?:'[^']*'|"[^"]*"|[^ |&;)<>#]+))*)""", line
    ):
        yield shlex.split(words)


def lines_of(texts):
    lines = "\n".join(texts).replace("\\\n", "").splitlines()
    bare = (line.strip().removeprefix("$ ") for line in lines)
    return [line for line in dict.fromkeys(bare) if any(calls_in(line))]


IN_HELP = lines_of(help_of(cockpit, click.Context(cockpit)))
IN_MANUAL = lines_of(blocks("sh", "console"))


def test_every_command_line_names_real_commands_and_options():
    assert len(IN_HELP) > 100 and len(IN_MANUAL) > 20
    for line in IN_HELP + IN_MANUAL:
        for words in calls_in(line):
            command = cockpit
            while isinstance(command, click.Group) and words and not words[0].startswith("-"):
                command = command.get_command(click.Context(command), words.pop(0))
                assert command, line
            context = click.Context(command, **command.context_settings)
            _, left_over, _ = command.make_parser(context).parse_args(words)
            assert not left_over, line


def test_every_config_loads_with_nothing_else_in_the_home(tmp_path):
    for example in blocks("toml"):
        if not OTHER_TOML.search(example):
            (tmp_path / "config.toml").write_text(example)
            config = ConfigSource(tmp_path).current()
            problems = [one.problem for one in config.subagents.values() if one.problem]
            assert (config.warnings, problems) == ((), []), example


class Scene:
    """A project, and the sessions and requests that the examples name, made as each is needed."""

    def __init__(self, lab):
        self.lab, self.sessions = lab, {}
        for name, text in {".gitignore": ".env\n", ".env": "", "TODO.md": "- Tidy up\n"}.items():
            (lab.project / name).write_text(text)
        lab.repository()
        for name in ("coder", "claude"):
            lab.scripted(name)
        lab.scripted("reviewer", variant={"on": [["", "say VERDICT: PASS"]], "marker": False})
        for program in ("make", "npm"):
            write_program(lab.bin / program, "echo Passed")
        write_program(lab.bin / "jq", "exec python -m json.tool")
        self.call = lab.client().call

    def open(self, text, **options):
        return self.call(commands.Open("coder", str(self.lab.project), text=text, **options)).turn

    def prepare(self, line):
        if title := re.search(r"--title (\S+)", line):
            self.forget(title[1])
        for name in set(re.findall(r"(?<= )[\w-]+", line)) & {*TITLES}:
            if name not in self.sessions and not title:
                self.sessions[name] = self.open(self._edit(), title=name, worktree=True).session
                self.call(commands.Prompt(self.sessions[name], self._edit()))
        if line == "cockpit check rate-limit":
            self.call(commands.SetTerms("rate-limit", Terms(check="make test")))
        elif line == "cockpit delete rate-limit":
            self.call(commands.Merge("rate-limit"))
        ask = "ask git diff HEAD" if "git diff" in line else "ask make all"
        asked = {each: self.open(ask) for each in re.findall(r"ap_\d+", line)}
        return re.sub(r"ap_\d+", lambda found: asked[found[0]].request.id, line)

    def failure_of(self, line):
        """Run it as the operator, who has a terminal. Returns "" if it succeeds."""
        errors = self.lab.root / "errors"
        line = f"set -o pipefail; exec </dev/null >{shlex.quote(str(errors))} 2>&1; {line}"
        # This shell keeps the terminal open, which would otherwise hang up.
        shell = ["sh", "-c", 'bash -ec "$0"; exit $?']
        code = self.lab.terminal(line, command=shell).wait_exit()
        return f"exit {code}: {errors.read_text()}" if code else ""

    def forget(self, *titles):
        for row in self.call(commands.Sessions()):
            if row.name in titles:
                self.call(commands.Delete(row.ref, force=True))
        for title in titles:
            self.sessions.pop(title, None)

    def _edit(self):
        return script(
            {"write": f"{os.urandom(4).hex()}.py", "text": "# TODO token bucket\n", "ask": False}
        )


@pytest.mark.timeout(600)
@pytest.mark.parametrize("names", [READING, ACTING, SPOILING, DECIDING], ids=lambda names: names[0])
def test_the_examples_about_sessions_run(lab, names):
    scene, failures = Scene(lab), {}
    short = [line for line in IN_MANUAL if re.match("cockpit (queue|digest|approve|reject)", line)]
    for line in IN_HELP + short:
        if next(calls_in(line))[0] not in names or NOT_HERE.search(line):
            continue
        command = scene.prepare(line)
        if "--yes" in (said := scene.failure_of(command)):  # it would have asked first
            said = scene.failure_of(f"{command} --yes")
        if said:
            failures[line] = said
        if names is SPOILING or "--title" in line or "--hold" in line:
            scene.forget(*TITLES)
    assert not failures, "\n".join(f"{line}\n{said}" for line, said in failures.items())
