"""Propose rules from the audit, and save those that the operator picks."""

import asyncio
from functools import cache

from msgspec.structs import replace

from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands
from cockpit_core.model.bodies import AskedApproval
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import Asked, Decision
from cockpit_core.model.suggestions import Trial
from cockpit_core.policy.acts import essence
from cockpit_core.policy.trial import try_rules
from cockpit_core.policy.verdict import Policy
from cockpit_core.store import history

_APPROVALS = 5000  # the latest; every rejection counts, however old


async def suggest(parts: Parts, _peer: Peer, _command: commands.SuggestRules) -> Trial:
    if problem := parts.rules.unread():
        raise CockpitError(Code.CONFIG_INVALID, problem)
    await parts.journal.try_commit()
    decisions = await _completed(parts, await parts.store.scan(history.by_hand, _APPROVALS))
    subagents = parts.config.current().subagents

    @cache
    def policy(name: str, project: str) -> Policy | None:
        return parts.rules.policy(subagents[name], project) if name in subagents else None

    for decision in decisions:  # here, so that the thread reads none of the engine's state
        if decision.asked:
            policy(decision.subagent, decision.asked.project)
    return await asyncio.to_thread(try_rules, decisions, policy)


async def save(parts: Parts, peer: Peer, command: commands.SaveRules) -> None:
    """A request that waits already is left to be decided, since it may not have been seen."""
    peer.must_be_operator("save a rule")
    parts.rules.file.add(*(entry for each in command.suggestions for entry in each.entries))


async def _completed(parts: Parts, decisions: list[Decision]) -> list[Decision]:
    """Version 0.4 kept only the text of a decision. The rest is in the transcript, if that is."""
    found: dict[str, Asked] = {}
    for session_id in {decision.session for decision in decisions if decision.asked is None}:
        if session := parts.registry.with_id(session_id):
            record = session.record
            for item in await parts.store.scan(history.approvals, session.key):
                if isinstance(body := item.body, AskedApproval):
                    asked = Asked(essence(body.call), record.cwd, record.project, bool(body.risks))
                    found[str(item.data.get("approval_id"))] = asked
    completed = []
    for decision in decisions:
        known = decision.asked or found.get(decision.request)
        if known is None and decision.resolution == "reject":
            known = _guessed(decision.shown)
        completed.append(replace(decision, asked=known))
    return completed


def _guessed(shown: str) -> Asked:
    """A rejection's first line names its act. Taken as a command, it counts in every project."""
    return Asked(ToolCall(kind="execute", command=shown.partition("\n")[0]), "/", "")


HANDLERS = {commands.SuggestRules: suggest, commands.SaveRules: save}
