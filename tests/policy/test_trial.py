"""Which rules are proposed for a history of decisions, and which never are."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.model.requests import Asked, Decision
from cockpit_core.policy.acts import essence
from cockpit_core.policy.trial import try_rules
from cockpit_core.policy.verdict import Policy, judge

PROJECT = "/srv/app"


def shell(command, **fields):
    return ToolCall(kind="execute", command=command, **fields)


def edit(path):
    return ToolCall(kind="edit", paths=(path,), diffs=(Diff(path, "a", "b"),))


def decided(call, resolution="approve", subagent="coder", project=PROJECT):
    asked = Asked(essence(shell(call) if isinstance(call, str) else call), project, project)
    return Decision(
        at=0, request="ap_1", type="approval", session="s", subagent=subagent, shown="",
        resolution=resolution, decider="operator", by="operator", asked=asked,
    )  # fmt: skip


def tried(approved, rejected=(), policy=None):
    decisions = [*map(decided, approved), *(decided(call, "reject") for call in rejected)]
    return try_rules(decisions, lambda *_: policy or Policy())


def proposed(*history, **options):
    return {each.rule for each in tried(*history, **options).suggestions}


@pytest.mark.parametrize(
    ("approved", "rules"),
    [
        (["npm test"] * 3, {"shell(npm test)"}),
        (["npm test"] * 2, set()),
        (["bash -lc 'npm test'"] * 3, {"shell(npm test)"}),
        (["git diff"] * 3 + ["git diff --stat"] * 3, {"shell(git diff)", "shell(git diff --stat)"}),
        ([f"pytest -q tests/{name}.py" for name in "abc"], {"shell(pytest -q *)"}),
        (["cd web && npm test"] * 3, {"shell(cd web)", "shell(npm test)"}),
        (["./odd one", "./odd two", "./odd three"], set()),
        (["make test && git push"] * 5, set()),
        ([edit(f"src/api/{name}.py") for name in "abc"], {"edit(src/api/**/*.py)"}),
        ([edit("README.md")] * 3, {"edit(README.md)"}),
        ([ToolCall(kind="fetch", url="https://pypi.org/a")] * 3, {"fetch(pypi.org)"}),
        ([ToolCall(mcp="forge/get_issue", input={})] * 3, {"mcp(forge/get_issue)"}),
    ],
)
def test_a_rule_is_as_narrow_as_what_was_approved(approved, rules):
    assert proposed(approved) == rules


@pytest.mark.parametrize(
    "call",
    [
        *("git push origin main", "git reset --hard", "git checkout .", "git commit --amend"),
        *("rm -rf build", "sudo make", "cat .env", "cat ~/.ssh/id_rsa", "curl https://a.example"),
        "make clean",
        *("npm publish", "make deploy", "./deploy.sh", "npm run db:migrate", "terraform apply"),
        *("npm install left-pad", "python -c 'print(1)'", "env", "timeout 5 docker ps"),
        *("sh try.sh", "./try", "uv run try.py", "python -m tool", "npx tool", "npm exec tool"),
        *("ls /etc", "ls ..", "pytest --basetemp=/srv/data", "npm test > log", "echo $HOME"),
        shell("npm test", cwd="/srv/other"),
        shell("npm test", input={"dangerouslyDisableSandbox": True}),
        *map(edit, (".github/workflows/ci.yml", ".git/hooks/pre-commit", "package.json")),
        *map(edit, ("Makefile", "../other/a.py", "AGENTS.md", "src/.env", "src/*.py")),
        ToolCall(kind="delete", paths=("src/a.py",)),
        ToolCall(kind="fetch", url="http://10.0.0.1/a"),
        ToolCall(kind="fetch", url="http://localhost:8000/a"),
        ToolCall(mcp="forge/merge_pull_request", input={}),
        ToolCall(mcp="vault/get_secret", input={}),
    ],
    ids=lambda call: call if isinstance(call, str) else call.label or call.url,
)
def test_nothing_risky_is_proposed_however_often_it_was_approved(call):
    assert proposed([call] * 50) == set()


@pytest.mark.parametrize("program", ["cat", "rg x", "sed -n 1p", "python", "bash", "find", "npx"])
def test_no_star_follows_a_program_that_could_read_or_run_anything(program):
    assert proposed([f"{program} file{number}" for number in range(20)]) == set()


def test_a_rejection_narrows_a_rule_or_rules_it_out():
    edits = [edit(f"src/{folder}/{name}.py") for folder in ("api", "db") for name in "abc"]
    assert proposed(edits) == {"edit(src/**/*.py)"}
    assert proposed(edits, [edit("src/db/schema.py")]) == {"edit(src/api/**/*.py)"}
    assert proposed(["npm test"] * 99, ["npm test"]) == set()
    assert proposed(["npm test"] * 3, ["npm test && git push"]) == {"shell(npm test)"}
    assert proposed(["make a"] * 4 + ["make b"] * 3, ["make a && make b"]) == {"shell(make a)"}


def test_a_rule_is_for_the_project_and_the_subagents_that_asked():
    history = [decided("make", subagent=name) for name in ("coder", "coder", "tester")]
    history += [decided("make", project="/srv/other")] * 2
    (only,) = try_rules(history, lambda *_: Policy()).suggestions
    assert (only.project, only.subagents, only.answers) == (PROJECT, ("coder", "tester"), 3)


def test_what_todays_rules_decide_is_counted_apart():
    policy = Policy(allow=("shell(make a)",), deny=("shell(make b)",))
    trial = tried(["make a", "make b", "make a && make c"] * 3, policy=policy)
    assert (trial.approved, trial.ruled, trial.answered) == (9, 6, 3)
    assert [each.rule for each in trial.suggestions] == ["shell(make c)"]


@pytest.mark.parametrize(
    "call",
    [
        *("git diff --output=/srv/x", "git diff --no-index ~/.ssh/id_rsa a", "git diff -O/etc/x"),
        *("cd && git diff", "cd - && git diff", "cd .. && git diff", "cd in && git diff out"),
        *("git diff in/out/x", "git diff in/o*", "rm -rf .git"),
        shell("git diff", cwd="/"),
    ],
    ids=str,
)
def test_a_cautious_rule_passes_nothing_risky_or_outside(call, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/out").symlink_to("/usr")
    rules = ("shell(git diff *)", "shell(cd *)", "shell(rm *)")
    call = shell(call) if isinstance(call, str) else call
    assert judge(call, str(tmp_path), Policy(allow=rules)).effect == "allow"
    assert judge(call, str(tmp_path), Policy(cautious=rules)).effect == "ask"
    assert (
        judge(shell("cd in && git diff a"), str(tmp_path), Policy(cautious=rules)).effect == "allow"
    )


_PIECES = st.sampled_from(["make", "ls", "ls a", "ls b", "ls -l a", "git diff", "git diff a"])
_LINES = st.lists(_PIECES, min_size=1, max_size=2).map(" && ".join)


@given(st.lists(_LINES, min_size=8, max_size=30), st.lists(_LINES, max_size=3))
def test_the_figures_are_what_the_policy_does_with_the_rules(approved, rejected):
    trial = tried(approved, rejected)
    policy = Policy(cautious=tuple(each.rule for each in trial.suggestions))

    def passing(lines):
        return sum(judge(shell(line), PROJECT, policy).effect == "allow" for line in lines)

    assert (passing(approved), passing(rejected)) == (trial.answered, 0)
