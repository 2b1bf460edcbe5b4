"""Follow each open pull request, and send its failing checks and new comments to the agent."""

import asyncio
import time
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.engine.changes import WorkMerged
from cockpit_core.engine.commands import prompts
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.landing import Feedback
from cockpit_core.model.record import SessionRecord
from cockpit_core.views import landing as view

_FIRST_PAUSE, _LONGEST_PAUSE = 3.0, 120.0  # seconds; doubled after each look that finds no news
_BETWEEN = 5.0  # seconds per pull request at least, which keeps many within a forge's rate limit


class PullRequests:
    def __init__(self, parts: Parts) -> None:
        self.handlers = {commands.ReadPullRequest: self._read, commands.SendFeedback: self._send}
        self._parts = parts
        self._due: dict[int, tuple[float, float]] = {}  # by session: when, and the pause before it
        parts.bus.subscribe(WorkMerged, self._on_landed)

    async def _read(self, peer: Peer, command: commands.ReadPullRequest) -> Feedback:
        session = self._parts.registry.find_to_act(peer, command.session)
        return await self._look(session, peer, with_logs=True)

    async def _send(self, peer: Peer, command: commands.SendFeedback) -> None:
        parts = self._parts
        session = parts.registry.find_to_act(peer, command.session)

        async def send() -> None:
            await prompts.send(
                parts, peer, session, peer.prompt(view.feedback_text(command.feedback))
            )
            if pull := session.record.pull_request:
                ids = tuple(each.id for each in command.feedback.comments)
                left = max(0, pull.new_comments - len(ids))
                with parts.runners.change(session):
                    session.place.set_pull_request(
                        replace(pull, sent=pull.sent + ids, new_comments=left)
                    )

        await parts.tasks.finish(send())

    def _on_landed(self, session: Session, _: events.Event) -> None:
        if _is_open(session.record):
            self._due[session.key] = time.monotonic() + _FIRST_PAUSE, _FIRST_PAUSE

    async def run(self) -> None:
        registry = self._parts.registry
        await asyncio.sleep(_FIRST_PAUSE)
        for each in registry.where(_is_open, state="open"):
            self._due.setdefault(each.key, (0, _FIRST_PAUSE))
        while True:
            await asyncio.sleep(1)
            for key, (at, pause) in list(self._due.items()):
                if at > time.monotonic() or (client := self._parts.environments.latest) is None:
                    continue
                if (session := registry.get(key)) is None or not _is_open(session.record):
                    del self._due[key]
                    continue
                before = session.record.pull_request
                with suppress(CockpitError):
                    await self._look(session, client, with_logs=False)
                pause = (
                    min(pause * 2, _LONGEST_PAUSE)
                    if before == session.record.pull_request
                    else _FIRST_PAUSE
                )
                self._due[key] = (
                    time.monotonic() + max(pause, _BETWEEN * (len(self._due) - 1)),
                    pause,
                )

    async def _look(self, session: Session, client: Peer, with_logs: bool) -> Feedback:
        parts, before = self._parts, session.record.pull_request
        if before is None or not before.number:
            message = f"`cockpit merge {session.id} --pr` opens one, or finds it."
            raise CockpitError(
                Code.INVALID_STATE, f"It has no pull request that is known. {message}"
            )
        now = before
        try:
            found = await parts.workspace.read_pull_request(before, client.env, with_logs)
            now = found.pull_request
        except CockpitError as error:
            now = replace(before, problem=error.message)
            raise
        finally:
            if now != before == session.record.pull_request and not session.removed:
                with parts.runners.change(session):
                    session.place.set_pull_request(now)
                if now.state == "merged":
                    parts.bus.publish(session, WorkMerged())
        return found


def _is_open(record: SessionRecord) -> bool:
    return record.pull_request is not None and record.pull_request.state == "open"
