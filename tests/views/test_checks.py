"""What every face says of a session's check and reviews."""

import pytest

from cockpit_core.model.checks import CheckResult, Review, Verdicts
from cockpit_core.views import checks, rounds

PASSED = Verdicts(
    check=CheckResult(status="passed", command="make test", tree="a" * 40, ending="exited"),
    reviews=(Review(status="passed", subagent="security", tree="a" * 40, session="claude_1"),),
)


def test_a_pass_holds_only_for_the_files_that_it_saw():
    assert checks.obstacle(PASSED.on("a" * 40)) == ""
    assert [line.text for line in checks.lines(PASSED)] == [
        "The check `make test` passed on these exact files (tree aaaaaaaaaa).",
        "The review by security passed on these exact files (tree aaaaaaaaaa).",
    ]
    later = PASSED.on("b" * 40)
    assert (later.status, checks.word(later)) == ("stale", "check stale")
    assert checks.obstacle(later) == (
        "The check `make test` is stale: the files have changed since it ran. "
        "The review by security is stale: the files have changed since."
    )


def test_the_worst_verdict_names_them_all():
    failed = Review(status="failed", subagent="reviewer", problem="it gave no verdict")
    assert checks.word(Verdicts(check=PASSED.check, reviews=(failed,))) == "review failed"
    assert checks.word(PASSED) == "all passed"
    assert (checks.word(Verdicts()), checks.lines(Verdicts())) == ("", [])


@pytest.mark.parametrize(
    ("command", "output", "changed", "is_its_doing"),
    [
        ("./check.sh", "sh: 1: ./check.sh: not found", "check.sh", True),
        ("cd a && bin/t", "sh: 1: bin/t: Permission denied", "a/bin/t", True),
        ("bash 'my t.sh'", "bash: my t.sh: No such file or directory", "my t.sh", True),
        ("sh ci.sh", "ci.sh: 3: lnt: not found\nDone.", "ci.sh", True),
        ("./ci.py -q", "env: 'pyton': No such file or directory", "ci.py", True),
        ("true; ./t.sh", "sh: Zeile 1: ./t.sh: Keine Berechtigung", "t.sh", True),
        ("pytets a.py", "sh: 1: pytets: not found", "a.py", False),
        ("lint; pytets", "a.py: module not found\nsh: 1: pytets: not found", "a.py", False),
        ("./chek.sh", "sh: 1: ./chek.sh: not found", "k.sh", False),
        ("exit 127", "", "a.py", False),
    ],
)
def test_a_check_that_cannot_run_is_traced_to_a_changed_file(
    command, output, changed, is_its_doing
):
    assert rounds.is_about([changed, ""], command, rounds.complaint_in(output)) == is_its_doing
