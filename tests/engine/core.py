"""A session's core alone: no engine, no store and no event loop."""

import itertools

from cockpit_core.config.settings import Subagent
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.session import Session
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import SessionDetail

SUBAGENT = Subagent(name="coder", adapter="acp")


def context(first=1):
    ids = itertools.count(first)
    return Context(
        now=lambda: 1000,
        monotonic=itertools.count(float(first)).__next__,
        next_id=lambda _: next(ids),
        next_rev=itertools.count(first).__next__,
        stored_item=lambda *_: None,
        stored_detail=lambda key: SessionDetail(key=key),
    )


def open_session():
    times = dict.fromkeys(("created_at", "last_at", "active_at"), 0)
    record = SessionRecord(key=1, subagent="coder", adapter="acp", cwd="/", **times)
    session = Session(record, context())
    session.begin_opening(SUBAGENT, "a caller", "its token")
    session.agent_began("acp_1", "1")
    session.opened()
    taken(session)
    return session


def taken(session, kind=object):
    """Empty the outbox, and return what was in it of this kind."""
    found = [each for each in session.outbox if isinstance(each, kind)]
    session.outbox.clear()
    return found
