"""A tool call as one row, and in full: its command, input, diffs and output."""

import re
from collections.abc import Callable
from functools import partial

from rich.style import Style

from cockpit_core.model.calls import FINISHED, Diff, ToolCall
from cockpit_core.model.text import visible
from cockpit_core.views import figures
from cockpit_tui.render import blocks, glyphs, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.compare import Comparison
from cockpit_tui.render.diffs import Comparing, as_patch, counts, diff_blocks
from cockpit_tui.render.fields import field_blocks
from cockpit_tui.render.look import Look
from cockpit_tui.render.markdown import Markdown
from cockpit_tui.render.rows import Row

_KINDS = {
    "execute": "shell",
    "search": "find",
    "delete": "del",
    "switch_mode": "mode",
    "other": "tool",
    "": "tool",
}
_ON_FILES = ("read", "edit", "delete")
_KIND_WIDTH = 5
_SHELL = re.compile(r"(?:(?:/usr)?/bin/)?(?:ba|z)?sh -l?c '([^']+)'")
_GLANCE = 2400  # characters of a command that its row is made from
_FENCED = re.compile(
    r"(`{3,9})\w*\n(.*)\n\1", re.DOTALL
)  # output that an agent dressed as Markdown


def status_sign(status: str, look: Look) -> tuple[str, Style]:
    return {
        "completed": (glyphs.DONE, look.success),
        "failed": (glyphs.FAILED, look.error),
        "cancelled": (glyphs.CANCELLED, look.muted),
        "in_progress": (glyphs.RUNNING, look.primary),
    }.get(status, (glyphs.PENDING, look.warning))


def subject(call: ToolCall, cwd: str) -> str:
    """What a call acts on, on one line. A command hides nothing but its end."""
    if call.kind in _ON_FILES and call.paths and not (call.mcp or call.command):
        return rows.label(", ".join(dict.fromkeys(_short(path, cwd) for path in call.paths[:20])))
    if call.command:
        start = visible(_unwrapped(call.command[:_GLANCE]).strip("\n"))
        return rows.label(start.replace("\n", f" {glyphs.LINE_END} "))
    return rows.label(call.label or call.url or "(no title)")


def _unwrapped(command: str) -> str:
    """The script of a bare `bash -lc '...'`, which would otherwise fill a narrow row."""
    wrapped = _SHELL.fullmatch(command)
    return wrapped[1] if wrapped else command


def call_row(call: ToolCall, cwd: str, comparing: Comparing, running: str = "") -> Block:
    """`running` is how long it has run, for a call that has not finished."""
    kind = "mcp" if call.mcp else rows.label(_KINDS.get(call.kind, call.kind), 8)
    words, compared = subject(call, cwd), comparing.result
    is_path = call.kind in _ON_FILES and bool(call.paths) and not (call.command or call.mcp)

    def draw(look: Look, width: int) -> list[Row]:
        facts: Row = []
        if compared:
            added, removed = sum(c.added for c in compared), sum(c.removed for c in compared)
            facts = counts(added, removed, look)
        if call.exit_code:
            facts = [(f"exit {call.exit_code}", look.error)]
        if running and call.status not in FINISHED:
            facts += [(f"{'  ' if facts else ''}{running}", look.muted)]
        head = [status_sign(call.status, look), (f" {kind:<{_KIND_WIDTH}} ", look.muted)]
        tail = [("  ", look.text), *facts] if facts else []
        room = max(width - rows.width_of(head + tail), 6)
        what = [(rows.fit_end(words, room) if is_path else words, look.text)]
        return [rows.fit(head + rows.fit(what, room) + tail, width)]

    return Block(draw, words, partial(call_copy, call, comparing))


def call_copy(call: ToolCall, comparing: Comparing) -> Copy:
    if call.command:
        return Copy("command", call.command)
    if call.diffs and comparing.result:
        patches = map(_patch, call.diffs, comparing.result)
        return Copy("diff", "".join(patch.text for patch in patches))
    if call.paths:
        return Copy("path", "\n".join(call.paths))
    return Copy("address", call.url) if call.url else Copy("title", call.label)


def acts(call: ToolCall, cwd: str, comparing: Comparing) -> list[list[Block]]:
    """What a call does, as sections: every part that it has of command, diffs, plan and input."""
    sections: list[list[Block]] = []
    if call.command:
        sections.append(blocks.verbatim(call.command, "bash", "command", prefix="$ "))
    if call.url:
        sections.append(blocks.verbatim(call.url, "", "address"))
    if comparing.result is None:
        sections.append([blocks.note(f"Comparing a large diff{glyphs.ELLIPSIS}")])
    for diff, comparison in zip(call.diffs, comparing.result or (), strict=False):
        copy = partial(_patch, diff, comparison)
        heading = Block(_diff_heading(diff, comparison, cwd), diff.path, copy)
        sections.append([heading, *diff_blocks(diff.path, comparison, copy)])
    named = {".", *(_short(diff.path, cwd) for diff in call.diffs), *call.command.split()}
    paths = [p for p in call.paths if not {p, _short(p, cwd)} & named]
    if paths:
        listed = "\n".join(dict.fromkeys(_short(path, cwd) for path in paths))
        sections.append(blocks.verbatim(listed, "", "path"))
    if call.plan:
        sections.append(Markdown("plan").blocks(rows.spelt(call.plan)))
    if (given := other_input(call, cwd)) not in (None, {}, [], ""):
        sections.append(field_blocks(given))
    return sections


def other_input(call: ToolCall, cwd: str) -> object:
    """The input, less each field whose whole value is drawn already in a form of its own."""
    if call.mcp or not isinstance(call.input, dict):
        return call.input
    texts = [text for diff in call.diffs for text in (diff.old, diff.new) if text]
    whole = {call.command, call.cwd, call.url, call.plan, *texts}
    paths = {_short(path, cwd) for path in call.paths}

    def is_drawn(key: str, value: object) -> bool:
        if not isinstance(value, str):
            return key == "command" and ToolCall.of({key: value}).command == call.command != ""
        in_diff = key.startswith(("old", "new")) and any(value in text for text in texts)
        return value in whole or _short(value, cwd) in paths or in_diff

    return {key: value for key, value in call.input.items() if not is_drawn(key, value)}


def results(call: ToolCall) -> list[list[Block]]:
    shown: list[Block] = []
    output = call.output.rstrip("\r\n")
    if fenced := _FENCED.fullmatch(output):
        output = fenced[2]
    if output.strip():
        shown += blocks.prose(output, lambda look: look.muted, "output")
    if call.exit_code is not None:
        failed = bool(call.exit_code)
        words = f"exit code {call.exit_code}"
        code = blocks.note(words, lambda look: look.error if failed else look.success)
        shown += blocks.joined([code])
    return [shown] if shown else []


def _short(path: str, cwd: str) -> str:
    return "." if path == cwd else figures.short_path(path, cwd)


def _patch(diff: Diff, comparison: Comparison) -> Copy:
    return Copy("diff", as_patch(diff.path, comparison, new_file=diff.old is None))


def _diff_heading(diff: Diff, comparison: Comparison, cwd: str) -> Callable[[Look, int], list[Row]]:
    remark = "new file" if diff.old is None else "" if comparison.runs else "no change"

    def draw(look: Look, width: int) -> list[Row]:
        row = rows.exact([(figures.short_path(diff.path, cwd), look.strong)], look)
        row += [("  ", look.text), *counts(comparison.added, comparison.removed, look)]
        row += [(f"  {remark}", look.muted)] if remark else []
        return rows.wrap(row, width, keep_spaces=True)

    return draw
