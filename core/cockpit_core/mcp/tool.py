"""What a tool is: a class whose fields are its arguments and whose docstring describes it."""

from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar, get_args

from msgspec import Meta, Struct

from cockpit_core.mcp.shapes import Result
from cockpit_core.model.commands import Command

R = TypeVar("R")
Shown = TypeVar("Shown", bound=Result, covariant=True)

_LARGEST = 2**53  # what JSON carries exactly, and SQLite can hold

Number = Annotated[int, Meta(ge=0, le=_LARGEST)]
Offset = Number  # the server's instructions explain it, once for all the tools
Waits = Annotated[bool, Meta(description="false: return at once")]


class Send(Protocol):
    async def __call__(self, command: Command[R], /) -> R:
        """Run a command in the engine, as this caller."""


class Tool(Struct, Generic[Shown], frozen=True, forbid_unknown_fields=True):
    name: ClassVar[str]
    reads: ClassVar[bool] = False

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]

    @property
    def subject(self) -> str | None:
        """The session whose activity the call's progress notifications report."""
        return getattr(self, "session", None)

    async def run(self, send: Send) -> Shown:
        """After a command that hands over a result, await nothing: a cancel would lose it."""
        raise NotImplementedError
