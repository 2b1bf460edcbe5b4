"""Become the engine of a home: `python -m cockpit_core.daemon HOME [--foreground]`."""

import gc
import os
import resource
import signal
import sys
import time
from contextlib import suppress


def main(home: str, foreground: bool) -> int:
    from cockpit_core.client import home as paths
    from cockpit_core.client import mounts, own_files
    from cockpit_core.keeper import starting

    _reset_process()
    if refusal := mounts.refusal(home):
        print(refusal)
        return 1
    try:
        paths.make_home(home)
        if (lock := _take_lock(home)) is None:
            if foreground:
                print("An engine is running already. `cockpit engine stop` ends it.")
            return 1
        own_files.sign(lock)
        own_files.check_socket(paths.socket_path(home))  # before any waiting task is started
    except own_files.NotOursError as error:
        print(error)
        return 1
    except OSError as error:
        print(f"Cannot use {home}: {error.strerror or error}. Make it writable, or set ", end="")
        print(f"{paths.HOME_VARIABLE} to a folder of your own.")
        return 1
    keeper = None
    with suppress(OSError):  # the engine tries again, and then says why
        keeper = starting.reach(home)  # a new one starts while we load
    gc.disable()  # until everything is loaded: a tenth of the start went on collecting nothing
    from cockpit_core.daemon.life import run

    return run(home, foreground, lock, keeper)


def _reset_process() -> None:
    """Shed what a host or a shell may have passed down."""
    os.chdir("/")
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 10240 if hard == resource.RLIM_INFINITY else min(hard, 65536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _take_lock(home: str) -> int | None:
    """The descriptor stays open for life, so the lock goes only when the process does."""
    from cockpit_core.client import dial, own_files
    from cockpit_core.client import home as paths

    for _ in range(50):  # a client that looks at the lock holds it for an instant
        if not dial.is_running(home):
            with suppress(BlockingIOError):
                return own_files.take_lock(paths.lock_path(home))
        time.sleep(0.01)
    return None


if __name__ == "__main__":
    in_foreground = "--foreground" in sys.argv[2:]
    if not in_foreground and os.getsid(0) == os.getpid():
        # Our starter called setsid. Once it has reaped us, nothing ties the engine to a client.
        # This is no plain fork, after which macOS aborts a process that uses its frameworks.
        os.posix_spawn(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ)
        os._exit(0)
    code = main(os.path.realpath(sys.argv[1]), in_foreground)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # a thread may still be importing, or waiting for git
