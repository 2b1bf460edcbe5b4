"""End an agent that stores more than `limits.turn_mib` in answer to one prompt."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from cockpit_core.engine.bus import Tick
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.store import queries

_LOOKS = 16  # on the way to the limit. What is written is an upper bound: items are rewritten


class Floods:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._looked_at: WeakKeyDictionary[Session, int] = WeakKeyDictionary()
        self._looking: set[int] = set()
        parts.bus.subscribe(Tick, self._on_tick)

    def _on_tick(self, session: Session, _: Tick) -> None:
        written = self._parts.journal.written.get(session, 0)
        since = written - self._looked_at.get(session, 0)
        if since < 2**20 // _LOOKS or session.key in self._looking:
            return
        with suppress(CockpitError):
            if since > (most := self._parts.config.current().turn_mib) * 2**20 // _LOOKS:
                self._looked_at[session] = written
                self._looking.add(session.key)
                self._parts.tasks.spawn(self._look(session, most))

    async def _look(self, session: Session, most: int) -> None:
        runner, prompted_at = self._parts.runners.of(session), session.record.last_at
        try:
            stored = await self._parts.store.read(queries.bytes_since_prompt, session.key)
        finally:
            self._looking.remove(session.key)
        if stored <= most * 2**20 or session.record.last_at != prompted_at or not session.is_open:
            return
        message = (
            f"Session {session.id} wrote over {most:,} MiB since its last prompt "
            "(`limits.turn_mib`), so its agent was ended. Edits may have landed. A prompt revives "
            "it, and `cockpit delete` frees the space."
        )
        failure = Failure(Code.LIMIT_EXCEEDED, message)
        with runner.change():
            session.interrupt(failure)
        runner.close("forced", failure)  # merely cancelled, it could go on in turns of its own
