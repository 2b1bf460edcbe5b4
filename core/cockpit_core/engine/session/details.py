"""The larger part of a session, such as its plan and options, which is read only when needed."""

from typing import Any

from msgspec.structs import replace

from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.events import DetailChanged, Outbox
from cockpit_core.engine.session.fold import plan_id_of
from cockpit_core.model.loose import Json, as_dicts, as_text, dig
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import PlanEntry, SessionDetail, SlashCommand
from cockpit_core.model.text import one_line


class Details:
    __slots__ = ("_context", "_detail", "_outbox", "_record")

    def __init__(self, record: SessionRecord, context: Context, outbox: Outbox) -> None:
        self._record = record
        self._context = context
        self._outbox = outbox
        self._detail: SessionDetail | None = None

    @property
    def current(self) -> SessionDetail:
        """It is replaced and never changed, so whoever is handed it may keep it."""
        if self._detail is None:
            self._detail = self._context.stored_detail(self._record.key)
        return self._detail

    def update(self, **fields: Any) -> None:
        self._detail = replace(self.current, **fields)
        self._outbox.append(DetailChanged())

    def warn(self, *warnings: str) -> None:
        self.update(warnings=self.current.warnings + warnings)

    def hear(self, update: Json) -> bool:
        """Take the agent's plan, slash commands or title. False for any other update."""
        match update.get("sessionUpdate"):
            case "plan" | "plan_update" | "plan_removed":
                self._hear_plan(update)
            case "available_commands_update":
                commands = as_dicts(update.get("availableCommands"))
                self.update(commands=tuple(map(_slash_command, commands)))
            case "session_info_update" if "title" in update:
                self._record.agent_title = one_line(as_text(update["title"]))
                self.update(agent_title=as_text(update["title"])[:1000] or None)
            case _:
                return False
        return True

    def _hear_plan(self, update: Json) -> None:
        """A plan in prose, or the removal of another one, leaves the steps as they are."""
        plan_id = plan_id_of(update)
        removes_other = (
            update["sessionUpdate"] == "plan_removed" and plan_id != self.current.plan_id
        )
        if not removes_other and dig(update, "plan", "type") in (None, "items"):
            entries = as_dicts(update.get("entries") or dig(update, "plan", "entries"))
            self.update(plan=tuple(map(_plan_entry, entries)), plan_id=plan_id)

    def release(self) -> None:
        """Forget it, since the store has it."""
        self._detail = None


def _plan_entry(entry: Json) -> PlanEntry:
    return PlanEntry(
        as_text(entry.get("content")),
        as_text(entry.get("priority")) or "medium",
        as_text(entry.get("status")) or "pending",
    )


def _slash_command(command: Json) -> SlashCommand:
    return SlashCommand(as_text(command.get("name")), as_text(command.get("description")))
