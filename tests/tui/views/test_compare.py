"""A diff hides no change: applying what it shows to the old text gives the new one."""

import random
import subprocess
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.model.calls import Diff
from cockpit_tui.render.compare import NO_NEWLINE, changed_words, compare, read_patch
from cockpit_tui.render.diffs import Comparing, as_patch
from tests.tui.views.scenes import NEW, OLD


def applied(old, comparison):
    source, result, taken = old.split("\n")[:-1], [], 0
    for before, after, _ in (pair for run in comparison.runs for pair in run.pairs):
        if before and before.number:
            result += source[taken : before.number - 1]
            taken = before.number
        if after and after.number:
            result.append(after.text)
        elif after:
            result[-1] += after.text
    return "".join(f"{line}\n" for line in result + source[taken:]).replace(NO_NEWLINE * 2, "\n")


lines = st.lists(st.sampled_from([*"abcdefgh", "a b", "a\r", "-- x", "y" * 4500]), max_size=30)


@settings(max_examples=200)
@given(lines, lines)
def test_any_two_texts_and_their_patch_give_the_same_changes(one, other):
    old, new = ("".join(f"{line}\n" for line in side) for side in (one, other))
    comparison = compare(old, new)
    assert applied(old, comparison) == new
    assert comparison.added - comparison.removed == len(other) - len(one)
    assert applied(old, read_patch(as_patch("file", comparison))) == new


def test_scattered_edits_in_a_large_file_are_found_exactly():
    before = [f"line {n}" if n % 5 else "}" for n in range(20_000)]
    after = list(before)
    for index in random.Random(1).sample(range(len(before)), 300):
        after[index] = f"edited {index}"
    old, new = "\n".join(before) + "\n", "\n".join(after) + "\n"
    comparison = compare(old, new)
    assert (comparison.added, comparison.removed) == (300, 300)
    assert applied(old, comparison) == new


def test_git_applies_a_copied_diff(tmp_path):
    (tmp_path / "limits.py").write_text(OLD)
    patch = as_patch("limits.py", compare(OLD, NEW.rstrip("\n")))
    subprocess.run(["git", "apply", "-p0"], input=patch, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "limits.py").read_text() == NEW.rstrip("\n")


def test_words_are_marked_only_between_lines_that_resemble_each_other():
    assert changed_words("x = f(10)", "x = f(25, 3)") == ([(6, 8)], [(6, 11)])
    assert changed_words("import os", "return total / count") == ([], [])


@pytest.mark.anyio
async def test_panes_that_show_one_large_edit_share_its_comparison_and_each_is_told():
    told = []
    first, second = (
        Comparing.of((Diff("a", None, "x\n" * 5000),), partial(told.append, pane)) for pane in "ab"
    )
    await first.finished()
    assert (second is first, sorted(told), first.result[0].added) == (True, ["a", "b"], 5000)
