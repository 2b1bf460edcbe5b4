"""The statements that read what was decided by hand, to learn rules from it."""

import sqlite3

import msgspec

from cockpit_core.model.items import Item, Kind
from cockpit_core.model.requests import Decision

_decision = msgspec.json.Decoder(Decision).decode


def by_hand(database: sqlite3.Connection, most_approvals: int) -> list[Decision]:
    """Newest first: the latest approvals and all rejections that no rule made, less their text."""
    query = (
        "SELECT decision FROM decisions WHERE json_extract(decision, '$.decider') != 'rule' "
        "AND json_extract(decision, '$.resolution') IN ('approve', 'allow', 'reject') "
        "ORDER BY rowid DESC"
    )
    found = []
    for (text,) in database.execute(query):
        decision = _decision(text)
        most_approvals -= decision.resolution != "reject"
        if most_approvals >= 0 or decision.resolution == "reject":
            found.append(msgspec.structs.replace(decision, shown=decision.shown[:2000], reason=""))
    return found


def approvals(database: sqlite3.Connection, session: int) -> list[Item]:
    query = "SELECT id, at, data FROM items WHERE session = ? AND kind = ?"
    rows = database.execute(query, (session, str(Kind.APPROVAL)))
    return [
        Item(item_id, Kind.APPROVAL, at, None, msgspec.json.decode(data), 0, 0)
        for item_id, at, data in rows
    ]
