"""The items of a session that are still in memory: those changing, and those not yet stored."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.limits import TOOL_OUTPUT_CHARACTERS
from cockpit_core.model.loose import Json, as_text
from cockpit_core.model.sizes import cut_to


@dataclass(slots=True)
class Stream:
    """The last item, while text may still be added to it."""

    item: Item  # as it was when `pieces` were last joined
    rev: int
    length: int
    pieces: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Output:
    """What a command has printed since its item was last put together."""

    item: Item
    pieces: list[str] = field(default_factory=list)
    fields: Json = field(default_factory=dict)  # that came with the last piece
    rev: int = 0


class Transcript:
    """Items are never changed in place, so whoever is handed one may keep it."""

    def __init__(
        self,
        count: int,
        stored: Callable[[str], Item | None],
        next_rev: Callable[[], int],
        now: Callable[[], int],
        released_rev: int = 0,
    ) -> None:
        self.count = count
        self.released_rev = released_rev  # items changed after this are all in memory
        self.stream: Stream | None = None
        self._output: _Output | None = None
        self._held: dict[str, Item] = {}
        self._stored = stored
        self._next_rev = next_rev
        self._now = now

    def add(self, kind: Kind, turn_id: int | None, data: Json, item_id: str = "") -> Item:
        self.end_stream()
        item_id = item_id or f"{kind}:{self.count + 1}"
        item = Item(item_id, kind, self._now(), turn_id, data, self._next_rev(), self.count)
        self.count += 1
        self._held[item_id] = item
        return item

    def find(self, item_id: str) -> Item | None:
        self._join()
        return self._held.get(item_id) or self._stored(item_id)

    def rewrite(self, item: Item, data: Json) -> Item:
        item = self._held[item.id] = replace(item, data=data, rev=self._next_rev())
        return item

    def amend(self, item_id: str, **fields: object) -> None:
        """An item that a damaged store cannot give back must not keep a turn from being ended."""
        with suppress(CockpitError):
            if item := self.find(item_id):
                self.rewrite(item, item.data | fields)

    def start_stream(self, item: Item) -> None:
        """Let `extend` add to this item, whose last block is text."""
        self.stream = Stream(item, item.rev, len(item.data["content"][-1]["text"]))

    def extend(self, stream: Stream, text: str) -> None:
        stream.pieces.append(text)
        stream.length += len(text)
        stream.rev = self._next_rev()

    def add_output(self, item_id: str, text: str, fields: Json) -> bool:
        """Add to a call's output, without copying what it has. False if there is no such item."""
        if self._output is None or self._output.item.id != item_id:
            if (item := self.find(item_id)) is None:
                return False
            self._output = _Output(item)
        self._output.pieces.append(text)
        self._output.fields |= fields
        self._output.rev = self._next_rev()
        return True

    def end_stream(self) -> None:
        self._join()
        self.stream = None

    def held(self) -> Iterator[Item]:
        self._join()
        return iter(self._held.values())

    def release(self, item: Item) -> None:
        """Forget a finished item that the store has whole, unless it has changed since."""
        if self._held.get(item.id) is item:
            del self._held[item.id]
            self.released_rev = max(self.released_rev, item.rev)

    def resume_stream(self, item_id: str) -> None:
        if item := self.find(item_id):
            self._held[item_id] = item
            self.start_stream(item)

    def _join(self) -> None:
        if output := self._output:
            self._output, data = None, output.item.data
            text = "".join([as_text(data.get("terminal_output")), *output.pieces])
            data = data | output.fields | {"terminal_output": cut_to(text, TOOL_OUTPUT_CHARACTERS)}
            self._held[output.item.id] = replace(output.item, data=data, rev=output.rev)
        if (stream := self.stream) and stream.pieces:
            *blocks, last = stream.item.data["content"]
            blocks.append(last | {"text": last["text"] + "".join(stream.pieces)})
            item = replace(stream.item, data=stream.item.data | {"content": blocks}, rev=stream.rev)
            stream.item = self._held[item.id] = item
            stream.pieces.clear()


def added_text(before: Item, now: Item) -> str | None:
    """What a streamed item has gained, or None if it differs in any other way."""
    if before.id != now.id or len(before.data["content"]) != len(now.data["content"]):
        return None
    text: str = now.data["content"][-1]["text"]
    return text[len(before.data["content"][-1]["text"]) :]
