"""What clients need to know of other processes. The keeper and the relay cannot afford psutil."""

import os
import sys


class Facts:
    def __init__(self, state: str, cpu_seconds: float, started: int) -> None:
        self.state = state  # R runs, D or U waits for a disk, T is stopped, Z has ended
        self.cpu_seconds = cpu_seconds
        self.started = started  # only for comparing two processes


def facts(pid: int) -> Facts | None:
    try:
        if sys.platform == "linux":
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b") ")[2].split()
            ticks = int(fields[11]) + int(fields[12])
            return Facts(fields[0].decode(), ticks / os.sysconf("SC_CLK_TCK"), int(fields[19]))
        state, used = _ps("-o", "stat=,time=", "-p", str(pid)).split()
        minutes, seconds = used.split(":")[-2:]
        return Facts(state[0], 60 * float(minutes) + float(seconds), pid)
    except (OSError, ValueError, IndexError):
        return None


def command_line(pid: int) -> str:
    """Its words with spaces between them, or "" if it is gone or another user's."""
    try:
        if sys.platform == "linux":
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                is_ours = os.fstat(file.fileno()).st_uid == os.getuid()
                return os.fsdecode(file.read()).rstrip("\0").replace("\0", " ") if is_ours else ""
        return own_command_lines().get(pid, "")
    except OSError:
        return ""


def own_command_lines() -> dict[int, str]:
    if sys.platform == "linux":
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return {pid: command_line(pid) for pid in pids}
    lines = _ps("-xww", "-U", str(os.getuid()), "-o", "pid=,command=").splitlines()
    rows = (line.strip().partition(" ") for line in lines)
    return {int(pid): command for pid, _, command in rows if pid.isdigit()}


def _ps(*options: str) -> str:
    import subprocess

    return os.fsdecode(subprocess.run(["/bin/ps", *options], capture_output=True).stdout)
