"""What every group of actions has to hand."""

from typing import TYPE_CHECKING

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import SessionSummary
from cockpit_tui.render.look import Look, look_of

if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp
    from cockpit_tui.screens.main import MainScreen


class Actions:
    def __init__(self, app: "CockpitApp") -> None:
        self.app = app

    @property
    def main(self) -> "MainScreen":
        return self.app.main

    @property
    def look(self) -> Look:
        return look_of(self.app)

    def session(self) -> SessionSummary:
        if session := self.main.session:
            return session
        message = f"There is no session yet. Press {self.app.keymap.key('create')} to create one."
        raise CockpitError(Code.SESSION_NOT_FOUND, message)
