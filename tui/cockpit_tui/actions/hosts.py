"""What actions need for other machines: which one is meant, and a program on its terminal."""

from rich.text import Text

from cockpit_core.client import ways_in
from cockpit_core.config.source import ConfigSource
from cockpit_core.model.hosts import LOCAL, Host
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.render.look import look_of
from cockpit_tui.screens.picker import Picker, Row


async def ask_for_host(cockpit: Cockpit, *, any_with_room: bool = False) -> str | None:
    """With no other machine it is "" at once. None if the operator has gone back."""
    look, hosts, selected = look_of(cockpit.app), cockpit.mirror.hosts, cockpit.main.session
    if not hosts:
        return ""
    rows = [Row("", Text("Any that has room", look.text), Text("and the project", look.muted))]
    rows = rows if any_with_room else []
    rows.append(Row(LOCAL, Text(LOCAL, look.text), Text("this machine", look.muted)))
    for each in hosts:
        about = Text("out of date", look.warning) if each.trouble else Text(each.way, look.muted)
        about.truncate(40, overflow="ellipsis")
        rows.append(Row(each.name, Text(each.name, look.text), about))
    start = "" if any_with_room else (selected and selected.host) or LOCAL
    return await cockpit.ask(Picker("On which host?", rows, verb="go on", start=start))


def run_there(cockpit: Cockpit, name: str, script: str) -> int:
    """Call it while the terminal is lent. Returns the exit code."""
    return ways_in.run_on_terminal(host_of(cockpit, name), script, cockpit.env)


def host_of(cockpit: Cockpit, name: str) -> Host:
    return ConfigSource(cockpit.link.home).current().host(name)
