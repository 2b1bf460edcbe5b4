"""The composer works on a session of another machine as on one of this."""

from cockpit_core.model import commands
from tests.support.images import SEEING, png
from tests.support.lab import until
from tests.tui.driven import Cockpit


def test_files_commands_and_modes_are_the_hosts_and_images_come_from_both(machines, box):
    lab = machines.near
    box.coder.vary(capabilities=SEEING)
    (box.project / "only-there.png").write_bytes(png(seed=1))
    (here := lab.root / "here.png").write_bytes(png(seed=2))
    lab.client().call(commands.Open("coder", str(lab.project), host="box"))
    with Cockpit(lab, (160, 40)) as cockpit:
        cockpit.sees("Small · Default")
        cockpit.press("i", "shift+tab", *"see @otp", "tab", *str(here), "enter")
        cockpit.sees("Small · Plan", "END-OF-TURN-1")
        assert [data for _, data in box.coder.images()[0]] == [png(seed=1), png(seed=2)]
        cockpit.type("!touch made\r")
        until((box.project / "made").exists)
