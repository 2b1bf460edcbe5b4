"""Put the policy to each request before any person sees it, and keep the rules that people add."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from cockpit_core.config.saved_rules import SavedRules
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.deciding import Job, reject_option
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.requests import is_unanswered
from cockpit_core.engine.session import Pending, Session
from cockpit_core.model import commands
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import Action, Approval, Question, RuleEntry
from cockpit_core.model.results import Explanation
from cockpit_core.model.sessions import Role
from cockpit_core.policy.grants import Grant, exact_grant, pattern_grant
from cockpit_core.policy.rules import RuleError
from cockpit_core.policy.verdict import Policy, judge

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_EFFECTS: tuple[Literal["allow", "deny"], ...] = ("deny", "allow")


class Ruling:
    def __init__(self, engine: "Engine") -> None:
        self.problem: str | None = None  # what is wrong with the saved rules' file
        self._engine = engine
        self._saved = SavedRules(engine.home)
        self._last_saved: tuple[RuleEntry, ...] = ()

    def verdict(self, session: Session, call: ToolCall) -> Explanation:
        assert session.subagent is not None
        policy = self._policy(session.subagent, session.record.approvals_taken)
        grants = [
            grant
            for grant, maker in session.grants.items()
            if maker is Role.OPERATOR or not session.operator_approves
        ]
        verdict = judge(call, session.record.cwd, policy, grants)
        return _doubted(verdict, self.problem or session.config_problem)

    def rule_on(self, session: Session, pending: Pending, *, denials_only: bool = False) -> bool:
        """Decide the request if the policy does. False if it is for a person."""
        assert session.subagent is not None and session.agent is not None
        unattended = session.subagent.approvals == "auto" and not session.record.approvals_taken
        if isinstance(request := pending.request, Question):
            if unattended:
                # An empty form is a valid answer only when nothing in it is required.
                action: Action = "decline" if request.schema.get("required") else "accept"
                job = self._engine.deciding.answer(session, pending, action, {}, ("rule", "auto"))
                self._run(session, pending, job)
            return unattended
        verdict = self.verdict(session, request.call)
        plain = request.plain_option is not None and not session.agent.widens_access(pending.ask)
        if verdict.effect == "deny":
            self._choose(session, pending, request, "deny", verdict.rule, verdict.why)
        elif denials_only:
            return False
        elif verdict.effect == "allow" and plain:
            self._choose(session, pending, request, "auto", verdict.rule)
        elif unattended and request.plain_option is None:
            self._engine.requests.cancel(session, pending, "under auto, nobody can choose")
        elif unattended:
            why = verdict.why if plain else "wider permissions need a person"
            self._choose(session, pending, request, "deny", "auto", f"Refused under auto: {why}")
        else:
            return False
        return True

    def prepare_grant(
        self, peer: Peer, session: Session, request: Approval, command: commands.Allow
    ) -> Callable[[], Awaitable[None]]:
        """Check the rule that `allow` would keep. Call the result once the approval is recorded."""
        cwd = session.record.cwd
        pattern = (command.pattern or "").strip()
        if command.save:
            peer.must_be_operator("save a rule")
            if not (pattern := pattern or request.pattern):
                message = "There is no rule to save. Give a pattern, such as shell(npm test)."
                raise CockpitError(Code.INVALID_OPTION, message)
        try:
            grant = pattern_grant(pattern) if pattern else exact_grant(request.call, cwd)
        except RuleError as error:
            raise CockpitError(Code.INVALID_OPTION, str(error)) from None
        if pattern and not self._covers(session, request.call, grant):
            message = f"{pattern} does not cover {request.id}. Correct it, or approve just once."
            raise CockpitError(Code.INVALID_OPTION, message)
        if command.save:
            self._saved.current()  # a broken file fails now, before anything is approved

        async def keep() -> None:
            if command.save:
                self._saved.add(RuleEntry("allow", pattern, "saved", session.record.subagent))
            elif session.is_open and not grant.empty:
                session.grants[grant] = peer.role
            covered = [
                self._choose(session, pending, other, "allow", grant.text)
                for pending in list(session.pending.values())
                if isinstance(other := pending.request, Approval)
                and not pending.decider
                and other.plain_option is not None
                and session.agent
                and not session.agent.widens_access(pending.ask)
                and self.verdict(session, other.call).effect == "allow"
            ]
            if covered:
                await asyncio.wait(covered)

        return keep

    async def rules(self, _peer: Peer, _command: commands.Rules) -> list[RuleEntry]:
        configured = _configured(self._engine.config().subagents.values())
        granted = [
            RuleEntry("allow", grant.text, "session", session.record.subagent, session.id)
            for session in self._engine.sessions.active.values()
            for grant in session.grants
        ]
        return [*configured, *self._saved.current(), *granted]

    async def revoke(self, peer: Peer, command: commands.RevokeRule) -> None:
        rule = command.rule
        if rule.source == "config":
            message = f"{rule.text} is in your config, which we never rewrite. Remove it there."
            raise CockpitError(Code.INVALID_OPTION, message)
        if rule not in await self.rules(peer, commands.Rules()):
            message = f"There is no rule {rule.text}. `cockpit rules` lists them."
            raise CockpitError(Code.INVALID_OPTION, message)
        if rule.source == "session":
            session = self._engine.sessions.find_to_act(peer, rule.session)
            session.grants = {g: by for g, by in session.grants.items() if g.text != rule.text}
            self._engine.sessions.note(session)
            return
        if rule.effect == "deny":
            peer.must_be_operator("revoke a deny rule")
        self._saved.remove(rule)

    async def check(self, peer: Peer, command: commands.CheckRule) -> Explanation:
        subagent = self._engine.subagents.resolve(peer, command.subagent)
        call = ToolCall(kind="execute", command=command.command)
        return _doubted(judge(call, peer.cwd, self._policy(subagent)), self.problem)

    def saved_rules(self) -> tuple[RuleEntry, ...]:
        """The file's rules, or its last good ones."""
        try:
            self._last_saved, self.problem = self._saved.current(), None
        except CockpitError as error:
            self.problem = error.message
        return self._last_saved

    def in_force(self, session: Session, subagent: Subagent) -> Subagent:
        """The config with what has been added outside it, as an adapter needs it at launch."""
        approver = "operator" if session.record.approvals_taken else subagent.approver
        return replace(subagent, approver=approver, deny=self._policy(subagent).deny)

    def _covers(self, session: Session, call: ToolCall, grant: Grant) -> bool:
        """Other rules may cover the rest of a list of commands."""
        assert session.subagent is not None
        policy = Policy("ask", self._policy(session.subagent).allow, ())
        return judge(call, session.record.cwd, policy, [*session.grants, grant]).effect == "allow"

    def _policy(self, subagent: Subagent, approvals_taken: bool = False) -> Policy:
        saved = [rule for rule in self.saved_rules() if rule.subagent in ("", subagent.name)]
        taken = approvals_taken and subagent.approvals == "auto"
        return Policy(
            "ask" if taken else subagent.approvals,
            (*subagent.allow, *(rule.text for rule in saved if rule.effect == "allow")),
            (*subagent.deny, *(rule.text for rule in saved if rule.effect == "deny")),
        )

    def _choose(
        self,
        session: Session,
        pending: Pending,
        request: Approval,
        resolution: str,
        rule: str,
        reason: str = "",
    ) -> asyncio.Task[None]:
        allows, no = resolution != "deny", reject_option(request)
        option_id = request.plain_option if allows else no.option_id if no else None
        decision = self._engine.requests.decision(
            session, pending, resolution, "rule", rule, option_id, reason
        )
        job = self._engine.deciding.choose(session, pending, decision, allows=allows)
        return self._run(session, pending, job)

    def _run(self, session: Session, pending: Pending, job: Job) -> asyncio.Task[None]:
        async def run() -> None:
            try:
                await job
            except CockpitError as error:
                if pending in session.ruled and is_unanswered(session, pending):
                    self._engine.requests.cancel(session, pending, error.message)

        if not pending.request.id:
            session.ruled.append(pending)
        return self._engine.spawn(run())


def _configured(subagents: Collection[Subagent]) -> list[RuleEntry]:
    entries = []
    for subagent, effect in itertools.product(subagents, _EFFECTS):
        for text in getattr(subagent, effect):
            common = all(text in getattr(other, effect) for other in subagents)
            entries.append(RuleEntry(effect, text, "config", subagent.name, common=common))
    return entries


def _doubted(verdict: Explanation, problem: str | None) -> Explanation:
    """Rules that cannot be read may hold a deny, so nothing passes unasked."""
    return Explanation("ask", "", problem) if problem and verdict.effect == "allow" else verdict
