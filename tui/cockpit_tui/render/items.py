"""Draw the entry of each kind of transcript item as blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from msgspec.structs import replace as replace_fields
from rich.style import Style

from cockpit_core.model.bodies import AskedQuestion, Notice
from cockpit_core.model.calls import SHELL_JOB, Diff, ToolCall
from cockpit_core.model.items import Item, Kind
from cockpit_core.views import figures
from cockpit_core.views.calls import Edit
from cockpit_core.views.items import Entry, alert, details_of, entry_of, stored_json
from cockpit_core.views.names import with_names
from cockpit_tui.render import blocks, calls, glyphs, remarks, rows
from cockpit_tui.render.blocks import Block, Copy, Tone
from cockpit_tui.render.diffs import Comparing
from cockpit_tui.render.look import Look
from cockpit_tui.render.markdown import Markdown
from cockpit_tui.render.rows import Row
from cockpit_tui.render.steps import step_block

_SET_APART = (Kind.PROMPT, Kind.MESSAGE, Kind.USER_MESSAGE, Kind.TURN, Kind.ERROR, Kind.NOTICE)
_MANY_BLOCKS = 500
_SHELL_LINES = 20
_SHELL_CHARACTERS = 4000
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
    entry = entry_of(item, setting.cwd)
    if entry.shape in ("turn", "alert"):
        entry = replace_fields(entry, text=with_names(entry.text, setting.name_of))
    match entry.shape:
        case "prompt":
            return _prompt(entry, item.at, setting, unfolded)
        case "message":
            return _message(entry, drawn)
        case "thought":
            return _thought(entry.text, drawn, unfolded)
        case "call" if entry.call:
            return _tool(item, entry.call, drawn, setting.cwd, unfolded, running)
        case "decision":
            return _decision(item, entry, drawn, setting.cwd, unfolded)
        case "turn" if entry.text:
            failure = alert("error", entry.subject or "The turn failed", entry.text)
            return remarks.alert(failure) + blocks.spaced([remarks.divider(entry)])
        case "turn":
            return [remarks.divider(entry)]
        case "event" if entry.link:
            return [remarks.link(f"{glyphs.TO} {entry.link[0]}", entry.link[1], setting.name_of)]
        case "alert" if isinstance(notice := item.body, Notice):
            details = blocks.prose(notice.details, _text) if unfolded and notice.details else []
            return [*remarks.alert(entry), *map(blocks.barred, details)]
        case "alert":
            shown = remarks.alert(entry)
        case _:
            shown = [remarks.folded(entry, unfolded, lambda: Copy("data", stored_json(item)))]
    if unfolded:
        steps = [step_block(step.content, step.status) for step in entry.steps]
        shown += map(blocks.barred, steps or blocks.verbatim(stored_json(item), "json", "data"))
    return shown


def item_copy(item: Item) -> Copy | None:
    """The whole of an item: all of a message, or what a tool call printed."""
    if isinstance(call := item.body, ToolCall):
        return Copy("output", call.output) if call.output else None
    return Copy(item.kind.value.replace("user_", ""), item.text) if item.text else None


def queued_blocks(text: str) -> list[Block]:
    def draw(look: Look, width: int) -> list[Row]:
        row = [(f"{glyphs.PENDING} queued  ", look.warning), (rows.label(text), look.muted)]
        return [rows.fit(row, width)]

    return [Block(draw, text, blocks.copies("prompt", text), gap=True)]


def _text(look: Look) -> Style:
    return look.text


def _attachments(entry: Entry) -> list[Block]:
    return [blocks.note(words) for words in entry.attachments]


def _prompt(entry: Entry, at: int, setting: Setting, unfolded: bool) -> list[Block]:
    who, is_operator = rows.readable(entry.heading), entry.mark[1] == "accent"
    about = "".join(f" {glyphs.DOT} {rows.readable(fact)}" for fact in entry.facts)
    text = entry.text.strip("\n")

    def heading(look: Look, width: int) -> list[Row]:
        color = (look.primary if is_operator else look.accent) + rows.BOLD
        left = [(f"{glyphs.PROMPT} {who}", color), (about, look.muted)]
        row = rows.spread(left, [(f"{figures.clock(at)} ", look.muted)], width)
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
    body += _attachments(entry)
    shown = [Block(heading, copy=blocks.copies("prompt", entry.text))]
    for block in blocks.joined(body):
        shown.append(
            blocks.framed(block, lambda look: [("  ", look.text)], lambda look: look.surface)
        )
    if entry.link:
        shown.append(remarks.link(f"{glyphs.FROM} {entry.link[0]}", entry.link[1], setting.name_of))
    return shown


def _message(entry: Entry, drawn: Drawn) -> list[Block]:
    shown = drawn.markdown("message", _text).blocks(entry.text)
    shown += _attachments(entry)
    if shown and entry.heading:
        title = blocks.note(f"{glyphs.WRAPPED} {entry.heading}", lambda look: look.accent)
        return [title, replace(shown[0], joined=False), *shown[1:]]
    return shown


def _thought(text: str, drawn: Drawn, unfolded: bool) -> list[Block]:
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


def _tool(
    item: Item, call: ToolCall, drawn: Drawn, cwd: str, unfolded: bool, running: str
) -> list[Block]:
    comparing = drawn.comparing(call.diffs)
    shown = [calls.call_row(call, cwd, comparing, running)]
    if unfolded:
        parts = details_of(item, cwd)
        sections = calls.call_sections(call, parts, comparing)
        if len(call.diffs) == 1 and isinstance(parts[0], Edit) and comparing.result:
            has_remark = call.diffs[0].replaces or comparing.result[0].comparison.rough
            sections[0] = sections[0][0 if has_remark else 1 :]  # the row names the file already
        body = [block for section in sections for block in section]
        shown += map(blocks.barred, body or [blocks.note("The agent gave no input or output.")])
    elif call.job == SHELL_JOB and call.output:  # it was run for the sake of its output
        end = "\n".join(call.output[-_SHELL_CHARACTERS:].split("\n")[-_SHELL_LINES:])
        body = blocks.prose(end, _text, "output")
        if end != call.output:
            earlier = figures.plural(call.output[: -len(end)].count("\n") or 1, "earlier line")
            body.insert(0, blocks.note(f"{glyphs.FOLDED} {earlier}"))
        shown += map(blocks.barred, body)
    return shown


def _decision(item: Item, entry: Entry, drawn: Drawn, cwd: str, unfolded: bool) -> list[Block]:
    if call := entry.call:
        copy = Copy("command" if call.command else "title", call.command or call.label)
    else:
        asked = item.body
        copy = Copy("question", asked.message if isinstance(asked, AskedQuestion) else "")
    shown = remarks.decision(entry, copy)
    if unfolded:
        comparing = drawn.comparing(call.diffs) if call else None
        for section in calls.sections(details_of(item, cwd), comparing):
            shown += map(blocks.barred, section)
    return shown
