"""The system's programs that these tests drive. One that is missing is a failure, never a skip."""

import os
import shutil

APT = "apt-get install openssh-server openssh-client tmux screen chromium ncurses-base"


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
    if found is None:
        raise RuntimeError(f"These tests need `{name}`. On Debian: {APT}")
    return found
