"""The configured subagents: resolve one, and write the brief for a launch of its agent."""

import asyncio
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.agents.port import Brief
from cockpit_core.agents.trust.judgement import judge, word_on
from cockpit_core.agents.trust.standing import Standing, Word
from cockpit_core.client.home import DOOR, HOME_VARIABLE
from cockpit_core.config.merging import GENERAL
from cockpit_core.config.settings import Subagent
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine import ssh_agent
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.rules import Rules
from cockpit_core.engine.session.session import Session
from cockpit_core.model.calls import ROUTER_SERVER
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import UNPLACED
from cockpit_core.model.loose import Json
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sandbox import Confinement
from cockpit_core.model.text import readable


class Subagents:
    def __init__(self, config: ConfigSource, rules: Rules) -> None:
        self._config = config
        self._rules = rules
        self._home = config.home

    def resolve(self, env: Mapping[str, str], name: str, adapter: str = "") -> Subagent:
        """`adapter` is the one that a stored session was made with."""
        if adapter == UNPLACED:
            raise CockpitError(
                Code.INVALID_STATE,
                "This task was queued for other hosts, and has no agent until one of them takes "
                "it. Wait for that; or, if it was cancelled, queue it again.",
            )
        known = self._config.current().subagents
        if (subagent := known.get(name)) is None:
            raise CockpitError(
                Code.SUBAGENT_NOT_FOUND,
                f"There is no subagent {name[:100]!r}. Use one of: {', '.join(known)}; or add "
                f"[subagents.NAME] to {self._home / 'config.toml'}.",
            )
        if subagent.problem:
            raise subagent.problem.error()
        if adapter and subagent.adapter not in ("", adapter):
            raise CockpitError(
                Code.SUBAGENT_NOT_FOUND,
                f"This session was made with {adapter}, but subagent {name!r} now uses "
                f"{subagent.adapter}. Change it back, or open a new session.",
            )
        if not (adapter := adapter or subagent.adapter or catalog.first_installed(env) or ""):
            raise CockpitError(
                Code.AGENT_NOT_FOUND,
                "No coding agent is on PATH. `cockpit doctor` says how to install one.",
            )
        return replace(subagent, adapter=adapter)

    def refresh(self, session: Session) -> Subagent:
        """An open session's config as it is now, or as it last was when it had no fault."""
        record, settings = session.record, session.settings
        subagent, problem = settings.subagent, settings.problem
        with suppress(CockpitError):
            known = self._config.current().subagents
            entry = known.get(record.subagent)
            # New denials hold even if its entry has gone, or now names another adapter.
            deny = subagent.deny + (entry or known[GENERAL]).deny
            subagent = replace(subagent, deny=tuple(dict.fromkeys(deny)))
            problem = entry.problem.message if entry and entry.problem else ""
            subagent = self.resolve({}, record.subagent, record.adapter)
        settings.configure(subagent, problem)
        return settings.subagent

    def brief(self, peer: Peer, subagent: Subagent, cwd: str) -> Brief:
        """With no launch id yet."""
        return Brief(
            launch_id="",
            subagent=subagent,
            cwd=cwd,
            home=self._home,
            client_env=ssh_agent.through_link(self._home, peer.env),
            client_cwd=peer.cwd,
            mcp_servers=(self._router_server(str(self._home)),) if subagent.mcp_servers else (),
        )

    async def standing(self, brief: Brief) -> Standing:
        return await asyncio.to_thread(judge, brief, self._config.current())

    def word_on(self, standing: Standing) -> Word | None:
        with suppress(CockpitError):
            return word_on(standing, self._config.current(), self._home)
        return standing.word

    async def brief_temporary(self, peer: Peer, subagent: Subagent, cwd: str) -> Brief:
        """For an agent that takes no turn."""
        brief = self.brief(peer, subagent, cwd)
        return replace_fields(brief, trusted=(await self.standing(brief)).trusted)

    def brief_session(self, peer: Peer, session: Session, launch_id: str) -> Brief:
        subagent = self._rules.in_force(session)
        brief = replace_fields(
            self.brief(peer, subagent, session.record.cwd),
            launch_id=launch_id,
            trusted=session.settings.standing.trusted,
            folders=session.record.folders,
            role=_with_folders(session.record),
            goal=session.detail.goal,
            settings=session.settings.wanted(subagent),
        )
        return self.within(brief, session.record.sandbox, session.record)

    def within(self, brief: Brief, confinement: Confinement | None, record: SessionRecord) -> Brief:
        """In this sandbox or in none, and with the state that an earlier one has kept."""
        is_apart = confinement and not confinement.only_hides
        servers = (self._router_server(DOOR),) if is_apart and brief.mcp_servers else None
        return replace_fields(
            brief,
            confinement=confinement,
            private=str(self._home / "sandboxes" / record.folder_name),
            native_id=record.native_id,
            origin=record.origin,
            mcp_servers=servers or brief.mcp_servers,
        )

    def is_outdated(self, session: Session, brief: Brief) -> bool:
        """Most agents can be made to ask, or to keep their hands off, only at launch."""
        self.refresh(session)
        now, before = self._rules.in_force(session), brief.subagent
        standing = session.settings.standing
        return (
            standing.is_changed_by(self.word_on(standing))
            or (now.must_ask and not before.must_ask)
            or now.approvals == "read-only" != before.approvals
            or now.approver == "operator" != before.approver
            or not set(now.deny) <= set(before.deny)
            or not set(now.only) <= set(before.only)
            or _sandbox_keys(now) != _sandbox_keys(before)
            or (brief.confinement is not None and now.deny != before.deny)
        )

    def _router_server(self, home: str) -> Json:
        return {
            "name": ROUTER_SERVER,
            "command": sys.executable,
            "args": ["-P", "-m", "cockpit_core.client.relay", "--router"],
            "env": [{"name": HOME_VARIABLE, "value": home}],
        }


def _with_folders(record: SessionRecord) -> str:
    """Its role. Few agents have another way to be told of further folders."""
    more = f"Beside your directory, you may work in: {', '.join(record.folders)}"
    return f"{record.role}\n\n{more}".strip() if record.folders else record.role


def _sandbox_keys(subagent: Subagent) -> object:
    vendor = catalog.ADAPTERS.get(subagent.adapter)
    follows_approvals = subagent.sandbox or (vendor and vendor.sandboxed)
    mode = subagent.approvals if subagent.approvals in ("auto", "read-only") else ""
    keys = (subagent.sandbox, subagent.writable, subagent.readable, subagent.network)
    return keys, mode if follows_approvals else ""


def check_directory(cwd: str) -> None:
    if not os.path.isdir(cwd):
        raise CockpitError(
            Code.AGENT_NOT_FOUND,
            f"The agent cannot start: there is no directory {cwd[:500]!r} on {os.uname().nodename}"
            ", where the engine runs. Create it, or give one that exists there.",
        )
    for path in (cwd, os.path.realpath(cwd)):
        if readable(path) != path:
            message = f"The path {path[:500]} is not valid UTF-8, which agents need. Rename it."
            raise CockpitError(Code.INVALID_OPTION, message)
