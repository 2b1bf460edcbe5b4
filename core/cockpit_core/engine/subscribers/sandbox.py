"""Decide the hosts that a sandbox asks to reach, and explain the failures that it causes."""

import os

from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events, messages
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.calls import FINISHED, ToolCall
from cockpit_core.policy.addresses import read_address
from cockpit_core.sandbox.explanations import explain

_MOST_WARNINGS = 20
_USUAL_PORTS = {"http": 80, "https": 443}


class Sandbox:
    def __init__(self, parts: Parts) -> None:
        self.handlers = {commands.ReachHost: self._reach}
        self._parts = parts
        self._tidied: set[int] = set()
        parts.bus.subscribe(events.CallUpdated, self._on_call)
        parts.bus.subscribe(events.Changed, self._on_changed)
        parts.bus.subscribe(events.Removed, self._on_removed)

    async def _reach(self, _: Peer, command: commands.ReachHost) -> str:
        parts = self._parts
        host = f"[{command.host}]" if ":" in command.host else command.host
        port = "" if command.port == _USUAL_PORTS.get(command.scheme) else f":{command.port}"
        url, session = (
            f"{command.scheme}://{host}{port}/"[:400],
            parts.registry.get(command.session),
        )
        unlisted = f"The sandbox refused {host[:300]}{port}. To allow it, add it to `network`."
        if session is None or read_address(url) is None:
            return unlisted
        rule, refusal = "network", unlisted
        if session.is_open:
            parts.subagents.refresh(session)
            verdict = parts.rules.verdict(session, ToolCall(kind="fetch", url=url))
            if verdict.effect == "deny":
                rule, refusal = verdict.rule, f"The sandbox refused {host}{port}. {verdict.why}"
            elif url in session.record.reachable:
                return ""
            elif verdict.effect == "allow" and verdict.rule != "auto":
                rule, refusal = verdict.rule, ""
            elif session.turn and session.turn.sent and not session.settings.unattended:
                return "" if await self._is_approved(session, url) else unlisted
        shown = f"connect to {url}"
        parts.journal.add_ruling(session, shown, rule, refused=bool(refusal), reason=refusal)
        if refusal:
            self._tell(session, refusal)
        await parts.journal.commit()
        return refusal

    async def _is_approved(self, session: Session, url: str) -> bool:
        """After a restart of the engine the proxy asks again, and its request is still there."""
        unanswered = session.requests.unanswered
        pending = next((each for each in unanswered.values() if each.host == url), None)
        if pending is None:
            with self._parts.runners.change(session):
                pending = messages.ask_about_host(session, url)
        await self._parts.waits.until(lambda: pending.item_id not in session.requests.unanswered)
        return url in session.record.reachable

    def _on_call(self, session: Session, event: events.CallUpdated) -> None:
        call, confinement = event.call, session.record.sandbox
        # The text of a file that was read without fault may speak of any error.
        may_have_failed = call.status == "failed" or call.kind == "execute"
        if confinement and call.status in FINISHED and may_have_failed:
            launch = self._parts.runners.of(session).launch
            if why := explain(call.output, confinement, launch.brief.client_env if launch else {}):
                self._tell(session, why)

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        """A session that died with its engine had no runner to tidy up after it."""

        async def tidy() -> None:
            await self._parts.launches.swept()
            await self._parts.sandboxes.tidy(self._parts.runners.change(session), os.environ)

        record = session.record
        if (
            record.closed_reason == "interrupted"
            and record.sandbox
            and session.key not in self._tidied
        ):
            self._tidied.add(session.key)
            self._parts.tasks.spawn(tidy())

    def _on_removed(self, session: Session, _: events.Removed) -> None:
        sandboxes = self._parts.sandboxes
        if (folder := sandboxes.folder(session.record)).exists():
            self._parts.tasks.spawn(sandboxes.free(folder))

    def _tell(self, session: Session, why: str) -> None:
        known = session.detail.warnings
        if why not in known and len(known) < _MOST_WARNINGS and not session.removed:
            with self._parts.runners.change(session):
                session.notice("warning", why)
                session.details.warn(why)
