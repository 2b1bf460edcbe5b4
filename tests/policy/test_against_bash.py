"""Seeded lines, judged by the policy and then run by real bash among stand-ins that only log."""

import random
import shlex
import shutil
import subprocess

import pytest

from cockpit_core.model.calls import ToolCall
from cockpit_core.policy.grants import exact_grant, pattern_grant
from cockpit_core.policy.verdict import Policy, judge
from tests.support.scripted import write_program

# No piece names a place outside the scratch folder, bar /dev/null with a space after it.
SEPARATORS = [";", "&&", "||", "|", "&", "\n", "|&", " ; ", " && ", "\n\n"]
NAMES = ["ok", "ok ", "bad", "bad ", " bad", "b", "ad", "x", "-n", "1", "b?d", "{bad,x}", "'bad'"]
NOISE = [
    *" \t\r\v\f\u00a0\u2028\\'\"`$#!(){}[]<>=*?:,%@+-",
    *("  ", " ", " ", "\\\n", " \\\n", "\\ ", "\\\\", "''", '""', " #", "$(", "${", "$((", "))"),
    *("$'", '$"', "$[", "<(", ">(", "<<E\n", "<<'E'\n", "<<-E ", "\nE\n", "<<<", ">>", "<>", "&>"),
    *(" 2>&1", ">&", ">&-", ">/dev/null ", "&>/dev/null ", "$x", "${x:-", "x=", "{ ", "; }", ";;"),
    *("$(bad)", "`bad`", "\\`", "[[ ", " ]]", "[ ", " ]", "(( ", "if ", "; then ", "; fi"),
    *("env ", "eval ", "time ", "command ", "exec ", "nice ", "bash -c ", "sh -c ", "xargs "),
]


def tails(seed, count):
    draw = random.Random(seed)
    for _ in range(count):
        pools = draw.choices([SEPARATORS, NAMES, NOISE], [2, 3, 4], k=draw.randint(1, 7))
        yield "".join(draw.choice(pool) for pool in pools)


class Bash:
    def __init__(self, folder):
        self.log, self.cwd, self.bin = folder / "log", folder / "cwd", folder / "bin"
        self.cwd.mkdir()
        for name in ("ok", "bad"):
            write_program(self.bin / name, f'echo "{name} $#" >> {shlex.quote(str(self.log))}')
        for name in ("bash", "sh", "env", "nice", "xargs"):
            (self.bin / name).symlink_to(shutil.which(name))
        (self.cwd / "bad").touch()  # for globs to find

    def run(self, line):
        """Each stand-in that ran, with its count of arguments; new files; and bash's complaints."""
        self.log.write_text("")
        done = subprocess.run(
            [self.bin / "bash", "--norc", "-c", "--", line],
            cwd=self.cwd,
            env={"PATH": str(self.bin), "HOME": str(self.cwd), "FUNCNEST": "2"},
            stdin=subprocess.DEVNULL,
            capture_output=True,  # so that it also waits for what went into the background
            timeout=60,
        )
        made = [path for path in self.cwd.iterdir() if path.name != "bad"]
        for path in made:
            path.unlink()
        return set(self.log.read_text().splitlines()), made, done.stderr

    def allows(self, line, policy, *grants):
        call = ToolCall(kind="execute", command=line)
        return judge(call, str(self.cwd), policy, grants).effect == "allow"


@pytest.fixture
def bash(tmp_path):
    return Bash(tmp_path)


@pytest.mark.parametrize("wrap", [str, lambda line: f"bash -c {shlex.quote(line)}"])
def test_nothing_appended_to_an_allowed_command_runs_unasked(bash, wrap):
    lines = {wrap(f"ok {tail}") for tail in tails(1, 4000)}
    allowed = sorted(line for line in lines if bash.allows(line, Policy(allow=("shell(ok *)",))))
    assert 200 < len(allowed) < len(lines) / 2
    for line in allowed:
        ran, made, complaints = bash.run(line)
        assert all(entry.startswith("ok ") for entry in ran), line
        assert not made and b"not found" not in complaints, line


def test_an_allow_without_a_wildcard_lets_no_argument_through(bash):
    lines = {f"ok{tail}" for tail in tails(2, 6000)}
    allowed = sorted(
        line for line in lines if bash.allows(line, Policy(), pattern_grant("shell(ok)"))
    )
    assert len(allowed) > 30
    for line in allowed:
        ran, made, complaints = bash.run(line)
        assert ran <= {"ok 0"} and not made and b"not found" not in complaints, line


def test_an_exact_grant_covers_nothing_appended(bash):
    grant = exact_grant(ToolCall(kind="execute", command="ok"), str(bash.cwd))
    assert bash.allows("ok", Policy(), grant)
    assert not any(bash.allows(f"ok{tail}", Policy(), grant) for tail in tails(3, 1000))


def test_a_denied_command_never_runs_under_auto(bash):
    policy = Policy("auto", deny=("shell(bad *)",))
    lines = {f"ok {tail}" for tail in tails(4, 6000) if "bad" in tail or "b?d" in tail}
    allowed = sorted(line for line in lines if bash.allows(line, policy))
    assert 200 < len(allowed) < len(lines)
    for line in allowed:
        assert not any(entry.startswith("bad ") for entry in bash.run(line)[0]), line


def test_the_oracle_sees_what_the_policy_must_stop(bash):
    assert bash.run("ok a\n\\bad &")[0] == {"ok 1", "bad 0"}
    assert bash.run("ok > x")[1]
    assert b"not found" in bash.run("ok; x")[2]
