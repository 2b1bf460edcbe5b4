"""With each commit, leave with the keeper what the next engine needs to go on with a session."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from weakref import WeakSet

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.agents.port import Brief
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.carrier import BusyError, Carrier, attributes, carried
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.launch import Launch
from cockpit_core.engine.launches import AgentFactory
from cockpit_core.engine.resting import Resting
from cockpit_core.engine.runners import Runners
from cockpit_core.engine.session import events, saved
from cockpit_core.engine.session.session import Session
from cockpit_core.keeper.frames import Notes
from cockpit_core.store import queries
from cockpit_core.store.database import Store

logger = logging.getLogger(__name__)

SUBJECT = "session:"


@dataclass
class _Kept:
    launch_id: str
    carrier: Carrier = field(default_factory=Carrier)
    core: bytes = b""


class Keeping:
    def __init__(
        self,
        bus: Bus,
        store: Store,
        journal: Journal,
        keeper: KeeperLink,
        runners: Runners,
        resting: Resting,
    ) -> None:
        self._bus = bus
        self._store = store
        self._keeper = keeper
        self._runners = runners
        self._kept: dict[int, _Kept] = {}  # by session
        self._resting = resting
        self._unsaved: WeakSet[Launch] = WeakSet()  # whose state could not be carried
        journal.on_storing, journal.agent_name = self._save, self._agent_name
        bus.subscribe(events.Removed, self._on_removed)

    def holds(self, session: Session) -> bool:
        """Whether a next engine could go on with its agent."""
        launch = self._runners.of(session).launch
        is_kept = launch is None or (launch.brief.keeper and launch not in self._unsaved)
        return self._keeper.is_attached and bool(is_kept)

    def resume(self, session: Session, notes: Notes, create: AgentFactory) -> str:
        """Go on where the last engine's commit left the session. Returns its launch's id."""
        given: dict[str, object] = {"keeper": self._keeper}
        ours = carried(notes, "session", given)
        brief: Brief = ours["brief"]
        saved.restore(session, notes["core"], ours["subagent"])
        runner = self._runners.of(session)
        launch = runner.new_launch(brief, create)
        given |= _given(session, brief) | {"launch": launch}

        def restore(name: str, part: object) -> None:
            given[name] = part
            vars(part).update(carried(notes, name, given))

        restore("launch", launch)
        launch.agent.resume(restore)
        self._bus.publish(session, events.Resumed(carried(notes, "subscribers", given)))
        decisions = self._store.look_up(queries.decisions, session.id, 200)
        runner.carry_on(ours["under_way"], decisions)
        return brief.launch_id

    def start_afresh(self, sessions: list[Session]) -> None:
        """A new keeper has none of our notes."""
        self._kept.clear()
        self._resting.forget_notes()
        for session in sessions:
            with self._runners.change(session):
                pass  # so that the next commit saves it

    def _agent_name(self, session: Session) -> str:
        """Only while the keeper has the notes of this very launch."""
        launch, kept = self._runners.of(session).launch, self._kept.get(session.key)
        is_saved = launch and kept and kept.launch_id == launch.brief.launch_id
        return launch.agent.kept_as if launch and is_saved else ""

    def _save(self, session: Session) -> None:
        if not self._keeper.is_attached:
            return
        runner, subject = self._runners.of(session), f"{SUBJECT}{session.key}"
        launch, kept = runner.launch, self._kept.get(session.key)
        if not (launch and launch.is_ready and self.holds(session)) or session.deleting:
            self._drop(session)
            self._resting.save(session)
            return
        brief = launch.brief
        if kept is None or kept.launch_id != brief.launch_id:
            kept = self._kept[session.key] = _Kept(brief.launch_id)
            self._keeper.note(subject, None)
            self._resting.drop(session)
        ours = {"brief": brief, "subagent": session.settings.subagent}
        parts = {"launch": launch, **launch.agent.parts()}
        self._bus.publish(session, saving := events.Saving({}))
        groups: dict[str, Mapping[str, object]] = {n: attributes(p) for n, p in parts.items()}
        given = {"keeper": self._keeper}
        try:
            notes = kept.carrier.changes({"session": ours | {"under_way": runner.under_way}}, given)
            notes |= kept.carrier.changes(
                groups | {"subscribers": saving.notes}, given | _given(session, brief) | parts
            )
            if (core := saved.save(session)) != kept.core:
                kept.core = notes["core"] = core
        except Exception as error:  # a crash just now would interrupt this session, and no other
            if not isinstance(error, BusyError) and launch not in self._unsaved:
                self._unsaved.add(launch)
                logger.exception("Session %s would not outlive the engine", session.id)
            self._drop(session)
            self._resting.save(session)
        else:
            self._unsaved.discard(launch)
            self._keeper.note(subject, notes)

    def _on_removed(self, session: Session, _: events.Removed) -> None:
        self._drop(session)
        self._resting.drop(session)

    def _drop(self, session: Session) -> None:
        if self._kept.pop(session.key, None):
            self._keeper.note(f"{SUBJECT}{session.key}", None)


def _given(session: Session, brief: Brief) -> dict[str, object]:
    """An agent and its session both know a request by the identity of its `Ask`."""
    asks = {f"ask {name}": pending.ask for name, pending in session.requests.unanswered.items()}
    return {"session": session, "brief": brief, "subagent": brief.subagent, **asks}
