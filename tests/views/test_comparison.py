"""A diff hides no change: applying what it shows to the old text gives the new one."""

import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.model.calls import Diff
from cockpit_core.views import comparison as module
from cockpit_core.views.comparison import (
    NO_NEWLINE,
    ROUGH,
    changed_words,
    compare,
    patch,
    patch_start,
    read_patch,
)


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def whole(old, new):
    return Diff("file", text(old), text(new), 1, 1)


def applied(old, comparison):
    result, taken = [], 0
    for hunk in comparison.hunks:
        result += old[taken : hunk.old_line - 1]
        taken = hunk.old_line - 1
        for before, after, _ in hunk.pairs():
            if before:
                assert old[before.number - 1] == before.text
                taken = before.number
            if after:
                result.append(after.text)
                assert after.number == len(result)
    return result + old[taken:]


lines = st.lists(
    st.sampled_from([*"abcdefgh", "", "\0", "a b", "a\r", "-- x", "\x0c"]), max_size=40
)


@settings(max_examples=200)
@given(lines, lines)
def test_any_two_texts_and_their_patch_give_the_same_changes(old, new):
    comparison = compare(whole(old, new))
    assert applied(old, comparison) == new
    assert comparison.added - comparison.removed == len(new) - len(old)
    assert read_patch(patch(whole(old, new))) == comparison


@given(lines, lines)
def test_a_comparison_past_the_size_limit_still_holds_every_change(old, new):
    with pytest.MonkeyPatch.context() as limits:
        limits.setattr(module, "_WORK", 100)
        comparison = compare(whole(old, new))
        assert applied(old, comparison) == new
        assert (ROUGH in patch(whole(old, new))) == comparison.rough


@pytest.mark.parametrize("kinds", [1, 2, 7, 20_000])
def test_every_other_line_of_20_000_repeating_ones_is_marked_in_its_place(kinds):
    old = [f"line {n % kinds}" for n in range(20_000)]
    new = [line if n % 2 else "changed" for n, line in enumerate(old)]
    comparison = compare(whole(old, new))
    assert (comparison.added, comparison.removed, comparison.rough) == (10_000, 10_000, False)
    changes = [pair for hunk in comparison.hunks for pair in hunk.pairs() if not pair.same]
    assert [(old.number, new.number) for old, new, _ in changes] == [
        (n, n) for n in range(1, 20_000, 2)
    ]


def test_scattered_edits_in_a_very_large_file_are_found_exactly():
    old = [f"line {n}" if n % 5 else "}" for n in range(100_000)]
    new = list(old)
    for index in random.Random(1).sample(range(len(old)), 300):
        new[index] = f"edited {index}"
    new = ["top", *new]
    comparison = compare(whole(old, new))
    assert (comparison.added, comparison.removed, comparison.rough) == (301, 300, False)
    assert applied(old, comparison) == new


def test_lines_between_a_removal_and_an_addition_are_not_marked():
    comparison = compare(whole([*"abcde", "kept"], ["kept", *"vwxyz"]))
    assert (comparison.added, comparison.removed) == (5, 5)


def test_git_applies_a_patch(tmp_path):
    old = text(range(30))
    new = old.replace("\n4\n", "\nfour\n").rstrip("\n")
    (tmp_path / "file").write_text(old)
    change = patch(Diff("file", old, new, 1, 1))
    subprocess.run(["git", "apply", "-p0"], input=change, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "file").read_text() == new
    assert list(read_patch(change).hunks[-1].pairs())[-1].new.text == f"29{NO_NEWLINE}"


@pytest.mark.parametrize(
    ("diff", "expected"),
    [
        (Diff("a", "x\ny", "x\nz"), "--- a\n+++ a\n@@\n x\n-y\n+z\n"),
        (Diff("a", "x\ny", "x\nz", 8, 10), "--- a\n+++ a\n@@ -8,2 +10,2 @@\n x\n-y\n+z\n"),
        (Diff("a", None, "x\n"), "--- /dev/null\n+++ a\n@@ -0,0 +1 @@\n+x\n"),
        (
            Diff("a", None, "x\n", replaces=True),
            "# a: replaces all of the existing file\n--- a\n+++ a\n@@ -0,0 +1 @@\n+x\n",
        ),
    ],
)
def test_line_numbers_are_real_or_absent(diff, expected):
    assert patch(diff) == expected


def test_the_start_of_a_patch_says_whether_there_is_more():
    old = [f"line {n}" for n in range(50_000)]
    small = whole(old, ["top", *old[:30_000], "added", *old[30_000:]])
    assert patch_start([small], 6000) == (patch(small), False)
    assert "@@ -29998,6 +29999,7 @@" in patch(small)
    huge = Diff("a", None, text(old))
    assert patch_start([small, huge], 6000) == ((patch(small) + patch(huge))[:6000], True)
    start, is_cut = patch_start([Diff("b", None, "x" * 2**23), small], 6000)
    assert is_cut and start.startswith("# b: too large") and start.endswith(patch(small))


def test_words_are_marked_only_between_lines_that_resemble_each_other():
    assert changed_words("x = f(10)", "x = f(25, 3)") == ([(6, 8)], [(6, 11)])
    assert changed_words("import os", "return total / count") == ([], [])
