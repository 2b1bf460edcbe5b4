"""Route each key to a dialog, the composer or an action, strictly in order.

Textual hands a key to the focused widget and lets it bubble, so that keys which arrive in a
bunch go where the focus was, not where the key before them put it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from textual import events

from cockpit_core.model.commands import Acting
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from cockpit_tui.actions.deciding import can_cancel, cancel_intention, intention
from cockpit_tui.actions.groups import ActionGroups
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.countdown import Countdown, Press
from cockpit_tui.keymap import Action, label
from cockpit_tui.screens.dialog import Confirm

_STEPPING = ("down", "up", "next")
_REPORT_EVERY = 2.0  # seconds


class Keyboard:
    def __init__(self, cockpit: Cockpit, actions: ActionGroups, countdown: Countdown) -> None:
        self._cockpit, self._actions, self._countdown = cockpit, actions, countdown
        self._at = 0.0  # when the key being handled arrived
        self._reported_at = float("-inf")  # when the engine last heard that someone is here
        self._counted = ""  # the key that counted last, for as long as only its repeats follow

    async def key(self, event: events.Key) -> None:
        # Not `is_printable`, which leaves out an ideographic space and the joiner in an emoji.
        character = event.character or ""
        is_text = len(character) == 1 and character > " " and not "\x7f" <= character <= "\x9f"
        await self.press(character if is_text else event.key, event.time)

    async def press(self, key: str, at: float) -> None:
        cockpit, main = self._cockpit, self._cockpit.main
        before = self._at
        await self._take_turn(at)
        if label(key) != self._counted or at - before >= self._countdown.guard.quiet_before:
            self._counted = ""
        dialog = cockpit.dialog
        action = cockpit.keymap.find(key, writing=main.writing and not dialog)
        main.footer.move_on()
        steps = action is not None and action.name in _STEPPING and not dialog
        character = len(key) == 1 or key in ("space", "backspace")
        deciding = action is not None and action.guarded
        taken_back = self._countdown.note(at, typing=deciding or (character and not steps))
        outside = cockpit.keymap.find(key)
        if outside and outside.name in ("suspend", "redraw") and not character:
            cockpit.act(outside.name)
        elif isinstance(dialog, Confirm) and key == "y":
            press = Press(key, dialog.verb, lambda: cockpit.dialog, partial(dialog.finish, True))
            self._countdown.start(press, at, cockpit.sights.dialog.since(dialog))
        elif dialog:
            await dialog.press(key)
        elif taken_back and action and action.name == "back":
            pass  # going back from the press is all that was meant
        elif action:
            self._do(action, label(key))
        elif main.writing:
            await self._actions.writing.edit(key)
        if taken_back:
            cockpit.say(taken_back, "warning")
        if action and not dialog:
            main.update()
        else:
            main.footer.redraw()

    async def paste(self, event: events.Paste) -> None:
        cockpit = self._cockpit
        await self._take_turn(event.time)
        taken_back = self._countdown.note(event.time, typing=True)
        if cockpit.dialog:
            await cockpit.dialog.paste(event.text)
        else:
            self._actions.writing.paste(event.text)
        if taken_back:
            cockpit.say(taken_back, "warning")

    def mouse_down(self, at: float) -> None:
        self._countdown.advance(at)
        if taken_back := self._countdown.note(at, typing=False):
            self._cockpit.say(taken_back, "warning")

    async def click(self, name: str, at: float) -> None:
        """A click on a hint, which names a key in a dialog and an action elsewhere."""
        cockpit = self._cockpit
        if cockpit.dialog:
            await self.press(name, at)
            return
        await self._take_turn(at)
        action, self._counted = cockpit.keymap.actions[name], ""
        self._countdown.note(at, typing=action.guarded)
        self._do(action, cockpit.keymap.key(name))
        cockpit.main.update()

    async def _take_turn(self, at: float) -> None:
        self._countdown.advance(at)
        self._countdown.read_receipts()
        await self._cockpit.ready_for_keys()
        self._cockpit.main.lay_out_now()
        self._cockpit.main.sessions.update_ages()
        self._at, self._cockpit.last_key_at = at, time.monotonic()
        if at - self._reported_at > _REPORT_EVERY and self._cockpit.link.role is Role.OPERATOR:
            self._reported_at = at
            self._cockpit.spawn(self._report_acting())

    async def _report_acting(self) -> None:
        with suppress(CockpitError):  # the cockpit says elsewhere that the engine has gone
            await self._cockpit.link.call(Acting())

    def _do(self, action: Action, key: str) -> None:
        cockpit = self._cockpit
        if not action.guarded:
            cockpit.act(action.name)
        elif key == self._counted:  # a plain refusal would read as if nothing had been decided
            first = self._actions.deciding.outcome.rstrip(".") or f"The first {key} counted"
            cockpit.say(f"{first}. The next {key} did not count: pause first.", "warning")
        elif action.name == "cancel":
            self._cancel_turn(key)
        else:
            self._decide_request(action, key)

    def _cancel_turn(self, key: str) -> None:
        cockpit, main = self._cockpit, self._cockpit.main
        if not (session := main.session) or not can_cancel(session):
            cockpit.say("There is no turn to cancel here.")
            return
        carry_out = self._counting(key, "cancel", session)
        press = Press(key, cancel_intention(session), main.turn_in_sight, carry_out)
        self._countdown.start(press, self._at, cockpit.sights.turn.since(main.turn_in_sight()))

    def _decide_request(self, action: Action, key: str) -> None:
        cockpit, main = self._cockpit, self._cockpit.main
        if not (request := main.inbox.request):
            cockpit.say("Nothing waits for a decision.")
            return
        main.chosen_request = request.id  # one that arrives meanwhile must not take its place
        carry_out = self._counting(key, action.name, request)
        press = Press(key, intention(action, request), main.request_in_inbox, carry_out)
        since = cockpit.sights.request.since(main.request_in_sight())
        self._countdown.start(press, self._at, since)

    def _counting(self, key: str, action: str, subject: object) -> Callable[[], None]:
        def carry_out() -> None:
            self._counted, self._actions.deciding.outcome = key, ""
            self._cockpit.act(action, subject)

        return carry_out
