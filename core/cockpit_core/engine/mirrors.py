"""What this engine knows of its hosts' sessions, and what each client has yet to hear of that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from cockpit_core.engine.peers import Peer
from cockpit_core.model.feed import Changes, Settled, TranscriptChange
from cockpit_core.model.hosts import KEYS
from cockpit_core.model.items import Item
from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import HostState, Role, SessionDetail, SessionSummary, State

_TAIL = 100  # items kept of a watched transcript, for the next client that watches it
_MOST_KEPT = 1_000_000  # rows, ids and requests of one host
_MOST_CHANGES = 200  # a client that has missed more starts again from the tail


@dataclass
class _Tail:
    count: int = 0
    items: dict[int, Item] = field(default_factory=dict)  # by position

    def take(self, change: TranscriptChange) -> None:
        """An item may be on its way to a client, so none is changed in place."""
        self.count = change.count
        for append in change.appends:
            if item := self.items.get(append.position):
                *earlier, last = item.data["content"]
                content = [*earlier, last | {"text": last["text"] + append.text}]
                data = item.data | {"content": content}
                self.items[item.position] = replace(item, data=data, rev=append.rev)
        self.items |= {item.position: item for item in change.items}
        if change.items:
            self.items = {n: item for n, item in self.items.items() if n >= self.count - _TAIL}

    def whole(self, key: int) -> TranscriptChange:
        items = [self.items[position] for position in sorted(self.items)]
        return TranscriptChange(session=key, count=self.count, reset=True, items=items)


class Mirror:
    """One host's feed so far, with the ids and keys that they have on this machine."""

    def __init__(self, state: HostState) -> None:
        self.state = state
        self.is_loaded = False
        self.sessions: dict[int, SessionSummary] = {}
        self.ids: set[str] = set()  # that its sessions have had
        self.requests: dict[str, Request] = {}
        self.details: dict[int, SessionDetail] = {}
        self.tails: dict[int, _Tail] = {}
        self.problems: list[str] = []

    def apply(self, changes: Changes, watched: set[int]) -> Changes:
        """Returns what has changed for someone who knew the mirror as it was."""
        if len(self.ids) + len(self.sessions) + len(self.requests) > _MOST_KEPT:
            raise ValueError("more sessions or requests than a machine can have")
        self.ids.update(each.id for each in changes.sessions)
        removed, settled = list(changes.removed), list(changes.settled)
        if changes.reset:
            removed += self.sessions.keys() - {each.key for each in changes.sessions}
            gone = self.requests.keys() - {each.id for each in changes.requests}
            settled += [Settled(each, "settled", "engine", self.state.name) for each in gone]
        self.is_loaded |= changes.reset
        self.sessions |= {each.key: each for each in changes.sessions}
        self.requests |= {each.id: each for each in changes.requests}
        self.details |= {each.key: each for each in changes.details if each.key in watched}
        for key in removed:
            self.sessions.pop(key, None)
        for each in settled:
            self.requests.pop(each.id, None)
        for change in changes.transcripts:
            if change.reset and change.session in watched:
                self.tails[change.session] = _Tail()
            if tail := self.tails.get(change.session):
                tail.take(change)
        self.problems = self.problems if changes.problems is None else changes.problems
        transcripts = [each for each in changes.transcripts if each.session in self.tails]
        return replace(changes, removed=removed, settled=settled, transcripts=transcripts)

    def row(self, session: SessionSummary, peer: Peer) -> SessionSummary:
        acts_on_all = peer.role in (Role.OPERATOR, Role.SCRIPT)
        mine = acts_on_all and session.state is not State.CLOSED
        return replace(session, mine=mine, stale=bool(self.state.trouble))


