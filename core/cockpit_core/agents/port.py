"""All that the engine knows of an agent: what it may ask of one, and what it hears back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from cockpit_core.config.settings import Subagent
from cockpit_core.model.conversations import Conversation, Origin
from cockpit_core.model.errors import Failure
from cockpit_core.model.images import Image
from cockpit_core.model.items import Direction, Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Action, Option
from cockpit_core.model.results import Check
from cockpit_core.model.sandbox import Confinement
from cockpit_core.model.sessions import ConfigOption, Setting


@dataclass(frozen=True, kw_only=True)
class Brief:
    """Everything that one launch needs."""

    launch_id: str  # goes into the agent's environment as SUBAGENT_COCKPIT_AGENT
    subagent: Subagent
    cwd: str
    home: Path
    client_env: Mapping[str, str] = field(repr=False)
    client_cwd: str  # a relative `path` resolves against it
    role: str = ""
    goal: str = ""
    # By option id, or as model, reasoning_effort and mode.
    settings: Mapping[str, Setting] = field(default_factory=dict)
    mcp_servers: tuple[Json, ...] = ()  # as ACP's session/new takes them
    trusted: bool = False  # whether the project's own programs and allow rules may be loaded
    keeper: object = None  # a `KeeperLink`; without one, the agent ends with the engine
    confinement: Confinement | None = None
    private: str = ""  # the folder of its sandbox, also if only an earlier launch had one
    native_id: str = ""  # of the conversation that it will go on with
    origin: Origin | None = None  # the session whose conversation it is to copy first
    folders: tuple[str, ...] = ()  # in which it works beside `cwd`

    @property
    def kits(self) -> Path:
        """Where we put files for it to read. A sandbox sees no other session's."""
        return self._shared / "kits"

    @property
    def signals(self) -> Path:
        """Where it may put files for us."""
        return self._shared / "signals"

    @property
    def _shared(self) -> Path:
        is_apart = self.confinement and not self.confinement.only_hides
        return Path(self.private) if is_apart else self.home / "agents"


@dataclass(frozen=True, eq=False)
class Ask:
    """A request from the agent, in ACP's standard shape. Its identity is the object's own."""

    type: Literal["approval", "question"]
    params: Json  # of session/request_permission, or of elicitation/create in form mode
    wire_id: object = None  # the agent's own, which it may repeat
    own: bool = False  # the engine asks it, about a check or a host, and no agent hears the answer


@dataclass(frozen=True)
class UsageLimit:
    ends_at: int | None  # epoch milliseconds, if the vendor says
    brief: bool = False  # only too many requests at once, as HTTP 429 alone says


@dataclass(frozen=True)
class Ending:
    """How the agent answered a prompt."""

    stop_reason: str | None = None
    usage: Json | None = None  # ACP's shape, for this turn
    error: Failure | None = None
    response: Json | None = None
    limit: UsageLimit | None = None  # if that is what the error is about


class Listener(Protocol):
    """Called inline, in wire order, with each vendor's ways already turned into plain ACP."""

    def on_line(self, direction: Direction, line: bytes) -> None:
        """A raw line for the protocol log, with `env` and `headers` masked."""

    def on_update(self, update: Json) -> None:
        """The `update` of a session/update.

        Beside the fields that `ToolCall.of` names, a tool update may carry
        `terminal_output_delta`, text to append; any update may carry `child_session`.
        """

    def on_replay(self, update: Json) -> None:
        """The same, for history that comes again ahead of the reply to a load or resume."""

    def on_ask(self, ask: Ask) -> None:
        """The engine answers each exactly once, unless it is withdrawn or the agent exits."""

    def on_withdrawn(self, ask: Ask) -> None:
        """The agent took a request back, and has had whatever reply that needs."""

    def on_item(self, kind: Kind, data: Json) -> None:
        """Anything else for the transcript: a raw, error, event or refused question item."""

    def on_options(self, options: tuple[ConfigOption, ...]) -> None: ...

    def on_conversation(self, native_id: str) -> None:
        """The agent has begun another conversation, and a revival must open that one."""

    def on_ending(self, ending: Ending) -> None:
        """The reply to `prompt`, exactly once, unless the agent exits first."""

    def on_working(self, working: bool) -> None:
        """The vendor's own signal that the model started or stopped work."""

    def on_halted(self) -> None:
        """The agent went back to work after a cancel, and has been cancelled again."""

    def on_exit(self, failure: Failure) -> None:
        """The process ended by itself, after all its output was delivered. `stop` follows."""

    async def room(self) -> None:
        """Awaited between reads; it holds a flooding agent back while the store catches up."""


