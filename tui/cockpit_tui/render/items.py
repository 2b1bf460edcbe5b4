"""Each kind of transcript item as blocks, whatever its data holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rich.style import Style

from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.loose import as_dict, as_dicts, as_text, dig
from cockpit_core.views import figures
from cockpit_tui.render import blocks, calls, glyphs, remarks, rows
from cockpit_tui.render.blocks import Block, Copy, Tone
from cockpit_tui.render.diffs import Comparing
from cockpit_tui.render.look import Look
from cockpit_tui.render.markdown import Markdown
from cockpit_tui.render.rows import Row

_SET_APART = (Kind.PROMPT, Kind.MESSAGE, Kind.USER_MESSAGE, Kind.TURN, Kind.ERROR, Kind.NOTICE)
_MANY_BLOCKS = 500
_PROMPT_LINES = 8
_PROMPT_CHARACTERS = 900


@dataclass(frozen=True)
class Setting:
    """What the items of one session are drawn against."""

    cwd: str
    name_of: Callable[[str], str]


class Drawn:
    """One item's blocks, and the parsing and comparing that outlast its changes."""

    def __init__(self, ready: Callable[[], None]) -> None:
        self.key: object = None
        self.blocks: list[Block] = []
        self.weight = 0  # the bytes of the item, which its blocks keep alive
        self._ready = ready
        self._markdown: Markdown | None = None
        self._compared: tuple[tuple[Diff, ...], Comparing] | None = None

    @property
    def is_large(self) -> bool:
        return len(self.blocks) > _MANY_BLOCKS

    def markdown(self, what: str, tone: Tone) -> Markdown:
        self._markdown = self._markdown or Markdown(what, tone)
        return self._markdown

    def comparing(self, diffs: tuple[Diff, ...]) -> Comparing:
        if self._compared is None or self._compared[0] != diffs:
            self._compared = (diffs, Comparing.of(diffs, self._redraw))
        return self._compared[1]

    def _redraw(self) -> None:
        self.key = None
        self._ready()


def is_brief(item: Item) -> bool:
    """Whether it is drawn as a row of a list, with no blank line between it and its like."""
    return item.kind not in _SET_APART


def item_blocks(
    item: Item, drawn: Drawn, setting: Setting, *, unfolded: bool, running: str = ""
) -> list[Block]:
    match item.kind:
        case Kind.PROMPT | Kind.USER_MESSAGE:
            return _prompt(item, setting, unfolded)
        case Kind.MESSAGE:
            return _message(item, drawn)
        case Kind.THOUGHT:
            return _thought(item, drawn, unfolded)
        case Kind.TOOL:
            return _tool(ToolCall.of(item.data), drawn, setting.cwd, unfolded, running)
        case Kind.APPROVAL if unfolded:
            call = ToolCall.of(as_dict(item.data.get("toolCall")))
            acts = calls.acts(call, setting.cwd, drawn.comparing(call.diffs))
            body = [block for act in acts for block in act] or blocks.exact_note(call.label, _text)
            row = remarks.remark_blocks(item, setting.cwd, setting.name_of, False)
            return [*row, *map(blocks.barred, body)]
        case Kind.QUESTION if unfolded:
            body = drawn.markdown("question", _text).blocks(as_text(item.data.get("message")))
            row = remarks.remark_blocks(item, setting.cwd, setting.name_of, False)
            return [*row, *map(blocks.barred, body)]
        case _:
            return remarks.remark_blocks(item, setting.cwd, setting.name_of, unfolded)


def item_copy(item: Item) -> Copy | None:
    """The whole of an item: all of a message, or what a tool call printed."""
    if item.kind is Kind.TOOL:
        output = ToolCall.of(item.data).output
        return Copy("output", output) if output else None
    return Copy(item.kind.value.replace("user_", ""), item.text) if item.text else None


def queued_blocks(text: str) -> list[Block]:
    def draw(look: Look, width: int) -> list[Row]:
        row = [(f"{glyphs.PENDING} queued  ", look.warning), (rows.label(text), look.muted)]
        return [rows.fit(row, width)]

    return [Block(draw, text, blocks.copies("prompt", text), gap=True)]


