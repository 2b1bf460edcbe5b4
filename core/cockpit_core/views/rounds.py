"""What the engine writes to an agent or a reviewer between turns, and how it reads a verdict."""

import re
from collections.abc import Iterable, Sequence

from cockpit_core.model.checks import CheckResult, Review, Verdicts
from cockpit_core.views.review import fenced

PASS, FAIL = "VERDICT: PASS", "VERDICT: FAIL"

AGAIN = (
    "Your reply did not end with a verdict. Give all of it again, and end with a line of its own "
    f"that is exactly `{PASS}` or `{FAIL}`."
)

_TASK_CHARACTERS = 50_000
_DIFF_CHARACTERS = 200_000
_CANNOT_RUN = re.compile(
    r": .*(not found|no such file|permission denied|cannot execute|is a directory|format error)",
    re.IGNORECASE,
)


def passes(reply: str) -> bool | None:
    """None unless the last line is a verdict. A reply that says both has failed."""
    lines = [re.sub(r"^[\s*`]+|[\s*`]+$", "", line) for line in reply.splitlines()]
    last = next((line for line in reversed(lines) if line), "")
    return (last == PASS and FAIL not in lines) if last in (PASS, FAIL) else None


def complaint_in(output: str) -> str:
    """The line on which a shell says what it could not run. In another language, the last."""
    lines = output.strip().splitlines()[::-1] or [""]
    return next((line for line in lines if _CANNOT_RUN.search(line)), lines[0])


def is_about(paths: Iterable[str], command: str, complaint: str) -> bool:
    """Whether one of these files is the command's program, or is named in the shell's complaint."""
    said = f"{command.strip().partition(' ')[0]} {complaint}"
    names = (re.escape(path.rpartition("/")[2]) for path in paths if path)
    return any(re.search(rf"(?<![\w.-]){name}(?![\w./-])", said) for name in names)


def for_reviewer(asked: Sequence[str], diff: str, check: CheckResult | None) -> str:
    if len(diff) > _DIFF_CHARACTERS:
        diff = f"{diff[:_DIFF_CHARACTERS]}\n\n[The diff is cut here. Read the rest in the files.]"
    checked = f" The check `{check.command}` has passed on them." if check else ""
    return (
        f"Review another agent's work. Its files are in your directory; change none.{checked}\n\n"
        f"## What it was asked\n\n{_task(asked)}\n\n## What it changed\n\n{diff}\n\n"
        "## Your reply\n\nList each problem that must be fixed, with its file and line. Then end "
        f"with a line of its own that is exactly `{PASS}` if there is none, or else `{FAIL}`. "
        "Any other ending counts as a failure."
    )


def for_agent(verdicts: Verdicts, round_: int, rounds: int) -> str:
    """What failed, as the next prompt. "" if nothing did that the agent could mend."""
    check, parts = verdicts.check, []
    if check and check.status == "failed" and not check.problem:
        parts.append(f"The check `{check.command}` failed: it {check.ending}.")
        parts += [fenced(f"{check.output}\n", "")] if check.output else []
    parts += [
        _findings(each) for each in verdicts.reviews if each.status == "failed" and each.findings
    ]
    then = f"Fix this without weakening any test or check. This is round {round_} of {rounds}."
    return "\n\n".join([*parts, then]) if parts else ""


def for_successor(asked: Sequence[str], before: str, reply: str, files: str) -> str:
    said = f"\n\n## Its last words\n\n{reply[-8000:]}" if reply.strip() else ""
    return (
        f"You are taking over from {before}, which could not go on. Its work so far is in your "
        "directory. Check what is done, do not redo it, and finish the task.\n\n"
        f"## The task\n\n{_task(asked)}\n\n## What it changed\n\n{files}{said}"
    )


def _findings(review: Review) -> str:
    return f"## {review.subagent} reviewed your work, and did not pass it\n\n{review.findings}"


def _task(asked: Sequence[str]) -> str:
    """The first prompt is the task, and the latest ones matter more than those between."""
    first, later = "".join(asked[:1]), "".join(f"\n\nAnd then:\n\n{each}" for each in asked[1:])
    cut = "\n\n[cut here]" if len(first) > _TASK_CHARACTERS else ""
    return first[:_TASK_CHARACTERS] + cut + later[-_TASK_CHARACTERS:]
