"""What a diff and an undo say beside their files, for every face."""

from typing import NamedTuple

from cockpit_core.model.changes import FileChange, SessionDiff, Undone
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views.figures import plural

UNATTRIBUTED = "Also changed during its turns, perhaps by someone else"


class Remark(NamedTuple):
    text: str
    warns: bool = False


def remarks(diff: SessionDiff) -> list[Remark]:
    gaps = (one_line(gap, 1000) for gap in diff.gaps)
    found = [Remark(f"This diff may be incomplete. {gap}", warns=True) for gap in gaps]
    if diff.merged_into:
        commit = f" as {diff.merged_as[:10]}" if diff.merged_as else ""
        found.append(Remark(f"This work is merged into {exact_line(diff.merged_into)}{commit}."))
    if turns := diff.past_turns:
        which = f"turn{'s' * (len(turns) > 1)} {', '.join(map(str, turns))}"
        found.append(
            Remark(
                f"The worktree no longer has what {which} changed. "
                f"`cockpit diff SESSION --turn {turns[-1]}` still shows it.",
                warns=True,
            )
        )
    return found


def is_empty(diff: SessionDiff) -> bool:
    """Only then may a face say that no file has changed."""
    return not (diff.files or diff.unattributed or remarks(diff))


def patch_text(change: FileChange) -> str:
    kind = "Large" if change.omitted == "large" else "Binary"
    return change.patch or f"{kind} file {exact_line(change.path)} is {change.status}\n"


def why_no_lines(change: FileChange) -> str:
    reasons = {"binary": "A binary file.", "large": "Too large to keep or to show."}
    return reasons.get(change.omitted, "Its lines are unchanged.")


def undo_title(undone: Undone) -> str:
    return f"Bring back turn {undone.turn}" if undone.redo else f"Undo turn {undone.turn}"


def undo_lines(undone: Undone) -> list[Remark]:
    """What cannot be restored comes first, so that a long list cannot hide it."""
    return [
        *(Remark(one_line(gap, 1000), True) for gap in undone.gaps),
        *(
            Remark(f"{'leave':8} {exact_line(each.path)}: {exact_line(each.reason)}", True)
            for each in undone.kept
        ),
        *(Remark(f"{each.action:8} {exact_line(each.path)}") for each in undone.files),
    ]


def undo_outcome(undone: Undone) -> str:
    if not undone.files:
        why = "can be restored" if undone.kept or undone.gaps else "is left to restore"
        return f"No file of turn {undone.turn} {why}. Nothing was changed."
    did = "Brought back" if undone.redo else "Undid"
    left = f", and left {len(undone.kept):,}" if undone.kept else ""
    return f"{did} turn {undone.turn} in {plural(len(undone.files), 'file')}{left}."