def _text(look: Look) -> Style:
    return look.text


def _attachments(item: Item) -> list[str]:
    """A word for each part that is not text."""
    parts = as_dicts(item.data.get("prompt" if item.kind is Kind.PROMPT else "content"))
    return [
        rows.label(
            f"[{as_text(part.get('type')) or 'attachment'}] "
            + (as_text(part.get("uri") or dig(part, "resource", "uri") or part.get("mimeType")))
        )
        for part in parts[:100]
        if part.get("type") != "text" and not as_text(part.get("text"))
    ]


def _prompt(item: Item, setting: Setting, unfolded: bool) -> list[Block]:
    origin, name = as_text(item.data.get("origin")), as_text(item.data.get("by"))
    facts = [origin] if name and origin not in ("", name) else []
    if origin == "rule":  # the engine's own prompts, such as the reason for a rejection
        facts = ["passed on by the cockpit"]
    facts += ["steering"] if item.data.get("steering") else []
    who = rows.label(name or origin or "user", 40)
    about = "".join(f" {glyphs.DOT} {rows.label(fact, 30)}" for fact in facts)
    text = item.text.strip("\n")

    def heading(look: Look, width: int) -> list[Row]:
        color = (look.primary if origin == "operator" else look.accent) + rows.BOLD
        left = [(f"{glyphs.PROMPT} {who}", color), (about, look.muted)]
        row = rows.spread(left, [(f"{figures.clock(item.at)} ", look.muted)], width)
        return [rows.pad(row, width, look.surface)]

    start = "\n".join(text[:_PROMPT_CHARACTERS].split("\n")[:_PROMPT_LINES])
    folded = not unfolded and len(text) - len(start) > 200
    body = blocks.prose(start if folded else text, _text)
    if folded:
        lines = text.count("\n", len(start))
        more = figures.plural(
            lines or len(text) - len(start), "more line" if lines else "more character"
        )
        body.append(blocks.note(f"{glyphs.FOLDED} {more}"))
    body += [blocks.note(words) for words in _attachments(item)]
    shown = [Block(heading, copy=blocks.copies("prompt", item.text))]
    for block in blocks.joined(body):
        shown.append(
            blocks.framed(block, lambda look: [("  ", look.text)], lambda look: look.surface)
        )
    if source := as_text(item.data.get("forwarded_from")):
        shown.append(remarks.link(f"{glyphs.FROM} forwarded from", source, setting.name_of))
    return shown


def _message(item: Item, drawn: Drawn) -> list[Block]:
    shown = drawn.markdown("message", _text).blocks(item.text)
    shown += [blocks.note(words) for words in _attachments(item)]
    if shown and item.data.get("child_session"):
        title = blocks.note(f"{glyphs.WRAPPED} nested agent", lambda look: look.accent)
        return [title, replace(shown[0], joined=False), *shown[1:]]
    return shown


def _thought(item: Item, drawn: Drawn, unfolded: bool) -> list[Block]:
    text = item.text
    opening = rows.label(text[:400].replace("**", ""))

    def heading(look: Look, width: int) -> list[Row]:
        sign = glyphs.UNFOLDED if unfolded else glyphs.FOLDED
        words = [] if unfolded else [(opening, look.muted + rows.ITALIC)]
        return [rows.fit([(f"{sign} think ", look.muted), *words], width)]

    shown = [Block(heading, copy=blocks.copies("thought", text))]
    if unfolded:
        body = drawn.markdown("thought", lambda look: look.muted).blocks(text)
        shown += map(blocks.barred, body)
    return shown


def _tool(call: ToolCall, drawn: Drawn, cwd: str, unfolded: bool, running: str) -> list[Block]:
    comparing = drawn.comparing(call.diffs)
    shown = [calls.call_row(call, cwd, comparing, running)]
    if unfolded:
        sections = calls.acts(call, cwd, comparing) + calls.results(call)
        if len(call.diffs) == 1 and comparing.result and not (call.command or call.url):
            sections[0] = sections[0][1:]  # the row above names the file already
        body = [block for section in sections for block in section]
        shown += map(blocks.barred, body or [blocks.note("The agent gave no input or output.")])
    return shown
