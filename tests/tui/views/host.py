"""One pane alone in a small app, over a store that answers the engine's queries from lists."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from textual.app import App
from textual.geometry import Region

from cockpit_core.model import commands
from cockpit_core.model.changes import SessionDiff
from cockpit_core.model.feed import Append, TranscriptChange
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.results import Hit, Page
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_tui.panes.lines_session import SessionView
from cockpit_tui.panes.request_body import RequestBody
from cockpit_tui.themes import Themes
from cockpit_tui.transcript import Transcripts

NOON = 1_767_268_800_000
CWD = "/srv/app"
TAIL = 100


def summary(key=1, **fields):
    given = {
        "id": f"acp_{key}",
        "subagent": "coder",
        "adapter": "acp",
        "cwd": CWD,
        "state": State.IDLE,
        "name": "rate-limit",
        "created_at": NOON,
        "last_at": NOON,
        "active_at": NOON,
    }
    return SessionSummary(key=key, **given | fields)


def said(text, kind=Kind.MESSAGE, **data):
    field = "prompt" if kind is Kind.PROMPT else "content"
    return kind, {field: [{"type": "text", "text": text}], **data}


def _sent(value):
    """As it would be after the socket: a copy."""
    return msgspec.json.decode(msgspec.json.encode(value), type=type(value))


class Store:
    def __init__(self, entries=(), *, changes=(), log=(), session=None, detail=None):
        self.items = []
        self.changes, self.log = list(changes), list(log)
        self.about_changes = {}
        self.summary, self.detail = session or summary(), detail
        self.asked = []
        self.failure = None
        self.time = NOON + 12_000
        self.rev = 0
        self.transcripts = Transcripts(
            self.call, now=lambda: self.time, name_of=lambda _: "reviewer / pr-812"
        )
        for kind, data in entries:
            self._store(kind, data)

    def watch(self):
        self._feed(reset=True, items=self.items[-TAIL:])

    def add(self, *entries):
        self._feed(items=[self._store(kind, data) for kind, data in entries])

    def append(self, text, position=-1):
        item = self.items[position]
        item.append(text)
        self.rev = item.rev = self.rev + 1
        self._feed(appends=[Append(item.position, item.rev, text)])

    def update(self, position, **data):
        item = self.items[position]
        item.data |= data
        self.rev = item.rev = self.rev + 1
        self._feed(items=[item])

    async def call(self, command):
        self.asked.append(command)
        await asyncio.sleep(0)
        if self.failure:
            raise self.failure
        match command:
            case commands.History():
                found = self.items[command.start : command.stop]
                found = [item for item in found if not command.kinds or item.kind in command.kinds]
                page = found[-command.limit :] if command.newest else found[: command.limit]
                return _sent(Page(page, len(page) < len(found)))
            case commands.Search():
                return [
                    Hit(1, item.position, item.kind, item.at, "")
                    for item in self.items
                    if command.text.lower() in json.dumps(item.data).lower()
                ]
            case commands.GetDiff():
                return SessionDiff(files=tuple(self.changes), **self.about_changes)
            case commands.ProtocolLog():
                before = command.before or 2**62
                lines = [line for line in self.log if command.after < line.number < before]
                return lines[-command.limit :]

    def _store(self, kind, data):
        self.rev += 1
        position = len(self.items)
        self.items.append(Item(f"{kind}:{position}", kind, NOON, 1, data, self.rev, position))
        return self.items[-1]

    def _feed(self, **fields):
        change = TranscriptChange(session=1, count=len(self.items), **fields)
        self.transcripts.apply(_sent(change))


class Host(App):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [
        (key, f"pane('{action}')")
        for key, action in {
            "j": "down",
            "k": "up",
            "pagedown": "page_down",
            "pageup": "page_up",
            "g": "top",
            "G": "bottom",
            "enter": "expand",
            "n": "next_match",
            "N": "previous_match",
        }.items()
    ]

    def __init__(self, pane, *, theme="dark", env=None, home=Path("/no/such/home")):
        self.themes = Themes(home, env or {})
        self.themes.chosen = theme or self.themes.chosen
        super().__init__()
        self.themes.install(self)
        self.pane = pane
        self.heard = []

    def get_line_filters(self):
        return [*super().get_line_filters(), *self.themes.filters]

    def compose(self):
        yield self.pane

    async def action_pane(self, action):
        await self.run_action(action, self.pane)

    def on_tools_pane_opened(self, message):
        self.heard.append(message)

    on_conversation_pane_link_followed = on_request_body_drawn = on_tools_pane_opened

    def strips(self):
        return self.pane.render_lines(Region(0, 0, *self.pane.size))

    def lines(self):
        return [strip.text.rstrip() for strip in self.strips()]

    def text(self):
        return "\n".join(self.lines())

    def selected(self):
        """The rows that the cursor marks."""
        return "\n".join(line[1:] for line in self.lines() if line.startswith("▌"))

    def styled(self, wanted):
        """The pieces of text whose style passes a test."""
        parts = (part for strip in self.strips() for part in strip)
        return [part.text.strip() for part in parts if wanted(part.style) and part.text.strip()]

    async def until(self, wanted):
        condition = (lambda: wanted in self.text()) if isinstance(wanted, str) else wanted
        deadline = asyncio.get_running_loop().time() + 60
        while not condition():
            assert asyncio.get_running_loop().time() < deadline, f"{wanted}:\n{self.text()}"
            await asyncio.sleep(0.01)

    async def press(self, *keys):
        """Run each key's action as its binding would, without the pilot's waits for idleness."""
        for key in keys:
            await self._check_bindings(key)
            await asyncio.sleep(0)


def host(kind, content, **options):
    """`content` is a Store for a session's pane, or a request for RequestBody."""
    if kind is RequestBody:
        app = Host(RequestBody(), **options)
        app.call_later(app.pane.show, content)
        return app
    app = Host(kind(content.transcripts), **options)
    if isinstance(app.pane, SessionView):
        app.pane.show(content.summary, content.detail)
    content.transcripts.of(1).cwd = CWD
    content.watch()
    return app


@asynccontextmanager
async def running(kind, content, size=(80, 24), **options):
    app = host(kind, content, **options)
    async with app.run_test(size=size) as app.pilot:
        await app.until(lambda: app.pane.has_focus and app.pane.size)
        yield app