class Agent(Protocol):
    """One process that serves one session. Coroutines raise CockpitError, with the fix."""

    @property
    def description(self) -> str:
        """Its name and version."""

    @property
    def capabilities(self) -> Json: ...

    @property
    def steers(self) -> bool: ...

    @property
    def takes_images(self) -> bool: ...

    @property
    def cost_restarts(self) -> bool:
        """Whether the cost that it reports starts from zero in each new process."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the subagent's config asks for that this vendor cannot do."""

    async def start(self) -> None:
        """Check the version, spawn and initialize."""

    async def begin(self, native_id: str | None, *, replay: bool = False) -> str:
        """Create a session, or reopen that one, with a `replay` if it can. Returns its id."""

    async def conversations(self, cwd: str) -> list[Conversation] | None:
        """The newest first: at least those of `cwd`, or all for "". None if it has no list."""

    async def fork(self, origin: Origin) -> str:
        """Before `begin`: the id of a copy of that conversation, or "" if it can make none."""

    @property
    def kept_as(self) -> str:
        """The keeper's name for its program, or ""."""

    def parts(self) -> Mapping[str, object]:
        """By name, the objects whose attributes are all of its state, once it has begun."""

    def resume(self, restore: Callable[[str, object], None]) -> None:
        """In place of `start` and `begin`. `restore` gives a new part its earlier attributes."""

    async def check_login(self) -> Check:
        """After `begin`, and with no model turn."""

    def settings(self) -> Mapping[str, Setting]:
        """The brief's settings as they should be applied, with the asking mode where needed."""

    def guard(self) -> str:
        """What is really enforced now, such as "asks for commands and edits"."""

    def is_safe_step(self, subagent: Subagent, mode: str) -> bool:
        """Whether one key may switch to that mode, under the config as it is now."""

    async def set_option(self, option_id: str, value: Setting) -> None:
        """Change a setting; `on_options` has been called when this returns."""

    def check_prompt(self, text: str) -> None:
        """Raises if this text must not be sent."""

    def prompt(self, text: str, goal: str, images: Sequence[Image] = ()) -> None:
        """Send a prompt, with the role and goal ahead of it where they have no other channel."""

    async def steer(self, text: str) -> bool:
        """Put text into the running turn. False if it was not taken."""

    def cancel(self) -> None: ...

    async def has_jobs(self) -> bool:
        """Whether something that a turn started is still running, such as a build or a server."""

    async def is_at_rest(self) -> bool:
        """Whether no process at all is left of those that have started since its first prompt."""

    async def has_gaps(self) -> bool:
        """Whether a file that its sandbox should guard has appeared or been replaced."""

    def plain_option(self, options: tuple[Option, ...]) -> str | None:
        """The id of the one option that means "yes, this once", if there is just one."""

    def widens_access(self, ask: Ask) -> bool:
        """Whether a yes grants more than one call, such as sandbox permissions."""

    def choose(self, ask: Ask, option_id: str | None, reason: str = "") -> bool:
        """Answer an approval; None cancels it. True if the reason went with the answer."""

    def answer(self, ask: Ask, action: Action, content: Json) -> None: ...

    @property
    def deletes_while_open(self) -> bool:
        """False if a session must be deleted by a process that has not opened it."""

    async def delete(self, native_id: str) -> str:
        """Delete the agent's own copy: "deleted", "archived" or "unsupported"."""

    async def stop(self) -> None:
        """End the whole process tree. Safe at any moment and twice; never raises."""
