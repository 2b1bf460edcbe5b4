"""The one error type that crosses a boundary, and its codes."""

from enum import StrEnum

from msgspec import Struct

from cockpit_core.model.text import readable


class Code(StrEnum):
    SESSION_NOT_FOUND = "SESSION_NOT_FOUND"
    SESSION_BUSY = "SESSION_BUSY"
    SESSION_IN_USE = "SESSION_IN_USE"
    INVALID_STATE = "INVALID_STATE"
    INVALID_OPTION = "INVALID_OPTION"
    SUBAGENT_NOT_FOUND = "SUBAGENT_NOT_FOUND"
    PROFILE_NOT_FOUND = "PROFILE_NOT_FOUND"
    AGENT_NOT_FOUND = "AGENT_NOT_FOUND"
    AGENT_VERSION_UNSUPPORTED = "AGENT_VERSION_UNSUPPORTED"
    AUTH_REQUIRED = "AUTH_REQUIRED"
    RESUME_NOT_SUPPORTED = "RESUME_NOT_SUPPORTED"
    SUBAGENT_EXITED = "SUBAGENT_EXITED"
    AGENT_ERROR = "AGENT_ERROR"
    ITEM_NOT_FOUND = "ITEM_NOT_FOUND"
    INTERNAL_ERROR = "INTERNAL_ERROR"
    FORBIDDEN = "FORBIDDEN"
    SETTING_PINNED = "SETTING_PINNED"
    RECURSION_DENIED = "RECURSION_DENIED"
    AGENT_STALLED = "AGENT_STALLED"
    CONFIG_INVALID = "CONFIG_INVALID"
    LIMIT_EXCEEDED = "LIMIT_EXCEEDED"
    BUDGET_EXCEEDED = "BUDGET_EXCEEDED"
    SETUP_FAILED = "SETUP_FAILED"
    HOST_UNREACHABLE = "HOST_UNREACHABLE"


class Failure(Struct, frozen=True):
    """An error as data. The message says what happened, to what, and what to do next."""

    code: Code
    message: str

    def error(self) -> "CockpitError":
        return CockpitError(self.code, self.message)


class CockpitError(Exception):
    def __init__(self, code: Code, message: str) -> None:
        self.code = code
        self.message = readable(message)  # it may quote a path, and be stored
        super().__init__(self.message)

    def __str__(self) -> str:
        return self.message

    @property
    def failure(self) -> Failure:
        return Failure(self.code, self.message)


class AgentTimeoutError(CockpitError):
    """The agent has not answered in time, perhaps only because the machine is busy."""


class EngineGoneError(CockpitError):
    def __init__(self, why: str = "") -> None:
        super().__init__(
            Code.INTERNAL_ERROR,
            "The engine stopped before it answered. Check whether the action took effect, "
            f"then try again. {why or '`cockpit engine log` says why it stopped.'}",
        )
