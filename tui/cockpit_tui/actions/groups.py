"""Every group of actions. A new group is one more line here."""

from cockpit_tui.actions.attaching import Attaching
from cockpit_tui.actions.continuing import Continuing
from cockpit_tui.actions.copying import Copying
from cockpit_tui.actions.creating import Creating
from cockpit_tui.actions.deciding import Deciding
from cockpit_tui.actions.finding import Finding
from cockpit_tui.actions.forwarding import Forwarding
from cockpit_tui.actions.general import General
from cockpit_tui.actions.landing import Landing
from cockpit_tui.actions.moving import Moving
from cockpit_tui.actions.records import Records
from cockpit_tui.actions.reviewing import Reviews
from cockpit_tui.actions.tasks import Tasks
from cockpit_tui.actions.tending import Tending
from cockpit_tui.actions.writing import Writing
from cockpit_tui.cockpit import Cockpit


class ActionGroups:
    def __init__(self, cockpit: Cockpit) -> None:
        attaching = Attaching(cockpit)
        self.creating = Creating(cockpit, attaching)
        self.continuing = Continuing(cockpit, self.creating)
        self.copying = Copying(cockpit)
        self.deciding = Deciding(cockpit)
        self.finding = Finding(cockpit)
        self.forwarding = Forwarding(cockpit, self.creating)
        self.general = General(cockpit)
        self.moving = Moving(cockpit)
        self.records = Records(cockpit)
        self.tending = Tending(cockpit)
        self.landing = Landing(cockpit)
        self.reviews = Reviews(cockpit)
        self.tasks = Tasks(cockpit, self.creating)
        self.writing = Writing(cockpit, self.creating, attaching)
