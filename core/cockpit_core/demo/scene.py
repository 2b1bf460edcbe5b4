"""Set the demo up in an empty folder, play it until stdin ends, and take it down again.

    python -m cockpit_core.demo.scene FOLDER

It makes FOLDER/home and FOLDER/shortlink, then prints a line. Because it waits on its stdin, it
tidies up even after the cockpit that started it was killed.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from cockpit_core.client import dial
from cockpit_core.client.home import HOME_VARIABLE, make_home
from cockpit_core.demo import caller, project

CONFIG = """\
deny = ["shell(git push *)"]

[subagents.coder]
adapter = "demo"
description = "Scripted. Asks before commands and edits, except under tests/"
approvals = "ask"
allow = ["edit(tests/**)"]

[subagents.reviewer]
adapter = "demo"
description = "Scripted. Read-only"
approvals = "read-only"

[subagents.docs]
adapter = "demo"
description = "Scripted. Asks before commands and edits"
approvals = "ask"
"""


def main(folder: Path) -> int:
    home, checkout = folder / "home", folder / "shortlink"
    try:
        if any(folder.iterdir()):
            raise OSError(f"{folder} is not empty")
        make_home(str(home))
        (home / "config.toml").write_text(CONFIG, encoding="utf-8")
        project.create(checkout)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"The demo needs git and a temporary folder to write in: {error}", file=sys.stderr)
        return 1
    os.environ[HOME_VARIABLE] = str(home)
    try:
        # Started here, so that a cockpit that is killed early cannot leave one starting.
        dial.connect(str(home), dial.hello("observer"))[0].close()
        with suppress(BrokenPipeError):
            os.write(1, os.fsencode(checkout) + b"\n")
            asyncio.run(caller.delegate(checkout, until=sys.stdin.buffer.read))
    except dial.DialError as error:
        print(error, file=sys.stderr)
        return 1
    finally:
        with suppress(dial.DialError):
            dial.stop(str(home))
        shutil.rmtree(folder, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
