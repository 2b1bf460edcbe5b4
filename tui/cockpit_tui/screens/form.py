"""A dialog of fields, filled in from top to bottom with Enter."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from rich.text import Text
from textual import events
from textual.containers import VerticalScroll
from textual.widget import Widget

from cockpit_core.model.errors import CockpitError
from cockpit_tui.screens.dialog import Dialog, Hints, Words
from cockpit_tui.screens.fields import Field, InvalidError

Values = dict[str, Any]

_PATIENCE = 30.0  # seconds; no key is read meanwhile


class Form(Dialog[Values]):
    def __init__(
        self,
        title: str,
        fields: Mapping[str, Field],
        *,
        verb: str,
        intro: Text | None = None,
        exits: Mapping[str, str] | None = None,  # other keys that end it, and their words
        on_change: Callable[[], None] | None = None,
        submit: Callable[[Values], Awaitable[object]] | None = None,  # a refusal keeps it open
        kept: Values | None = None,  # takes what was entered, and gives it back the next time
        classes: str = "",
    ) -> None:
        super().__init__(title, classes=classes)
        self.exit_key = ""
        self._named = fields
        self._fields = list(fields.values())
        self._verb, self._intro, self._exits = verb, intro, exits or {}
        self._changed, self._submit = on_change, submit
        self._kept = {} if kept is None else kept
        self._index = 0
        self._shown: object = None
        self._scroller = VerticalScroll(can_focus=False)

    @property
    def _field(self) -> Field | None:
        return self._fields[self._index] if self._fields else None

    @property
    def _sends(self) -> bool:
        return self._field is None or self._field.sends or self._field is self._fields[-1]

    def parts(self) -> Iterable[Widget]:
        if self._intro:
            self._scroller.compose_add_child(Words(self._intro))
        for field in self._fields:
            for part in field.parts():
                self._scroller.compose_add_child(part)
        if self._fields and not self._intro:
            self._fields[0].label.add_class("first")
        yield self._scroller

    def on_mount(self) -> None:
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._show_cursor())
        self.on_resize()
        for name, entered in self._kept.items():
            self._named[name].restore(entered)
        self._go_to(0)

    def finish(self, result: Values | None) -> None:
        self._kept.update((name, field.entered()) for name, field in self._named.items())
        super().finish(result)

    def on_resize(self) -> None:
        self._scroller.styles.max_height = max(1, self.app.size.height - 7)

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        controls = [field.control for field in self._fields]
        if self.focused in controls and controls.index(self.focused) != self._index:
            self._go_to(controls.index(self.focused))

    def hints(self) -> Hints:
        own = list(self._field.hints()) if self._field else []
        tab = [("tab", "next field")] if self._sends and len(self._fields) > 1 else []
        enter = ("enter", self._verb if self._sends else "next")
        return [enter, *own, *tab, *self._exits.items(), ("escape", "back")]

    async def key(self, key: str) -> None:
        if key in self._exits:
            self.exit_key = key
            self.finish({})
        elif key in ("pageup", "pagedown"):
            by = self._scroller.size.height * (1 if key == "pagedown" else -1)
            self._scroller.scroll_relative(y=by, animate=False)
            return
        elif self._field and await self._field.key(key):
            self._after_change()
        elif key == "enter":
            await self._enter()
        elif self._fields and (step := {"tab": 1, "down": 1, "shift+tab": -1, "up": -1}.get(key)):
            self._go_to((self._index + step) % len(self._fields))
        self._shown = None
        self.call_after_refresh(self._show_cursor)

    async def paste(self, text: str) -> None:
        if self._field:
            self._field.paste(text)
            self._after_change()

    def _after_change(self) -> None:
        if self._changed:
            self._changed()

    async def _enter(self) -> None:
        values = {}
        for index, (name, field) in enumerate(self._named.items()):
            try:
                values[name] = field.value()
            except InvalidError as error:
                if self._sends or index == self._index:
                    self._go_to(index)
                    self.say(f"{field.title[:40]}: {error}" if field.title else str(error))
                    return
        if not self._sends:
            self._go_to(self._index + 1)
            return
        try:
            if self._submit:
                await asyncio.wait_for(self._submit(values), _PATIENCE)
        except CockpitError as error:
            self.say(error.message)
        except TimeoutError:
            self.say("The engine has not answered. Check the inbox before you send this again.")
        else:
            self.finish(values)

    def _go_to(self, index: int) -> None:
        self._index = index
        for field in self._fields:
            field.activate(field is self._field)
        if self._field:
            self.set_focus(self._field.control, scroll_visible=False)

    def _show_cursor(self) -> None:
        if self._field:
            widget, region = self._field.cursor()
            region = region.translate(widget.virtual_region.offset)
            if region.y == widget.virtual_region.y and self._field.label.parent is widget.parent:
                region = region.union(self._field.label.virtual_region)
            if self._shown != (region, self._scroller.size):  # else the reader has scrolled away
                self._shown = region, self._scroller.size
                self._scroller.scroll_to_region(region, animate=False, x_axis=False)
