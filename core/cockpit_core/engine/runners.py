"""Give each session its runner, and a running agent to a session that a client needs."""

from weakref import WeakValueDictionary

from cockpit_core.agents.port import Agent
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.runner import Runner, Services
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import ended
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Role, State


class Runners:
    """A closed session's runner lasts only while one of its tasks or a command holds it."""

    def __init__(self, services: Services) -> None:
        self.stopping = False  # the engine is, so no session may open
        self._services = services
        self._by_key: WeakValueDictionary[int, Runner] = WeakValueDictionary()
        self._open: dict[int, Runner] = {}
        services.bus.subscribe(events.Changed, self._on_changed)

    def of(self, session: Session) -> Runner:
        runner = self._by_key.get(session.key)
        if runner is None or runner.session is not session:
            runner = self._by_key[session.key] = Runner(session, self._services)
        return runner

    def change(self, session: Session) -> Gate:
        return self.of(session).change()

    def with_launch(self, launch_id: str) -> Runner | None:
        runners = self._open.values()
        return next(
            (r for r in runners if r.launch and r.launch.brief.launch_id == launch_id), None
        )

    async def ready(self, peer: Peer, session: Session) -> Agent:
        """The session's agent, revived if need be. Calls that come together share one start."""
        registry, runner, record = self._services.registry, self.of(session), session.record
        registry.check_may_act(peer, session)
        if session.record.sandbox and session.state is State.IDLE:
            await runner.look_for_gaps()
        runner.restart_if_outdated()
        if not session.is_open:
            subagent = self._services.subagents.resolve(peer.env, record.subagent, record.adapter)
            self.check_room()
            # The operator who steps in does not take the session from its caller.
            if peer.role is not Role.CALLER and (owner := session.ownership.resting_owner):
                runner.start(peer, subagent, owner, None, worktree=False)
            else:
                runner.start(peer, subagent, peer.as_owner, peer.token, worktree=False)
        elif not session.ownership.owner:  # its caller has gone, and it is finishing a turn
            with runner.change():
                session.ownership.give(peer.as_owner, peer.token)
        if starting := runner.starting:
            await ended(starting)
            if not starting.cancelled() and (error := starting.exception()):
                raise error
        if runner.agent is None or session.state is State.OPENING:
            if record.closed_reason == "exited" and record.error:
                raise record.error.error()
            message = f"Session {session.id or session.name} was closed while it started."
            raise CockpitError(Code.SESSION_NOT_FOUND, f"{message} Open it again if you need it.")
        registry.check_may_act(peer, session)
        return runner.agent

    def refuse_new_sessions(self) -> None:
        self.stopping = True

    def check_room(self) -> None:
        if self.stopping:
            raise CockpitError(Code.INTERNAL_ERROR, "The engine is stopping. Try again.")
        if len(self._open) >= (most := self._services.config.current().max_sessions):
            raise CockpitError(
                Code.LIMIT_EXCEEDED,
                f"{most} sessions are open, which is the limit. Close one, or raise "
                "`limits.sessions` in config.toml.",
            )

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        if not session.is_open:
            self._open.pop(session.key, None)
        elif session.key not in self._open:
            self._open[session.key] = self.of(session)
