"""A session's running turn, its last one, and the prompts that wait for theirs."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cockpit_core.agents.port import Ending
from cockpit_core.engine.session import events
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.fold import Fold
from cockpit_core.engine.session.spend import TurnSpend
from cockpit_core.model.changes import TurnFiles
from cockpit_core.model.errors import Failure
from cockpit_core.model.images import StoredImage
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.record import OpenTurn, SessionRecord
from cockpit_core.model.sessions import Outcome, TurnEnd
from cockpit_core.model.text import one_line

_LATE_TEXT = 1.0  # seconds after a turn's end in which text still belongs to it
_MOST_NOTES = 20


class Turn(Struct, eq=False):
    id: int
    origin: str  # caller, operator, script, rule or agent
    started: float  # monotonic, like `ended` and `cancelled_at`
    number: int = 0  # 1 for the session's first turn
    ended: float | None = None
    cancelled_at: float | None = None
    sent: bool = False  # the agent has the prompt
    failure: Failure | None = None  # why we are ending it, whatever the agent will say
    uncommitted: Failure | None = None  # why its prompt could not be stored, and so was not sent
    spoke: bool = False
    late_chunks: int = 0  # of its reply, that came after its end
    watched: bool = False  # whoever prompted it follows it on a screen
    # Some agents take a rejection's reason only as the next prompt. The turn that carries it goes
    # on from this one, and the two share one result.
    reasons: list[str] = []
    next: "Turn | None" = None
    earlier: tuple[int, ...] = ()
    refused_by: str = ""  # the rule behind one of `reasons`
    denials: int = 0  # such refusals by rule in a row
    retries: int = 0  # how many of the earlier turns ended with a rule's reason

    @property
    def has_result(self) -> bool:
        """Background work that says nothing has none."""
        return self.origin != "agent" or self.spoke or bool(self.earlier)

    def latest(self) -> "Turn":
        turn = self
        while turn.next:
            turn = turn.next
        return turn


class Prompt(Struct, eq=False):
    """Text on its way to the agent."""

    text: str
    origin: str
    by: str  # the name of whoever wrote it
    watched: bool = False
    forwarded_from: str = ""
    ticket: str = ""  # names it, if it has had to wait for another turn
    call: str = ""  # the client's call that brought it
    turn: Turn | None = None  # once it has started one
    images: tuple[StoredImage, ...] = ()


class SavedTurns(Struct, frozen=True):
    current: Turn | None
    last: Turn | None
    queue: list[Prompt]
    activity: str
    working: bool
    at: float  # monotonic


class Turns:
    def __init__(
        self, record: SessionRecord, fold: Fold, context: Context, outbox: events.Outbox
    ) -> None:
        self.current: Turn | None = None
        self.last: Turn | None = None  # of this agent process
        self.queue: list[Prompt] = []
        self.activity = ""  # what the agent is doing, in a few words
        self.working = False  # by the vendor's own signal
        self.heard_at = 0.0  # monotonic: the last sign of progress in a turn
        self.idle_since = 0.0  # monotonic: the last sign of work, in a turn or not
        self._record = record
        self._fold = fold
        self._context = context
        self._outbox = outbox

    @property
    def current_id(self) -> int | None:
        return self.current.id if self.current else None

    # The queue

    def enqueue(self, prompt: Prompt, ticket: str = "") -> None:
        prompt.ticket = ticket
        self.load_queue()
        self._set_queue([*self.queue, prompt])

    def take_back(self, *prompts: Prompt) -> None:
        self._set_queue([prompt for prompt in self.queue if prompt not in prompts])

    def load_queue(self) -> None:
        """A parked session's queue may have outlived the engine that took its prompts."""
        if not self.queue:
            images, texts = self._record.queued_images, enumerate(self._record.queued)
            self._set_queue([Prompt(t, "operator", "", images=images.get(n, ())) for n, t in texts])

    def restore_queue(self, queue: list[Prompt]) -> None:
        if queue:
            self._set_queue(queue)

    def drop_queue(self) -> None:
        """Nothing is sent behind anyone's back later, and nothing that was written is lost."""
        self.note_unsent(self._record.queued)
        self._set_queue([])

    def note_unsent(self, texts: list[str]) -> None:
        self._record.unsent = [*self._record.unsent, *(text[:1000] for text in texts)]
        for text in texts:
            title = "This queued prompt was not sent, because the session closed"
            data = {"severity": "warning", "title": title, "description": text}
            self._fold.transcript.add(Kind.NOTICE, None, data)

    # The start of a turn

    def start(self, prompt: Prompt, goal: str) -> Turn:
        record = self._record
        prompt.turn = turn = self._open(prompt.origin, prompt.call)
        turn.watched = prompt.watched
        self._fold.prompt(turn.id, self._prompt_data(prompt))
        record.last_at, record.unsent = record.active_at, []
        if prompt.origin != "rule":
            record.last_prompt = prompt.text[:100]
            self.name_after(prompt.text)
            record.forwarded_from = prompt.forwarded_from or record.forwarded_from
        self._outbox.append(events.RunTurn(turn.id, prompt.text, goal, prompt.images))
        return turn

    def name_after(self, text: str) -> None:
        self._record.first_prompt = self._record.first_prompt or one_line(text, 60)

    def worked(self, milliseconds: int) -> None:
        self._record.worked_ms += milliseconds

    def start_with_reasons(self, before: Turn, goal: str) -> None:
        text = "\n\n".join(dict.fromkeys(before.reasons))
        before.next = turn = self.start(Prompt(text, "rule", "rejection", before.watched), goal)
        turn.denials, turn.retries = before.denials, before.retries + bool(before.refused_by)
        turn.earlier = (*before.earlier, before.id)

    def start_unprompted(self) -> None:
        """The agent is at work with no prompt open, so that work gets a turn of its own."""
        self._outbox.append(events.RunTurn(self._open("agent").id))

    def resume_stored(self, opened: OpenTurn) -> None:
        """The turn that an engine died in, so that it can be ended like any other."""
        lasted = max(0, self._record.active_at - opened.started_at) / 1000
        self.current = Turn(opened.id, opened.origin, self._context.monotonic() - lasted)
        self.current.earlier = tuple(self._record.held)

    def set_prompted(self, prompted: bool) -> None:
        """Whether the agent may have had a prompt, and so has a session to resume."""
        self._record.prompted = prompted

    def prompt_sent(self, turn: Turn) -> None:
        turn.sent, self.heard_at = True, self._context.monotonic()

    def prompt_uncommitted(self, turn: Turn, failure: Failure) -> None:
        turn.uncommitted = failure

    # During a turn

    def steered(self, turn: Turn, prompt: Prompt) -> None:
        transcript, data = self._fold.transcript, self._prompt_data(prompt) | {"steering": True}
        transcript.add(Kind.PROMPT, turn.id, data, f"steer:{transcript.count + 1}")

    def heard(self, activity: str, *, spoke: bool = False) -> bool:
        """The agent is at work. Returns whether the session's row has changed."""
        record, turn, now = self._record, self.current, self._context.now()
        self.heard_at = self.idle_since = self._context.monotonic()
        if turn and spoke:
            turn.spoke = True
        if activity == self.activity and now - record.active_at < 1000:
            return False
        self.activity, record.active_at = activity, now
        record.answered |= turn is not None and turn.sent
        return True

    def heard_progress(self) -> None:
        """A plan or a usage update, which keeps a turn alive but is no work between turns."""
        self.heard_at = self._context.monotonic()

    def set_working(self, working: bool) -> None:
        self.working = working

    def allowed(self, turn: Turn) -> None:
        turn.denials = 0

    def owe_reason(self, turn: Turn, reason: str, rule: str) -> None:
        """The agent could not be told why its request was refused, by `rule` or by a person."""
        turn.reasons.append(reason)
        if rule:
            turn.denials, turn.refused_by = turn.denials + 1, rule

    def cancelling(self, turn: Turn, failure: Failure | None) -> None:
        turn.failure = turn.failure or failure
        turn.cancelled_at = turn.cancelled_at or self._context.monotonic()

    # The end of a turn

    def end(self, end: TurnEnd, ending: Ending, spent: TurnSpend, reason: str) -> bool:
        """Returns whether there is a result."""
        record, transcript, turn = self._record, self._fold.transcript, self.current
        assert turn is not None
        if end.outcome != "done":
            self._fold.cut_off_calls()
        if ending.response is not None:
            transcript.amend(f"prompt:{turn.id}", result=ending.response)
        turn.ended = self.idle_since = self._context.monotonic()
        record.active_at, record.open_turn = self._context.now(), None
        record.answered |= turn.sent and ending.stop_reason == "end_turn"
        usage, lasted = record.usage, round((turn.ended - turn.started) * 1000)
        self.worked(lasted)
        data = {
            "outcome": end.outcome,
            "origin": turn.origin,
            "error": end.error.message if end.error else None,
            "code": str(end.error.code) if end.error else None,
            "stopReason": ending.stop_reason,
            "usage": ending.usage,
            "context": {"used": usage.used, "size": usage.size} if usage else None,
            "duration_ms": lasted,
            "tokens": spent.tokens,
            "cost": msgspec.to_builtins(spent.cost),
            **({"reason": reason} if reason else {}),
            **({"earlier_turns": list(turn.earlier)} if turn.earlier else {}),
        }
        transcript.add(Kind.TURN, turn.id, data, f"turn:{turn.id}")
        if has_result := bool(turn.has_result or end.error):
            record.last_turn = end
        self.current, self.last, self.working = None, turn, False
        self._outbox += [events.FinishTurn(turn.id), events.TurnEnded(turn.id)]
        return has_result

    def late_text_window(self) -> float:
        """For how many more seconds text would join the last turn's reply."""
        if self.current or self.working or not self.last or self.last.ended is None:
            return 0
        return max(0, self.last.ended + _LATE_TEXT - self._context.monotonic())

    def heard_late(self, turn: Turn) -> None:
        turn.late_chunks += 1

    def set_changed_files(self, turn_id: int, files: TurnFiles) -> None:
        self._fold.transcript.amend(f"turn:{turn_id}", **files.as_data())
        if (last := self._record.last_turn) and last.id == turn_id:
            self._record.last_turn = replace(last, changed_files=files.changed_files)

    def set_git_variables(self, variables: dict[str, str]) -> None:
        self._record.git_variables = variables

    def tell_agent(self, note: str) -> None:
        """It goes ahead of the next prompt."""
        self._record.agent_notes = [*self._record.agent_notes, note][-_MOST_NOTES:]

    def with_notes(self, text: str) -> str:
        if text.startswith("/"):  # a slash command is one only at the very start
            return text
        notes, self._record.agent_notes = self._record.agent_notes, []
        return "\n\n".join([*notes, text])

    def agent_ready(self) -> None:
        self.idle_since = self._context.monotonic()

    def agent_replaced(self) -> None:
        self.last, self.working = None, False

    def forget_agent(self) -> None:
        """The next one starts a session of its own."""
        self._record.prompted = self._record.answered = False

    def forget_notes(self) -> None:
        self._record.agent_notes = []

    def inherit_agent(self) -> None:
        """It goes on with a conversation that has had its turns elsewhere."""
        self._record.prompted = self._record.answered = True

    def count_outside(self) -> None:
        """For diffs and undo, all that is done in the vendor's own program is one turn."""
        self._record.turn_count += 1
        self._record.active_at = self._context.now()

    def save(self) -> SavedTurns:
        last = replace(self.last, next=None) if self.last else None
        now = self._context.monotonic()
        return SavedTurns(self.current, last, self.queue, self.activity, self.working, now)

    def restore(self, saved: SavedTurns) -> None:
        self.current, self.last, self.queue = saved.current, saved.last, saved.queue
        self.activity, self.working = saved.activity, saved.working
        self.heard_at = self.idle_since = now = self._context.monotonic()
        # What the agent said meanwhile is read only now, and is no later for that.
        if self.last and self.last.ended and saved.at - self.last.ended < _LATE_TEXT:
            self.last.ended += now - saved.at
        if self.current and self.current.cancelled_at:
            self.current.cancelled_at = now

    def _open(self, origin: str, call: str = "") -> Turn:
        assert self.current is None
        record, started = self._record, self._context.monotonic()
        record.turn_count += 1
        turn = self.current = Turn(
            self._context.next_id("turn"), origin, started, record.turn_count
        )
        turn.earlier = tuple(record.held)
        record.active_at = self._context.now()
        record.open_turn = OpenTurn(turn.id, origin, record.active_at)
        self.activity, self.heard_at = "", started
        self._outbox.append(events.TurnStarted(turn.id, call))
        return turn

    def _set_queue(self, queue: list[Prompt]) -> None:
        self.queue, self._record.queued = queue, [prompt.text for prompt in queue]
        self._record.queued_images = {n: each.images for n, each in enumerate(queue) if each.images}

    def _prompt_data(self, prompt: Prompt) -> Json:
        return {
            "internal": False,
            "sessionId": self._record.native_id,
            "prompt": [
                {"type": "text", "text": prompt.text},
                *(i.as_block() for i in prompt.images),
            ],
            "origin": prompt.origin,
            "by": prompt.by,
            **({"forwarded_from": prompt.forwarded_from} if prompt.forwarded_from else {}),
            **({"ticket": prompt.ticket} if prompt.ticket else {}),
        }


def outcome_of(ending: Ending, failure: Failure | None, cancelled: bool) -> Outcome:
    """An agent whose request we cancel may give up and end as usual, before it reads our cancel."""
    if failure:
        return "error"
    return "cancelled" if cancelled or ending.stop_reason == "cancelled" else "done"
