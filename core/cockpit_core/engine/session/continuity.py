"""Where a session's conversation has been: in another session, in a terminal, or cleared."""

from cockpit_core.model.conversations import Away, Origin
from cockpit_core.model.record import SessionRecord


class Continuity:
    __slots__ = ("_record",)

    def __init__(self, record: SessionRecord) -> None:
        self._record = record

    def set_origin(self, origin: Origin | None) -> None:
        self._record.origin = origin

    def inherit_folders(self, source: SessionRecord) -> None:
        """Not resolved again: the agent may since have put a link in a folder's place."""
        self._record.folders = source.folders

    def move_out(self, away: Away) -> None:
        self._record.away = away

    def move_back(self) -> None:
        self._record.away = None

    def fall_behind(self, since: int) -> None:
        """From then on, the conversation may hold what the transcript does not."""
        if self._record.unheard_since is None:
            self._record.unheard_since = since

    def caught_up(self) -> None:
        self._record.unheard_since = None

    def leave_conversation(self, position: int) -> None:
        """The model knows nothing of the items ahead of `position` any more."""
        record = self._record
        if record.native_id and record.prompted:
            record.former_ids = (*record.former_ids, record.native_id)
        record.context_from = position
