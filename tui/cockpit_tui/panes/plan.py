"""The agent's plan: how far it has come, and the step that it is on."""

from collections.abc import Sequence
from functools import partial

from cockpit_core.model.sessions import PlanEntry, SessionDetail
from cockpit_tui.panes.lines_session import SessionView
from cockpit_tui.panes.lines_viewport import Line, Place
from cockpit_tui.render import glyphs
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row
from cockpit_tui.render.steps import step_block


def plan_progress(detail: SessionDetail | None) -> str:
    plan = detail.plan if detail else ()
    return f"{_done(plan)}/{len(plan)}" if plan else ""


class PlanPane(SessionView):
    _plan: tuple[PlanEntry, ...] = ()
    _blocks: Sequence[Block] = ()
    _current: Line | None = None  # the step to bring into view at the next frame

    def empty_text(self) -> str:
        return "No plan yet." if self.summary else ""

    def blocks(self, entry: int) -> Sequence[Block]:
        return self._blocks

    def whole_copy(self, entry: int) -> Copy | None:
        marks = (("x" if step.status == "completed" else " ", step.content) for step in self._plan)
        return Copy("plan", "".join(f"- [{mark}] {content}\n" for mark, content in marks))

    def updated(self) -> None:
        plan = self.detail.plan if self.detail else ()
        if plan == self._plan:
            return
        steps = [step_block(step.content, step.status) for step in plan]
        self._plan = plan
        self._blocks = [Block(partial(_progress, plan), stop=False), *steps] if plan else []
        active = [n for n, step in enumerate(plan, 1) if step.status == "in_progress"]
        self._current = Line(Place(0, active[0]), 0) if active and not self.has_focus else None
        if self.styles.height and self.styles.height.is_auto:
            self.refresh(layout=True)

    def measure(self) -> bool:
        on_screen = super().measure()
        if on_screen and self._current:
            current, self._current = self._current, None
            self.viewport.to_start()
            self.viewport.jump(current)
        return on_screen


def _done(plan: tuple[PlanEntry, ...]) -> int:
    return sum(step.status == "completed" for step in plan)


def _progress(plan: tuple[PlanEntry, ...], look: Look, width: int) -> list[Row]:
    share = f" {100 * _done(plan) // len(plan)}%"
    length = max(min(width, 40) - len(share), 1)
    filled = length * _done(plan) // len(plan)
    bar = [(glyphs.FILLED * filled, look.success), (glyphs.RULE * (length - filled), look.faint)]
    return [[*bar, (share, look.muted)]]
