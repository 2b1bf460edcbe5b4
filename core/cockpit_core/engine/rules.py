"""Gather the rules that hold for a session (configured, saved and its own) and judge a call."""

import dataclasses
import os.path
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.config.saved_rules import SavedRules
from cockpit_core.config.settings import Subagent
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine.session.session import Session
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.requests import RuleEntry
from cockpit_core.model.results import Explanation
from cockpit_core.model.sessions import Role
from cockpit_core.policy.acts import Act
from cockpit_core.policy.grants import Grant
from cockpit_core.policy.risks import risks_of
from cockpit_core.policy.verdict import Policy, judge
from cockpit_core.workspace.checkouts import main_checkout, place_of


class Rules:
    def __init__(self, config: ConfigSource) -> None:
        self.file = SavedRules(config.home)
        self._config = config
        self._problem: str | None = None
        self._last_saved: tuple[RuleEntry, ...] = ()

    def problem(self) -> str | None:
        """What is wrong with the saved rules' file."""
        self._saved()
        return self._problem

    def unread(self, session: Session | None = None) -> str:
        """Why some rules cannot be read now, for everyone or for this session; else ""."""
        with suppress(CockpitError):
            self._config.current()
        own = session.settings.problem if session else ""
        return self._config.problem or self.problem() or own

    def verdict(self, session: Session, call: ToolCall) -> Explanation:
        settings = session.settings
        policy = self.policy(settings.subagent, project_of(session), session.record.approvals_taken)
        grants = [
            dataclasses.replace(grant, by_operator=maker is Role.OPERATOR)
            for grant, maker in session.requests.grants.items()
            if maker is Role.OPERATOR or not settings.operator_approves
        ]
        record = session.record
        verdict = judge(
            call,
            record.cwd,
            policy,
            grants,
            worktree=_worktree_of(session),
            folders=record.folders,
            unhidden=[each for each in record.unhidden if each.rule in policy.deny],
        )
        return _doubted(verdict, self.unread(session))

    def prohibition(self, session: Session, call: ToolCall) -> str:
        """Why `read-only` or a rule certainly forbids the call, or "" if none does."""
        policy = self.policy(session.settings.subagent, project_of(session))
        if policy.approvals == "auto":  # which also refuses what is only doubtful
            policy = dataclasses.replace(policy, approvals="ask")
        if call.command and (sandbox := session.record.sandbox):  # its mounts have held it to these
            held = ("read(",) if sandbox.only_hides else ("read(", "edit(")
            deny = tuple(rule for rule in policy.deny if not rule.startswith(held))
            approvals = policy.approvals if sandbox.only_hides else "ask"
            policy = dataclasses.replace(policy, approvals=approvals, deny=deny)
        if not (policy.deny or policy.only or policy.approvals == "read-only"):
            return ""
        call = replace(call, guessed=False)  # that a title may mislead is only a doubt
        verdict = judge(call, session.record.cwd, policy, worktree=_worktree_of(session))
        return verdict.why if verdict.effect == "deny" else ""

    def risks(self, session: Session, call: ToolCall) -> tuple[str, ...]:
        cwd, folders = session.record.cwd, session.record.folders
        return risks_of(Act.of(call, cwd), os.path.realpath(cwd), _worktree_of(session), folders)

    def verdict_for(self, subagent: Subagent, call: ToolCall, cwd: str) -> Explanation:
        policy = self.policy(subagent, place_of(cwd)[0] or cwd)
        return _doubted(judge(call, cwd, policy), self.unread())

    def would_cover(self, session: Session, call: ToolCall, grant: Grant) -> bool:
        """Other rules may cover the rest of a list of commands."""
        own = self.policy(session.settings.subagent, project_of(session))
        policy = Policy("ask", own.allow, cautious=own.cautious)
        grants = [*session.requests.grants, grant]
        return (
            judge(call, session.record.cwd, policy, grants, folders=session.record.folders).effect
            == "allow"
        )

    def in_force(self, session: Session) -> Subagent:
        """The config with what has been added outside it, as an adapter needs it at launch."""
        subagent = session.settings.subagent
        approver = "operator" if session.record.approvals_taken else subagent.approver
        if subagent.approvals == "agent" and self.unread(session):
            subagent = replace(subagent, approvals="ask")
        return replace(subagent, approver=approver, deny=self.policy(subagent, "").deny)

    def policy(self, subagent: Subagent, project: str, approvals_taken: bool = False) -> Policy:
        saved = [rule for rule in self._saved() if rule.subagent in ("", subagent.name)]
        if projects := {rule.project for rule in saved} - {""}:
            real = os.path.realpath(project) if project else ""
            here = {"", *(path for path in projects if os.path.realpath(path) == real)}
            saved = [rule for rule in saved if rule.project in here]
        allowing = [rule for rule in saved if rule.effect == "allow"]
        taken = approvals_taken and subagent.approvals == "auto"
        return Policy(
            "ask" if taken else subagent.approvals,
            (*subagent.allow, *(rule.text for rule in allowing if not rule.cautious)),
            (*subagent.deny, *(rule.text for rule in saved if rule.effect == "deny")),
            subagent.only,
            tuple(rule.text for rule in allowing if rule.cautious),
        )

    def _saved(self) -> tuple[RuleEntry, ...]:
        """The file's rules, or its last good ones."""
        try:
            self._last_saved, self._problem = self.file.current(), None
        except CockpitError as error:
            self._problem = error.message
        return self._last_saved


def project_of(session: Session) -> str:
    """A worktree's own word on where it belongs is not taken, since its agent can change that."""
    record = session.record
    return main_checkout(record.worktree.repository) if record.worktree else record.project


def _worktree_of(session: Session) -> str:
    return worktree.path if (worktree := session.record.worktree) else ""


def _doubted(verdict: Explanation, problem: str | None) -> Explanation:
    """Rules that cannot be read may hold a deny, so nothing passes unasked."""
    return Explanation("ask", "", problem) if problem and verdict.effect == "allow" else verdict
