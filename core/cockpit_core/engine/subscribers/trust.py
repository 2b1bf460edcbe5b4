"""Ask the operator once whether to trust a project. No turn waits for the answer."""

import asyncio

from msgspec.structs import replace

from cockpit_core.agents.trust.judgement import remember
from cockpit_core.agents.trust.standing import Standing
from cockpit_core.engine import carrier, clock
from cockpit_core.engine.bus import Tick
from cockpit_core.engine.commands.decisions import decide
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.feed import Settled
from cockpit_core.model.requests import Decision, Question
from cockpit_core.model.results import TurnResult
from cockpit_core.model.text import exact_line
from cockpit_core.store.records import DecisionRow

_MOST_NAMED = 30
_SUBJECT = "trust:"
_FORM = {
    "type": "object",
    "properties": {"trust": {"type": "boolean", "title": "Trust this project", "default": False}},
    "required": ["trust"],
}


class Trust:
    """A question is shown under the session that raised it, and stays when that one closes."""

    def __init__(self, parts: Parts) -> None:
        self.handlers = {commands.Answer: self._answer}
        self._parts = parts
        self._waiting: dict[str, tuple[Question, Session]] = {}  # by project
        self._settled: dict[str, str] = {}  # by question, who settled it
        self._answering = asyncio.Lock()
        self._looked_at: Tick | None = None
        parts.summaries.add_requests(lambda: [question for question, _ in self._waiting.values()])
        parts.bus.subscribe(events.Opened, self._on_opened)
        parts.bus.subscribe(events.Removed, self._on_removed)
        parts.bus.subscribe(Tick, self._on_tick)

    def take_over(self) -> None:
        for project, notes in self._parts.keeper.take_notes(_SUBJECT).items():
            question, standing = carrier.loads(notes[""])
            if asker := self._parts.registry.get(question.session):
                with self._parts.runners.change(asker):
                    asker.settings.set_standing(standing)
                self._waiting[project] = question, asker

    def _on_opened(self, session: Session, _: events.Opened) -> None:
        if question := self._ask(session):
            with self._parts.runners.change(session):
                session.details.warn(
                    f"The operator is asked whether to trust it, as {question.id} in the inbox of "
                    "`cockpit`. Nothing waits for the answer."
                )

    def _on_removed(self, session: Session, _: events.Removed) -> None:
        for question, asker in list(self._waiting.values()):
            if asker.key == session.key:
                self._withdraw(question, asker, "its session was deleted")
                for other in list(self._parts.registry.open.values()):
                    if other.id and other.settings.standing.project == question.project:
                        self._ask(other)

    def _on_tick(self, _: Session, tick: Tick) -> None:
        if tick != self._looked_at and not self._answering.locked():  # once for all the sessions
            self._looked_at = tick
            for question, asker in list(self._waiting.values()):
                if self._is_decided(asker):
                    self._withdraw(question, asker, "it has been decided elsewhere")

    def _is_decided(self, session: Session) -> bool:
        """The answer may also have come while the session's agent was starting."""
        return self._parts.subagents.word_on(session.settings.standing) is not None

    def _ask(self, session: Session) -> Question | None:
        found = session.settings.standing
        if not found.to_ask or self._is_decided(session):
            return None
        if found.project not in self._waiting:
            question = Question(
                id=f"qu_{self._parts.counters.take('question')}",
                session=session.key,
                turn_id=None,
                at=clock.now(),
                tool_call_id=None,
                message=_message(found),
                schema=_FORM,
                project=found.project,
            )
            self._waiting[found.project] = question, session
            self._parts.keeper.note(
                _SUBJECT + found.project, {"": carrier.dumps((question, found))}
            )
            self._parts.bus.publish(session, events.RequestShown(question))
        return self._waiting[found.project][0]

    async def _answer(self, peer: Peer, command: commands.Answer) -> TurnResult:
        parts = self._parts
        ours = [pair for pair in self._waiting.values() if pair[0].id == command.request]
        if not ours and command.request not in self._settled:
            return await decide(parts, peer, command)
        peer.must_be_operator("say whether a project is trusted")
        session = parts.registry.find(peer, command.session)
        sent = bool(ours) and await parts.tasks.finish(self._keep(peer, command, *ours[0]))
        present = await parts.waits.present(peer, session, deliver=False)
        late = replace(present, sent=False, settled_by=self._settled[command.request])
        return present if sent else late

    async def _keep(
        self, peer: Peer, command: commands.Answer, question: Question, asker: Session
    ) -> bool:
        """A dismissed question comes again at the next start. False if another answer was first."""
        trusts = (command.content or {}).get("trust") if command.action == "accept" else False
        if not isinstance(trusts, bool):
            message = f"{question.id} takes yes or no: `cockpit answer {question.id} yes`."
            raise CockpitError(Code.INVALID_OPTION, message)
        async with self._answering:
            if question.id in self._settled:
                return False
            reason = "trusted" if trusts else "not trusted"
            decision = _decision(question, asker, command.action, peer.name, reason)
            await self._parts.journal.commit(DecisionRow(decision))
            if command.action != "cancel":
                await asyncio.to_thread(remember, self._parts.home, question.project, trusts)
            self._settle(question, asker, decision)
        return True

    def _withdraw(self, question: Question, asker: Session, why: str) -> None:
        decision = _decision(question, asker, "cancel", "engine", why)
        self._parts.journal.add(DecisionRow(decision))
        self._settle(question, asker, decision)

    def _settle(self, question: Question, asker: Session, decision: Decision) -> None:
        if question.id not in self._settled:
            del self._waiting[question.project]
            self._parts.keeper.note(_SUBJECT + question.project, None)
            self._settled[question.id] = decision.by
            settled = Settled(question.id, decision.resolution, decision.decider, decision.by)
            self._parts.bus.publish(asker, events.RequestSettled(settled))


def _message(found: Standing) -> str:
    named = [_literal(entry) for entry in found.to_ask[:_MOST_NAMED]]
    more = f" and {len(found.to_ask) - _MOST_NAMED} more" if found.to_ask[_MOST_NAMED:] else ""
    return (
        f"Trust {_literal(found.project)}? It has programs or allow rules of its own: "
        f"{', '.join(named)}{more}.\n\n"
        "Agents work there without them for now. A yes lets every agent run them unasked, there "
        "and in its worktrees, also after they change."
    )


def _literal(name: str) -> str:
    """A question is drawn as Markdown, and these names are a stranger's."""
    return f"`{exact_line(name).replace('`', chr(39))}`"


def _decision(question: Question, asker: Session, resolution: str, by: str, why: str) -> Decision:
    return Decision(
        at=clock.now(),
        request=question.id,
        type="question",
        session=asker.id,
        subagent=asker.record.subagent,
        shown=question.message,
        resolution=resolution,
        decider=by,
        by=by,
        reason=why,
    )
