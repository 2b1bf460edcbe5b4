"""The router's servers: the state of each, its tools, and the bytes that routing it saves."""

import asyncio
from collections.abc import Iterable
from typing import Protocol, TypeVar

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from cockpit_core.model.commands import Command
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.router import CheckServer, EnableServer, RoutedServer, RouterServers
from cockpit_core.model.text import one_line, plain
from cockpit_core.views.figures import plural
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.panes.messages import Act
from cockpit_tui.render import glyphs
from cockpit_tui.render.look import Look, look_of
from cockpit_tui.screens.dialog import Hints
from cockpit_tui.screens.picker import Picker, Row
from cockpit_tui.screens.reader import TextView

R = TypeVar("R")

_REFRESH_SECONDS = 1.0
_DETAIL_LINES = 5
_EMPTY = "No servers. Add some with `cockpit router add` or `cockpit router import FILE`."
_SIGNS = {
    "running": (glyphs.RUNNING, "success"),
    "starting": (glyphs.STARTING, "primary"),
    "stopped": (glyphs.PENDING, "muted"),
    "needs login": (glyphs.ASKING, "warning"),
    "failed": (glyphs.FAILED, "error"),
    "invalid": (glyphs.FAILED, "error"),
    "disabled": (glyphs.CLOSED, "muted"),
}


class Caller(Protocol):
    async def call(self, command: Command[R]) -> R: ...


class _Detail(Canvas):
    """Always as high, so that the box does not jump as the cursor moves."""

    def __init__(self, dialog: "RouterScreen") -> None:
        super().__init__(classes="label")
        self._dialog = dialog

    def draw(self, width: int) -> list[Text]:
        if (server := self._dialog.selected) is None:
            return []
        lines = self.wrapped(_about(server, self.look, width), width, _DETAIL_LINES)
        return lines + [Text()] * (_DETAIL_LINES - len(lines))


class RouterScreen(Picker[str]):
    def __init__(self, client: Caller) -> None:
        self._detail = _Detail(self)
        super().__init__(
            "Router", [], empty="Loading…", on_move=lambda _: self._detail.redraw(), classes="wide"
        )
        self.overhead += _DETAIL_LINES + 1
        self._client = client
        self._servers: list[RoutedServer] | None = None

    @property
    def selected(self) -> RoutedServer | None:
        name = self.shown[self.index].value if self.shown else None
        return next((server for server in self._servers or () if server.name == name), None)

    def parts(self) -> Iterable[Widget]:
        yield from super().parts()
        yield self._detail

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    def hints(self) -> Hints:
        if (server := self.selected) is None:
            return [("escape", "back")]
        switch = "enable" if server.state == "disabled" else "disable"
        acts = [("enter", "tools"), ("s", "start"), ("e", switch)]
        return [*acts, ("j", "down"), ("k", "up"), ("escape", "back")]

    async def key(self, key: str) -> None:
        server = self.selected
        if server and key == "s":
            self.run_worker(self._send(CheckServer(server.name)))
        elif server and key == "e":
            self.run_worker(self._send(EnableServer(server.name, server.state == "disabled")))
        else:
            await super().key(key)

    def pick(self) -> None:
        if server := self.selected:
            view = TextView(_in_full(server, look_of(self.app)))
            self.post_message(Act("read", server.name, view))

    async def _follow(self) -> None:
        while True:
            await self._load()
            await asyncio.sleep(_REFRESH_SECONDS)

    async def _send(self, command: Command[R]) -> None:
        try:
            await self._client.call(command)
        except CockpitError as error:
            await self._load()
            if not any(server.problem == error.message for server in self._servers or ()):
                self.say(error.message)
        else:
            await self._load()

    async def _load(self) -> None:
        try:
            servers = await self._client.call(RouterServers())
        except CockpitError as error:
            self.say(error.message)
            return
        if servers != self._servers:
            self._show(servers)

    def _show(self, servers: list[RoutedServer]) -> None:
        name = self.selected.name if self.selected else None
        self._servers, self.empty = servers, _EMPTY
        self.rows = self.shown = _rows(servers, look_of(self.app))
        self.index = next((i for i, row in enumerate(self.rows) if row.value == name), 0)
        self.move(0)
        self._detail.redraw()
        self.say("", "info")


def _rows(servers: list[RoutedServer], look: Look) -> list[Row[str]]:
    if not servers:
        return []
    width = min(32, max(6, *(cell_len(one_line(server.name)) for server in servers)))

    def left(sign: Text, name: str, style: Style, state: Text) -> Text:
        cell = Text(one_line(name), style)
        cell.truncate(width, overflow="ellipsis", pad=True)
        return Text.assemble(sign, " ", cell, "  ", state)

    def right(tools: str, calls: str, saved: str, style: Style) -> Text:
        return Text(f"{tools:>8}  {calls:>5}  {saved:>11}", style)

    heading = left(Text(" "), "Server", look.muted, Text("State", look.muted))
    rows: list[Row[str]] = [Row(None, heading, right("Tools", "Calls", "Bytes saved", look.muted))]
    for server in servers:
        sign, colour = _SIGNS[server.state]
        tone, style = getattr(look, colour), look.muted if server.state == "disabled" else look.text
        saved = f"{server.saved_bytes:,}" if server.direct_bytes else ""
        text = left(Text(sign, tone), server.name, style, Text(server.state, tone))
        rows.append(
            Row(server.name, text, right(server.tool_count, str(server.calls), saved, style))
        )
    total = f"{sum(server.saved_bytes for server in servers):,}"
    words = Text("  Together", look.muted)
    return [*rows, Row(None, words, right("", "", total, look.strong))]


def _about(server: RoutedServer, look: Look, width: int) -> Text:
    facts = [server.transport]
    if server.pids:
        facts.append(f"pid {', '.join(map(str, server.pids))}")
    if server.login not in ("none", "header"):
        facts.append(server.login)
    if server.level and server.tools:
        facts.append(f"listed at level {server.level}")
    lines = [Text(one_line(server.address, width), look.text)] if server.address else []
    if server.transport:
        lines.append(Text(f" {glyphs.DOT} ".join(facts), look.muted))
    if server.problem:
        lines.append(Text(plain(server.problem), getattr(look, _SIGNS[server.state][1])))
    lines += [Text(one_line(note), look.warning) for note in server.notes]
    if exposed := [one_line(tool.name) for tool in server.tools or () if tool.exposed]:
        lines.append(Text(", ".join(exposed), look.muted))
    return Text("\n").join(lines)


def _in_full(server: RoutedServer, look: Look) -> Text:
    lines = [Text(f"{plain(server.problem)}\n", look.warning)] if server.problem else []
    if server.tools is None:
        return Text("\n").join(
            [*lines, Text("Its tools are known once it has started.", look.muted)]
        )
    sizes = f"{server.direct_bytes:,} bytes direct, {server.routed_bytes:,} in the catalog"
    lines.append(Text(f"{plural(len(server.tools), 'tool')} {glyphs.DOT} {sizes}", look.muted))
    for tool in server.tools:
        marks = ["read-only"] if tool.read_only else []
        if not tool.exposed:
            marks.append("filtered")
        name = (one_line(tool.name), look.strong if tool.exposed else look.muted)
        lines.append(Text.assemble("\n", name, "  ", (", ".join(marks), look.secondary)))
        lines.append(
            Text(one_line(tool.description, 400), look.text if tool.exposed else look.muted)
        )
    return Text("\n").join(lines)
