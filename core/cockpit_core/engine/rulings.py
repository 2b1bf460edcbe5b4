"""Put the policy to each request before any person sees it."""

from cockpit_core.engine.bus import Bus
from cockpit_core.engine.rules import Rules, project_of
from cockpit_core.engine.runners import Runners
from cockpit_core.engine.session import events
from cockpit_core.engine.session.requests import Answer, Pending
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.subagents import Subagents
from cockpit_core.model.requests import Approval, Option, Question
from cockpit_core.policy.grants import exact_grant, suggest_pattern
from cockpit_core.policy.likeness import likeness


class Rulings:
    def __init__(self, bus: Bus, runners: Runners, subagents: Subagents, rules: Rules) -> None:
        self._runners = runners
        self._subagents = subagents
        self._rules = rules
        bus.subscribe(events.RequestArrived, self._on_arrived)
        bus.subscribe(events.CallRevised, self._on_revised)

    def describe(self, session: Session, pending: Pending) -> None:
        """Say who may approve a request, and what a rule made from it would cover."""
        agent = self._runners.of(session).agent
        if agent and isinstance(request := pending.request, Approval):
            call, cwd = request.call, session.record.cwd
            risks = self._rules.risks(session, call)
            with self._runners.change(session):
                session.requests.describe(
                    pending,
                    plain_option=agent.plain_option(request.options),
                    covers=exact_grant(call, cwd).text,
                    pattern=suggest_pattern(call, cwd),
                    operator_only=session.settings.operator_approves or bool(risks),
                    risks=risks,
                )

    def liken(self, session: Session, pending: Pending) -> None:
        """Say which other requests mean the same as this one, with the files as they are now."""
        if not isinstance(request := pending.request, Approval):
            return
        record, found = session.record, ""
        if not request.risks and self._is_plain(session, pending, request):
            worktree = record.worktree.path if record.worktree else ""
            setting = record.guard, session.settings.subagent.env
            found = likeness(request.call, record.cwd, worktree, project_of(session), setting)
        with self._runners.change(session):
            session.requests.describe(pending, likeness=found)

    def deny_if_forbidden(self, session: Session, pending: Pending) -> str:
        """Refuse a waiting approval that a deny rule matches now. Returns that rule, or ""."""
        self._subagents.refresh(session)
        if pending.answer is None and isinstance(request := pending.request, Approval):
            verdict = self._rules.verdict(session, request.call)
            if verdict.effect == "deny":
                self._answer(session, pending, _refusal(request, verdict.rule, verdict.why))
                return verdict.rule
        return ""

    def allow_covered(self, session: Session, rule: str) -> list[Pending]:
        """Approve the waiting requests that a new rule covers."""
        covered = []
        for pending in session.requests.shown.values():
            if (
                isinstance(request := pending.request, Approval)
                and pending.answer is None
                and self._is_plain(session, pending, request)
                and self._rules.verdict(session, request.call).effect == "allow"
            ):
                self._answer(session, pending, _approval(request, "allow", rule))
                covered.append(pending)
        return covered

    def _on_arrived(self, session: Session, event: events.RequestArrived) -> None:
        if (pending := session.requests.unanswered.get(event.item_id)) is None:
            return
        try:
            self._subagents.refresh(session)
            self.describe(session, pending)
            self._rule_on(session, pending)
            if pending.answer is None:
                self.liken(session, pending)
        finally:  # whatever went wrong, no request may wait unseen
            if pending.answer is None and event.item_id in session.requests.unanswered:
                with self._runners.change(session):
                    session.requests.show(pending)

    def _on_revised(self, session: Session, event: events.CallRevised) -> None:
        if pending := session.requests.unanswered.get(event.item_id):
            self.describe(session, pending)
            self.liken(session, pending)
            self.deny_if_forbidden(session, pending)

    def _rule_on(self, session: Session, pending: Pending) -> None:
        request, unattended = pending.request, session.settings.unattended
        if isinstance(request, Question):
            if unattended:
                # An empty form is a valid answer only when nothing in it is required.
                yes = not request.schema.get("required")
                resolution = "accept" if yes else "decline"
                answer = Answer(resolution=resolution, decider="rule", by="auto", yes=yes)
                self._answer(session, pending, answer)
            return
        verdict = self._rules.verdict(session, request.call)
        plain = self._is_plain(session, pending, request)
        if verdict.effect == "deny":
            self._answer(session, pending, _refusal(request, verdict.rule, verdict.why))
        elif verdict.effect == "allow" and plain:
            self._answer(session, pending, _approval(request, "auto", verdict.rule))
        elif unattended and request.plain_option is None:
            with self._runners.change(session):
                session.requests.cancel(pending, "under auto, nobody can choose")
        elif unattended:
            why = verdict.why if plain else "wider permissions need a person"
            self._answer(session, pending, _refusal(request, "auto", f"Refused under auto: {why}"))

    def _is_plain(self, session: Session, pending: Pending, request: Approval) -> bool:
        """Whether there is a yes that allows this one call and no more."""
        agent = self._runners.of(session).agent
        offered = request.plain_option is not None
        return offered and agent is not None and not agent.widens_access(pending.ask)

    def _answer(self, session: Session, pending: Pending, answer: Answer) -> None:
        with self._runners.change(session):
            session.requests.answer(pending, answer)


def reject_option(request: Approval) -> Option | None:
    return next((option for option in request.options if option.kind == "reject_once"), None)


def _approval(request: Approval, resolution: str, rule: str) -> Answer:
    option_id = request.plain_option
    return Answer(resolution=resolution, decider="rule", by=rule, yes=True, option_id=option_id)


def _refusal(request: Approval, rule: str, reason: str) -> Answer:
    option_id = no.option_id if (no := reject_option(request)) else None
    return Answer(resolution="deny", decider="rule", by=rule, option_id=option_id, reason=reason)
