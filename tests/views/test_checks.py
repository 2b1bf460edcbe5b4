"""What every face says of a session's check and reviews."""

from cockpit_core.model.checks import CheckResult, Review, Verdicts
from cockpit_core.views import checks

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
