"""Everything that is known about one session, as labelled values."""

from collections.abc import Sequence
from dataclasses import replace

from cockpit_core.model.sessions import ConfigOption, SessionDetail, SessionSummary, Worktree
from cockpit_core.views import figures
from cockpit_tui.panes.lines_session import SessionView
from cockpit_tui.render import blocks, glyphs, rows
from cockpit_tui.render.blocks import Block, Tone
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row

_NAME_WIDTH = 14  # at least
_UNKNOWN = "unknown"
_TIME = "%Y-%m-%d %H:%M"

Facts = list[tuple[str, str]]


class DetailsPane(SessionView):
    _blocks: Sequence[Block] | None = None

    def updated(self) -> None:
        self._blocks = None

    def blocks(self, entry: int) -> Sequence[Block]:
        if self._blocks is None:
            self._blocks = self._draw(self.summary) if self.summary else ()
        return self._blocks

    def _draw(self, summary: SessionSummary) -> list[Block]:
        detail = self.detail or SessionDetail(key=summary.key)
        source = summary.forwarded_from and self.transcripts.name_of(summary.forwarded_from)
        commands = " ".join(f"/{command.name}" for command in detail.commands)
        shown = [
            *_section("Attention", _attention(summary, detail), lambda look: look.warning),
            *_section("Session", _session(summary, detail, source)),
            *_section("Spend", _spend(summary)),
            *_section("Settings", [(o.name, _setting(o, detail)) for o in detail.options]),
            *_section("Worktree", _worktree(summary.worktree) if summary.worktree else []),
            *_section("Brief", [("Role", summary.role), ("Goal", detail.goal)]),
            *_section("Commands", [("Slash", commands)]),
        ]
        return blocks.spaced(shown, False)


def _attention(summary: SessionSummary, detail: SessionDetail) -> Facts:
    facts: Facts = [(summary.error.code, summary.error.message)] if summary.error else []
    facts += [("Warning", warning) for warning in detail.warnings]
    shared = (figures.short_path(path, summary.cwd) for path in summary.conflicts)
    return [*facts, ("Overlaps", "\n".join(shared))]


def _session(summary: SessionSummary, detail: SessionDetail, source: str) -> Facts:
    closed = f" ({summary.closed_reason})" if summary.closed_reason else ""
    alone = summary.approver == "operator"
    return [
        ("Name", summary.name),
        ("Id", summary.id),
        ("State", summary.state.lower() + closed),
        ("Subagent", summary.subagent),
        ("Agent", f"{detail.agent} ({summary.adapter})" if detail.agent else summary.adapter),
        ("Directory", summary.cwd),
        ("Project", "" if summary.worktree else summary.repository),
        ("Branch", "" if summary.worktree else summary.branch),
        ("Owner", (summary.owner or "nobody") + (", held" if summary.held else "")),
        ("Approver", "only the operator" if alone else "the operator or the caller"),
        ("Guard", summary.guard),
        ("During a turn", f"what you write {'steers it' if detail.steers else 'is queued'}"),
        ("Forwarded from", source),
        ("Created", figures.clock(summary.created_at, _TIME)),
        ("Last prompt", figures.clock(summary.last_at, _TIME) if summary.last_prompt else ""),
        ("Last active", figures.clock(summary.active_at, _TIME)),
    ]


def _spend(summary: SessionSummary) -> Facts:
    context, usage = _UNKNOWN, summary.usage
    if usage and usage.size > 0:
        used, size = figures.count(usage.used), figures.count(usage.size)
        context = f"{used} of {size} ({round(100 * usage.used / usage.size)}%)"
    return [
        ("Context", context),
        ("Tokens", _UNKNOWN if summary.tokens is None else f"{summary.tokens:,}"),
        ("Cost", figures.money(summary.cost) if summary.cost else _UNKNOWN),
    ]


def _worktree(worktree: Worktree) -> Facts:
    return [
        ("Path", worktree.path),
        ("Branch", f"{worktree.branch} {glyphs.TO} {worktree.base_branch}"),
        ("Repository", worktree.repository),
    ]


def _setting(option: ConfigOption, detail: SessionDetail) -> str:
    value = option.current_value
    names = {choice.value: choice.name for choice in option.options}
    shown = names.get(value, value) if isinstance(value, str) else "on" if value else "off"
    return shown + (" (pinned)" if option.id in detail.pinned else "")


def _section(title: str, facts: Facts, tone: Tone = lambda look: look.text) -> list[Block]:
    longest = max([_NAME_WIDTH, *(len(name) for name, _ in facts)])
    shown = [b for name, value in facts if value for b in _fact(name, value, tone, longest)]
    heading = blocks.note(title, lambda look: look.primary + rows.BOLD, gap=True)
    return [heading, *shown] if shown else []


def _fact(name: str, value: str, tone: Tone, longest: int) -> list[Block]:
    def beside(block: Block) -> Block:
        def draw(look: Look, width: int) -> list[Row]:
            column = min(longest, width * 2 // 5) + 2
            words = [("" if block.joined else rows.label(name), look.muted)]
            drawn, margin = block.draw(look, width - column), rows.pad([], column)
            if rows.width_of(words) > column - 2:
                return [rows.fit(words, width), *rows.hang(margin, margin, drawn)]
            return rows.hang(rows.pad(words, column), margin, drawn)

        return replace(block, draw=draw, text=f"{name} {block.text}")

    return [beside(block) for block in blocks.prose(value, tone, rows.label(name).lower())]
