"""The runs that the cockpit draws hold every line of a comparison, however long."""

from functools import partial

import pytest

from cockpit_core.model.calls import Diff
from cockpit_core.views.comparison import compare
from cockpit_tui.render.diffs import Comparing
from cockpit_tui.render.runs import Runs


def test_a_very_long_line_is_drawn_in_parts_that_make_it_whole():
    line = "".join(map(str, range(4000)))
    runs = Runs.of(compare(Diff("a", None, f"{line}\nend\n"))).runs
    sides = [pair.new for run in runs for pair in run.pairs]
    assert [side.number for side in sides] == [1, 0, 0, 0, 2]
    assert "".join(side.text for side in sides) == f"{line}end"


@pytest.mark.anyio
async def test_panes_that_show_one_large_edit_share_its_comparison_and_each_is_told():
    told = []
    first, second = (
        Comparing.of((Diff("a", None, "x\n" * 5000),), partial(told.append, pane)) for pane in "ab"
    )
    await first.finished()
    assert (second is first, sorted(told), first.result[0].added) == (True, ["a", "b"], 5000)
