"""List, check, add and revoke rules."""

import itertools
import shlex
from collections.abc import Collection
from typing import Literal

from cockpit_core.config.settings import Subagent
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.rules import project_of
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import ended
from cockpit_core.model import commands
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import Approval, RuleEntry
from cockpit_core.model.results import Explanation, RuleDraft
from cockpit_core.model.sessions import Role
from cockpit_core.policy.grants import Grant, exact_grant, exact_rule, pattern_grant
from cockpit_core.policy.rules import RuleError
from cockpit_core.policy.widening import risks_covered

_EFFECTS: tuple[Literal["allow", "deny"], ...] = ("deny", "allow")


def grant_for(
    parts: Parts, peer: Peer, session: Session, request: Approval, command: commands.Allow
) -> Grant:
    """Check the rule that `allow` would keep, before anything is approved."""
    if command.save:
        peer.must_be_operator("save a rule")
    return _grant(parts, session, request, command)


async def draft(parts: Parts, peer: Peer, command: commands.DraftRule) -> RuleDraft:
    session = parts.registry.find(peer, command.session)
    pending = session.requests.shown.get(command.request)
    if pending is None or not isinstance(request := pending.request, Approval):
        message = f"No approval {command.request[:100]!r} is waiting. Nothing was sent."
        raise CockpitError(Code.INVALID_STATE, message)
    grant = _grant(parts, session, request, command)
    risks = risks_covered(grant.text, session.record.cwd) if grant.is_pattern else ()
    if risks and peer.role is not Role.OPERATOR:
        risks += ("Such requests still wait for the operator, who did not make this rule.",)
    return RuleDraft(grant.text, risks)


def _grant(
    parts: Parts, session: Session, request: Approval, command: commands.Allow | commands.DraftRule
) -> Grant:
    pattern = (command.pattern or "").strip()
    if command.save and not (pattern := pattern or exact_rule(request.call, session.record.cwd)):
        wider = request.pattern
        remedy = f", or save a wider rule with --pattern {shlex.quote(wider)}" if wider else ""
        message = (
            f"No saved rule can say exactly what {request.id} shows, so nothing was approved."
            f" Allow it for this session only{remedy}."
        )
        raise CockpitError(Code.INVALID_OPTION, message)
    try:
        grant = pattern_grant(pattern) if pattern else exact_grant(request.call, session.record.cwd)
    except RuleError as error:
        raise CockpitError(Code.INVALID_OPTION, str(error)) from None
    if pattern and not parts.rules.would_cover(session, request.call, grant):
        message = f"{pattern} does not cover {request.id}. Correct it, or approve just once."
        raise CockpitError(Code.INVALID_OPTION, message)
    if command.save:
        parts.rules.file.current()  # which raises if the file is broken
    return grant


async def keep(
    parts: Parts, peer: Peer, session: Session, grant: Grant, command: commands.Allow
) -> None:
    """Save a rule if asked to, and approve the other waiting requests that it covers."""
    runner = parts.runners.of(session)
    if command.save:
        subagent, project = session.record.subagent, project_of(session) if command.project else ""
        parts.rules.file.add(RuleEntry("allow", grant.text, "saved", subagent, project=project))
    await ended(*map(runner.answers.sending, parts.rulings.allow_covered(session, grant.text)))


async def list_rules(parts: Parts, _peer: Peer, _command: commands.Rules) -> list[RuleEntry]:
    configured = _configured(parts.config.current().subagents.values())
    granted = [
        RuleEntry("allow", grant.text, "session", session.record.subagent, session.id)
        for session in parts.registry.active.values()
        for grant in session.requests.grants
    ]
    return [*configured, *parts.rules.file.current(), *granted]


async def revoke(parts: Parts, peer: Peer, command: commands.RevokeRule) -> None:
    rule = command.rule
    if rule.source == "config":
        message = f"{rule.text} is in your config, which we never rewrite. Remove it there."
        raise CockpitError(Code.INVALID_OPTION, message)
    if rule not in await list_rules(parts, peer, commands.Rules()):
        message = f"There is no rule {rule.text}. `cockpit rules` lists them."
        raise CockpitError(Code.INVALID_OPTION, message)
    if rule.source == "session":
        with parts.runners.change(parts.registry.find_to_act(peer, rule.session)) as session:
            session.requests.revoke(*(g for g in session.requests.grants if g.text == rule.text))
        return
    if rule.effect == "deny":
        peer.must_be_operator("revoke a deny rule")
    parts.rules.file.remove(rule)


async def check(parts: Parts, peer: Peer, command: commands.CheckRule) -> Explanation:
    subagent = parts.subagents.resolve(peer.env, command.subagent)
    call = ToolCall(kind="execute", command=command.command)
    return parts.rules.verdict_for(subagent, call, peer.cwd)


def _configured(subagents: Collection[Subagent]) -> list[RuleEntry]:
    entries = []
    for subagent, effect in itertools.product(subagents, _EFFECTS):
        for text in getattr(subagent, effect):
            common = all(text in getattr(other, effect) for other in subagents)
            entries.append(RuleEntry(effect, text, "config", subagent.name, common=common))
    return entries


HANDLERS = {
    commands.Rules: list_rules,
    commands.RevokeRule: revoke,
    commands.CheckRule: check,
    commands.DraftRule: draft,
}
