"""A message names a session for people, and keeps the id wherever they need that."""

import pytest

from cockpit_core.views.names import with_names

NAMES = {"pi_1a-2": "coder / a\\1", "box:pi_3": "box:coder / b"}


def test_ids_in_prose_become_names():
    said = "The session's turn: pi_1a-2 can't wait for box:pi_3. See `cockpit show pi_1a-2`."
    assert with_names(said, NAMES.get) == (
        'The session\'s turn: "coder / a\\1" can\'t wait for "box:coder / b". '
        "See `cockpit show pi_1a-2`."
    )


@pytest.mark.parametrize(
    "said",
    [
        "It is in /home/pi_1a-2 and pi_1a-2/src, and in pi_1a-2.json.",
        "'pi' fits 2 sessions: pi_1a-2 (a), box:pi_3 (b). Give more of the id.",
        "There is no session 'pi_1a-2', nor pi_1a-23, and ap_1 is over max_cost.",
    ],
)
def test_paths_choices_and_other_words_stay(said):
    assert with_names(said, NAMES.get) == said
