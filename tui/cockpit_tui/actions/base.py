"""What every group of actions has to hand."""

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import SessionSummary
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.render.look import Look, look_of
from cockpit_tui.screens.main import MainScreen


class Actions:
    """A method `action_NAME` carries out the action that `keymap.py` lists as NAME."""

    def __init__(self, cockpit: Cockpit) -> None:
        self.cockpit = cockpit
        cockpit.add_actions(self)

    @property
    def main(self) -> MainScreen:
        return self.cockpit.main

    @property
    def look(self) -> Look:
        return look_of(self.cockpit.app)

    def session(self) -> SessionSummary:
        if session := self.main.session:
            return session
        key = self.cockpit.keymap.key("create")
        message = f"There is no session yet. Press {key} to create one."
        raise CockpitError(Code.SESSION_NOT_FOUND, message)
