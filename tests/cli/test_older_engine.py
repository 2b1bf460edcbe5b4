"""A newer command line beside an engine that still has open sessions, and so is not replaced."""

from unittest.mock import Mock

from cockpit_cli.streaming import Started, _OwnTurn
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.results import TurnResult


def test_a_queued_prompt_with_no_ticket_is_not_taken_for_another_ahead_of_it():
    queued = TurnResult(status="running", turn_id=1, queued=True)
    own = _OwnTurn(Started(Mock(), queued, 0, lambda item: item.text == "mine"), Mock())
    for turn_id, text in (2, "theirs"), (3, "mine"):
        data = {"prompt": [{"type": "text", "text": text}]}
        own.take(Item(f"prompt:{turn_id}", Kind.PROMPT, 0, turn_id, data, turn_id, turn_id))
    assert own.ids == [3]
