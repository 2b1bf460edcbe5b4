"""Continuing a session elsewhere: in its vendor's own program or in a fork. And adopting one."""

from msgspec.structs import replace
from rich.text import Text

from cockpit_core.client import resuming, ways_in
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.moving import Adopt, Fork, ListOutside, MoveBack
from cockpit_core.model.results import Opened
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line, plain
from cockpit_core.views.figures import clock, short_path
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.creating import Creating
from cockpit_tui.actions.hosts import host_of, run_there
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.screens.picker import Picker, Row

_PAUSE = "echo Press Enter.; read -r _"  # or the cockpit would cover the error at once


class Continuing(Actions):
    def __init__(self, cockpit: Cockpit, creating: Creating) -> None:
        super().__init__(cockpit)
        self._creating = creating

    async def action_resume(self) -> None:
        cockpit, session = self.cockpit, self.session()
        if session.host:
            script = ways_in.resuming_there(host_of(cockpit, session.host), session.id)
            with cockpit.lend_terminal():
                run_there(cockpit, session.host, f"({script}) || {{ {_PAUSE}; }}")
            return
        code = await resuming.resume(cockpit.link.call, session.ref, cockpit.lend_terminal)
        cockpit.say("Taking the session back…")
        cockpit.spawn(self._take_back(session, code))

    async def _take_back(self, session: SessionSummary, code: int) -> None:
        cockpit = self.cockpit
        await cockpit.link.call(MoveBack(session.ref))
        if code:
            cockpit.say(f"Its program ended with code {code}. The session is back.", "warning")
        else:
            cockpit.say("The session is back, with what was said there.")

    def action_fork(self) -> None:
        session = self.session()
        self.cockpit.say("Forking…")
        self.cockpit.spawn(self._fork(session))

    async def action_adopt(self, directory: str = "", wanted: str = "") -> None:
        """`wanted` is the subagent for it, if that runs on the agent that began it."""
        cockpit, look = self.cockpit, self.look
        cwd = directory.strip() or self._creating.directory()
        cockpit.say(f"Looking for sessions of {short_path(cwd)}…")
        outside = await cockpit.link.call(ListOutside(cwd))
        if not outside.conversations:
            none = f"No session of {short_path(cwd)} was found outside the cockpit."
            raise CockpitError(Code.SESSION_NOT_FOUND, " ".join((none, *outside.gaps)))
        known = await self._creating.read_subagents()
        adapter = known[wanted].adapter if wanted in known else ""
        alike = {name for name, each in known.items() if each.adapter == adapter != "acp"}
        found = [
            replace(c, subagent=wanted) if c.subagent in alike else c for c in outside.conversations
        ]
        rows = [
            Row(
                each,
                Text(one_line(each.title or each.id)),
                Text(f"{each.subagent} {_when(each.updated_at)}", look.muted),
                each.id,
            )
            for each in found
        ]
        gaps = Text(plain("\n".join(outside.gaps)), look.muted) if outside.gaps else None
        picker = Picker(
            "Adopt a session; quit its own program first", rows, verb="adopt", intro=gaps
        )
        if chosen := await cockpit.ask(picker):
            cockpit.say("Adopting…")
            cockpit.spawn(self._adopt(Adopt(chosen.id, cwd, chosen.subagent)))

    async def _fork(self, session: SessionSummary) -> None:
        with self._creating.expecting(session.subagent):
            opened = await self.cockpit.link.call(Fork(session.ref))
        self._show(opened, "Forked into a new worktree.")

    async def _adopt(self, command: Adopt) -> None:
        with self._creating.expecting(command.subagent or ""):
            opened = await self.cockpit.link.call(command)
        self._show(opened, "Adopted.")

    def _show(self, opened: Opened, said: str) -> None:
        self.cockpit.say(
            " ".join((said, *opened.warnings)), "warning" if opened.warnings else "info"
        )


def _when(at: int) -> str:
    return clock(at, "%b %d %H:%M") if at else ""
