"""Hold a subagent's routed calls to its policy, whether or not its agent asks first."""

import json
from collections.abc import Mapping

from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.results import Explanation
from cockpit_core.views.requests import bounded

_LONGEST_SHOWN = 4000


class RoutedAccess:
    """What one launch of one session may reach. Anything else that we launched reaches nothing."""

    def __init__(self, parts: Parts, peer: Peer) -> None:
        self._rules = parts.rules
        self._journal = parts.journal
        self._subagents = parts.subagents
        session = None if peer.session is None else parts.registry.get(peer.session)
        self._runner = parts.runners.of(session) if session else None
        self._launch = self._runner.launch if self._runner else None
        brief = self._launch.brief if self._launch else None
        self.servers = brief.subagent.mcp_servers if brief else ()
        # Not the peer's: an agent may hand its MCP servers almost no environment.
        self.env: Mapping[str, str] = brief.client_env if brief else {}
        self.cwd = brief.cwd if brief else peer.cwd
        self.folders = (self.cwd, *(brief.folders if brief else ()))

    async def permit(self, server: str, tool: str, reads_only: bool, arguments: Json) -> None:
        if not (self._runner and self._launch and self._runner.launch is self._launch):
            raise CockpitError(Code.FORBIDDEN, "Your session has closed, so the call was not made.")
        session = self._runner.session
        self._subagents.refresh(session)
        name = f"{server}/{tool}"
        verdict = self._rules.verdict(session, ToolCall(mcp=name, input=arguments))
        if (
            verdict.effect != "deny"
            and session.settings.subagent.approvals == "read-only"
            and not reads_only
        ):
            why = f"This session is read-only, and {name} is not marked as only reading."
            verdict = Explanation("deny", "read-only", why)
        if verdict.effect != "deny" and (problem := self._rules.unread(session)):
            verdict = Explanation("deny", "config", f"Some rules cannot be read. {problem}")
        if verdict.effect != "deny":
            return
        reason = f"Refused by the rule {verdict.rule}: {verdict.why}"
        shown = bounded(f"{name} {json.dumps(arguments, ensure_ascii=False)}", _LONGEST_SHOWN)
        self._journal.add_ruling(session, shown, verdict.rule, refused=True, reason=reason)
        await self._journal.try_commit()
        raise CockpitError(Code.FORBIDDEN, reason)
