import json
import socket

import psutil

from cockpit_core.client import dial
from cockpit_core.model import commands as c
from tests.support.lab import until


def mirrored(client, key):
    items = {}
    for change in (t for changes in list(client.changes) for t in changes.transcripts):
        if change.session == key:
            items = {} if change.reset else items
            for item in change.items:
                items[item.position] = type(item)(*json.loads(json.dumps(_fields(item))))
            for append in change.appends:
                items[append.position].append(append.text)
    return {position: (item.id, item.data) for position, item in items.items()}


def _fields(item):
    return [getattr(item, name) for name in item.__struct_fields__]


def test_a_watcher_ends_up_with_the_stored_transcript_and_gets_streamed_text_once(shared_lab):
    shared_lab.scripted("coder")
    client = shared_lab.client()
    opened = client.call(c.Open("coder", "."))
    client.call(c.Watch((opened.key,)))
    until(lambda: client.changes)
    steps = "plan 2; flood 300 500; history 20 100; plan 3; flood 100 500"
    output = client.call(c.Prompt(opened.turn.session, steps)).output
    items = client.call(c.History(opened.turn.session)).items
    until(lambda: mirrored(client, opened.key) == {i.position: (i.id, i.data) for i in items})
    changes = [t for pushed in client.changes for t in pushed.transcripts]
    sent = [i.text for t in changes for i in t.items if i.kind == "message"]
    sent += [append.text for t in changes for append in t.appends]
    assert len("".join(sent)) <= len(output)


def test_history_pages_join_up_in_both_directions(shared_lab):
    shared_lab.scripted("coder")
    client = shared_lab.client()
    session = client.call(c.Open("coder", ".", text="history 250")).turn.session
    whole = client.call(c.History(session, limit=1000))
    newest = client.call(c.History(session, limit=100, newest=True))
    older = client.call(c.History(session, stop=newest.items[0].position, limit=1000))
    assert (whole.more, newest.more, older.more) == (False, True, False)
    assert older.items + newest.items == whole.items
    assert [hit.excerpt for hit in client.call(c.Search("READ ITEM-246"))] == ["Read item-246"]


def test_a_client_that_stops_reading_slows_nobody_and_is_not_buffered_for(shared_lab):
    shared_lab.scripted("coder")
    client = shared_lab.client()
    opened = client.call(c.Open("coder", ".", text='SCRIPT: [{"say": "x", "repeat": 1000000}]'))
    engine = psutil.Process(client.engine_pid)
    before = engine.memory_info().rss
    link, _ = dial.connect(str(shared_lab.home), dial.hello("observer", env={}), start=False)
    with link:
        calls = [("Watch", {"sessions": [opened.key]})]
        calls += [("Output", {"session": opened.turn.session})] * 1000  # a gigabyte of replies
        for number, (command, arguments) in enumerate(calls):
            call = {"type": "call", "id": number, "command": command, "arguments": arguments}
            try:
                link.send(json.dumps(call).encode() + b"\n", socket.MSG_DONTWAIT)
            except BlockingIOError:
                break
        assert client.call(c.Prompt(opened.turn.session, "flood 20000")).outcome == "done"
        assert engine.memory_info().rss - before < 100 * 2**20