class Mirrors:
    def __init__(self) -> None:
        self.by_first_key: dict[int, Mirror] = {}
        self.watched: set[int] = set()
        # Told of each change, with the rows that the changed sessions had before.
        self.listeners: list[Callable[[Changes, dict[int, SessionSummary]], None]] = []
        self.on_watched: Callable[[], None] = lambda: None
        self._backlogs: set[Backlog] = set()

    def __iter__(self) -> Iterator[Mirror]:
        return iter(self.by_first_key.values())

    def of(self, key: int) -> Mirror | None:
        return self.by_first_key.get(key - key % KEYS)

    def session(self, key: int) -> SessionSummary | None:
        return mirror.sessions.get(key) if (mirror := self.of(key)) else None

    def current_sessions(self) -> Iterator[SessionSummary]:
        return (row for each in self if not each.state.trouble for row in each.sessions.values())

    def requests(self) -> list[Request]:
        return [request for mirror in self for request in mirror.requests.values()]

    def problems(self) -> list[str]:
        away = [each.state for each in self if each.state.trouble and not each.state.is_connecting]
        found = [each.problem for each in away]
        if len(away) > 2:
            names = ", ".join(each.name for each in away[:10]) + (", …" if away[10:] else "")
            found = [f"{len(away)} hosts are out of date: {names}. `cockpit hosts` says why."]
        return found + [text for each in self if not each.state.trouble for text in each.problems]

    def take(self, mirror: Mirror, changes: Changes) -> None:
        before = {k: old for row in changes.sessions if (old := mirror.sessions.get(k := row.key))}
        if not mirror.is_loaded:  # its history is no news
            before = {row.key: row for row in changes.sessions}
        changes = mirror.apply(changes, self.watched)
        for listener in self.listeners:
            listener(changes, before)
        for backlog in self._backlogs:
            backlog.take(changes)

    def set_state(self, mirror: Mirror, state: HostState) -> None:
        was_stale, mirror.state = bool(mirror.state.trouble), state
        rows = list(mirror.sessions.values()) if was_stale != bool(state.trouble) else []
        for backlog in self._backlogs:
            backlog.take(Changes(seq=0, sessions=rows))

    def remove(self, first_key: int) -> None:
        self.take(self.by_first_key[first_key], Changes(seq=0, reset=True))
        del self.by_first_key[first_key]

    def follow(self, backlog: "Backlog", following: bool = True) -> None:
        """Call again whenever it watches other sessions."""
        (self._backlogs.add if following else self._backlogs.discard)(backlog)
        watched = {key for each in self._backlogs for key in each.watched}
        for key in self.watched - watched:
            if mirror := self.of(key):
                mirror.tails.pop(key, None)
                mirror.details.pop(key, None)
        if watched != self.watched:
            self.watched = watched
            self.on_watched()


class Backlog:
    """What one client has not been told of other hosts. `wake` is given whether that is urgent."""

    def __init__(self, mirrors: Mirrors, peer: Peer, wake: Callable[[bool], None]) -> None:
        self.watched: set[int] = set()
        self._mirrors, self._peer, self._wake = mirrors, peer, wake
        self._sessions: set[int] = set()
        self._removed: set[int] = set()
        self._details: set[int] = set()
        self._requests: dict[str, Request] = {}
        self._known_requests: set[str] = set()
        self._settled: list[Settled] = []
        self._transcripts: list[TranscriptChange] = []
        self._hosts: list[HostState] = []

    def watch(self, keys: set[int]) -> None:
        fresh, self.watched = keys - self.watched, keys
        self._details |= fresh
        self._start_from_tails(fresh)
        self._mirrors.follow(self)

    def take(self, changes: Changes) -> None:
        self._sessions.update(each.key for each in changes.sessions)
        self._removed.update(changes.removed)
        self._details.update(each.key for each in changes.details)
        self._requests |= {each.id: each for each in changes.requests}
        for settled in changes.settled:
            self._requests.pop(settled.id, None)
            if settled.id in self._known_requests:
                self._known_requests.remove(settled.id)
                self._settled.append(settled)
        self._transcripts += [each for each in changes.transcripts if each.session in self.watched]
        if len(self._transcripts) > _MOST_CHANGES:
            self._start_from_tails(self.watched)
        self._wake(bool(changes.requests))

    def added_to(self, changes: Changes) -> Changes:
        mirrors, hosts = self._mirrors, [each.state for each in self._mirrors]
        if not (hosts or self._hosts):
            return changes
        keys, requests = self._sessions, list(self._requests.values())
        if changes.reset:
            keys, requests = {key for each in mirrors for key in each.sessions}, mirrors.requests()
        self._known_requests.update(each.id for each in requests)
        rows = [
            mirror.row(mirror.sessions[key], self._peer)
            for key in sorted(keys)
            if (mirror := mirrors.of(key)) and key in mirror.sessions
        ]
        details = [
            mirror.details[key]
            for key in self._details & self.watched
            if (mirror := mirrors.of(key)) and key in mirror.details
        ]
        changes = replace(
            changes,
            sessions=changes.sessions + rows,
            removed=changes.removed + [k for k in self._removed if mirrors.session(k) is None],
            requests=sorted(changes.requests + requests, key=lambda request: request.at),
            settled=changes.settled + self._settled,
            details=changes.details + details,
            transcripts=changes.transcripts + self._transcripts,
            hosts=None if hosts == self._hosts else hosts,
        )
        self._sessions, self._removed, self._details = set(), set(), set()
        self._requests, self._settled, self._transcripts, self._hosts = {}, [], [], hosts
        return changes

    def _start_from_tails(self, keys: set[int]) -> None:
        kept = self.watched - keys
        self._transcripts = [each for each in self._transcripts if each.session in kept]
        for key in keys:
            if (mirror := self._mirrors.of(key)) and (tail := mirror.tails.get(key)):
                self._transcripts.append(tail.whole(key))
