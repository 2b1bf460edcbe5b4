"""Park a session whose vendor says that its usage limit is reached, or hand it to its fallback."""

from msgspec.structs import replace

from cockpit_core.engine import clock
from cockpit_core.engine.commands.handover import hand_over
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.tasks import Due
from cockpit_core.views.tasks import waiting_words


class UsageLimits:
    """A parked session holds no process. The queue revives it when its time has come."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        parts.bus.subscribe(events.Parked, self._on_parked)

    def _on_parked(self, session: Session, _: events.Parked) -> None:
        parts, due = self._parts, session.record.due
        if due is None or session.turn:
            return
        client, fallback = parts.environments.of(session), session.settings.subagent.fallback
        parts.runners.of(session).close("waiting", keep_queue=True)
        if client and fallback and fallback not in session.record.limited:
            with parts.runners.change(session):
                session.rounds.set_due(replace(due, waiting=replace(due.waiting, why="handover")))
            parts.tasks.spawn(self._fall_back(session, client, fallback, due))
        else:
            self._park(session, due)

    async def _fall_back(self, session: Session, client: Peer, name: str, due: Due) -> None:
        try:
            await hand_over(self._parts, client, session, name, only_if_due=True)
        except CockpitError as error:
            if session.record.due:
                self._park(session, due, f"{name} cannot take over. {error.message}")

    def _park(self, session: Session, due: Due, problem: str = "") -> None:
        with self._parts.runners.change(session):
            session.rounds.set_due(due)
            title = f"Parked: {waiting_words(due.waiting, clock.now())}. It goes on by itself"
            session.notice("warning", title, description=problem)
