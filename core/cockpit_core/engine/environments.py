"""The environment in which a session's work goes on once its client has left."""

from cockpit_core.agents import catalog
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.runners import Runners
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.subagents import Subagents
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role


class Environments:
    """An environment holds secrets, so it is never stored. Where an engine has ended with one,
    the first client of the session's owner that can run its agent stands in.
    """

    def __init__(self, bus: Bus, runners: Runners, subagents: Subagents) -> None:
        self._runners = runners
        self._subagents = subagents
        self._clients: dict[int, Peer] = {}  # by session
        self.latest: Peer | None = None  # the last person or script that called
        bus.subscribe(events.Opened, self._on_opened)
        bus.subscribe(events.Changed, self._on_changed)

    def of(self, session: Session) -> Peer | None:
        if launch := self._runners.of(session).launch:
            brief = launch.brief
            self.keep(session, Peer(Role.SCRIPT, "", dict(brief.client_env), brief.client_cwd))
        return self._clients.get(session.key)

    def keep(self, session: Session, client: Peer) -> None:
        self._clients[session.key] = client

    def offer(self, client: Peer, sessions: list[Session]) -> None:
        """Lend this client's environment to those of the sessions that lack one."""
        if client.role is Role.OPERATOR or (client.role is Role.SCRIPT and not self._has_operator):
            self.latest = client
        fits: dict[str, bool] = {}
        for session in sessions:
            record = session.record
            theirs = client.role is not Role.CALLER or record.caller == client.token != ""
            if session.key in self._clients or not theirs or self.of(session):
                continue
            if record.subagent not in fits:
                fits[record.subagent] = self._can_run(client, record.subagent)
            if fits[record.subagent]:
                self.keep(session, client)
                with self._runners.change(session):
                    pass  # whatever waited for it looks again

    @property
    def _has_operator(self) -> bool:
        return self.latest is not None and self.latest.role is Role.OPERATOR

    def _can_run(self, client: Peer, name: str) -> bool:
        try:
            subagent = self._subagents.resolve(client.env, name)
            return catalog.is_installed(subagent, client.env, client.cwd)
        except CockpitError:
            return False

    def _on_opened(self, session: Session, _: events.Opened) -> None:
        self.of(session)

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        if session.removed or not (session.is_open or session.is_busy):
            self._clients.pop(session.key, None)
