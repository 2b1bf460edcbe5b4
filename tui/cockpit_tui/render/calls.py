"""Draw a tool call as one row, and the parts of a call or a request in full."""

from collections.abc import Callable, Iterable
from functools import partial

from cockpit_core.model.calls import FINISHED, Diff, ToolCall
from cockpit_core.views import calls
from cockpit_core.views.calls import CallPart, Edit, Input, Text
from cockpit_core.views.comparison import ROUGH, patch_lines
from cockpit_core.views.items import call_entry
from cockpit_tui.render import blocks, glyphs, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.diffs import Comparing, counts, diff_blocks
from cockpit_tui.render.fields import field_blocks
from cockpit_tui.render.look import Look
from cockpit_tui.render.markdown import Markdown
from cockpit_tui.render.rows import Row
from cockpit_tui.render.runs import Runs

_SHORTER_VERBS = {"search": "find", "delete": "del"}
_VERB_WIDTH = 5


def call_row(call: ToolCall, cwd: str, comparing: Comparing, running: str = "") -> Block:
    """`running` is how long it has run, for a call that has not finished."""
    entry, compared = call_entry(call, cwd), comparing.result
    verb = rows.label(_SHORTER_VERBS.get(entry.heading, entry.heading), 8)
    (sign, tone), words = entry.mark, rows.readable(entry.subject)

    def draw(look: Look, width: int) -> list[Row]:
        facts: Row = []
        if compared:
            added, removed = sum(c.added for c in compared), sum(c.removed for c in compared)
            facts = counts(added, removed, look)
        if call.exit_code:
            facts = [(f"exit {call.exit_code}", look.error)]
        if running and call.status not in FINISHED:
            facts += [(f"{'  ' if facts else ''}{running}", look.muted)]
        head = [(sign, look.tones[tone]), (f" {verb:<{_VERB_WIDTH}} ", look.muted)]
        tail = [("  ", look.text), *facts] if facts else []
        room = max(width - rows.width_of(head + tail), 6)
        what = [(rows.fit_end(words, room) if calls.is_about_files(call) else words, look.text)]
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


def sections(parts: Iterable[CallPart], comparing: Comparing | None) -> list[list[Block]]:
    """The blocks of each part. `comparing` holds the edits among them, in their order."""
    compared = iter(comparing.result or () if comparing else ())
    drawn: list[list[Block]] = []
    for part in parts:
        if isinstance(part, Edit):
            runs = next(compared, None)
            waiting = [blocks.note(f"Comparing a large diff{glyphs.ELLIPSIS}")]
            drawn.append(_edit(part, runs) if runs else waiting)
        else:
            drawn.append(field_blocks(part.value) if isinstance(part, Input) else text_blocks(part))
    return drawn


def call_sections(call: ToolCall, parts: list[CallPart], comparing: Comparing) -> list[list[Block]]:
    """The same for a call that may have run, with its exit code after its output."""
    drawn = sections(parts, comparing)
    if call.exit_code is not None:
        failed = bool(call.exit_code)
        words = f"exit code {call.exit_code}"
        code = blocks.note(words, lambda look: look.error if failed else look.success)
        drawn.append([*(drawn.pop() if calls.output(call) else []), *blocks.joined([code])])
    return drawn


def text_blocks(part: Text) -> list[Block]:
    text = part.text
    match part.role:
        case "risk":
            words = f"{glyphs.ASKING} {text}"
            return blocks.exact_note(words, lambda look: look.error + rows.BOLD)
        case "warning":
            words = f"{glyphs.CONFLICT} {text}"
            return blocks.exact_note(words, lambda look: look.warning + rows.BOLD)
        case "title":
            return blocks.exact_note(text, lambda look: look.strong)
        case "command":
            return blocks.verbatim(text, "bash", "command", prefix="$ ")
        case "address":
            return blocks.verbatim(text, "", "address")
        case "paths":
            return blocks.verbatim(text, "", "path")
        case "plan":
            return Markdown("plan").blocks(rows.spelt(text))
        case "message":
            return Markdown("question", lambda look: look.strong).blocks(rows.spelt(text))
        case "output":
            return blocks.prose(text, lambda look: look.muted, "output")
        case "directory" | "note":
            return blocks.exact_note(text, lambda look: look.muted)


def _edit(edit: Edit, runs: Runs) -> list[Block]:
    copy = partial(_patch, edit.diff, runs)
    heading = Block(_edit_heading(edit, runs), edit.diff.path, copy)
    return [heading, *diff_blocks(edit.diff.path, runs, copy)]


def _patch(diff: Diff, runs: Runs) -> Copy:
    return Copy("diff", "".join(patch_lines(diff, runs.comparison)))


def _edit_heading(edit: Edit, runs: Runs) -> Callable[[Look, int], list[Row]]:
    remark = ROUGH if runs.comparison.rough else edit.diff.remark

    def draw(look: Look, width: int) -> list[Row]:
        row = rows.exact([(edit.path, look.strong)], look)
        row += [("  ", look.text), *counts(runs.added, runs.removed, look)]
        if remark:
            row.append((f"  {remark}", look.warning if edit.diff.replaces else look.muted))
        return rows.wrap(row, width, keep_spaces=True)

    return draw
