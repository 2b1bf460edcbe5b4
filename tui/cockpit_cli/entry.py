"""The `cockpit` executable: the commands that must start fastest skip the argument parser."""

import gc
import sys

from cockpit_core.client import login_shell


def main() -> None:
    if sys.platform == "win32":
        sys.exit("Subagent Cockpit needs Linux or macOS. On Windows, install it inside WSL.")
    arguments = sys.argv[1:]
    if arguments[:1] == ["mcp"]:
        from cockpit_core.client.relay import main as relay

        relay()
        return
    if arguments == ["link"]:
        from cockpit_core.client.bridge import main as bridge

        bridge()
        return
    login_shell.adopt_variables()
    gc.set_threshold(20_000)  # loading makes no garbage, and looking for it takes 5 ms
    try:
        if arguments == ["ls", "--summary"]:
            from cockpit_cli.summary import print_summary

            print_summary()
        else:
            from cockpit_cli.main import cockpit

            cockpit(prog_name="cockpit")
    finally:
        gc.freeze()  # Python's collection at exit is a sixth of a short command's time
